"""The state of the picture, second by second."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from vidkg.core.records import Floats, Image, Signals
from vidkg.vision.jolts import JoltMeter, bands
from vidkg.vision.samples import Sample
from vidkg.vision.strides import StrideMeter


@dataclass
class _Second:
    brightness: float
    contrast: float
    sharpness: float
    change: float = 0.0
    scene_change: float = 0.0
    activity: float = 0.0
    jolt: float = 0.0
    strides: list[tuple[float, float]] = field(default_factory=list)
    shifts: list[tuple[float, float, float]] = field(default_factory=list)  # time, x, y

    @property
    def stride(self) -> tuple[float, float]:
        """The RMS step by area, and the mean area."""
        area = sum(area for _, area in self.strides)
        swept = sum(step**2 * area for step, area in self.strides)
        return ((swept / area) ** 0.5, area / len(self.strides)) if area else (0.0, 0.0)

    @property
    def sway(self) -> Floats:
        table = np.full((Signals.SWAY_SLOTS, 3), np.nan)
        rows = np.array(self.shifts)
        rows[:, 1:] = rows[:, 1:].cumsum(axis=0) - rows[:, 1:].sum(axis=0)
        table[(rows[:, 0] * len(table)).astype(int)] = rows
        return table


class SignalLog:
    def __init__(self) -> None:
        self._seconds: dict[int, _Second] = {}
        self._previous: Image | None = None
        self._strides, self._jolts = StrideMeter(), JoltMeter()

    def add(self, window: Iterable[Sample]) -> None:
        for sample in window:
            start_s, picture = int(sample.time_s), sample.pyramid[0]
            if start_s not in self._seconds:
                edges = cv2.Laplacian(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.CV_16S)
                sharpness = cv2.norm(edges, cv2.NORM_L1) / edges.size / 255
                brightness = float(sample.grey.mean()) / 255
                self._seconds[start_s] = _Second(brightness, sample.contrast, sharpness)
            second = self._seconds[start_s]
            top, scene, bottom = _changes(picture, self._previous)
            second.change = max(second.change, top, scene, bottom)
            second.scene_change = max(second.scene_change, scene)
            second.jolt = max(second.jolt, self._jolts.measure(sample))
            if sample.foreground is not None:
                activity = cv2.countNonZero(sample.foreground) / sample.foreground.size
                second.activity = max(second.activity, activity)
            if stride := self._strides.measure(sample):
                second.strides.append(stride)
            second.shifts.append((sample.time_s % 1, sample.shift_xy[0], sample.shift_xy[1]))
            self._previous = picture

    def signals(self) -> Signals:
        seconds = self._seconds.values()
        names = "brightness", "contrast", "sharpness", "change", "scene_change", "activity", "jolt"
        levels = {name: np.array([vars(s)[name] for s in seconds], np.float32) for name in names}
        shifts = np.array([np.sum(s.shifts, axis=0) for s in seconds], np.float32).reshape(-1, 3)
        stride, stride_area = np.array([s.stride for s in seconds], np.float32).reshape(-1, 2).T
        return Signals(
            times_s=np.array(list(self._seconds), float),
            shift_xy=shifts[:, 1:],
            sway=np.array([s.sway for s in seconds], np.float16),
            stride=stride,
            stride_area=stride_area,
            **levels,
        )


def _changes(picture: Image, before: Image | None) -> list[float]:
    """The largest change in the top, middle and bottom rows."""
    if before is None:  # nothing to compare with, which must not read as frozen
        return [1.0] * 3
    return [cv2.norm(picture[rows], before[rows], cv2.NORM_INF) / 255 for rows in bands(picture)]
