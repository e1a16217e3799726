"""Whether copies without a time are counted once, and different footage never taken for a copy.

python -m benchmarks.copies [--tuning]

Each clip is cut into pieces, which have no time. Each piece gets one poorer copy. All go to one
camera, so every piece could be mistaken for every other.
"""

import sys
import tempfile
from itertools import cycle
from pathlib import Path

from benchmarks.common import DATA, video_in
from vidkg import Library
from vidkg.cli.output import print_table
from vidkg.media import VideoWriter, frames_between, probe

TUNING = (
    *("clips/motorway-720p", "foreground/highway", "clips/room-one-by-one", "clips/mall-corridor"),
    *("clips/pets2001-car-park", "multicamera/epfl-terrace-c0"),
)
HELD_OUT = (
    *("clips/detrac-intersection", "clips/car-park-overhead", "tracking/PETS09-S2L1"),
    *("foreground/sbi-highwayi", "vehicles/cityflow-s03-c010", "tracking/ADL-Rundle-6"),
    *("events/bag-pets2006", "events/bag-aboda4"),
)
PIECE_S, MOST_PIECES = 8.0, 8
KINDS = {  # scale across and down, every nth frame, seconds cut from the start
    "smaller": (0.7, 0.7, 1, 0.0),
    "squeezed, half rate": (0.55, 0.8, 2, 0.0),
    "excerpt": (0.9, 0.9, 1, 1.7),
}


def write(info, path, start_s, across=1.0, down=1.0, step=1, late_s=0.0):
    size = round(info.width * across), round(info.height * down)
    with VideoWriter(path, size) as writer:
        for number, frame in enumerate(frames_between(info, start_s + late_s, start_s + PIECE_S)):
            if number % step == 0:
                writer.write(frame.bgr(size), frame.time_s)


def measure(name, folder):
    """Returns the pieces with traffic, those whose copy was recognised, and the pieces lost."""
    info = probe(video_in(DATA / name))
    pieces = range(min(int(info.duration_s // PIECE_S), MOST_PIECES))
    for piece, kind in zip(pieces, cycle(KINDS.values())):
        write(info, folder / f"{piece}-own.mp4", piece * PIECE_S)
        write(info, folder / f"{piece}-copy.mp4", piece * PIECE_S, *kind)
    library = Library(folder / "library")
    library.ingest(folder, camera="one")
    with library.footage("one") as footage:
        repeated = {
            e.video.name for e in footage if (e.video.duration_s - e.counted.duration_s) > 1
        }
    moving = "SELECT DISTINCT ?name { [] vk:direction [] ; vk:video/rdfs:label ?name }"
    busy = {row["name"] for row in library.query(moving)} | repeated
    busy = [piece for piece in pieces if f"{piece}-own.mp4" in busy]
    found = sum(f"{piece}-copy.mp4" in repeated for piece in busy)
    return len(busy), found, sum(f"{piece}-own.mp4" in repeated for piece in pieces)


if __name__ == "__main__":
    rows = []
    for name in TUNING if "--tuning" in sys.argv else HELD_OUT:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append([name, *measure(name, Path(scratch))])
    print_table(["clip", "pieces with traffic", "copies recognised", "pieces lost"], rows)
