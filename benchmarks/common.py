"""What the benchmarks share."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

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


class Usage(NamedTuple):
    elapsed_s: float
    cpu_s: float
    peak_bytes: int  # resident, of all its processes together


def measure(command: list) -> Usage:
    started, peak, cpu_s = time.perf_counter(), 0, {}
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            cpu_s |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
        time.sleep(0.1)
    assert process.returncode == 0
    return Usage(time.perf_counter() - started, sum(cpu_s.values()), peak)
