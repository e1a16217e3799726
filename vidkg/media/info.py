"""What a file holds, and how it divides into spans of work."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from vidkg.media.timeline import Timeline

SPAN_S = 120.0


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
    opening: str  # a hash of the first coded picture
    strict: bool = False  # its decoder is to stop at the least flaw
    stills: tuple[str, ...] = ()  # the frames' file names, if `path` is a folder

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


def plan_spans(info: VideoInfo) -> list[Span]:
    """Near-equal spans that depend on the file alone, so any number of jobs gives one result."""
    count = math.ceil(info.duration_s / SPAN_S)
    count += count > 1 and count % 2  # with an odd one left over, a core would idle
    entries_s, frames_s = info.timeline.entry_times_s, info.timeline.frame_times_s
    edges_s = {0.0, info.duration_s}
    for wanted_s in np.arange(1, count) * info.duration_s / count:
        nearest_s = entries_s[np.abs(entries_s - wanted_s).argmin()]
        if abs(nearest_s - wanted_s) > SPAN_S / 8:
            nearest_s = frames_s[min(np.searchsorted(frames_s, wanted_s), len(frames_s) - 1)]
        edges_s.add(float(nearest_s))
    return [Span(index, *edge_s) for index, edge_s in enumerate(pairwise(sorted(edges_s)))]
