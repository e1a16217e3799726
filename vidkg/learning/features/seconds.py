"""Video as whole seconds, each described alone, so that any window is a sum of cached seconds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from vidkg.media import Frame, VideoInfo, frames_between

MIN_STEP_S = 0.06  # frames closer together than this add cost and no motion
LEAD_OUT_S = 0.26  # a second borrows the next one's first frame, if it comes this soon
LONGEST_READ_THROUGH_S = 5  # over a longer pause between wanted seconds, seeking is cheaper


@dataclass(frozen=True, eq=False)
class Second:
    index: int
    frames: list[Frame]

    @property
    def middle(self) -> Frame:
        return self.frames[len(self.frames) // 2]


def read_seconds(info: VideoInfo, wanted: Iterable[int]) -> Iterator[Second]:
    """Those of the wanted seconds that hold a readable frame, in order."""
    chosen = set(wanted)
    for first, last in _runs(sorted(chosen)):
        frames = frames_between(info, first, last + 1 + LEAD_OUT_S)
        held = None
        for index, group in groupby(frames, lambda frame: int(frame.time_s)):
            kept = _thinned(group)
            if held:
                if kept[0].time_s < held.index + 1 + LEAD_OUT_S:
                    held = Second(held.index, _thinned([*held.frames, kept[0]]))
                yield held
            held = Second(index, kept) if index in chosen else None
        if held:
            yield held


def _runs(seconds: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for second in seconds:
        if runs and second - runs[-1][1] <= LONGEST_READ_THROUGH_S:
            runs[-1][1] = second
        else:
            runs.append([second, second])
    return runs


def _thinned(frames: Iterable[Frame]) -> list[Frame]:
    kept: list[Frame] = []
    for frame in frames:
        if not kept or frame.time_s - kept[-1].time_s >= MIN_STEP_S:
            kept.append(frame)
    return kept
