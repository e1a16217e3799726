"""Many tracks as one table, so that one call looks into any number of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vidkg.core.arrays import Rows, blocks, ranges
from vidkg.core.records import Floats, Track


@dataclass(frozen=True, eq=False)
class TrackTable:
    """A row for each box, sorted by track and then by time."""

    track: Rows
    times_s: Floats
    boxes_xyxy: Floats

    @staticmethod
    def of(tracks: Sequence[Track]) -> "TrackTable":
        return TrackTable(
            np.repeat(np.arange(len(tracks)), [len(each.times_s) for each in tracks]),
            np.concatenate([np.empty(0), *(each.times_s for each in tracks)]),
            np.concatenate([np.empty((0, 4), np.float32), *(each.boxes_xyxy for each in tracks)]),
        )

    @cached_property
    def starts_s(self) -> Floats:
        return self.times_s[blocks(self.track)[0]]

    @cached_property
    def ends_s(self) -> Floats:
        return self.times_s[blocks(self.track)[1]]

    def boxes_at(self, which: Rows, times_s: Floats) -> Floats:
        """As `Track.boxes_at`. The tracks and the times broadcast."""
        wanted_s = self._on_axis(which, times_s)
        return np.stack([np.interp(wanted_s, self._axis_s, side) for side in self._sides], -1)

    def samples(self, which: Rows, from_s: Floats, to_s: Floats) -> tuple[Rows, Floats]:
        """The times at which each track has a box in its stretch, after their places in `which`."""
        firsts = np.searchsorted(self._axis_s, self._on_axis(which, from_s))
        stops = np.searchsorted(self._axis_s, self._on_axis(which, to_s), "right")
        meets = (from_s <= self.ends_s[which]) & (to_s >= self.starts_s[which])
        places, rows = ranges(firsts, np.where(meets, stops, firsts))
        return places, self.times_s[rows]

    @cached_property
    def _shifts_s(self) -> Floats:
        """They lay the tracks end to end on one axis."""
        return np.cumsum(self.ends_s - self.starts_s + 1) - self.ends_s

    @cached_property
    def _axis_s(self) -> Floats:
        return self.times_s + self._shifts_s[self.track]

    @cached_property
    def _sides(self) -> Floats:
        return np.ascontiguousarray(self.boxes_xyxy.T, np.float64)

    def _on_axis(self, which: Rows, times_s: Floats) -> Floats:
        within_s = np.minimum(np.maximum(times_s, self.starts_s[which]), self.ends_s[which])
        return np.asarray(within_s + self._shifts_s[which])
