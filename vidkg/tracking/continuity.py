"""What speaks for and against the start of one track continuing the end of another."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from vidkg.core import boxes
from vidkg.core.arrays import Rows, dot, length
from vidkg.core.records import UNKNOWN, Flags, Floats, Track, Tracklet, Vocabulary
from vidkg.core.track_table import TrackTable
from vidkg.tracking.fitted import Features, logit, ramp

OCCLUDED_S = 7.0  # how long something that moves may be out of sight
DOUBLED_S = 1.5  # and how long it may be detected twice
PARKED_S = 150.0  # and something that stands, which a whole span may overlook
HEADING_S = 1.0  # the stretch from which an end's velocity is taken
GLIMPSE = 0.1  # of that stretch; a vehicle seen for less is taken to move with the traffic
COURSE_S = 3.0  # and its direction
# How far from its course an object is expected, in box sizes: at once, for each second unseen,
# and for each box size that it travels.
SPREAD, SPREAD_PER_S, SPREAD_BY_TRAVEL = 0.3, 0.15, 0.25


@dataclass(frozen=True, eq=False)
class Ends:
    """The first or the last moments of many tracks, by column.

    Each has two moments: its outermost detection, and the tip to which the flow carried it.
    """

    times_s: Floats  # (n, 2)
    boxes: Floats  # (n, 2, 4)
    velocities: Floats  # (n, 2, 2), of the centre
    measured: Floats  # from 0 to 1: the share of HEADING_S for which it was followed
    courses: Floats  # (n, 2): its direction; shorter than 1 if it went nowhere
    colours: Floats  # of the tracklet at this end
    looks: Floats  # of the whole track, as `identity.looks` gives them
    crops: Floats  # how many clear ones the look rests on
    scores: Floats
    other_ends_s: Floats  # the outermost detection at the track's other end
    joints: NDArray[np.str_]  # at an end its own key, and at a start its predecessor's
    links: Floats  # at a start: the probability of that predecessor
    families: NDArray[np.str_]
    rigid: Flags

    @classmethod
    def of(
        cls,
        tracks: Sequence[Track],
        paths: TrackTable,
        end: int,
        offset_s: float,
        looks: tuple[Floats, Floats],
        vocabulary: Vocabulary,
    ) -> Self:
        times_s = np.array([(seen_s(t.parts[end])[end], t.times_s[end]) for t in tracks])
        own, inwards_s = np.arange(len(tracks))[:, None], -HEADING_S if end else HEADING_S
        inner_s = (times_s + inwards_s).clip(paths.starts_s[own], paths.ends_s[own])
        outer_s = (inner_s - inwards_s).clip(paths.starts_s[own], paths.ends_s[own])
        found, inner, outer = paths.boxes_at(own, np.array([times_s, inner_s, outer_s]))
        elapsed_s = (outer_s - inner_s)[..., None]
        moved = boxes.centres(outer - inner) * boxes.growth(inner, outer)[..., None]
        concepts = [vocabulary.concepts[track.detected_concept] for track in tracks]
        rigid = np.array([each.rigid for each in concepts])
        velocities = moved / np.where(elapsed_s, elapsed_s, 1)
        measured = np.abs(elapsed_s[:, 0, 0]) / HEADING_S
        if (glimpsed := rigid & (measured < GLIMPSE)).any():
            velocities[glimpsed] = _usual_velocities(paths, rigid, found[glimpsed])
        courses = _courses(paths, end, tips=found[:, 1])
        # What travels under the name of something that cannot is as good as unnamed.
        misnamed = ~np.array([each.mobile for each in concepts]) & (length(courses) > 0.99)
        return cls(
            times_s + offset_s,
            found,
            velocities,
            measured,
            courses,
            np.array([track.parts[end].appearance for track in tracks]),
            *looks,
            np.array([max(part.confidence for part in track.parts) for track in tracks]),
            np.array([seen_s(t.parts[-1 - end])[-1 - end] for t in tracks]) + offset_s,
            np.array([t.parts[-1].key if end else t.parts[0].predecessor for t in tracks]),
            np.array([track.parts[0].link for track in tracks]),
            np.where(misnamed, UNKNOWN, [each.family for each in concepts]),
            rigid,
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


def possible(ends: Ends, starts: Ends, rows: Rows, columns: Rows) -> Flags:
    """A quick test: what begins and ends later, and after a long time only what stood there."""
    later = starts.times_s[columns, 0] > ends.other_ends_s[rows]
    later &= starts.other_ends_s[columns] > ends.times_s[rows, 0]
    soon = starts.times_s[columns, 1] - ends.times_s[rows, 1] <= OCCLUDED_S
    in_place = boxes.iou(ends.boxes[rows, 0], starts.boxes[columns, 0]) > 0.3
    return np.asarray(later & (soon | (in_place & starts.standing[columns])))


def seen_apart(ends: Ends, starts: Ends, rows: Rows, columns: Rows, coincidences: Floats) -> Flags:
    """Which pairs were detected at one time in two places, as no one object can be."""
    overlap = np.maximum(coincidences, boxes.iou(ends.boxes[rows, 0], starts.boxes[columns, 0]))
    return np.asarray((starts.times_s[columns, 0] <= ends.times_s[rows, 0]) & (overlap < 0.3))


def features(
    all_ends: Ends, all_starts: Ends, rows: Rows, columns: Rows, coincidences: Floats
) -> Features:
    """For each pair of an end in `rows` and a start in `columns`."""
    ends, starts = all_ends[rows], all_starts[columns]
    gap_s = starts.times_s - ends.times_s
    size = np.maximum(boxes.sizes(ends.boxes), boxes.sizes(starts.boxes))
    growth = boxes.growth(ends.boxes, starts.boxes)[..., None]
    # What each side's velocity says of the way between them, in box sizes.
    ahead = ends.velocities * growth * gap_s[..., None] / size
    back = starts.velocities / growth * gap_s[..., None] / size
    trust = ((ends.measured + 0.01) / (ends.measured + starts.measured + 0.02))[:, None, None]
    expected = trust * ahead + (1 - trust) * back
    spread = SPREAD + SPREAD_PER_S * np.abs(gap_s) + SPREAD_BY_TRAVEL * length(expected)
    miss = length(boxes.centres(starts.boxes - ends.boxes) / size - expected)
    both_measured = np.minimum(ends.measured, starts.measured)
    turn = length(ahead - back)[:, 0] / (length(expected)[:, 0] + 0.5) * both_measured

    cut_off = boxes.at_border(ends.boxes) | boxes.at_border(starts.boxes)
    resized = np.abs(np.log(boxes.sizes(starts.boxes) / boxes.sizes(ends.boxes))).mean(axis=-1)
    resized = (resized * np.where(cut_off, 0.4, 1) / (1 + 0.15 * length(expected))).min(axis=1)
    detected = np.stack([ends.boxes[:, 0], starts.boxes[:, 0]])
    heights, whole_height = boxes.sizes(detected)[..., 1], (detected[..., 3] < 0.99).all(axis=0)
    linked = ends.joints == starts.joints
    stands = ends.standing & starts.standing & (both_measured > 0.5)
    stays = stands * boxes.iou(ends.boxes[:, 0], starts.boxes[:, 0]) ** 2
    moving = 1 - np.minimum(stays / 0.5, 1)
    unseen_s = gap_s[:, 0].clip(0, 2 * OCCLUDED_S)
    left = boxes.at_border(ends.boxes[:, 1]) & boxes.at_border(starts.boxes[:, 1])

    unlike = np.sqrt((1 - (ends.colours * starts.colours).sum(axis=1)).clip(0))
    clear = np.sqrt(ends.crops / (ends.crops + 1) * starts.crops / (starts.crops + 1))
    alike = (ends.looks * starts.looks).sum(axis=1)
    rigid, unnamed = ends.rigid & starts.rigid, np.isin([ends.families, starts.families], UNKNOWN)
    return {
        "off_course": np.log1p((miss / spread)[:, 0] ** 2),
        "tips_off_course": np.log1p((miss / spread).min(axis=1) ** 2),
        "miss": miss.min(axis=1).clip(0, 6),
        "turn": turn.clip(0, 3),
        # Far away everything is slow, and one vehicle going would continue as another coming.
        "reversal": ramp(-dot(ends.courses, starts.courses), 0.5, 1) * both_measured * rigid,
        "resized": resized.clip(0, 1.5),
        "height": np.abs(np.log(heights[1] / heights[0])).clip(0, 1) * whole_height,
        "linked": linked,
        "link": linked * logit(starts.links),
        "coincidence": coincidences,
        "stays": stays,
        "unseen": np.log1p(unseen_s) * moving,
        "left_picture": left * (gap_s[:, 1] > 0.3) * moving,
        "unlike": unlike * (0.5 + moving / 2),
        "alike": alike * clear * (0.5 + moving / 2),
        "very_alike": (alike - 0.6).clip(0) * clear,
        "clear": clear * (0.5 + moving / 2),
        # What was followed for long does not vanish in mid-picture, nor come from nowhere.
        "established": np.log1p(np.minimum(ends.crops, starts.crops).clip(0, 12)) * ~cut_off[:, 1],
        "likeness_lead": clear * _lead(alike, rows),
        "likeness_lead_back": clear * _lead(alike, columns),
        "doubled": (gap_s[:, 0] <= 0) * (1 - coincidences),
        "at_border": cut_off[:, 1],
        "score": np.minimum(ends.scores, starts.scores),
        "other_family": (starts.families != ends.families) & ~unnamed.any(axis=0),
        "unnamed": unnamed.any(axis=0),
        "rigid": rigid,
    }


def _lead(values: Floats, groups: Rows) -> Floats:
    """How far each falls short of the best in its group."""
    best = np.full(groups.max(initial=0) + 1, -1.0)
    np.maximum.at(best, groups, values)
    return (values - best[groups]).clip(-0.5)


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


def _usual_velocities(paths: TrackTable, vehicles: Flags, at_xyxy: Floats) -> Floats:
    """The median velocity of the vehicles that passed nearest to each of these boxes."""
    steps = np.flatnonzero((np.diff(paths.track) == 0) & vehicles[paths.track[1:]])
    steps = steps[:: 1 + len(steps) // 20_000]
    if len(steps) < 3:
        return np.zeros((*at_xyxy.shape[:-1], 2))
    first, second = paths.boxes_xyxy[steps], paths.boxes_xyxy[steps + 1]
    speeds = boxes.centres(second - first) / np.diff(paths.times_s)[steps, None]
    nearest = KDTree((first + second) / 2).query(at_xyxy, 3)[1]
    return np.asarray(np.median(speeds[nearest], axis=-2))


def _courses(paths: TrackTable, end: int, tips: Floats) -> Floats:
    from_s = paths.ends_s - COURSE_S if end else paths.starts_s
    first, last = paths.boxes_at(np.arange(len(tips)), np.array([from_s, from_s + COURSE_S]))
    moved = boxes.centres(last - first) / np.sqrt(boxes.areas(tips))[:, None]
    return np.asarray(moved / np.maximum(np.hypot(*moved.T), 0.5)[:, None])
