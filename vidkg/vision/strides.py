"""How far things move from one sample to the next, measured without following them."""

import math

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.arrays import length
from vidkg.core.records import Floats, Image
from vidkg.vision.samples import Sample

LARGEST_FEW = 12
LARGEST_AREA = 0.15  # of the picture; what is larger is light, or too near to be lost
REPEATED_LEVELS = 3.0  # mean change within the blobs
OVERLAP = 0.6  # things that still cover this much of their last place have hardly moved
KEPT_PLACE = 0.4  # intersection over union; a step within a thing's own size is easy to follow
LONGEST_STEP = 0.4  # of the picture; a longer one is as likely a wrong pair
SHORT_STEP, SHORT_STEP_HOLDS_S = 0.03, 0.4  # ordinary footage need not be measured at every sample
PATCH_PX = 6
# Each of these counts as much against a pair of blobs as the others do.
UNLIKE_LEVELS, UNLIKE_LOG_AREA, UNLIKE_DISTANCE = 12.0, 8.0, 3.0


class StrideMeter:
    def __init__(self) -> None:
        self._last: _Blobs | None = None
        self._found, self._holds_until_s = (0.0, 0.0), -math.inf

    def measure(self, sample: Sample) -> tuple[float, float] | None:
        """Returns how far things moved since the last new picture (RMS), and their area.

        Both are fractions of the picture. Returns None if the sample repeats that picture, as
        in an export at a higher frame rate, or if either has no foreground.
        """
        if sample.time_s < self._holds_until_s:
            self._last = None
            return self._found
        before = self._last
        now = None if sample.foreground is None else _Blobs(sample, sample.foreground)
        if before and now and now.repeats(before):
            return None
        self._last = now
        if before is None or now is None:
            return None
        steps, areas = _steps(before, now)
        area = float(areas.sum())
        swept = float(np.minimum(steps, LONGEST_STEP) ** 2 @ areas)
        self._found = (math.sqrt(swept / area) if area else 0.0), area
        if area and self._found[0] < SHORT_STEP:
            self._holds_until_s = sample.time_s + SHORT_STEP_HOLDS_S
        return self._found


class _Blobs:
    """The largest moving blobs of a sample."""

    def __init__(self, sample: Sample, foreground: Image) -> None:
        self.picture, self.foreground = sample.small, foreground
        areas = boxes.areas(sample.blobs)
        largest = np.argsort(-areas)[np.count_nonzero(areas > LARGEST_AREA) :][:LARGEST_FEW]
        self.boxes, self.areas = sample.blobs[largest], areas[largest]
        self.places = [boxes.pixel_slices(box, foreground.shape) for box in self.boxes.tolist()]

    def repeats(self, other: "_Blobs") -> bool:
        crops = [(self.picture[at], other.picture[at]) for at in self.places[:3] + other.places[:3]]
        change = sum(cv2.norm(own, theirs, cv2.NORM_L1) for own, theirs in crops)
        return change < REPEATED_LEVELS * sum(own.size for own, _ in crops)

    def overlaps(self, other: "_Blobs") -> bool:
        shared, own = (
            sum(int(np.count_nonzero(mask[at])) for at in self.places)
            for mask in (self.foreground & other.foreground, self.foreground)
        )
        return shared > OVERLAP * own

    def patches(self) -> Floats:
        size = PATCH_PX, PATCH_PX
        small = [
            cv2.resize(self.picture[at], size, None, 0, 0, cv2.INTER_AREA) for at in self.places
        ]
        return np.array(small, np.float32).reshape(len(small), -1)


def _steps(before: _Blobs, now: _Blobs) -> tuple[Floats, Floats]:
    """The step and the area of each thing, where two blobs are each other's closest likeness."""
    if not (before.places and now.places):  # it came or went, from the nearest edge at least
        before, now = (before, now) if now.places else (now, before)
        if not now.overlaps(before):
            return np.hstack([now.boxes[:, :2], 1 - now.boxes[:, 2:]]).min(axis=1).clip(
                0
            ), now.areas
    if now.overlaps(before):
        return np.zeros(len(now.areas)), now.areas
    steps = length(boxes.centres(before.boxes)[:, None] - boxes.centres(now.boxes))
    unlike = (
        np.abs(before.patches()[:, None] - now.patches()).mean(axis=2) / UNLIKE_LEVELS
        + np.abs(np.log(before.areas[:, None] / now.areas)) / UNLIKE_LOG_AREA
        + steps / UNLIKE_DISTANCE
    )
    closest = (unlike == unlike.min(axis=0)) & (unlike == unlike.min(axis=1, keepdims=True))
    steps[boxes.iou(before.boxes[:, None], now.boxes) > KEPT_PLACE] = 0
    return steps[closest], np.sqrt(np.outer(before.areas, now.areas))[closest]
