"""How each object moves, on a clock that all tracks share so that they can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vidkg.core.arrays import Rows, blocks, length, ranges, unit
from vidkg.core.boxes import STILL_SIZES_PER_S, STILL_WINDOW_S
from vidkg.core.records import Flags, Floats
from vidkg.events.paths import HISTORY_S, Paths
from vidkg.events.perspective import Perspective, fit_horizon, size_samples

TICK_S = 0.2
SMALLEST_SIZE = 0.025  # of the picture's height; smaller objects swap identities too often
LEAST_CONFIDENCE = 0.8  # and so do less likely ones
NEAR_HORIZON = 0.12  # there even fast traffic hardly moves in the picture, and bunches up
TRAVEL_SIZES = 1.0  # an object that never gets this far from where it was has not moved


@dataclass(frozen=True, eq=False)
class Motion(Paths):
    """Paths with one row a tick. Speeds are in the object's own sizes a second."""

    @classmethod
    def sample(cls, paths: Paths, tracks: Flags | None = None) -> "Motion":
        """Far beyond the video, a parked car has a row only where its track has a box."""
        chosen = np.arange(len(paths.starts_s)) if tracks is None else np.flatnonzero(tracks)
        far_s = paths.video.visibility.duration_s + HISTORY_S
        firsts = np.ceil(paths.starts_s[chosen] / TICK_S - 1e-3).astype(np.intp)
        stops = np.floor(paths.ends_s[chosen].clip(max=far_s) / TICK_S + 1e-3).astype(np.intp) + 1
        owners, ticks = ranges(firsts, np.maximum(stops, firsts))
        track = chosen[owners]
        if (far := (paths.times_s > far_s) & np.isin(paths.track, chosen)).any():
            later = paths.track[far], np.floor(paths.times_s[far] / TICK_S + 1e-3).astype(np.intp)
            track, ticks = np.unique(np.hstack([(track, ticks), later]), axis=1)
        boxes = paths.boxes_at(track, ticks * TICK_S) if len(track) else np.empty((0, 4))
        return cls(track, ticks * TICK_S, boxes.astype(np.float32), paths.video)

    @cached_property
    def tick(self) -> Rows:
        return np.asarray(np.rint(self.times_s / TICK_S), np.intp)

    @cached_property
    def perspective(self) -> Perspective:
        known = self.video.horizon_y
        horizon_y = fit_horizon(size_samples(self)) if known is None else known
        return Perspective(horizon_y, self.video.aspect)

    @cached_property
    def legible(self) -> Flags:
        """Seen by a steady camera, and large and sure enough for its path to be trusted."""
        distant = self.feet_xy[:, 1] - self.perspective.horizon_y < NEAR_HORIZON
        sure = np.array([each.confidence >= LEAST_CONFIDENCE for each in self.video.tracks], bool)
        large = self.size >= np.where(distant, 2, 1) * SMALLEST_SIZE
        return np.asarray(self.steady & sure[self.track] & large)

    @cached_property
    def velocity_xy(self) -> Floats:
        """In fractions of the picture a second."""
        before, after = self.reach(-2 * TICK_S), self.reach(2 * TICK_S)
        rates, cut = self._side_rates(before, after)
        sideways = np.where(cut[:, 0] | cut[:, 2], 1, 0.5) * (rates[:, 0] + rates[:, 2])
        return np.stack([sideways, np.where(cut[:, 3], rates[:, 1], rates[:, 3])], -1)

    @cached_property
    def heading(self) -> Floats:
        """Unit vectors in the picture, true to its aspect."""
        return unit(self.velocity_xy * (self.video.aspect, 1))

    @cached_property
    def speed(self) -> Floats:
        return length(self.perspective.on_ground(self.velocity_xy, self.feet_xy)) / self.size

    @cached_property
    def still(self) -> Flags:
        before, after = self.reach(-STILL_WINDOW_S / 2), self.reach(STILL_WINDOW_S / 2)
        return self.steady & (self._drift(before, after) < STILL_SIZES_PER_S)

    @cached_property
    def travels(self) -> Flags:
        """For each row, whether its object ever leaves its place."""
        first, last = blocks(self.piece)
        if not len(first):
            return np.zeros(0, bool)
        span = np.maximum.reduceat(self.boxes_xyxy, first)
        span -= np.minimum.reduceat(self.boxes_xyxy, first)
        size = np.add.reduceat(self.size, first) / (last - first + 1)
        moved = self._shared_by_opposite_sides(span) > TRAVEL_SIZES * size
        return np.isin(self.track, self.track[first[moved & self.steady[first]]])

    def shift(self, a: Rows, b: Rows) -> Floats:
        """How far the object is at rows b from its place at rows a, in its sizes."""
        moves = np.abs(self.boxes_xyxy[b] - self.boxes_xyxy[a])
        return self._shared_by_opposite_sides(moves) / self.size[a]

    def offset(self, a: Rows, b: Rows, max_stretch: float = 3.0) -> Floats:
        """From each object a to each object b, on the ground, in their mean size."""
        here, there = self.feet_xy[a], self.feet_xy[b]
        steps = self.perspective.on_ground(there - here, (here + there) / 2, max_stretch)
        return steps * (2 / (self.size[a] + self.size[b]))[:, None]

    def _side_rates(self, before: Rows, after: Rows) -> tuple[Floats, Flags]:
        seconds = np.maximum(self.times_s[after] - self.times_s[before], TICK_S)
        cut = self.cut_sides[before] | self.cut_sides[after]
        moves = np.where(cut, 0, self.boxes_xyxy[after] - self.boxes_xyxy[before])
        return moves / seconds[:, None].astype(np.float32), cut

    def _drift(self, before: Rows, after: Rows) -> Floats:
        rates, cut = self._side_rates(before, after)
        rates = np.abs(np.where(cut, np.roll(rates, 2, 1), rates))
        return self._shared_by_opposite_sides(rates) / self.size

    def _shared_by_opposite_sides(self, moves: Floats) -> Floats:
        """Something passing in front moves one side of a box; its own motion moves both."""
        return length(np.minimum(moves[:, :2], moves[:, 2:]) * (self.video.aspect, 1))
