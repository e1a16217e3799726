"""The part of a picture in which most of its motion lies."""

import numpy as np

from vidkg.records import Floats, Image

MIN_POINTS = 10
MIN_SIDE = 0.5  # of the picture's shorter side
MARGIN = 1.7


def focus(picture: Image, moving_xy: Floats) -> Image:
    """A square around the moving points, given as fractions; without any, the whole picture."""
    if len(moving_xy) < MIN_POINTS:
        return picture
    size = np.array(picture.shape[1::-1])
    low, high = np.quantile(moving_xy, [0.1, 0.9], axis=0) * size
    sides = np.minimum(max(MARGIN * (high - low).max(), MIN_SIDE * size.min()), size)
    corner = np.clip((low + high - sides) / 2, 0, size - sides)
    left, top, right, bottom = np.rint([*corner, *(corner + sides)]).astype(int)
    return picture[top:bottom, left:right]
