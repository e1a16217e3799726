"""The cues that tell an object's pixels: change from the empty scene, colour and shape."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Floats, Image
from vidkg.jit import compiled
from vidkg.vision.optical_flow import Field

OBJECT_COLOUR = -12.0  # the log density of a typical colour under an object's own model
SLIP_PX = 0.5  # how far the picture may be out of register with the background
TINT_NOISE = 0.35  # noise across a colour, against noise in its brightness
SHADOW_SHARE = 0.2  # of the scene near an object
DARKEST_SHADOW = 0.2  # the share of the light that is left
SHADOW_TINT = 0.03  # how far a shadow's colour strays, against the lit colour's strength
SLOPE_NOISE = 0.06  # the variance of the gradient, against that of the colour
SLOPE_SLIP = 0.3  # its error, against its own size

BINS = 16  # a channel
BIN_VOLUME = (256 // BINS) ** 3
UNSEEN = 1e-4  # the share given to every bin
BLUR = np.asarray(
    cv2.GaussianBlur(np.eye(BINS, dtype=np.float32), (5, 1), 0.5, None, 0, cv2.BORDER_REFLECT)
)

MIDDLE_ODDS = 1.3
EVEN_AT = 0.95  # of the way from the middle to a side
FALL_OUTSIDE = 30.0  # for each half of the box's size


def slopes(picture: Image) -> Field:
    """The gradient of the grey level: (height, width, 2)."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    return np.dstack([cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0)])


def scene_density(picture: Image, background: Image, variance: Field) -> tuple[Field, Field]:
    """Log densities of each pixel's colour and of its gradient, were there no object.

    `variance` is that of the distance between a background pixel's colours over time.
    """
    return _scene_density(picture, background, variance, slopes(picture), slopes(background))


@compiled
def _scene_density(
    picture: Image, background: Image, variance: Field, slope: Field, scene_slope: Field
) -> tuple[Field, Field]:
    colour, gradient = np.empty_like(variance), np.empty_like(variance)
    for y in range(variance.shape[0]):
        for x in range(variance.shape[1]):
            energy = along = squares = 0.0
            for channel in range(3):
                now, scene = picture[y, x, channel] + 4.0, background[y, x, channel] + 4.0
                energy += scene * scene
                along += now * scene
                squares += now * now
            shade = along / energy
            tint = max(squares - shade * along, 0.0)  # squared, across the background's colour
            steepness = scene_slope[y, x, 0] ** 2 + scene_slope[y, x, 1] ** 2
            light_variance = variance[y, x] + 3 * SLIP_PX**2 * steepness
            tint_variance = TINT_NOISE**2 * light_variance
            lit = _student((shade - 1) ** 2 * energy, light_variance, 1) * _student(
                tint, tint_variance, 2
            )
            shadowed = 0.0
            if DARKEST_SHADOW < shade < 1:
                spread = tint_variance + SHADOW_TINT**2 * energy * shade
                mildness = (
                    0.3 + 3.5 * shade**4
                )  # the density of the shade: faint ones are commonest
                shadowed = mildness * _student(tint, spread, 2) / np.sqrt(energy)
            colour[y, x] = np.log((1 - SHADOW_SHARE) * lit + SHADOW_SHARE * shadowed + 1e-12)
            kept = min(shade, 1.0)
            miss = (slope[y, x, 0] - kept * scene_slope[y, x, 0]) ** 2
            miss += (slope[y, x, 1] - kept * scene_slope[y, x, 1]) ** 2
            gradient[y, x] = np.log(
                _student(miss, SLOPE_NOISE * variance[y, x] + SLOPE_SLIP**2 * steepness, 2)
            )
    return colour, gradient


@compiled
def _student(squared: float, variance: float, dimensions: int) -> float:
    """A bell with the heavy tails of compression noise: Student's t, of 5 or 4 degrees."""
    if dimensions == 1:
        return 0.38 / math.sqrt(variance) / (1 + squared / (5 * variance)) ** 3
    return 1 / (2 * np.pi * variance) / (1 + squared / (4 * variance)) ** 3


def colour_bins(picture: Image) -> NDArray[np.intp]:
    coarse = (picture // (256 // BINS)).astype(np.intp)
    return (coarse[..., 0] * BINS + coarse[..., 1]) * BINS + coarse[..., 2]


def colour_density(bins: NDArray[np.intp]) -> Field:
    """The density of those pixels' colours, by bin."""
    counts = np.bincount(bins, minlength=BINS**3).reshape((BINS,) * 3).astype(np.float32)
    smooth = BLUR @ (BLUR @ counts @ BLUR).reshape(BINS, -1) / np.float32(max(len(bins), 1))
    return cast(Field, (smooth.ravel() + UNSEEN) / BIN_VOLUME)


def box_odds(box_px: Floats, shape: tuple[int, ...], fall: float = FALL_OUTSIDE) -> Field:
    """Log odds of the object: high in the middle, low in the corners, falling fast outside."""
    centre, half = (box_px[:2] + box_px[2:]) / 2, np.maximum((box_px[2:] - box_px[:2]) / 2, 0.5)
    x, y = (
        np.abs((np.arange(shape[1 - axis], dtype=np.float32) + 0.5 - centre[axis]) / half[axis])
        for axis in (0, 1)
    )
    rounded = np.cbrt(x**3 + y[:, None] ** 3)
    beyond = np.maximum(np.maximum(x, y[:, None]) - 1, 0)
    odds: Field = (MIDDLE_ODDS * (1 - (rounded / EVEN_AT) ** 2) - fall * beyond).astype(np.float32)
    return odds
