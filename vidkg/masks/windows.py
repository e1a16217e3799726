"""Rectangles of pixels around objects, so that nothing is solved far from one."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.records import Flags, Floats

Window = tuple[slice, slice]  # rows, columns
LEAST_MARGIN_PX = 4


def box_window(box_px: Floats, shape: tuple[int, ...], margin: float = 0.0) -> Window:
    """The pixels that a box touches, and a margin in units of its size. It is never empty."""
    left, top, right, bottom = map(float, box_px)
    size = math.sqrt(max((right - left) * (bottom - top), 0))
    pad = max(margin * size, LEAST_MARGIN_PX) if margin else 0

    def stretch(low: float, high: float, side: int) -> slice:
        start = min(max(math.floor(low - pad), 0), side - 1)
        return slice(start, min(max(math.ceil(high + pad), start + 1), side))

    return stretch(top, bottom, shape[0]), stretch(left, right, shape[1])


def bounds_px(mask: Flags) -> Floats:
    """The box of a mask: left, top, right, bottom."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([left, top, left + width, top + height], float)


def window_around(mask: Flags, margin: float) -> Window | None:
    return box_window(bounds_px(mask), mask.shape, margin) if mask.any() else None


def window_frame(window: Window, shape: tuple[int, ...]) -> Floats:
    """The window as a box in fractions of the picture."""
    rows, columns = window
    frame: Floats = np.array([columns.start, rows.start, columns.stop, rows.stop], float)
    frame /= np.tile(shape[1::-1], 2)
    return frame


def overlap(first: Window, second: Window) -> tuple[Window, Window] | None:
    """The pixels that two windows share, as a window within each."""
    shared = [
        (max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)
    ]
    if any(start >= stop for start, stop in shared):
        return None
    (top, bottom), (left, right) = shared

    def within(window: Window) -> Window:
        y, x = window[0].start, window[1].start
        return slice(top - y, bottom - y), slice(left - x, right - x)

    return within(first), within(second)


def corner_px(window: Window) -> NDArray[np.float32]:
    """The x and y of its top left."""
    return np.array([window[1].start, window[0].start], np.float32)
