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
ABOVE_NOISE = 4.0  # texture has this many times the energy of the noise
# Passes about as much of a compressed noise as `detail` does, and little of a scene.
_GRAIN = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / np.float32(6 * math.sqrt(2))


def small_grey(picture: Image) -> Floats:
    small = resized(picture, SIZE)
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)


def detail(grey: Floats) -> Floats:
    """What is left when shading is taken away."""
    return np.asarray(cv2.blur(grey, (2, 2), anchor=(0, 0)) - cv2.blur(grey, (8, 8), anchor=(3, 3)))


def grain(grey: Floats) -> Floats:
    """The finest variation. Noise changes each pixel by itself, and motion its neighbours too."""
    return np.asarray(cv2.filter2D(grey, -1, _GRAIN))


def likeness(first: Floats, second: Floats, noise: Floats | None = None) -> float:
    """The share of textured cells in which two details agree; 1 when neither has any texture.

    `noise` is the grain of the difference between the two pictures.
    """
    own, other, joint = (_by_cell(each, CELLS) for each in (first**2, second**2, first * second))
    floor = 0 if noise is None else ABOVE_NOISE * _by_cell(noise**2, CELLS)
    textured = np.maximum(own, other) > TEXTURED + floor
    agree = joint > ALIKE * np.sqrt(own * other)
    return float(agree[textured].mean()) if textured.any() else 1.0


def steadiness(greys: Floats) -> float:
    """The share of textured cells that stay put in most of a series of pictures.

    It asks far more than `likeness`, since a drive through a tunnel keeps much of its look.
    """
    usual, change = _usual_and_change(np.stack([detail(grey) for grey in greys]))
    noise = _usual_and_change(np.stack([grain(grey) for grey in greys]))[1]
    own = _by_cell(usual**2, FINE_CELLS)
    flicker = np.minimum(2 * np.quantile(change, 0.1), 0.3 * own)
    allowed = 0.03 * own + np.maximum(flicker, 2 * noise) + 0.1
    textured = own + change > TEXTURED + ABOVE_NOISE * noise
    return float((change < allowed)[textured].mean()) if textured.any() else 1.0


def median(series: Floats) -> Floats:
    """Of a few pictures, pixel by pixel. Sorting whole pictures is far faster than np.median."""
    rows = list(series)
    for end in range(1, len(rows)):
        for at in range(end, 0, -1):
            pair = rows[at - 1], rows[at]
            rows[at - 1], rows[at] = np.minimum(*pair), np.maximum(*pair)
    return np.asarray((rows[len(rows) // 2] + rows[(len(rows) - 1) // 2]) / 2)


def _usual_and_change(series: Floats) -> tuple[Floats, Floats]:
    """The median picture, and the usual squared departure from it in each fine cell."""
    usual = median(series)
    return usual, _by_cell(median((series - usual) ** 2), FINE_CELLS)


def _by_cell(energy: Floats, cells: tuple[int, int]) -> Floats:
    return np.asarray(cv2.resize(energy, cells, interpolation=cv2.INTER_AREA), np.float32)


def shift_between(reference: Floats, other: Floats) -> Floats:
    """The likeliest shift of the detail `other`, in fractions of the picture."""
    shift_px, _ = cv2.phaseCorrelate(reference.copy(), other.copy(), _window())
    return np.asarray(np.divide(shift_px, SIZE))


def align(reference: Floats, other: Floats) -> tuple[Floats, float]:
    """The shift of `other`, in fractions of the picture, and the likeness once it is undone."""
    in_place = likeness(reference, other)
    shift = shift_between(reference, other)
    shift_px = shift * SIZE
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
