"""How well the start of one track continues the end of another."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vidkg.core import boxes
from vidkg.core.arrays import Rows
from vidkg.core.records import UNKNOWN, Flags, Floats, Track, Tracklet, Vocabulary
from vidkg.core.track_table import TrackTable

OCCLUDED_S = 5.0  # how long something that moves may be out of sight
PARKED_S = 150.0  # and something that stands, which a whole span may overlook
HEADING_S = 1.0  # the stretch from which an end's velocity is taken
# Costs are roughly negative log-likelihoods; spreads are in box sizes.
SPREAD, SPREAD_PER_S, SPREAD_BY_SPEED, SPREAD_BY_TURN = 0.3, 0.15, 0.2, 0.2
FARTHEST_MISS = 2.0
GROWTH_SPREAD = 0.3
APPEARANCE_TOLERANCE = 0.05
CUT_OFF_WEIGHT = 0.55
PARKED_APPEARANCE = 0.3  # the light changes more than what is parked
REVERSAL_COST = 2.5
COURSE_S = 3.0
CARRIED_COST = 0.7
COINCIDENT_COST, COINCIDENT_APPEARANCE = 7.0, 0.4
OTHER_FAMILY_COST = 2.5
LEFT_PICTURE_COST = 1.0


@dataclass(frozen=True, eq=False)
class Ends:
    """The first or the last moments of many tracks, by column.

    Each has two moments: its outermost detection, and the tip to which the flow carried it.
    """

    times_s: Floats  # (n, 2)
    boxes: Floats  # (n, 2, 4)
    velocities: Floats  # (n, 2, 2), of the centre
    courses: (
        Floats  # (n, 2): the direction over a longer stretch; shorter than 1 if it went nowhere
    )
    appearances: Floats
    families: NDArray[np.str_]

    @classmethod
    def of(
        cls,
        tracks: Sequence[Track],
        paths: TrackTable,
        end: int,
        offset_s: float,
        vocabulary: Vocabulary,
    ) -> Self:
        times_s = np.array([(seen_s(t.parts[end])[end], t.times_s[end]) for t in tracks])
        own, inwards_s = np.arange(len(tracks))[:, None], -HEADING_S if end else HEADING_S
        inner_s = (times_s + inwards_s).clip(paths.starts_s[own], paths.ends_s[own])
        outer_s = (inner_s - inwards_s).clip(paths.starts_s[own], paths.ends_s[own])
        found, inner, outer = paths.boxes_at(own, np.array([times_s, inner_s, outer_s]))
        elapsed_s = (outer_s - inner_s)[..., None]
        return cls(
            times_s + offset_s,
            found,
            boxes.centres(outer - inner) / np.where(elapsed_s, elapsed_s, 1),
            _courses(paths, end, tips=found[:, 1]),
            np.array([_appearance(track) for track in tracks]),
            np.array([vocabulary.concepts[track.concept].family for track in tracks]),
        )

    def __getitem__(self, which: Rows) -> Self:
        return type(self)(*(getattr(self, column.name)[which] for column in fields(self)))

    @property
    def standing(self) -> Flags:
        speeds = np.abs(self.velocities[:, 0] / boxes.sizes(self.boxes[:, 0])).max(axis=1)
        return np.asarray(speeds < boxes.STITCHING_STILL_SIZES)


def seen_s(part: Tracklet) -> Floats:
    """The times at which the detector saw it; for a bare blob, that of its best view."""
    return part.times_s[part.detected] if part.detected.any() else np.array([part.best_time_s])


def costs(ends: Ends, starts: Ends, coincidences: Floats) -> Floats:
    """For each end and the start in the same row."""
    moving = (_motion_costs(ends, starts) + np.array([0, CARRIED_COST])).min(axis=1)
    apart = 1 - boxes.iou(ends.boxes[:, 0], starts.boxes[:, 0])
    parked = np.where(ends.standing & starts.standing, (3 * apart) ** 2, np.inf)
    unlike = (1 - (ends.appearances * starts.appearances).sum(axis=1)) / APPEARANCE_TOLERANCE
    cut_off = boxes.at_border(np.stack([ends.boxes[:, 0], starts.boxes[:, 0]])).sum(axis=0)
    unlike = np.maximum(unlike, 0) * CUT_OFF_WEIGHT**cut_off
    # Far away everything is slow, and one vehicle going would continue as another coming.
    moving += REVERSAL_COST * ((ends.courses * starts.courses).sum(axis=1) < -0.5)
    unnamed = (starts.families == UNKNOWN) | (ends.families == UNKNOWN)
    other = OTHER_FAMILY_COST * (starts.families != ends.families) * np.where(unnamed, 0.4, 1)
    apart_cost = np.minimum(moving + unlike, parked + PARKED_APPEARANCE * unlike)
    together = COINCIDENT_COST * (1 - coincidences) + COINCIDENT_APPEARANCE * unlike
    return np.asarray(np.minimum(apart_cost, together) + other)


def coincidences(
    earlier: TrackTable, rows: Rows, later: TrackTable, columns: Rows, offset_s: float
) -> Floats:
    """How well each pair's boxes agree while both exist, as when the flow carries each past a
    missed link. One may be only a part, where the picture's edge cut its detection off."""
    shared_s = later.starts_s[columns] + offset_s, later.ends_s[columns] + offset_s
    pairs, times_s = earlier.samples(rows, *shared_s)
    first = earlier.boxes_at(rows[pairs], times_s)
    second = later.boxes_at(columns[pairs], times_s - offset_s)
    inside = np.maximum(boxes.share_inside(first, second), boxes.share_inside(second, first))
    totals = np.bincount(pairs, (inside + boxes.iou(first, second)) / 2, len(rows))
    counts = np.bincount(pairs, minlength=len(rows))
    return np.where(counts < 3, 0.0, totals / counts.clip(1))


