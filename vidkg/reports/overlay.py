"""Drawing boxes, geometry and a coordinate grid on a picture."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from vidkg.core.arrays import unit
from vidkg.core.places import Calibration, Layout, Line, Zone
from vidkg.core.records import Floats, Image

Colour = tuple[int, int, int]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
LINE_COLOUR, ZONE_COLOUR = (0, 220, 255), (255, 200, 60)
CALIBRATION_COLOUR, OBJECT_COLOUR = (255, 120, 255), (90, 255, 90)


class Canvas:
    """Takes fractions of the picture, and scales pen and letters to its size."""

    def __init__(self, picture: Image) -> None:
        self.picture = np.ascontiguousarray(picture)
        self._size = np.array(picture.shape[1::-1])
        self._pen_px = max(round(self._size.max() / 640), 1)
        self._text_px = max(round(self._size.max() / 80), 10)

    def grid(self) -> None:
        lined = self.picture.copy()
        for step in range(1, 20):
            pens = [(WHITE, 1)] if step % 2 else [(BLACK, 2), (WHITE, 1)]
            for ends in (((step / 20, 0), (step / 20, 1)), ((0, step / 20), (1, step / 20))):
                for colour, width in pens:
                    cv2.line(lined, self._pixel(ends[0]), self._pixel(ends[1]), colour, width)
        cv2.addWeighted(lined, 0.4, self.picture, 0.6, 0, self.picture)
        for step in range(1, 10):
            self.label(f"{step / 10}", (step / 10, 0))
            self.label(f"{step / 10}", (0, step / 10))

    def layout(self, layout: Layout) -> None:
        for zone in layout.zones:
            self._zone(zone)
        for line in layout.lines:
            self._line(line)

    def calibration(self, calibration: Calibration) -> None:
        for point, (x, y) in zip(calibration.picture, calibration.ground_m, strict=True):
            pixel, size = self._pixel(point), self._text_px
            cv2.drawMarker(self.picture, pixel, CALIBRATION_COLOUR, 0, size, self._pen_px)
            below = point + np.array([0, 1.3 * size]) / self._size
            self.label(f"{x:.10g},{y:.10g} m", below, CALIBRATION_COLOUR)

    def box(self, box_xyxy: Floats, text: str) -> None:
        corners = self._pixel(box_xyxy[:2]), self._pixel(box_xyxy[2:])
        cv2.rectangle(self.picture, *corners, OBJECT_COLOUR, self._pen_px)
        above = box_xyxy[1] - 0.8 * self._text_px / self._size[1]
        self.label(text, ((box_xyxy[0] + box_xyxy[2]) / 2, above), OBJECT_COLOUR)

    def label(self, text: str, centre_xy: ArrayLike, colour: Colour = WHITE) -> None:
        """On a dark plate, which is moved as far as it must to lie in the picture."""
        font = _font(any(letter >= "\u2e80" for letter in text))
        _, _, width, _ = cv2.getTextSize((0, 0), text, (0, 0), font, self._text_px)
        plate = np.array([width + 6, round(1.3 * self._text_px)])
        corner = np.array(self._pixel(centre_xy)) - plate // 2
        x, y = np.clip(corner, 0, np.maximum(self._size - plate, 0)).tolist()
        self.picture[y : y + plate[1], x : x + plate[0]] //= 3
        cv2.putText(self.picture, text, (x + 3, y + self._text_px), colour, font, self._text_px)

    def _zone(self, zone: Zone) -> None:
        outline = [np.array([self._pixel(point) for point in zone.points], np.int32)]
        filled = cv2.fillPoly(self.picture.copy(), outline, ZONE_COLOUR)
        cv2.addWeighted(filled, 0.18, self.picture, 0.82, 0, self.picture)
        cv2.polylines(self.picture, outline, True, ZONE_COLOUR, self._pen_px, cv2.LINE_AA)
        if zone.flow:
            self._arrow(*zone.flow, ZONE_COLOUR)
        self.label(zone.name, np.mean(zone.points, 0), ZONE_COLOUR)

    def _line(self, line: Line) -> None:
        start, end = np.array(line.points)
        ends = self._pixel(start), self._pixel(end)
        cv2.line(self.picture, *ends, LINE_COLOUR, self._pen_px, cv2.LINE_AA)
        along = unit((end - start) * self._size)
        across = np.array([-along[1], along[0]]) * 3 * self._text_px / self._size
        for name, side in ((line.forward, 1), (line.backward, -1)):
            foot = (start + end) / 2
            self._arrow(foot, foot + side * across, LINE_COLOUR)
            room = 1.3 + 0.1 * len(name) * abs(along[1])
            self.label(name, foot + side * across * room, LINE_COLOUR)
        self.label(line.name, start + 0.12 * (end - start), LINE_COLOUR)

    def _arrow(self, tail: ArrayLike, head: ArrayLike, colour: Colour) -> None:
        ends = self._pixel(tail), self._pixel(head)
        tip = self._text_px / max(float(np.linalg.norm(np.subtract(*ends))), self._text_px)
        cv2.arrowedLine(self.picture, *ends, colour, self._pen_px, cv2.LINE_AA, tipLength=0.8 * tip)

    def _pixel(self, point_xy: ArrayLike) -> tuple[int, int]:
        x, y = np.rint(np.asarray(point_xy) * (self._size - 1)).astype(int).tolist()
        return x, y


@cache
def _font(chinese: bool) -> cv2.FontFace:
    if chinese:
        from vidkg.reports.fonts import chinese_font  # brings matplotlib, which is slow to import

        if found := chinese_font():
            return cv2.FontFace(found.fname)
    return cv2.FontFace("sans")
