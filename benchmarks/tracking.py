"""HOTA and whole-process time on MOT15, beside DETR + ByteTrack on every frame."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, VIDKG, timed, video_in
from benchmarks.hota import hota

EFFORTS = ("fast", "standard", "thorough")


def main() -> None:
    print("| Sequence | Every frame | " + " | ".join(EFFORTS) + " |\n" + "|---" * 5 + "|")
    table = []
    for folder in sorted((DATA / "tracking").iterdir()):
        table.append([baseline(folder), *(ours(folder, effort) for effort in EFFORTS)])
        print_row(folder.name, table[-1])
    scores, seconds = np.array(table).T
    print_row("Mean HOTA, total time", zip(scores.mean(axis=1), seconds.sum(axis=1), strict=True))
    shares = seconds.sum(axis=1) / seconds[0].sum()
    print("| Share of the time | " + " | ".join(f"{share:.3f}" for share in shares) + " |")


def baseline(folder: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        rows = Path(scratch) / "rows.txt"
        seconds = timed([sys.executable, "-m", "benchmarks.every_frame", video_in(folder), rows])
        return score(folder, rows), seconds


def ours(folder: Path, effort: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        rows, library = Path(scratch) / "rows.txt", ["--library", Path(scratch) / "library"]
        seconds = timed([*VIDKG, "ingest", video_in(folder), "--effort", effort, *library])
        timed([*VIDKG, "export", "-o", rows, "--format", "mot", "--class", "Person", *library])
        return score(folder, rows), seconds


def score(folder: Path, rows: Path) -> float:
    truth, found = (np.loadtxt(path, delimiter=",") for path in (folder / "gt.txt", rows))
    return hota(truth, found)["HOTA"]


def print_row(name: str, cells) -> None:
    text = " | ".join(f"{score:.1f} in {seconds:.1f} s" for score, seconds in cells)
    print(f"| {name} | {text} |", flush=True)


if __name__ == "__main__":
    main()
