"""When and where the detector looks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats
from vidkg.tracking import linking
from vidkg.tracking.detections import LIKELY, Detection
from vidkg.vision.samples import Sample

SURVEY_S = 30.0  # the whole picture is looked at this often, for things that stand still
MARGIN = 0.05  # of the picture, around moving blobs
MOSTLY_WHOLE = 0.8
SURE = 0.6  # a detection that must be accounted for at the next anchor
LARGE_AREA = 0.02
NOTABLE_AREA = 1e-3  # of the picture; smaller things do not earn an anchor of their own

Detect = Callable[[Sample, Floats], Future[list[Detection]]]


@dataclass(frozen=True, eq=False)
class DetectorFrame:
    """A sample at which tracks are brought up to date. Without a region, nothing moved."""

    index: int  # in its window
    region: Floats | None = None
    pending: Future[list[Detection]] | None = None

    @property
    def detections(self) -> list[Detection]:
        return self.pending.result() if self.pending else []


@dataclass(frozen=True, eq=False)
class InView:
    """The named objects in view, as last known."""

    boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    standing: Flags = field(default_factory=lambda: np.empty(0, bool))


class DetectorSchedule:
    def __init__(self, detect: Detect, interval_s: float) -> None:
        self._detect, self._interval_s = detect, interval_s
        self._surveyed_s, self._last_survey = -np.inf, DetectorFrame(0)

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
            anchors.append(self._look(samples, index, region))
        return anchors

    def refined(
        self, samples: Sequence[Sample], anchors: Sequence[DetectorFrame], tracked: InView
    ) -> list[DetectorFrame]:
        """With one more anchor inside each interval that its two ends do not explain."""
        refined = [anchors[0]]
        for start, end in pairwise(anchors):
            between = samples[start.index : end.index + 1]
            offset = _most_needed(between, start, end) if len(between) > 2 else None
            if offset is not None:
                region = _active_region(between[max(offset - 1, 0) : offset + 2], tracked)
                refined.append(self._look(samples, start.index + offset, region))
            refined.append(end)
        return refined

    def _look(self, samples: Sequence[Sample], index: int, region: Floats | None) -> DetectorFrame:
        if region is None:
            return DetectorFrame(index)
        anchor = DetectorFrame(index, region, self._detect(samples[index], region))
        if region is boxes.WHOLE_PICTURE and samples[index].time_s > self._surveyed_s:
            self._surveyed_s, self._last_survey = samples[index].time_s, anchor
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
    around = boxes.hull(boxes.grown(np.vstack([moving, stirring]), 0.25))
    region = (around + MARGIN * np.array([-1, -1, 1, 1])).clip(0, 1)
    return boxes.WHOLE_PICTURE if boxes.areas(region) > MOSTLY_WHOLE else region


def _moves_only_in_place(samples: Sequence[Sample], tracked: InView) -> bool:
    """Nothing moves but within objects that were standing; one look a window keeps up with them."""
    moving = np.vstack([sample.blobs for sample in samples])
    inside = boxes.share_inside(moving[:, None], boxes.grown(tracked.boxes[tracked.standing], 0.1))
    return bool(len(moving) and (inside > 0.99).any(axis=1).all())


def _most_needed(samples: Sequence[Sample], start: DetectorFrame, end: DetectorFrame) -> int | None:
    links = linking.link(samples, start.detections, end.detections)
    sure = [(i, j) for i, j in links.pairs.items() if links.is_sure(i)]
    sides = (
        (start.detections, links.forwards, {i for i, _ in sure}),
        (end.detections, links.backwards, {j for _, j in sure}),
    )
    for detections, paths, matched in sides:
        for index, (detection, path) in enumerate(zip(detections, paths, strict=True)):
            notable = detection.score > SURE and boxes.areas(detection.box) > NOTABLE_AREA
            lost = index not in matched and not path.supported.all()
            if notable and lost and not boxes.at_border(path.boxes).any():
                return len(samples) // 2
    paths = [*links.forwards, *links.backwards]
    return _missed_between(
        samples, np.array([path.boxes for path in paths]).reshape(-1, len(samples), 4)
    )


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
    notable = np.flatnonzero(unexplained > NOTABLE_AREA)
    return int(notable[len(notable) // 2]) if len(notable) >= min(3, len(samples) - 2) else None
