"""A folder of 2,000 short files, 20 of them bad: python -m benchmarks.many_files FOLDER

The files are 0.4 s pieces of real footage at 96 x 64, named as one camera's consecutive recordings.
The models are tiny, so that what is measured is the cost of a file. What FOLDER holds from an
earlier run is used again: with a finished library, only the later runs are timed.
"""

import argparse
import json
import resource
import subprocess
import time
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, VIDKG
from benchmarks.tiny_models import tiny_models
from tests.media.variants import write
from vidkg.media import frames_between, probe

FRAMES = 4
START = datetime(2026, 3, 14, 8, 30)


def name_of(number: int) -> str:
    return f"ch1_{START + timedelta(seconds=number):%Y%m%d%H%M%S}.mp4"


def write_piece(file: Path, pictures: list, number: int) -> None:
    def tag(container, _):
        container.metadata["title"] = str(number)  # no two files have the same content

    first = number * FRAMES % (len(pictures) - FRAMES)
    write(file, pictures[first : first + FRAMES], np.arange(FRAMES) * 3, prepare=tag)


def spoil(file: Path, kind: int) -> None:
    sound = file.read_bytes()
    noise = np.random.default_rng(kind).bytes(3000)
    playlist = b"#EXTM3U\n#EXTINF:1,\nother.ts\n"
    file.write_bytes([b"", sound[:-700], noise, playlist, b""][kind % 5])
    if kind % 5 == 4:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("video.mp4", sound)


def run(*words: object) -> tuple[subprocess.CompletedProcess, str]:
    def cpu_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began_s, began_cpu_s = time.perf_counter(), cpu_s()
    done = subprocess.run([*VIDKG, *map(str, words)], capture_output=True, text=True, check=False)
    return done, f"{time.perf_counter() - began_s:.2f} s ({cpu_s() - began_cpu_s:.2f} s CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=2000)
    given = parser.parse_args()
    footage, library = given.folder / "nvr", ("--library", given.folder / "library")
    models = [f"--{kind}={path}" for kind, path in tiny_models(given.folder).items()]
    source = probe(DATA / "foreground/highway/video.mp4")
    pictures = [frame.bgr((96, 64)) for frame in frames_between(source, 0, 20)][::3]
    bad = {footage / name_of(number) for number in range(50, given.files, 100)}
    if not footage.exists():
        footage.mkdir(parents=True)
        for number in range(given.files):
            write_piece(footage / name_of(number), pictures, number)
        for kind, file in enumerate(sorted(bad)):
            spoil(file, kind)

    for label in ("first run", "second run"):
        done, cost = run("ingest", footage, *models, *library)
        named = {file for file in bad if f"error: {file}: " in done.stderr}
        assert (done.returncode, named, done.stderr.count("error: ")) == (1, bad, len(bad)), done
        print(f"{label}: {cost}; {' '.join(done.stdout.split())}")
    indexed, failed = (
        json.loads(run("videos", *more, "--format", "json", *library)[0].stdout)
        for more in ([], ["--failed"])
    )
    assert {Path(each["path"]) for each in failed} == bad
    assert all(each["coverage"] == 1 for each in indexed)
    print(f"{len(indexed)} indexed, {len(failed)} named")

    (more := given.folder / "more").mkdir(exist_ok=True)
    write_piece(file := more / name_of(given.files), pictures, given.files)
    print("one more file:", run("ingest", file, "--camera", "nvr-ch1", *models, *library)[1])
    print("removing it:", run("remove", file, *library)[1])


if __name__ == "__main__":
    main()
