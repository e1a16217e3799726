"""Writing H.264: files that any player plays, and short pieces that a browser joins."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.reformatter import Interpolation

from vidkg.core.records import Image
from vidkg.media.colour import Bt709
from vidkg.media.container import open_video
from vidkg.media.frames import Size

TIME_BASE = Fraction(1, 90_000)

_SAME_START_S = 0.01
_SAME_LENGTH_S = 0.25
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof+frag_custom"}
_QUICK = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "profile": "baseline"}


class VideoWriter:
    """Writes an MP4 whose first frame is at time zero and whose frames keep their spacing."""

    def __init__(self, path: Path, size: Size, comment: str = "") -> None:
        self._container = av.open(
            f"file:{path.absolute()}", "w", format="mp4", options={"movflags": "+faststart"}
        )
        if comment:
            self._container.metadata["comment"] = comment
        self._stream: av.VideoStream = self._container.add_stream(
            "libx264", options={"preset": "veryfast", "crf": "20"}
        )
        self._stream.width, self._stream.height = (side + side % 2 for side in size)
        self._stream.codec_context.time_base = TIME_BASE
        self._colours = Bt709(self._stream)
        self._first_s: float | None = None

    def write(self, image: Image, time_s: float) -> None:
        if self._first_s is None:
            self._first_s = time_s
        frame = self._colours.frame(image)
        frame.pts, frame.time_base = round((time_s - self._first_s) / TIME_BASE), TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def encode_piece(pictures: Iterable[tuple[float, Image]], size: Size, duration_s: float) -> bytes:
    """Each picture shows from its time, counted from the piece's start, until the next.

    The piece is filled to its end, since a browser stalls at a hole. It is black until the first
    picture, and of those that share a time the last is shown.
    """
    output = io.BytesIO()
    with av.open(output, "w", format="mp4", options=_FRAGMENTED) as container:
        stream = container.add_stream("libx264", options=_QUICK)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = (side + side % 2 for side in size)
        colours = Bt709(stream, Interpolation.BILINEAR)
        stream.time_base = stream.codec_context.time_base = TIME_BASE
        black = np.zeros((size[1], size[0], 3), np.uint8)
        timed = chain([(0.0, black)], pictures, [(duration_s, black)])
        for tick, ticks, picture in _in_ticks(timed):
            frame = colours.frame(picture)
            frame.pts, frame.time_base = tick, TIME_BASE
            for packet in stream.encode(frame):  # with no latency, the packet is this frame's
                packet.duration = ticks
                container.mux(packet)
    return output.getvalue()


def _in_ticks(timed: Iterable[tuple[float, Image]]) -> Iterator[tuple[int, int, Image]]:
    stamped = ((round(max(time_s, 0) / TIME_BASE), picture) for time_s, picture in timed)
    for (tick, picture), (next_tick, _) in pairwise(stamped):
        if next_tick > tick:
            yield tick, next_tick - tick, picture


def plays_as_it_is(path: Path, duration_s: float) -> bool:
    """Whether every browser can play the file, on a clock that agrees with ours."""
    with open_video(path) as (container, stream):
        time_base = float(stream.time_base or 0)
        return (
            "mp4" in container.format.name
            and len(container.streams.video) == 1
            and stream.codec_context.name == "h264"
            and stream.codec_context.pix_fmt in ("yuv420p", "yuvj420p")
            and abs((stream.start_time or 0) * time_base) < _SAME_START_S
            and abs((stream.duration or 0) * time_base - duration_s) < _SAME_LENGTH_S
        )
