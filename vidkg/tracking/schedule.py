"""When and where the detector looks."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Flags, Floats
from vidkg.tracking import fitted, linking
from vidkg.tracking.detections import CLEAR_SIDE_PX, LIKELY, LITTLE_FOREGROUND, Detection, Request
from vidkg.tracking.settings import Effort
from vidkg.vision.samples import Sample

SURVEY_S = 30.0  # the whole picture is looked at this often, for things that stand still
MARGIN = 0.025  # of the picture, around moving blobs
REGION_STEPS = 20  # few sizes of region mean few networks to compile
MOSTLY_WHOLE = 0.8
FEW_FRAMES_S = 0.3  # frames this far apart are all looked at
# A window is planned by the doubt that each interval of the last ones left, against the effort's.
EASY, HARD = 0.35, 1.5
EASY_INTERVAL, HARD_PIXELS = 1.5, 1.55  # times the effort's
CLOSEST_S = 0.3  # between anchors
NOTABLE_DOUBT = 0.15
LARGE_AREA = 0.02
NOTABLE_AREA = 1e-3  # of the picture; smaller things do not earn an anchor of their own

Detect = Callable[[Sample, Request], Future[list[Detection]]]


@dataclass(frozen=True, eq=False)
class DetectorFrame:
    """A sample at which tracks are brought up to date. Without a region, nothing moved."""

    index: int  # in its window
    region: Floats | None = None
    pending: Future[list[Detection]] | None = None
    is_survey: bool = False  # it looks for things that stand still, too
    is_extra: bool = False  # it settles some doubts, and leaves the rest of the picture alone

    def sees(self, found: Floats) -> Flags:
        if self.region is None:
            return np.zeros(found.shape[:-1], bool)
        return boxes.share_inside(found.clip(0, 1), boxes.grown(self.region, 0.001)) > 0.99

    @property
    def detections(self) -> list[Detection]:
        return self.pending.result() if self.pending else []


@dataclass(frozen=True, eq=False)
class InView:
    """The named objects in view, as last known."""

    boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    standing: Flags = field(default_factory=lambda: np.empty(0, bool))


class DetectorSchedule:
    def __init__(self, detect: Detect, effort: Effort, frame_interval_s: float) -> None:
        self._detect, self._effort, self._frame_interval_s = detect, effort, frame_interval_s
        self._difficulty: float | None = None
        self._surveyed_s, self._last_survey = -np.inf, DetectorFrame(0)

    @property
    def _interval_s(self) -> float:
        if self._frame_interval_s > FEW_FRAMES_S:
            return self._frame_interval_s
        is_easy = self._difficulty is not None and self._difficulty < EASY
        return self._effort.anchor_interval_s * (EASY_INTERVAL if is_easy else 1)

    def regular(
        self, samples: Sequence[Sample], first: DetectorFrame | None, closes: bool, tracked: InView
    ) -> list[DetectorFrame]:
        """Evenly spaced anchors from the first sample, which may have one already, to the last."""
        times_s = np.array([sample.time_s for sample in samples])
        count = max(round((times_s[-1] - times_s[0]) / self._interval_s), 1)
        wanted_s = np.linspace(times_s[0], times_s[-1], count + 1)
        indices = np.unique(np.abs(times_s - wanted_s[:, None]).argmin(axis=1)).tolist()
        anchors = [
            replace(first, index=0) if first else self._look(samples, 0, boxes.WHOLE_PICTURE)
        ]
        for before, index in pairwise(indices):
            recent = samples[max(index - 2, before + 1) : index + 1]
            closing = closes and index == indices[-1]
            if times_s[index] - self._surveyed_s >= SURVEY_S or (closing and not first):
                region: Floats | None = boxes.WHOLE_PICTURE
            elif closing and first:  # a last look at all that is known, which may be nothing
                seen = [*self._last_survey.detections, *first.detections]
                known = [*tracked.boxes, *(each.box for each in seen if each.score > LIKELY)]
                region = _active_region(recent, tracked, known)
            else:
                idle = index != indices[-1] and _moves_only_in_place(recent, tracked)
                region = None if idle else _active_region(recent, tracked)
            moving = boxes.areas(samples[index].blobs)
            anchors.append(self._look(samples, index, region, moving.max() if len(moving) else 1.0))
        return anchors

    def refined(
        self, samples: Sequence[Sample], anchors: Sequence[DetectorFrame]
    ) -> list[DetectorFrame]:
        """With more anchors wherever two in a row leave too much in doubt, and again between."""
        refined, unsettled, left = list(anchors), deque(pairwise(anchors)), []
        while unsettled:
            start, end = unsettled.popleft()
            between = samples[start.index : end.index + 1]
            if len(between) < 3 or between[-1].time_s - between[0].time_s < 2 * CLOSEST_S:
                continue
            doubt = _doubt(between, start, end)
            is_regular = not (start.is_extra or end.is_extra)
            share = doubt.total / self._effort.most_doubt
            left += [share] * (is_regular and end.region is not None)
            if doubt.was_missed or share >= (1 if is_regular else 2):
                smallest = float(np.median(boxes.areas(doubt.boxes)))
                extra = self._look(
                    samples, start.index + doubt.offset, _around(doubt.boxes), smallest
                )
                refined.append(extra := replace(extra, is_extra=True))
                unsettled += [(start, extra), (extra, end)]
        if left:
            earlier = np.mean(left) if self._difficulty is None else self._difficulty
            self._difficulty = float(np.mean(left) + earlier) / 2
        return sorted(refined, key=lambda anchor: anchor.index)

    def _look(
        self, samples: Sequence[Sample], index: int, region: Floats | None, smallest: float = 1.0
    ) -> DetectorFrame:
        if region is None:
            return DetectorFrame(index)
        is_hard = self._difficulty is None or self._difficulty > HARD
        pixels = self._effort.detector_pixels * (HARD_PIXELS if is_hard else 1)
        time_s = samples[index].time_s
        pending = self._detect(samples[index], Request(region, pixels, smallest))
        anchor = DetectorFrame(index, region, pending, time_s - self._surveyed_s >= SURVEY_S)
        if anchor.is_survey:
            self._surveyed_s, self._last_survey = time_s, anchor
        elif region is boxes.WHOLE_PICTURE:
            self._last_survey = anchor
        return anchor


def _active_region(
    samples: Sequence[Sample], tracked: InView, also: Sequence[Floats] = ()
) -> Floats | None:
    if any(sample.foreground is None for sample in samples):
        return boxes.WHOLE_PICTURE
    moving = np.vstack([*(sample.blobs for sample in samples), *also])
    if not len(moving):
        return None
    # A blob may be only the arm of someone who is standing.
    stirring = tracked.boxes[(boxes.intersections(tracked.boxes[:, None], moving) > 0).any(axis=1)]
    return _around(np.vstack([moving, stirring]))


def _around(things: Floats) -> Floats:
    around = boxes.hull(boxes.grown(things, 0.25))
    steps = (around + MARGIN * np.array([-1, -1, 1, 1])) * REGION_STEPS
    region = np.r_[np.floor(steps[:2]), np.ceil(steps[2:])].clip(0, REGION_STEPS) / REGION_STEPS
    return boxes.WHOLE_PICTURE if boxes.areas(region) > MOSTLY_WHOLE else region


def _moves_only_in_place(samples: Sequence[Sample], tracked: InView) -> bool:
    """Nothing moves but within objects that were standing; one look a window keeps up with them."""
    moving = np.vstack([sample.blobs for sample in samples])
    inside = boxes.share_inside(moving[:, None], boxes.grown(tracked.boxes[tracked.standing], 0.1))
    return bool(len(moving) and (inside > 0.99).any(axis=1).all())


class _Doubt(NamedTuple):
    total: float  # in detections
    offset: int  # of the sample at which another look would help
    boxes: Floats  # there, of what it should settle
    was_missed: bool = False  # something came and went between the anchors


def _doubt(samples: Sequence[Sample], start: DetectorFrame, end: DetectorFrame) -> _Doubt:
    """A detection is in doubt as far as it is likely, moves, and has no partner."""
    links = linking.link(samples, start.detections, end.detections)
    chances = np.zeros(links.log_odds.shape)
    for pair in links.pairs.items():
        chances[pair] = expit(links.log_odds[pair])
    found, middle = [*start.detections, *end.detections], len(samples) // 2
    paths = np.array([path.boxes for path in (*links.forwards, *links.backwards)])
    paths = paths.reshape(-1, len(samples), 4)
    count = len(start.detections)
    far_ends = np.vstack([paths[:count, -1], paths[count:, 0]])
    expected = np.r_[end.sees(far_ends[:count]), start.sees(far_ends[count:])]
    expected |= boxes.at_border(far_ends) & (not (start.is_extra or end.is_extra))
    held = np.array([path.supported for path in (*links.forwards, *links.backwards)], bool)
    expected &= ~(boxes.at_border(paths) & held.reshape(paths.shape[:2])).any(axis=1)
    stirs = np.array([each.template.foreground_share for each in found]) > LITTLE_FOREGROUND
    likely = np.array([0 if each.family == UNKNOWN else each.score for each in found])
    notable = fitted.ramp(boxes.areas(paths[:, middle]) / _notable_area(samples[0]), 0.5, 2)
    linked = np.r_[chances.sum(axis=1), chances.sum(axis=0)]
    doubt = likely * stirs * notable * expected * (1 - linked)
    if start.is_survey and not end.is_extra:  # its one chance to settle the small things that stand
        small = [0 < each.side_px < CLEAR_SIDE_PX for each in start.detections]
        doubt[:count] += (4 * likely * (1 - likely) * notable * ~stirs)[:count] * small
    if not (start.is_extra or end.is_extra) and (missed := _missed_between(samples, paths)):
        return _Doubt(doubt.sum() + 1, missed, samples[missed].blobs, was_missed=True)
    worst = doubt >= min(NOTABLE_DOUBT, doubt.max(initial=0))
    return _Doubt(doubt.sum(), middle, paths[worst, middle].clip(0, 1))


def _notable_area(sample: Sample) -> float:
    return NOTABLE_AREA / sample.fineness**2


def _missed_between(samples: Sequence[Sample], paths: Floats) -> int | None:
    """The best moment to look at something that came and went between two anchors."""
    unexplained = np.zeros(len(samples))
    for index, sample in enumerate(samples[1:-1], 1):
        near = boxes.share_inside(sample.blobs[:, None], boxes.grown(paths[:, index], 0.3))
        free = near.sum(axis=1) < 0.2
        unexplained[index] = boxes.areas(sample.blobs[free]).max(initial=0)
        if sample.foreground is not None and (boxes.areas(sample.blobs[~free]) > LARGE_AREA).any():
            rest = sample.foreground.copy()  # it may share its blob with something known
            for box in boxes.grown(paths[:, index], 0.15):
                rest[boxes.pixel_slices(box, rest.shape)] = 0
            share = np.count_nonzero(rest) / rest.size
            unexplained[index] += share * (share > LARGE_AREA)
    notable = np.flatnonzero(unexplained > _notable_area(samples[0]))
    return int(notable[len(notable) // 2]) if len(notable) >= min(3, len(samples) - 2) else None
