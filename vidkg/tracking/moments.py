"""The size, speed and neighbours of each track, measured at a few moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vidkg.core import boxes
from vidkg.core.arrays import Rows, blocks, length, ranges
from vidkg.core.records import Flags, Floats, Shot, Track
from vidkg.core.track_table import TrackTable

MOMENTS = np.linspace(0, 1, 7)  # at which each track is measured, as shares of its boxes
# A picture's usual width in its heights, and how much the ground is foreshortened down it.
TO_GROUND = (1.55, 3.0)
CELLS = 6  # across and down the picture, each with its own usual shape of a car
FEW_CARS = 3.0  # with this many in a shot, sizes count half
LARGEST_RATIO = 3.0


@dataclass(frozen=True, eq=False)
class Moments:
    """Each track's box at a few moments. Arrays are (tracks, moments)."""

    table: TrackTable
    times_s: Floats
    boxes_xyxy: Floats
    shot: Rows  # for each track
    steady: Flags  # for each track: the camera is fixed

    @classmethod
    def of(cls, tracks: Sequence[Track], shots: Sequence[Shot]) -> "Moments":
        table = TrackTable.of(tracks)
        first, last = blocks(table.track)
        rows = np.rint(first[:, None] + (last - first)[:, None] * MOMENTS).astype(np.intp)
        starts_s = [shot.start_s for shot in shots[1:]]
        shot = np.searchsorted(starts_s, (table.starts_s + table.ends_s) / 2, "right")
        steady = np.array([not each.camera_moves for each in shots] or [True])[shot]
        return cls(table, table.times_s[rows], table.boxes_xyxy[rows].astype(float), shot, steady)

    @cached_property
    def travel(self) -> Floats:
        """How far each track ranges in its own sizes; 0 where the camera moves."""
        size = np.median(boxes.sizes(self.boxes_xyxy), axis=1)
        return self.steady * boxes.moved_sizes(np.ptp(self.boxes_xyxy, axis=1), size)

    @cached_property
    def speed(self) -> Floats:
        """The usual speed of each track in its own heights a second; 0 where the camera moves."""
        steps = length(np.diff(boxes.feet(self.boxes_xyxy), axis=1) * TO_GROUND)
        heights = boxes.sizes(self.boxes_xyxy)[..., 1]
        paces = steps / np.maximum(heights[:, 1:], heights[:, :-1])
        seconds = np.diff(self.times_s, axis=1).clip(0.05)
        return np.asarray(self.steady * np.median(paces / seconds, axis=1))

    def size_against(self, cars: Floats) -> Floats:
        """Returns the log of each track's width and height over those of a car at the same place.

        `cars` says how much each track counts as a car. Where little is known, the result is 0.
        """
        sizes, feet = boxes.sizes(self.boxes_xyxy), boxes.feet(self.boxes_xyxy)
        # Boxes are loose on far objects and wrong at the picture's edge.
        clear = ~boxes.at_border(self.boxes_xyxy) * sizes[..., 1] ** 2
        clear = clear / clear.sum(axis=1, keepdims=True).clip(1e-12)
        weights = cars[:, None] * clear
        ratios = np.log(sizes / self._in_perspective(sizes, feet, weights))
        column, row = np.moveaxis((feet * CELLS).astype(np.intp).clip(0, CELLS - 1), -1, 0)
        cell = (self.shot[:, None] * CELLS + row) * CELLS + column
        local = _totals(cell, weights[..., None] * ratios) / (_totals(cell, weights) + 1)[..., None]
        others = _totals(self.shot, weights.sum(axis=1))[self.shot] - weights.sum(axis=1)
        ratios = (clear[..., None] * (ratios - local[cell])).sum(axis=1)
        limit = np.log(LARGEST_RATIO)
        return np.asarray(ratios.clip(-limit, limit) * (others / (others + FEW_CARS))[:, None])

    def _in_perspective(self, sizes: Floats, feet: Floats, weights: Floats) -> Floats:
        """On flat ground, a car's size in the picture is linear in the place where it stands."""
        terms = np.dstack([np.ones(feet.shape[:2]), feet - 0.5])
        shot = np.broadcast_to(self.shot[:, None], weights.shape)
        fitted = []
        for size in np.moveaxis(sizes, -1, 0):
            relative = terms / size[..., None]
            weighted = weights[..., None] * relative
            normal = _totals(shot, weighted[..., None] * relative[..., None, :])
            normal += np.diag([0, 1e-2, 1e-4]) * normal[:, :1, :1] + 1e-9 * np.eye(3)
            plane = np.linalg.solve(normal, _totals(shot, weighted)[..., None])[self.shot]
            fitted.append(np.maximum((terms @ plane)[..., 0], size / LARGEST_RATIO))
        return np.dstack(fitted)

    def overlapped(self, wanted: Flags, others: Floats) -> Floats:
        """Returns how much of each wanted track's lower half another covers, over its moments.

        `others` says how much each track counts as that other.
        """
        found = np.zeros(self.times_s.shape)
        asked = np.flatnonzero(np.repeat(wanted, len(MOMENTS)))
        asked = asked[np.argsort(self.times_s.flat[asked])]
        times_s, some = self.times_s.flat[asked], np.flatnonzero(others > 0.05)
        firsts = np.searchsorted(times_s, self.table.starts_s[some])
        places, rows = ranges(firsts, np.searchsorted(times_s, self.table.ends_s[some], "right"))
        other, moment = some[places], asked[rows]
        lower = self.boxes_xyxy.reshape(-1, 4)[moment]
        lower[:, 1] = (lower[:, 1] + lower[:, 3]) / 2
        covered = boxes.share_inside(lower, self.table.boxes_at(other, times_s[rows]))
        apart = other != moment // len(MOMENTS)
        np.maximum.at(found.reshape(-1), moment, covered * others[other] * apart)
        return np.asarray(found.mean(axis=1))


def _totals(groups: Rows, values: Floats) -> Floats:
    """Returns the sum of the values in each group. Their further axes are kept."""
    rest = values.shape[groups.ndim :]
    columns = values.reshape(groups.size, -1).T
    totals = np.array([np.bincount(groups.ravel(), each) for each in columns], float)
    return totals.T.reshape(-1, *rest)
