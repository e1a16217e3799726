"""Decoding: upright frames with their times, and the stretches that could not be read."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vidkg.media.container import open_video, packets_of
from vidkg.media.probe import Span, VideoInfo
from vidkg.media.timeline import EntryPoint
from vidkg.records import Gap, Image

Size = tuple[int, int]  # width, height

LONGEST_HOLD_S = 10.0  # a frame shown for longer means that the recorder had stopped
DAMAGED = "damaged or missing data"
NOT_RECORDED = "no frames were recorded"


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
    decoded: av.VideoFrame
    size: Size  # as displayed

    def bgr(self, size: Size | None = None) -> Image:
        return self._convert(size, "bgr24")

    def grey(self, size: Size | None = None) -> Image:
        return self._convert(size, "gray")

    def reduced(self, pixels: int) -> "Frame":
        """The same frame with at most about that many pixels, to be held in less memory."""
        size = fit_area(self.size, pixels)
        if size == self.size:
            return self
        return Frame(self.time_s, self.info, self._scale(size, "yuv420p"), size)

    def _convert(self, size: Size | None, pixel_format: str) -> Image:
        stored = self._scale(size or self.size, pixel_format).to_ndarray()
        return np.ascontiguousarray(np.rot90(stored, self.info.quarter_turns), np.uint8)

    def _scale(self, size: Size, pixel_format: str) -> av.VideoFrame:
        width, height = size[::-1] if self.info.quarter_turns % 2 else size
        return _scalers.get((width, height), pixel_format).reformat(
            self.decoded,
            width,
            height,
            pixel_format,
            interpolation="AREA" if width < self.decoded.width else "BICUBIC",
            threads=1,
        )


def fit_area(size: Size, pixels: float) -> Size:
    """The size of the same shape with at most about that many pixels; never an enlargement."""
    scale = math.sqrt(pixels / (size[0] * size[1]))
    if scale >= 1:
        return size
    return max(2 * round(size[0] * scale / 2), 2), max(2 * round(size[1] * scale / 2), 2)


def frames_between(info: VideoInfo, start_s: float, end_s: float) -> Iterator[Frame]:
    """The readable frames with start_s <= time < end_s."""
    for frame in _decode(info, info.timeline.entry_before(start_s)):
        if frame.time_s >= end_s:
            return
        if frame.time_s >= start_s:
            yield frame


def read_frames(info: VideoInfo, span: Span | None = None) -> Iterator[Frame | Gap]:
    """Every frame of the span in time order, with a Gap wherever footage is missing."""
    start_s, end_s = (span.start_s, span.end_s) if span else (0.0, info.duration_s)
    previous_s = None
    for frame in frames_between(info, start_s, end_s):
        yield from _gap(info, start_s, previous_s, frame.time_s)
        yield frame
        previous_s = frame.time_s
    yield from _gap(info, start_s, previous_s, end_s)


def _gap(info: VideoInfo, start_s: float, previous_s: float | None, next_s: float) -> Iterator[Gap]:
    interval_s, expected_s = info.timeline.frame_interval_s, info.timeline.frame_times_s
    from_s = start_s if previous_s is None else previous_s + interval_s
    # Decoders swallow a frame or two of sound files: placeholders, and the start of an open group.
    if next_s - from_s <= 2.5 * interval_s:
        return
    lost = np.searchsorted(expected_s, next_s) - np.searchsorted(
        expected_s, from_s - interval_s / 2
    )
    if lost > 2 or (from_s > expected_s[-1] and next_s - from_s > 1):
        yield Gap(from_s, next_s, DAMAGED)
    elif next_s - from_s > max(LONGEST_HOLD_S, 5 * interval_s):
        yield Gap(from_s, next_s, NOT_RECORDED)


def _decode(info: VideoInfo, entry: EntryPoint) -> Iterator[Frame]:
    timeline = info.timeline
    rank, previous_s = -1, -math.inf
    for decoded in _sound_frames(info, entry):
        index = decoded.pts or 0
        if timeline.by_order:
            index = rank = max(rank + 1, index if decoded.key_frame else entry.index)
        if index < len(timeline.packet_times_s):
            time_s = float(timeline.packet_times_s[index])
            if time_s > previous_s and time_s >= 0:
                previous_s = time_s
                yield Frame(time_s, info, decoded, (info.width, info.height))


def _sound_frames(info: VideoInfo, entry: EntryPoint) -> Iterator[av.VideoFrame]:
    """Frames whose `pts` is their packet's index. After damage, none until a key packet."""
    damaged = False
    for index, (stream, packet) in enumerate(_packets_from(info, entry), entry.index):
        if damaged and (packet is None or not packet.is_keyframe):
            continue
        if damaged:
            stream.codec_context.flush_buffers()
        if packet is not None:
            packet.pts = packet.dts = index
        try:
            frames, damaged = stream.codec_context.decode(packet), False
        except av.FFmpegError:
            frames, damaged = [], True
        yield from (frame for frame in frames if not frame.is_corrupt)


def _packets_from(
    info: VideoInfo, entry: EntryPoint
) -> Iterator[tuple[av.VideoStream, "av.Packet[av.VideoStream] | None"]]:
    """The packets from the entry point on, then None to drain the decoder.

    Seeking is tried first. Where it does not land before the entry, packets are counted instead.
    """
    can_seek = entry.index > 0 and entry.stamp is not None and entry.position is not None
    for seeking in [True, False] if can_seek else [False]:
        with open_video(info.path) as (container, stream):
            stream.codec_context.thread_count = 1  # spans, not slices, run side by side
            packets = packets_of(container, stream)
            if seeking:
                try:
                    container.seek(entry.stamp or 0, stream=stream)
                except av.FFmpegError:
                    continue
                first = next((p for p in packets if (p.pos or 0) >= (entry.position or 0)), None)
                if first is None or first.pos != entry.position:
                    continue
                packets = chain([first], packets)
            else:
                packets = islice(packets, entry.index, None)
            for packet in chain(packets, [None]):
                yield stream, packet
            return
