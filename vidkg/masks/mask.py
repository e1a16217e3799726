"""One object's pixels, as the library stores them."""

import struct
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from vidkg.masks.flow import resampled
from vidkg.masks.windows import bounds_px
from vidkg.media import Size, decode_image
from vidkg.records import Flags, Floats

HEADER = struct.Struct("<4f")  # the frame; a one-bit PNG of the pixels follows
MOST_CORNERS = 24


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
