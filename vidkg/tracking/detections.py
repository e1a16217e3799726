"""One look by the detector at one sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Flags, Floats, Vocabulary
from vidkg.media.images import resized
from vidkg.models import ObjectDetector
from vidkg.tracking import appearance, fitted, propagation
from vidkg.vision import blobs
from vidkg.vision.masks import main_mover
from vidkg.vision.samples import Sample

LOWEST_SCORE = 0.25  # calibrated, as all scores from here on
LIKELY = 0.5
TRACE = 0.005  # a class with less is stored as 0
MOST_ZOOM = 2.0
CLEAR_SIDE_PX = 48  # the detector is sure of an object of this size
SMALL_CROP_PIXELS = 256 * 256  # smaller crops are enlarged, since small ones cost almost as much
CUT_PX = 12
BACKDROP_SHARE = 0.75
LITTLE_FOREGROUND = 0.15
MOST_BLOBS = 12
SMALLEST_UNKNOWN = 6e-4  # share of the picture


@dataclass(frozen=True, eq=False)
class Detection:
    """An object at one sample: detected, seen as a bare blob, or carried there from earlier."""

    time_s: float
    box: Floats
    family: str
    appearance: Floats
    template: propagation.Template
    class_scores: Floats  # by the pass's concepts
    score: float  # of its family
    rigid: bool
    side_px: float = 0.0  # as the detector saw it
    # For the head of a track:
    velocity: Floats | None = None  # of the centre
    parked: bool = False
    # By "forwards", once computed.
    paths: dict[bool, propagation.Path] = field(default_factory=dict)


class Request(NamedTuple):
    """Where the detector is to look, and how closely."""

    region: Floats
    pixels: float  # for the whole picture, and the most for any part of it
    smallest: float  # the share of the picture that the things to be found may cover


class DetectorPass:
    def __init__(self, detector: ObjectDetector, vocabulary: Vocabulary) -> None:
        self._detector = detector
        known = [vocabulary.by_label.get(label, UNKNOWN) for label in detector.labels]
        self.concepts = tuple(sorted(set(known) - {UNKNOWN}))
        families = [vocabulary.concepts[name].family for name in self.concepts]
        self._families = np.unique(families)
        rigid = [each.family for each in vocabulary.concepts.values() if each.rigid]
        self._rigid = np.isin(self._families, rigid)
        self._label_concepts = np.equal.outer(known, self.concepts).astype(np.float32)
        self._concept_families = np.equal.outer(families, self._families).astype(np.float32)

    def __call__(self, sample: Sample, request: Request) -> list[Detection]:
        found, label_scores, sides_px = self._detect(sample, *request)
        class_scores = self._detector.calibrated(label_scores) @ self._label_concepts
        class_scores *= class_scores > TRACE
        by_family = class_scores @ self._concept_families
        families, rigid = (each[by_family.argmax(axis=1)] for each in (self._families, self._rigid))
        evidence = features(found, by_family.max(axis=1), sides_px, families, rigid)
        scores = expit(fitted.log_odds("detection", evidence))
        kept = np.argsort(-scores)[: np.count_nonzero(scores >= LOWEST_SCORE)]
        columns = (each[kept].tolist() for each in (families, scores, rigid, sides_px))
        rows = zip(found[kept], class_scores[kept], *columns, strict=True)
        named = [_detection(sample, *row) for row in rows]
        named = [detection for detection in named if not _is_backdrop(detection, request.region)]
        blank = np.zeros(len(self.concepts))
        return named + [_detection(sample, box, blank) for box in _unnamed(sample, named)]

    def _detect(
        self, sample: Sample, region: Floats, pixels: float, smallest: float
    ) -> tuple[Floats, Floats, Floats]:
        """Returns the boxes, their scores by label, and their sizes as the detector saw them."""
        picture = sample.full
        height, width = picture.shape[:2]
        rows, columns = boxes.pixel_slices(region, picture.shape)
        crop = picture[rows, columns]
        crop_px = crop.shape[0] * crop.shape[1]
        closer = 2 ** round(math.log2(CLEAR_SIDE_PX**2 / (smallest * width * height)))
        usual = max(pixels / (width * height), SMALL_CROP_PIXELS / crop_px)
        zoom = math.sqrt(max(usual, min(closer, pixels / crop_px)))
        size = np.array(crop.shape[1::-1]) * min(zoom, MOST_ZOOM)
        detections = self._detector(resized(crop, self._detector.input_size(*size)))
        origin = np.array([columns.start, rows.start] * 2)
        found = (origin + detections.boxes_xyxy * (crop.shape[1::-1] * 2)) / ((width, height) * 2)
        # Something that the crop's edge cuts through has a wrong box.
        inner_edges = np.abs(region - boxes.WHOLE_PICTURE) > 0.002
        cut = inner_edges & (
            np.abs(detections.boxes_xyxy - boxes.WHOLE_PICTURE) < CUT_PX / np.tile(size, 2)
        )
        whole = ~cut.any(axis=1) & (boxes.sizes(found) * (width, height) > 2).all(axis=1)
        sides_px = np.sqrt(boxes.areas(detections.boxes_xyxy) * size.prod())
        return found[whole], detections.scores[whole], sides_px[whole]


def _detection(
    sample: Sample,
    box: Floats,
    class_scores: Floats,
    family: str = UNKNOWN,
    score: float = 0.0,
    rigid: bool = True,
    side_px: float = 0.0,
) -> Detection:
    look = appearance.describe(sample, box), propagation.template_at(sample, box)
    return Detection(sample.time_s, box, family, *look, class_scores, score, rigid, side_px)


def features(
    found: Floats, scores: Floats, sides_px: Floats, families: NDArray[np.str_], rigid: Flags
) -> fitted.Features:
    """Of one look's detections: each one's score, and how much of it a stronger one explains."""
    stronger = (scores > scores[:, None]) * np.sqrt(scores)
    kin = stronger * (families == families[:, None])
    overlaps, inside = boxes.iou(found[:, None], found), boxes.share_inside(found[:, None], found)
    own = fitted.logit(scores)
    return {
        "score": own,
        "rigid": rigid,
        "double": (kin * fitted.ramp(overlaps, 0.3, 0.8) ** 2).max(axis=1, initial=0),
        "same_box": (stronger * fitted.ramp(overlaps, 0.65, 0.85)).max(axis=1, initial=0),
        "part": (kin * fitted.ramp(inside, 0.6, 1.0)).max(axis=1, initial=0),
        "vast": (1 - scores) * fitted.ramp(boxes.areas(found), 0.2, 0.45),
        "tiny": 1 - fitted.ramp(sides_px, 7, 28),
    }


def _is_backdrop(detection: Detection, region: Floats) -> bool:
    """Shown bare ground, DETR calls the whole picture an aeroplane or a table."""
    fills = boxes.areas(detection.box) > BACKDROP_SHARE * boxes.areas(region)
    return bool(fills and detection.template.foreground_share < LITTLE_FOREGROUND)


def _unnamed(sample: Sample, detections: Sequence[Detection]) -> Floats:
    """Moving blobs that no detection explains, as part, neighbour or shadow."""
    named = np.array([detection.box for detection in detections]).reshape(-1, 4)
    if sample.neighbours:
        before, after = sample.neighbours
        mover = main_mover(before, sample.pyramid[0], after, named)
        return np.array([mover.box_xyxy] if mover else [])
    found = blobs.merged(sample.blobs).clip(0, 1)
    near = boxes.share_inside(found[:, None], boxes.grown(named, 0.25)) > 0.3
    holds = boxes.share_inside(named, found[:, None]) > 0.5
    # A far larger detection, such as a table, explains a blob only if it is foreground itself.
    comparable = boxes.areas(named) < 10 * boxes.areas(found)[:, None]
    moving = np.array(
        [detection.template.foreground_share > LITTLE_FOREGROUND for detection in detections], bool
    )
    explained = ((near | holds) & (comparable | moving)).any(axis=1)
    free = ~explained & (boxes.areas(found) > SMALLEST_UNKNOWN / sample.fineness)
    return np.asarray(found[free][np.argsort(-boxes.areas(found[free]))[:MOST_BLOBS]])
