"""Decoding: upright frames with their times, and the stretches that could not be read."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import Interpolation, VideoReformatter

from vidkg.core.records import Image
from vidkg.core.times import Gap
from vidkg.media.colour import EXACT
from vidkg.media.decoding import decode
from vidkg.media.info import Span, VideoInfo
from vidkg.media.stills import decode_stills

Size = tuple[int, int]  # width, height

MIN_MISSING_END_S = 0.3  # a header's duration may be a little longer than a sound file's frames
DAMAGED = "damaged or missing data"
NOT_RECORDED = "no frames were recorded, or they are lost"


class _Scalers(threading.local):
    """Setting up a scaler costs more than using it, and one cannot serve two threads."""

    def __init__(self) -> None:
        self.by_target: dict[tuple[Size, str], VideoReformatter] = {}

    def get(self, size: Size, pixel_format: str) -> VideoReformatter:
        if len(self.by_target) > 32:
            self.by_target.clear()
        return self.by_target.setdefault((size, pixel_format), VideoReformatter())


_scalers = _Scalers()


@dataclass(frozen=True, eq=False)
class Frame:
    """A decoded frame. Its pixels are converted only when asked for, and at the size asked for."""

    time_s: float
    info: VideoInfo
    ready: av.VideoFrame | None  # None if it was passed over; asking for its pixels is then slow
    size: Size  # as displayed

    @cached_property
    def decoded(self) -> av.VideoFrame:
        return self.ready or next(frames_between(self.info, self.time_s, math.inf)).decoded

    def bgr(self, size: Size | None = None, exact: bool = False) -> Image:
        """`exact` is for pictures that are written out again."""
        return self._convert(size, "bgr24", exact)

    def grey(self, size: Size | None = None) -> Image:
        return self._convert(size, "gray")

    def reduced(self, pixels: int) -> "Frame":
        """The same frame with at most about that many pixels, to be held in less memory."""
        size = fit_area(self.size, pixels)
        if size == self.size:
            return self
        return Frame(self.time_s, self.info, self._scale(size, "yuv420p"), size)

    def glance(self, width: int) -> list[Image]:
        """Its planes as stored, halved until they are at most that wide. It is very cheap."""
        scaler = _scalers.get((self.decoded.width, self.decoded.height), "yuv420p")
        planes = scaler.reformat(self.decoded, format="yuv420p", threads=1).planes
        return [_halved(plane, width) for plane in planes]

    def _convert(self, size: Size | None, pixel_format: str, exact: bool = False) -> Image:
        stored = self._scale(size or self.size, pixel_format, exact).to_ndarray()
        stored = stored[:, ::-1] if self.info.mirrored else stored
        return np.ascontiguousarray(np.rot90(stored, self.info.quarter_turns), np.uint8)

    def _scale(self, size: Size, pixel_format: str, exact: bool = False) -> av.VideoFrame:
        width, height = size[::-1] if self.info.quarter_turns % 2 else size
        quick = Interpolation.AREA if width < self.decoded.width else Interpolation.BICUBIC
        return _scalers.get((width, height), pixel_format).reformat(
            self.decoded,
            width,
            height,
            pixel_format,
            interpolation=EXACT if exact else quick,
            threads=1,
        )


def _halved(plane: VideoPlane, width: int) -> Image:
    rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)
    picture: Image = rows[: plane.height, : plane.width]
    while picture.shape[1] > width and len(picture) > 1:
        down, across = len(picture) // 2, picture.shape[1] // 2
        picture = np.asarray(
            cv2.resize(picture[: 2 * down, : 2 * across], (across, down)), np.uint8
        )
    return picture


def fit_area(size: Size, pixels: float) -> Size:
    """The size of the same shape with at most about that many pixels; never an enlargement."""
    scale = math.sqrt(pixels / (size[0] * size[1]))
    if scale >= 1:
        return size
    return max(2 * round(size[0] * scale / 2), 2), max(2 * round(size[1] * scale / 2), 2)


def frames_between(
    info: VideoInfo, start_s: float, end_s: float, spacing_s: float = 0.0
) -> Iterator[Frame]:
    """The readable frames with start_s <= time < end_s.

    With `spacing_s`, some may not be `ready`, but those that are lie no further apart for that.
    """
    for time_s, decoded in _timed_from(info, start_s, spacing_s):
        if time_s >= end_s:
            return
        if time_s >= start_s:
            yield Frame(time_s, info, decoded, (info.width, info.height))


def _timed_from(
    info: VideoInfo, start_s: float, spacing_s: float
) -> Iterator[tuple[float, av.VideoFrame | None]]:
    entry, frames_s = info.timeline.entry_before(start_s), info.timeline.frame_times_s
    previous_s = -math.inf
    timed = decode_stills(info, entry) if info.stills else decode(info, entry, spacing_s)
    for time_s, decoded in timed:
        if previous_s >= time_s - spacing_s:
            between = frames_s.searchsorted(previous_s, "right"), frames_s.searchsorted(time_s)
            yield from ((each_s, None) for each_s in frames_s[slice(*between)].tolist())
        yield time_s, decoded
        previous_s = time_s


def read_frames(
    info: VideoInfo, span: Span | None = None, spacing_s: float = 0.0
) -> Iterator[Frame | Gap]:
    """Every frame of the span in time order, with a Gap wherever footage is missing."""
    start_s, end_s = (span.start_s, span.end_s) if span else (0.0, info.duration_s)
    previous_s = None
    for frame in frames_between(info, start_s, end_s, spacing_s):
        yield from _gap(info, start_s, previous_s, frame.time_s)
        yield frame
        previous_s = frame.time_s
    yield from _gap(info, start_s, previous_s, end_s)


def _gap(info: VideoInfo, start_s: float, previous_s: float | None, next_s: float) -> Iterator[Gap]:
    timeline = info.timeline
    interval_s, expected_s = timeline.frame_interval_s, timeline.frame_times_s
    from_s = start_s if previous_s is None else round(previous_s + interval_s, 6)
    # Decoders swallow a frame or two of sound files: placeholders, and the start of an open group.
    if next_s - from_s <= 2.5 * interval_s:
        return
    first, stop = np.searchsorted(expected_s, [from_s - interval_s / 2, next_s])
    if stop - first > 2 or (from_s > expected_s[-1] and next_s - from_s > MIN_MISSING_END_S):
        yield Gap(from_s, next_s, DAMAGED)
    elif next_s - from_s > timeline.longest_hold_s - interval_s:
        yield Gap(from_s, next_s, NOT_RECORDED)
