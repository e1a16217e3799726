"""Typical surveillance: six minutes against an hour, and 200 short files against one long one."""

import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.common import VIDKG, measure
from benchmarks.footage import PIECE_S, join, options, typical, typical_pieces

SHORT_FILES = 200


def main() -> None:
    folder, total_s = options(__doc__).parse_args().footage, SHORT_FILES * PIECE_S
    inputs = {
        "6 minutes": (typical(folder, 360), 360),
        "An hour": (typical(folder, 3600), 3600),
        f"One file of {total_s:,} s": (typical(folder, total_s), total_s),
        f"The same in {SHORT_FILES} files": (short_files(folder, total_s), total_s),
    }
    print("| Footage | Elapsed | For each second | Peak memory | Library |\n" + "|---" * 5 + "|")
    for name, (path, duration_s) in inputs.items():
        with tempfile.TemporaryDirectory() as library:
            used = measure([*VIDKG, "ingest", path, "--library", library])
            print(
                f"| {name} | {used.elapsed_s:.1f} s | {1000 * used.elapsed_s / duration_s:.0f} ms "
                f"| {used.peak_bytes / 1e9:.2f} GB | {size_bytes(Path(library)) / 1e6:.1f} MB |",
                flush=True,
            )


def short_files(folder: Path, total_s: int) -> Path:
    """Named by their times, so that objects are joined across them as in a real archive."""
    camera = folder / "short" / "motorway"
    camera.mkdir(parents=True, exist_ok=True)
    for number, piece in enumerate(typical_pieces(folder, total_s)):
        start = datetime(2026, 3, 14, 8) + timedelta(seconds=number * PIECE_S)
        join([piece], camera / f"{start:%Y%m%d_%H%M%S}.mp4", title=str(number))
    return camera


def size_bytes(folder: Path) -> int:
    """Hard links count once."""
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values())


if __name__ == "__main__":
    main()
