"""The paths of many tracks in one array, so that one call looks into any number of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Floats, Track

Indices = NDArray[np.intp]


class TrackTable:
    """The tracks lie end to end on one clock, each shifted to begin after the one before."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.starts_s, self.ends_s = np.array([(t.start_s, t.end_s) for t in tracks]).T
        self._shifts_s = np.cumsum(self.ends_s - self.starts_s + 1) - self.ends_s
        self._times_s = np.concatenate([track.times_s for track in tracks])
        lengths = [len(track.times_s) for track in tracks]
        self._clock_s = self._times_s + np.repeat(self._shifts_s, lengths)
        self._sides = [
            np.concatenate([track.boxes_xyxy[:, side] for track in tracks], dtype=np.float64)
            for side in range(4)
        ]

    def boxes_at(self, which: Indices, times_s: Floats) -> Floats:
        """As `Track.boxes_at`. The tracks and the times broadcast."""
        on_clock_s = self._on_clock(which, times_s)
        return np.stack([np.interp(on_clock_s, self._clock_s, side) for side in self._sides], -1)

    def samples(self, which: Indices, from_s: Floats, to_s: Floats) -> tuple[Indices, Floats]:
        """The times at which each track has a box in its stretch, after their places in `which`."""
        firsts = np.searchsorted(self._clock_s, self._on_clock(which, from_s))
        stops = np.searchsorted(self._clock_s, self._on_clock(which, to_s), "right")
        meets = (from_s <= self.ends_s[which]) & (to_s >= self.starts_s[which])
        places, rows = ranges(firsts, np.where(meets, stops, firsts))
        return places, self._times_s[rows]

    def _on_clock(self, which: Indices, times_s: Floats) -> Floats:
        within_s = np.minimum(np.maximum(times_s, self.starts_s[which]), self.ends_s[which])
        return np.asarray(within_s + self._shifts_s[which])


def ranges(firsts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """For every number in these ranges, which range it is in, and the number."""
    counts = stops - firsts
    places = np.repeat(np.arange(len(counts)), counts)
    return places, np.arange(len(places)) + (stops - counts.cumsum())[places]
