"""What both methods give for a frame, and the stretches in which they work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Shot
from vidkg.media import Frame, VideoInfo

BACKGROUND = "Background"
LEGEND_FILE = "legend.json"
Numbers = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    frame: Frame
    objects: Numbers  # at full size: 0 for background, else the number of the pixel's object
    concepts: Mapping[int, str]  # by object number


def stretches(info: VideoInfo, shots: Sequence[Shot], most_frames: int) -> Iterator[Shot]:
    """Each shot in near-equal pieces. Together they hold every frame of the video."""
    times_s = info.timeline.frame_times_s
    ends_s = [*(shot.start_s for shot in shots[1:]), info.duration_s]
    for shot, start_s, end_s in zip(shots, [0.0, *ends_s], ends_s, strict=False):
        own_s = times_s[slice(*np.searchsorted(times_s, [start_s, end_s]))]
        pieces = np.array_split(own_s, max(-(-len(own_s) // most_frames), 1))
        for from_s, to_s in pairwise([start_s, *(float(p[0]) for p in pieces[1:]), end_s]):
            yield replace(shot, start_s=from_s, end_s=to_s)
