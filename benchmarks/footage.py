"""Long footage made from the evaluation clips. It is kept in a folder between runs."""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from pathlib import Path

import av
import numpy as np

from benchmarks.common import video_of
from vidkg.core.records import Image
from vidkg.media import VideoWriter, frames_between, probe

FPS = 25
PIECE_S = 10
NOISE_LEVELS = 4.0  # enough to survive H.264, which then takes about 1.5 Mbit/s


def options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    default = Path(tempfile.gettempdir()) / "vidkg-footage"
    parser.add_argument("--footage", type=Path, default=default, help="where to keep it")
    return parser


def made(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{path.name}")
        make(unfinished)
        unfinished.rename(path)
    return path


def looped(source: Path, seconds: float, path: Path) -> Path:
    """Whole copies of the source, not encoded again, until it is at least that long."""
    turns = int(np.ceil(seconds / probe(source).duration_s))
    return made(path, lambda unfinished: join([source] * turns, unfinished))


def join(sources: list[Path], path: Path, title: str = "") -> None:
    """The sources must have been encoded alike. A title makes the file's bytes its own."""
    lengths_s = {source: probe(source).duration_s for source in set(sources)}
    with av.open(sources[0]) as first, av.open(path, "w") as output:
        output.metadata["title"] = title
        stream, start_s = output.add_stream_from_template(first.streams.video[0]), 0.0
        for source in sources:
            with av.open(source) as container:
                for packet in container.demux(video=0):
                    if packet.size:
                        offset = round(start_s / packet.time_base)
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        packet.stream = stream
                        output.mux(packet)
            start_s += lengths_s[source]


@cache
def motorway() -> tuple[list[Image], Image]:
    """The frames of the motorway clip, and the road without its traffic."""
    info = probe(video_of("motorway-720p"))
    busy = [frame.bgr() for frame in frames_between(info, 0, info.duration_s)]
    return busy, np.median(busy[::24], axis=0).astype(np.uint8)


def film(pictures: Iterable[Image], path: Path) -> None:
    """Encodes the pictures with a sensor's noise."""
    first = next(pictures := iter(pictures))
    height, width = first.shape[:2]
    random = np.random.default_rng(0)
    noise = random.normal(0, NOISE_LEVELS, (2 * height, width, 3)).round().astype(np.int16)
    with VideoWriter(path, (width, height)) as writer:
        for index, picture in enumerate(chain([first], pictures)):
            grain = noise[random.integers(height) :][:height]
            writer.write((picture + grain).clip(0, 255).astype(np.uint8), index / FPS)


def typical(folder: Path, seconds: int) -> Path:
    return made(
        folder / f"typical-{seconds}s.mp4",
        lambda path: join(typical_pieces(folder, seconds), path),
    )


def typical_pieces(folder: Path, seconds: int) -> list[Path]:
    """720p with sensor noise: an empty motorway, with its traffic for six seconds a minute."""

    def piece(number: int) -> Path:
        def make(path: Path) -> None:
            busy, empty = motorway()
            minute = [empty] * 32 * FPS + busy[5 * FPS : 11 * FPS] + [empty] * 22 * FPS
            film(minute[number * PIECE_S * FPS :][: PIECE_S * FPS], path)

        return made(folder / f"typical-piece-{number}.mp4", make)

    return [piece(number % (60 // PIECE_S)) for number in range(seconds // PIECE_S)]
