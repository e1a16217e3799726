"""Real things come to rest and set off by degrees. In a picture that freezes, they do not."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core.records import Flags, Image
from vidkg.vision.samples import Sample

CAPTION_ROWS = 0.2  # of the picture, at its top and at its bottom, where recorders draw clocks
CHANGED_LEVELS = 16
STILL_SHARE, CLOCK_SHARE = 2e-4, 3e-3  # of the picture: the most that noise, and a tick, changes
STANDSTILL_S = 0.9  # a shorter one is a repeated frame
LONGEST_STEP_S = 0.3  # with fewer frames, everything stops and starts at once


def bands(picture: Image) -> tuple[slice, slice, slice]:
    """The rows at the top, those of the scene between, and those at the bottom."""
    edge = math.ceil(CAPTION_ROWS * len(picture))
    return slice(edge), slice(edge, -edge), slice(-edge, None)


@dataclass(frozen=True, eq=False)
class _Step:
    """A change of the scene from one sample to the next."""

    time_s: float
    share: float
    things: float  # the share that changed and is foreground, unlike light or an encoder's refresh
    pause_s: float  # since the step before
    from_rest: bool  # nothing was on its way in from the top or the bottom


class JoltMeter:
    def __init__(self) -> None:
        self._grey: Image | None = None
        self._steps: list[_Step] = []  # the last two
        self._rested, self._first_s = True, math.inf

    def measure(self, sample: Sample) -> float:
        """Returns the share of the picture that has halted in mid-motion, or leapt into it."""
        grey = np.asarray(cv2.cvtColor(sample.small, cv2.COLOR_BGR2GRAY), np.uint8)
        changed = cv2.absdiff(grey, grey if self._grey is None else self._grey) > CHANGED_LEVELS
        self._grey, self._first_s = grey, min(self._first_s, sample.time_s)
        moves = self._note_step(sample, changed)
        self._rested = bool(np.count_nonzero(changed) < CLOCK_SHARE * changed.size)
        if len(self._steps) < 2 or self._steps[1].pause_s > LONGEST_STEP_S:
            return 0.0
        before, last = self._steps
        if moves:  # on waking, the picture makes up for all that it missed
            leapt = before.pause_s > STANDSTILL_S and before.from_rest and before.share > last.share
            return min(before.things, last.share) if leapt else 0.0
        halted = STANDSTILL_S < sample.time_s - last.time_s < 2 * STANDSTILL_S
        return min(before.things, last.things) if halted else 0.0

    def _note_step(self, sample: Sample, changed: Flags) -> bool:
        rows, things = bands(sample.small)[1], 0.0
        share = float(np.count_nonzero(changed[rows]) / changed.size)
        if share <= STILL_SHARE:
            return False
        if sample.foreground is not None:
            things = float(np.count_nonzero(changed[rows] & sample.foreground[rows]) / changed.size)
        pause_s = sample.time_s - (self._steps[-1].time_s if self._steps else self._first_s)
        step = _Step(sample.time_s, share, things, pause_s, self._rested)
        self._steps = [*self._steps[-1:], step]
        return True