def _motion_costs(ends: Ends, starts: Ends) -> Floats:
    gap_s = starts.times_s - ends.times_s
    unseen_s = np.abs(gap_s)
    before, after = boxes.sizes(ends.boxes), boxes.sizes(starts.boxes)
    size = np.maximum(before, after)
    unit = np.sqrt(size.prod(axis=-1))
    velocity = (ends.velocities + starts.velocities) / 2
    speed = np.linalg.norm(velocity, axis=-1) / unit
    turn = np.linalg.norm(ends.velocities - starts.velocities, axis=-1) / unit

    miss = (boxes.centres(starts.boxes - ends.boxes) - velocity * gap_s[..., None]) / size
    spread = SPREAD + unseen_s * (SPREAD_PER_S + SPREAD_BY_SPEED * speed + SPREAD_BY_TURN * turn)
    cost = (miss**2).sum(axis=-1) / (2 * spread**2) + np.log(spread / SPREAD)
    cost += (miss**2).sum(axis=-1) / FARTHEST_MISS**2  # however unsure its course was
    cost += (turn / (1 + speed + unseen_s / 2)) ** 2 / 2
    leaves, enters = boxes.at_border(ends.boxes), boxes.at_border(starts.boxes)
    growth = np.abs(np.log(after / before)).mean(axis=-1)
    cost += (
        growth / np.where(leaves | enters, 0.8, GROWTH_SPREAD + 0.05 * speed * unseen_s)
    ) ** 2 / 2
    # One thing leaving the picture and another coming in must not become one that turned round.
    left = leaves[:, 1:] & enters[:, 1:] & (gap_s[:, 1:] > 0.3)
    cost += np.where(left, LEFT_PICTURE_COST * (1 + unseen_s), 0)
    return np.where(unseen_s > OCCLUDED_S, np.inf, cost)


def _courses(paths: TrackTable, end: int, tips: Floats) -> Floats:
    from_s = paths.ends_s - COURSE_S if end else paths.starts_s
    first, last = paths.boxes_at(np.arange(len(tips)), np.array([from_s, from_s + COURSE_S]))
    moved = boxes.centres(last - first) / np.sqrt(boxes.areas(tips))[:, None]
    return np.asarray(moved / np.maximum(np.hypot(*moved.T), 0.5)[:, None])


def _appearance(track: Track) -> Floats:
    total = sum(part.appearance * np.float32(len(seen_s(part))) for part in track.parts)
    return np.asarray(total / np.linalg.norm(total))
