"""One look by the detector at one sample."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vidkg.media.images import resized
from vidkg.models import Detector
from vidkg.perception import appearance, blobs, boxes, flow
from vidkg.perception.samples import Sample
from vidkg.records import UNKNOWN, Floats, Vocabulary

LOWEST_SCORE = 0.6
SAME_BOX, SAME_BOX_IN_FAMILY = 0.8, 0.65  # overlaps at which two detections are one object
MOST_ZOOM = 2.0
SMALL_CROP_PIXELS = 256 * 256  # smaller crops are enlarged, since small ones cost almost as much
MOST_BLOBS = 12
SMALLEST_UNKNOWN = 6e-4  # share of the picture


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object at one sample: detected, seen as a bare blob, or carried there from earlier."""

    box: Floats
    family: str
    appearance: Floats
    look: flow.Look
    score: float = 0.0
    votes: Mapping[str, float] = field(default_factory=dict)
    paths: dict[bool, flow.Path] = field(default_factory=dict)  # by "forwards", once computed


class Spotter:
    def __init__(self, detector: Detector, vocabulary: Vocabulary, pixels: int) -> None:
        self._detector, self._pixels = detector, pixels
        known = [vocabulary.by_label.get(label, UNKNOWN) for label in detector.labels]
        self._concepts = sorted(set(known) - {UNKNOWN})
        families = [vocabulary.concepts[name].family for name in self._concepts]
        self._families = sorted(set(families))
        self._label_concepts = np.equal.outer(known, self._concepts).astype(np.float32)
        self._concept_families = np.equal.outer(families, self._families).astype(np.float32)

    def __call__(self, sample: Sample, region: Floats) -> list[Sighting]:
        found, label_scores = self._detect(sample, region)
        votes = label_scores @ self._label_concepts
        by_family = votes @ self._concept_families
        scores, families = by_family.max(axis=1), by_family.argmax(axis=1)
        overlaps = boxes.iou(found[:, None], found)
        same = overlaps > np.where(families[:, None] == families, SAME_BOX_IN_FAMILY, SAME_BOX)
        kept: list[int] = []
        for index in np.argsort(-scores):
            if scores[index] >= LOWEST_SCORE and not same[index, kept].any():
                kept.append(index)
        named = [
            _sighting(
                sample,
                found[index],
                self._families[families[index]],
                float(scores[index]),
                {
                    self._concepts[c]: float(votes[index, c])
                    for c in np.flatnonzero(votes[index] > 0.02)
                },
            )
            for index in kept
        ]
        return named + [
            _sighting(sample, box, UNKNOWN, 0.0, {}) for box in _unnamed(sample, found[kept])
        ]

    def _detect(self, sample: Sample, region: Floats) -> tuple[Floats, Floats]:
        picture = sample.full
        height, width = picture.shape[:2]
        rows, columns = boxes.pixel_slices(region, picture.shape)
        crop = picture[rows, columns]
        zoom = max(
            math.sqrt(self._pixels / (width * height)),
            math.sqrt(SMALL_CROP_PIXELS / (crop.shape[0] * crop.shape[1])),
        )
        size = np.array(crop.shape[1::-1]) * min(zoom, MOST_ZOOM)
        detections = self._detector(resized(crop, self._detector.input_size(*size)))
        origin = np.array([columns.start, rows.start] * 2)
        found = (origin + detections.boxes_xyxy * (crop.shape[1::-1] * 2)) / ((width, height) * 2)
        # Something that the crop's edge cuts through has a wrong box.
        inner_edges = np.abs(region - boxes.WHOLE_PICTURE) > 0.002
        cut = (np.abs(detections.boxes_xyxy - boxes.WHOLE_PICTURE) < 0.01) & inner_edges
        whole = ~cut.any(axis=1) & (boxes.sizes(found) * (width, height) > 2).all(axis=1)
        return found[whole], detections.scores[whole]


def _sighting(
    sample: Sample, box: Floats, family: str, score: float, votes: Mapping[str, float]
) -> Sighting:
    descriptor = appearance.describe(sample, box)
    return Sighting(box, family, descriptor, flow.look_at(sample, box), score, votes)


def _unnamed(sample: Sample, named: Floats) -> Floats:
    """Moving blobs that no detection explains, as part, neighbour or shadow."""
    found = blobs.merged(sample.blobs).clip(0, 1)
    # A detection far larger than a blob, such as a table or a false train, does not explain it.
    comparable = boxes.areas(named) < 25 * boxes.areas(found)[:, None]
    near = boxes.share_inside(found[:, None], boxes.grown(named, 0.25)) > 0.3
    holds = boxes.share_inside(named, found[:, None]) > 0.5
    free = ~((near | holds) & comparable).any(axis=1) & (boxes.areas(found) > SMALLEST_UNKNOWN)
    return found[free][np.argsort(-boxes.areas(found[free]))[:MOST_BLOBS]]
