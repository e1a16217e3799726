"""Whether two small pictures show the same scene, whatever the light and whoever passes by."""

import math
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Floats, Image
from vidkg.media.images import resized

SIZE = (160, 96)
CELLS, FINE_CELLS = (10, 6), (20, 12)
TEXTURED = 0.7  # the least mean squared detail, in grey levels, that is more than noise
ALIKE = 0.6  # a cell's correlation
LEAST_ALIGNED = 0.15  # a shift that leaves less likeness than this is chance


def small_grey(picture: Image) -> Floats:
    small = resized(picture, SIZE)
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)


def detail(grey: Floats) -> Floats:
    """What is left when shading is taken away."""
    return np.asarray(cv2.blur(grey, (2, 2), anchor=(0, 0)) - cv2.blur(grey, (8, 8), anchor=(3, 3)))


def likeness(first: Floats, second: Floats) -> float:
    """The share of textured cells in which two details agree; 1 when neither has any texture."""
    own, other, joint = (
        cv2.resize(product, CELLS, interpolation=cv2.INTER_AREA)
        for product in (first * first, second * second, first * second)
    )
    textured = np.maximum(own, other) > TEXTURED
    agree = joint > ALIKE * np.sqrt(own * other)
    return float(agree[textured].mean()) if textured.any() else 1.0


def steadiness(details: Floats) -> float:
    """The share of textured cells that stay put in most of a series of details.

    It asks far more than `likeness`, since a drive through a tunnel keeps much of its look.
    """
    usual = np.median(details, axis=0)
    own, change = (
        cv2.resize(energy, FINE_CELLS, interpolation=cv2.INTER_AREA)
        for energy in (usual**2, np.median((details - usual) ** 2, axis=0))
    )
    noise = np.minimum(2 * np.quantile(change, 0.1), 0.3 * own) + 0.1
    textured = own + change > TEXTURED
    return float((change < 0.03 * own + noise)[textured].mean()) if textured.any() else 1.0


def align(reference: Floats, other: Floats) -> tuple[Floats, float]:
    """The shift of `other`, in fractions of the picture, and the likeness once it is undone."""
    in_place = likeness(reference, other)
    shift_px, _ = cv2.phaseCorrelate(reference.copy(), other.copy(), _window())
    shift = np.array(shift_px) / SIZE
    if math.hypot(*shift_px) > 0.15:
        moved_back = likeness(reference, np.asarray(shifted_back(other, shift), np.float32))
        # A large object's own motion can win the correlation, but then fewer cells agree.
        gain = moved_back - in_place
        if moved_back > LEAST_ALIGNED and (
            gain > 0.05 or (gain >= 0 and math.hypot(*shift_px) < 1)
        ):
            return shift, moved_back
    return np.zeros(2), in_place


def shifted_back(picture: NDArray[Any], shift_xy: Floats) -> NDArray[Any]:
    height, width = picture.shape[:2]
    matrix = np.array([[1, 0, -shift_xy[0] * width], [0, 1, -shift_xy[1] * height]])
    moved = cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(moved, picture.dtype)


@cache
def _window() -> Floats:
    return np.asarray(cv2.createHanningWindow(SIZE, cv2.CV_32F) ** 0.25, np.float32)
