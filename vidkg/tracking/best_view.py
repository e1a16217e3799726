"""The clearest picture of an object so far."""

from dataclasses import dataclass

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats, Image
from vidkg.media import encode_jpeg, fit_area
from vidkg.media.images import resized
from vidkg.tracking.detections import Detection
from vidkg.vision.samples import Sample

CONTEXT = 0.25  # of the box, on each side
CROP_PIXELS = 288 * 288
THUMBNAIL_PIXELS = 160 * 160


def view_quality(box: Floats, score: float, hidden_share: float) -> float:
    """Large, sure, whole and unhidden is best. Past a point, more size shows nothing more."""
    size = min(float(np.sqrt(boxes.areas(box))), 0.3) / 0.3
    whole = 0.3 if boxes.at_border(box) else 1.0
    return size * whole * max(score, 0.5) ** 2 * (1.05 - hidden_share)


@dataclass(frozen=True, eq=False)
class BestView:
    time_s: float
    quality: float
    box: Floats
    region: Floats  # what the crops show
    picture: Image
    background: Image | None  # the same region, at a lower resolution; None with a moving camera
    neighbours: Floats  # the other objects' boxes

    @classmethod
    def take(
        cls,
        sample: Sample,
        detection: Detection,
        quality: float,
        neighbours: Floats,
        background: Image | None,
    ) -> "BestView":
        box = detection.box
        # Snapped to the background's pixels, so that both crops show exactly the same region.
        height, width = sample.small.shape[:2]
        rows, columns = boxes.pixel_slices(boxes.grown(box, CONTEXT), (height, width))
        region = np.array([columns.start, rows.start, columns.stop, rows.stop]) / (
            (width, height) * 2
        )
        picture = sample.full[boxes.pixel_slices(region, sample.full.shape)]
        picture = resized(picture, fit_area(picture.shape[1::-1], CROP_PIXELS)).copy()
        behind = None if background is None else background[rows, columns]
        return cls(sample.time_s, quality, box, region, picture, behind, neighbours)

    def thumbnail(self) -> bytes:
        height, width = self.picture.shape[:2]
        return encode_jpeg(resized(self.picture, fit_area((width, height), THUMBNAIL_PIXELS)))
