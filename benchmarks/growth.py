"""What one more file costs a camera of 100 files, and of 50,000: python -m benchmarks.growth FOLDER

The files are made-up minutes of one road, end to end, with a counting line. In the last day, and
in one of ten hours before it, each has four cars, one of them in view at the cut. The others are
empty, to shorten the building. FOLDER keeps the libraries, and each run adds its files to them.
"""

import argparse
import statistics
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.common import VIDKG, timed
from tests.builders import add_video, analysis, put_video, tracklet, write_quiet_video
from vidkg import Library

CAMERA, FILE_S, CARS = "road", 60, 3
LAST_START = datetime(2026, 3, 14, 18)  # so the larger camera also has 1,080 files in its day
ROUNDS = 7


def minute(number: int):
    starts_s = np.random.default_rng(number).uniform(0, 10, CARS) + 5 + 15 * np.arange(CARS)
    cars = (tracklet(at, at + 3, (0.05, 0.6), (0.95, 0.6), look=1) for at in starts_s.round(1))
    leaving = tracklet(0, 1.5, (0.5, 0.3), (0.05, 0.3))
    entering = tracklet(FILE_S - 1.5, FILE_S - 0.1, (0.95, 0.3), (0.53, 0.3))
    return analysis(leaving, *cars, entering, duration_s=FILE_S)


def start_of(files_ago: int) -> datetime:
    return LAST_START - timedelta(seconds=FILE_S * files_ago)


def camera_of(files: int, folder: Path) -> Library:
    library = Library(folder / str(files))
    library.folder.create()
    if not library.videos():
        began_s = time.perf_counter()
        add_video(library, minute(0), "0.mp4", CAMERA, start_of(files - 1))
        library.camera(CAMERA).add_line("gate", (0.7, 1), (0.7, 0))
        empty = analysis(duration_s=FILE_S)
        with library.index.editing() as catalogue:
            for number, ago in enumerate(range(files - 2, -1, -1), 1):
                made = minute(number) if ago < 24 * 60 or ago // 60 % 10 == 0 else empty
                put_video(library, catalogue, made, f"{number}.mp4", CAMERA, start_of(ago))
        print(f"built {files:,} files in {time.perf_counter() - began_s:.0f} s")
    library.index.refresh(with_graph=True)
    return library


def add_two(library: Library, folder: Path) -> tuple[float, float]:
    """Returns the seconds to index a made-up minute, and to ingest a real file after it."""
    last, number = library.videos()[-1], len(library.videos())
    start = last.clock + timedelta(seconds=round(last.duration_s))
    made, began_s = minute(number), time.perf_counter()
    add_video(library, made, f"{number}.mp4", CAMERA, start)
    indexing_s = time.perf_counter() - began_s
    name = f"{start + timedelta(seconds=FILE_S):%Y%m%d_%H%M%S}.mp4"
    file = write_quiet_video(folder / f"footage-{library.folder.path.name}" / CAMERA / name, 2.0)
    with file.open("ab") as padded:  # no two files have the same content
        padded.write((8 + len(name)).to_bytes(4) + b"free" + name.encode())
    where = "--camera", CAMERA, "--library", library.folder.path
    return indexing_s, timed([*VIDKG, "ingest", file, *where])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=50_000)
    given = parser.parse_args()
    libraries = [camera_of(files, given.folder) for files in (100, given.files)]
    seconds = np.array([[add_two(each, given.folder) for each in libraries] for _ in range(ROUNDS)])
    for label, times_s in zip(("indexing alone", "vidkg ingest"), seconds.T, strict=True):
        few, many = map(statistics.median, times_s)
        print(f"{label}: {few:.3f} s with 100, {many:.3f} s with {given.files:,}: {many / few:.2f}")


if __name__ == "__main__":
    main()
