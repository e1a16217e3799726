"""Every awkward kind of file, really ingested, beside its original: python -m benchmarks.awkward

Each is four seconds of a road. The table has the crossings of a line, and the objects that come
near enough to be sure of. The original is also cut into overlapping files, which must count once.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA
from tests.media.variants import FPS, ULTRA_HD, VARIANTS, make, real_pictures, sized, write
from vidkg import Library

FRAMES = 100
NEAR_HEIGHT = 0.15
CROSSINGS = """SELECT ?at {{
    [] a vk:LineCrossing ; vk:camera/rdfs:label "{}" ; vk:startedAt ?at
}} ORDER BY ?at"""
START = "2026-03-14 08:30:00"


def outcome(library: Library, camera: str) -> tuple[int, list[float]]:
    library.camera(camera).add_line("line", (0.0, 0.55), (1.0, 0.55))
    with library.footage(camera) as footage:
        paths = [
            seen.whole.boxes_xyxy for each in footage for seen in each.objects() if seen.begins_here
        ]
    near = sum((path[:, 3] - path[:, 1]).max() > NEAR_HEIGHT for path in paths)
    times = [row["at"] for row in library.query(CROSSINGS.format(camera))]
    return near, [time.second + time.microsecond / 1e6 for time in times]


def write_overlapping(folder: Path, pictures: list) -> Path:
    """The second file begins 0.4 s after the second in its name, and overlaps the first."""
    folder.mkdir()
    write(folder / "main_20260314083000.mp4", pictures[: 3 * FPS])
    write(folder / "main_20260314083001.mp4", pictures[round(1.4 * FPS) :])
    write(folder / "export_20260314083001.mp4", pictures[FPS : 3 * FPS])
    sized((240, 180))(folder / "sub_20260314083000.mp4", pictures[: 3 * FPS])
    return folder


def main() -> None:
    pictures, wanted = real_pictures(DATA, FRAMES), sys.argv[1:]
    variants = VARIANTS | {"4k.mp4": ULTRA_HD, "overlapping": None}
    print("| File | Objects | Crossings | Worst time difference (s) |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        original_s = None
        for number, (name, variant) in enumerate(variants.items()):
            if number and wanted and name not in wanted:
                continue
            library = Library(Path(scratch) / f"library{number}")
            if variant:
                file = make(name, Path(scratch), pictures, variant)
                report = library.ingest(file, camera="road", start=START, **variant.overrides)
            else:
                folder = write_overlapping(Path(scratch) / name, pictures)
                report = library.ingest(folder, camera="road")
            assert not report.failed and all(video.coverage == 1 for video in report.indexed)
            objects, times_s = outcome(library, "road")
            original_s = times_s if original_s is None else original_s
            alike = len(times_s) == len(original_s)
            worst = f"{np.abs(np.subtract(times_s, original_s)).max():.2f}" if alike else ""
            print(f"| {name} | {objects} | {len(times_s)} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
