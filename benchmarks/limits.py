"""Input past each stated limit is refused quickly, in little memory: python -m benchmarks.limits

Each command runs with its data segment capped, so one that tried to hold its input would fail.
"""

import io
import os
import resource
import struct
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import VIDKG
from tests.builders import add_video, analysis
from tests.media.variants import write
from vidkg import Library

CAP_BYTES = 1_000_000_000
TURTLE = "@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .\n"


def giant_video(path: Path) -> Path:
    """A small MJPEG file whose pictures claim to be 16,000 pixels square."""
    write(path, [np.zeros((64, 64, 3), np.uint8)] * 5, codec="mjpeg", pixels="yuvj420p")
    header = b"\xff\xc0\x00\x11\x08"
    small, large = (header + struct.pack(">HH", side, side) for side in (64, 16_000))
    data = path.read_bytes().replace(small, large)
    path.write_bytes(data.replace(struct.pack("<II", 64, 64), struct.pack("<II", 16_000, 16_000)))
    return path


def giant_stills(folder: Path) -> Path:
    Image.new("RGB", (8, 8)).save(buffer := io.BytesIO(), "PNG")
    data = bytearray(buffer.getvalue())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    folder.mkdir()
    for number in range(3):
        (folder / f"{number}.png").write_bytes(data)
    return folder


def cases(folder: Path) -> dict[str, list]:
    def file(name: str, text: str, size_bytes: int = 0) -> Path:
        (folder / name).write_text(text)
        if size_bytes:
            os.truncate(folder / name, size_bytes)
        return folder / name

    many = "".join(f":c{number} a owl:Class .\n" for number in range(200_000))
    nested = ":a owl:equivalentClass " + "[ owl:unionOf (:c " * 5000 + ":b" + ") ]" * 5000 + " ."
    return {
        "video of 256 megapixels": ["ingest", giant_video(folder / "giant.avi")],
        "raw stream of 256 megapixels": ["ingest", giant_video(folder / "giant.mjpeg")],
        "stills of 3,600 megapixels": ["ingest", giant_stills(folder / "stills")],
        "query of 2 GB": ["query", file("long.rq", "ASK {} #", 2 * 10**9)],
        "query nested 100,000 deep": ["query", file("deep.rq", "ASK " + "{" * 10**5 + "}" * 10**5)],
        "search of 100,000 characters": ["search", "red car " * 12_500],
        "ontology of 2 GB": ["ontology", "add", file("large.ttl", TURTLE, 2 * 10**9)],
        "ontology of 200,000 triples": ["ontology", "add", file("many.ttl", TURTLE + many)],
        "ontology nested 5,000 deep": ["ontology", "add", file("deep.ttl", TURTLE + nested)],
    }


def main() -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

    with tempfile.TemporaryDirectory() as scratch:
        add_video(library := Library(Path(scratch) / "library"), analysis())
        print("| Input | Seconds | CPU seconds | Refusal |\n|---|---|---|---|")
        for name, words in cases(Path(scratch)).items():
            command = [*VIDKG, *words, "--library", library.folder.path]
            began_s, before = time.perf_counter(), os.times()
            done = subprocess.run(
                command, capture_output=True, text=True, preexec_fn=cap, check=False
            )
            elapsed_s, cpu_s = (
                time.perf_counter() - began_s,
                sum(os.times()[2:4]) - sum(before[2:4]),
            )
            assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr[-2000:]
            refusal = done.stderr.strip().replace(f"{scratch}/", "").removeprefix("error: ")
            print(f"| {name} | {elapsed_s:.1f} | {cpu_s:.1f} | {refusal} |")


if __name__ == "__main__":
    main()
