"""Where in its box an object is likely to be."""

import numpy as np

from vidkg.masks.flow import Field
from vidkg.records import Floats

MIDDLE_ODDS = 1.3
EVEN_AT = 0.95  # of the way from the middle to a side
FALL_OUTSIDE = 30.0  # for each half of the box's size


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
