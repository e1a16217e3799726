"""What a file holds, and how it divides into spans of work."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from vidkg.errors import UnreadableVideo
from vidkg.media.container import open_video, packets_of
from vidkg.media.timeline import Timeline, scan

SPAN_S = 120.0
MAX_PIXELS = 8192 * 8192


@dataclass(frozen=True, eq=False)
class VideoInfo:
    path: Path
    width: int  # as displayed: after rotation and pixel aspect
    height: int
    quarter_turns: int  # anticlockwise, from stored to displayed
    duration_s: float
    codec: str
    created_at: datetime | None  # as the container says
    timeline: Timeline

    @property
    def frame_count(self) -> int:
        return len(self.timeline.frame_times_s)

    @property
    def fps(self) -> float:
        return self.frame_count / self.duration_s

    @property
    def times_estimated(self) -> bool:
        return self.timeline.estimated


@dataclass(frozen=True)
class Span:
    """The frames with start_s <= time < end_s."""

    index: int
    start_s: float
    end_s: float


def probe(path: Path) -> VideoInfo:
    with open_video(path) as (container, stream):
        if stream.width * stream.height > MAX_PIXELS:
            raise UnreadableVideo(
                f"{path}: its {stream.width}x{stream.height} picture is over the limit of "
                f"{MAX_PIXELS // 10**6} megapixels; scale it down"
            )
        frame = _first_frame(container, stream)
        if frame is None:
            raise UnreadableVideo(f"{path}: none of its frames can be decoded")
        width = round(frame.width * float(stream.sample_aspect_ratio or 1))
        height, quarter_turns = frame.height, round(frame.rotation / 90) % 4
    with open_video(path) as (container, stream):
        timeline = scan(packets_of(container, stream), stream, container.format.name)
        return VideoInfo(
            path=path,
            width=height if quarter_turns % 2 else width,
            height=width if quarter_turns % 2 else height,
            quarter_turns=quarter_turns,
            duration_s=round(_duration_s(container, stream, timeline), 6),
            codec=stream.codec_context.name,
            created_at=_creation_time(container),
            timeline=timeline,
        )


def plan_spans(info: VideoInfo) -> list[Span]:
    """Near-equal spans that depend on the file alone, so any number of jobs gives one result."""
    count = math.ceil(info.duration_s / SPAN_S)
    entries_s, frames_s = info.timeline.entry_times_s, info.timeline.frame_times_s
    edges_s = {0.0, info.duration_s}
    for wanted_s in np.arange(1, count) * info.duration_s / count:
        nearest_s = entries_s[np.abs(entries_s - wanted_s).argmin()]
        if abs(nearest_s - wanted_s) > SPAN_S / 8:
            nearest_s = frames_s[min(np.searchsorted(frames_s, wanted_s), len(frames_s) - 1)]
        edges_s.add(float(nearest_s))
    return [Span(index, *edge_s) for index, edge_s in enumerate(pairwise(sorted(edges_s)))]


def _first_frame(container: InputContainer, stream: av.VideoStream) -> av.VideoFrame | None:
    for packet in packets_of(container, stream):
        with suppress(av.FFmpegError):
            for frame in stream.decode(packet):
                return frame
    with suppress(av.FFmpegError):
        return next(iter(stream.decode(None)), None)
    return None


def _duration_s(container: InputContainer, stream: av.VideoStream, timeline: Timeline) -> float:
    """To the end of the last frame, or to the promised end of a file that was cut short."""
    frames_s = timeline.frame_times_s
    last_step_s = frames_s[-1] - frames_s[-2] if len(frames_s) > 1 else 0.0
    interval_s = timeline.frame_interval_s
    seen_s = float(frames_s[-1] + (last_step_s if 0 < last_step_s < 4 * interval_s else interval_s))
    promised_s = 0.0
    if stream.frames > len(timeline.packet_times_s) and stream.average_rate:
        promised_s = float(stream.frames / stream.average_rate)
    elif "matroska" in container.format.name and len(container.streams) == 1:
        promised_s = ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return promised_s if promised_s > seen_s + 1 else seen_s


def _creation_time(container: InputContainer) -> datetime | None:
    try:
        created = datetime.fromisoformat(container.metadata.get("creation_time", ""))
    except ValueError:
        return None
    if created.year <= 1970:  # an unset field reads as the format's epoch
        return None
    return created if created.tzinfo else created.replace(tzinfo=UTC)
