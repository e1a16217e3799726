"""What a file holds, and how it divides into spans of work."""

import hashlib
import math
import zlib
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from vidkg.media.timeline import Timeline

SPAN_S = 120.0
CHECKSUM_BYTES = 4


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
    checksums: bytes  # of each coded picture in turn
    strict: bool = False  # its decoder is to stop at the least flaw
    stills: tuple[str, ...] = ()  # the frames' file names, if `path` is a folder
    file_pace: float = 1.0  # seconds by the file's own timing for each of ours
    other_streams: int = 0  # picture streams that are not read
    mirrored: bool = False  # the stored picture is flipped sideways before it is turned
    keeps_damaged: bool = False  # frames that the decoder has painted over are read too

    @property
    def frame_count(self) -> int:
        return len(self.timeline.frame_times_s)

    @property
    def fps(self) -> float:
        return self.frame_count / self.duration_s

    @property
    def times_estimated(self) -> bool:
        return self.timeline.estimated

    @property
    def opening(self) -> str:
        """A digest of its coded pictures, less the last, which may be still being written."""
        return self._digest(max(len(self.checksums) // CHECKSUM_BYTES - 1, 1))

    def begins_with(self, opening: str) -> bool:
        """Whether it holds, unchanged, all the pictures of the video with that `opening`."""
        count, colon, _ = opening.partition(":")
        return bool(colon) and self._digest(int(count)) == opening

    def _digest(self, count: int) -> str:
        return (
            f"{count}:{hashlib.sha256(self.checksums[: count * CHECKSUM_BYTES]).hexdigest()[:16]}"
        )


def checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES)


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
