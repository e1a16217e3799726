"""One object's pixels, as the library stores them."""

import math
import struct
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Flags, Floats
from vidkg.media import Size, decode_image
from vidkg.vision.optical_flow import resampled

Window = tuple[slice, slice]  # rows, columns
LEAST_MARGIN_PX = 4

HEADER = struct.Struct("<4f")  # the frame; a one-bit PNG of the pixels follows
MOST_CORNERS = 24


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


@dataclass(frozen=True, eq=False)
class Mask:
    frame_xyxy: Floats  # the part of the picture that `pixels` covers, as fractions
    pixels: Flags  # at least one is set

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls(
            np.array(HEADER.unpack_from(data)), decode_image(data[HEADER.size :])[..., 0] > 0
        )

    def encode(self) -> bytes:
        options = [cv2.IMWRITE_PNG_BILEVEL, 1, cv2.IMWRITE_PNG_COMPRESSION, 9]
        png = cv2.imencode(".png", self.pixels.astype(np.uint8), options)[1]
        return HEADER.pack(*self.frame_xyxy) + png.tobytes()

    @property
    def area(self) -> float:
        """As a fraction of the picture."""
        return float(self.pixels.mean() * np.prod(self.frame_xyxy[2:] - self.frame_xyxy[:2]))

    @property
    def box_xyxy(self) -> Floats:
        return self._placed(bounds_px(self.pixels).reshape(2, 2) / self.pixels.shape[::-1]).ravel()

    @property
    def outline_xy(self) -> Floats:
        """A polygon of 3 to MOST_CORNERS corners around the largest part, as fractions."""
        # Contours run through pixel centres; enlarged, they keep close to the pixels' edges.
        fine = self.pixels.astype(np.uint8).repeat(4, 0).repeat(4, 1)
        contours = cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        corners = contour = max(contours, key=cv2.contourArea)
        tolerance = 2.0
        while len(corners) > MOST_CORNERS:
            corners = cv2.approxPolyDP(contour, tolerance, True)
            tolerance *= 1.3
        if len(corners) < 3:  # a thin, ragged line
            corners = cv2.boxPoints(cv2.minAreaRect(contour))
        return self._placed(((corners.reshape(-1, 2) + 0.5) / fine.shape[::-1]).clip(0, 1))

    def drawn(self, size: Size) -> Flags:
        """The mask in a whole picture of that size."""
        whole = np.zeros(size[::-1], bool)
        left, top, right, bottom = (self.frame_xyxy * np.tile(size, 2)).round().astype(int)
        part = whole[top:bottom, left:right]
        if part.size:
            part[:] = resampled(self.pixels, part.shape) >= 0.5
        return whole

    def _placed(self, points_xy: Floats) -> Floats:
        """From fractions of the frame to fractions of the picture."""
        return self.frame_xyxy[:2] + points_xy * (self.frame_xyxy[2:] - self.frame_xyxy[:2])
