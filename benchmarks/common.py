"""What the benchmarks share."""

import json
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
VIDKG = [str(Path(sys.executable).with_name("vidkg"))]


def video_in(folder: Path) -> Path:
    return next(folder.glob("video.*"))


def video_of(clip: str) -> Path:
    return video_in(next(DATA.glob(f"*/{clip}")))


def about(folder: Path) -> dict:
    return json.loads((folder / "about.json").read_text())


def timed(command: list) -> float:
    """Wall-clock seconds of a whole process."""
    started = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    return time.perf_counter() - started
