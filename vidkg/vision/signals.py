"""The state of the picture, second by second."""

from collections.abc import Iterable

import cv2
import numpy as np

from vidkg.core.records import Image, Signals
from vidkg.vision.samples import Sample


class SignalLog:
    def __init__(self) -> None:
        self._rows: dict[int, list[float]] = {}
        self._previous: Image | None = None

    def add(self, window: Iterable[Sample]) -> None:
        for sample in window:
            second, picture = int(sample.time_s), sample.pyramid[0]
            if second not in self._rows:
                edges = cv2.Laplacian(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.CV_16S)
                sharpness = cv2.norm(edges, cv2.NORM_L1) / edges.size / 255
                brightness = float(sample.grey.mean()) / 255
                self._rows[second] = [brightness, sample.contrast, sharpness, 0, 0, 0, 0]
            row = self._rows[second]
            # The first sample has nothing to be compared with, which must not read as frozen.
            change = (
                1.0 if self._previous is None else cv2.norm(picture, self._previous, cv2.NORM_INF)
            )
            row[3] = max(row[3], change / 255)
            if sample.foreground is not None:
                row[4] = max(row[4], cv2.countNonZero(sample.foreground) / sample.foreground.size)
            row[5] += sample.shift_xy[0]
            row[6] += sample.shift_xy[1]
            self._previous = picture

    def signals(self) -> Signals:
        table = np.array(list(self._rows.values()), np.float32).reshape(-1, 7)
        brightness, contrast, sharpness, change, activity = table[:, :5].T
        times_s = np.array(list(self._rows), float)
        return Signals(times_s, brightness, contrast, sharpness, change, activity, table[:, 5:])
