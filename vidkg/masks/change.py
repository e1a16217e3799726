"""How well the empty scene, lit or in shadow, explains a picture."""

import math

import cv2
import numpy as np

from vidkg.jit import compiled
from vidkg.masks.flow import Field
from vidkg.records import Image

OBJECT_COLOUR = -12.0  # the log density of a typical colour under an object's own model
SLIP_PX = 0.5  # how far the picture may be out of register with the background
TINT_NOISE = 0.35  # noise across a colour, against noise in its brightness
SHADOW_SHARE = 0.2  # of the scene near an object
DARKEST_SHADOW = 0.2  # the share of the light that is left
SHADOW_TINT = 0.03  # how far a shadow's colour strays, against the lit colour's strength
SLOPE_NOISE = 0.06  # the variance of the gradient, against that of the colour
SLOPE_SLIP = 0.3  # its error, against its own size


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
