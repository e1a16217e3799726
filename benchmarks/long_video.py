"""Time, peak memory and library size for six minutes and for an hour of typical surveillance.

The footage is 720p at 25 frames/s with sensor noise: an empty motorway, with real traffic for six
seconds in every minute.
"""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil

from benchmarks.common import DATA, VIDKG
from vidkg.media import VideoWriter, frames_between, probe

FPS = 25
NOISE_LEVELS = 2.0


def main() -> None:
    print("| Footage | Elapsed | CPU per second of video | Peak memory | Library |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        minute = typical_minute(Path(scratch) / "minute.mp4")
        for minutes in 6, 60:
            video, library = Path(scratch) / f"{minutes}.mp4", Path(scratch) / str(minutes)
            loop(minute, minutes, video)
            elapsed_s, cpu_s, peak = measure([*VIDKG, "ingest", video, "--library", library])
            files = {p.stat().st_ino: p.stat().st_size for p in library.rglob("*") if p.is_file()}
            print(
                f"| {minutes} min | {elapsed_s:.0f} s | {1000 * cpu_s / (60 * minutes):.0f} ms "
                f"| {peak / 1e9:.2f} GB | {sum(files.values()) / 1e6:.1f} MB |",
                flush=True,
            )


def typical_minute(path: Path) -> Path:
    info = probe(DATA / "clips" / "motorway-720p" / "video.mp4")
    busy = [frame.bgr() for frame in frames_between(info, 0, info.duration_s)]
    empty = np.median(busy[::24], axis=0).astype(np.uint8)
    random = np.random.default_rng(0)
    noise = random.normal(0, NOISE_LEVELS, (2 * len(empty), *empty.shape[1:])).round()
    noise = noise.astype(np.int16)
    with VideoWriter(path, (info.width, info.height)) as writer:
        for index in range(60 * FPS):
            picture = busy[index - 25 * FPS] if 30 * FPS <= index < 36 * FPS else empty
            grain = noise[random.integers(len(empty)) :][: len(empty)]
            writer.write((picture + grain).clip(0, 255).astype(np.uint8), index / FPS)
    return path


def loop(minute: Path, count: int, path: Path) -> None:
    with av.open(minute) as first, av.open(path, "w") as output:
        stream = output.add_stream_from_template(first.streams.video[0])
        for turn in range(count):
            with av.open(minute) as source:
                for packet in source.demux(video=0):
                    if packet.size:
                        offset = int(60 * turn / packet.time_base)
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        packet.stream = stream
                        output.mux(packet)


def measure(command: list) -> tuple[float, float, int]:
    """Elapsed and CPU seconds, and the greatest resident memory of all its processes together."""
    started, peak, cpu_s = time.perf_counter(), 0, {}
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            cpu_s |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - started, sum(cpu_s.values()), peak


if __name__ == "__main__":
    main()
