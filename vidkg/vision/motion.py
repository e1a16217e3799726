"""What moves in front of a fixed camera."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Background, Flags, Floats, Image
from vidkg.media import encode_jpeg
from vidkg.vision import blobs, steadiness, texture
from vidkg.vision.background import FOREGROUND, BackgroundModel
from vidkg.vision.samples import Sample
from vidkg.vision.still import StillWatcher

STIRRED_LEVELS = 8  # a pixel that changed by more since half a second ago is in motion
STIRRED_S = 0.5
FIRST_PICTURES = 9
SWAMPED = 0.6  # with this share of foreground throughout a window, the light has changed


class MotionStage:
    def __init__(self) -> None:
        self.backgrounds: list[Background] = []
        self.still = StillWatcher()
        self._model: BackgroundModel | None = None
        self._since_s = 0.0
        self._recent: list[tuple[float, Image]] = []
        self._shift_xy: Floats = np.zeros(2)

    @property
    def background(self) -> Image | None:
        return self._model.picture if self._model else None

    def analyse(self, window: Sequence[Sample], tracked: Floats) -> bool:
        """Fills in the samples' motion, and says whether the camera is fixed.

        `tracked` holds the boxes of objects that must not be learned while they stand.
        """
        shifts = self._shifts_from_background(window)
        if shifts is None:
            self.end_background(window[0].time_s)
            shifts = steadiness.shake_within(window)
            if shifts is None:
                for before, sample in pairwise(window):
                    sample.shift_xy = texture.align(before.detail, sample.detail)[0]
                for before, sample, after in zip(window, window[1:], window[2:], strict=False):
                    sample.neighbours = before.pyramid[0], after.pyramid[0]
                return False
            self._begin_background(window, shifts)
        assert self._model
        frozen = np.zeros(window[0].small.shape[:2], bool)
        for box in tracked:
            frozen[boxes.pixel_slices(boxes.grown(box, 0.1), frozen.shape)] = True
        background = self._model.picture
        ever_moving = np.zeros_like(frozen)
        always = np.ones_like(frozen)
        for sample, shift_xy in zip(window, shifts, strict=True):
            picture = _steadied(sample.small, shift_xy)
            foreground, stirred = self._subtract(sample, picture, background, frozen)
            sample.foreground = _steadied(foreground, -shift_xy)
            sample.blobs += np.tile(shift_xy, 2)
            sample.shift_xy, self._shift_xy = shift_xy - self._shift_xy, shift_xy
            always &= foreground.view(bool)
            ever_moving |= stirred
        if always.mean() > SWAMPED:
            self._model.absorb(picture, np.ones_like(always))
        else:
            standing = always & ~ever_moving
            ghosts = self.still.watch(window, picture, background, standing, frozen)
            self._model.absorb(picture, ghosts)
        return True

    def end_background(self, time_s: float) -> None:
        if self._model:
            jpeg = encode_jpeg(self._model.picture)
            self.backgrounds.append(Background(self._since_s, time_s, jpeg))
        self._model = None
        self.still.close()

    def _shifts_from_background(self, window: Sequence[Sample]) -> Floats | None:
        if self._model is None:
            return None
        return steadiness.shake_against(
            texture.detail(texture.small_grey(self._model.picture)), window
        )

    def _begin_background(self, window: Sequence[Sample], shifts: Floats) -> None:
        lit = [index for index, sample in enumerate(window) if not sample.blank] or [0]
        chosen = lit[:: max(len(lit) // FIRST_PICTURES, 1)]
        self._model = BackgroundModel([_steadied(window[i].small, shifts[i]) for i in chosen])
        self._since_s, self._shift_xy = window[0].time_s, shifts[0]
        # With nothing before it, the first sample is compared with one that follows.
        later = min(len(window) - 1, 3)
        self._recent = [(window[0].time_s, _grey(_steadied(window[later].small, shifts[later])))]

    def _subtract(
        self, sample: Sample, picture: Image, background: Image, frozen: Flags
    ) -> tuple[Image, Flags]:
        assert self._model
        if sample.blank:  # nothing to see, and nothing to learn
            return np.zeros(frozen.shape, np.uint8), np.zeros_like(frozen)
        evidence = self._model.apply(picture, sample.time_s - self._recent[-1][0], frozen)
        while len(self._recent) > 1 and sample.time_s - self._recent[1][0] >= STIRRED_S:
            del self._recent[0]
        grey = _grey(picture)
        stirred = cv2.absdiff(grey, self._recent[0][1]) > STIRRED_LEVELS
        self._recent.append((sample.time_s, grey))

        foreground = blobs.cleaned(evidence.labels == FOREGROUND)
        moving = [
            box
            for box, where in blobs.components(foreground)
            if np.count_nonzero(stirred[where]) > 0.1 * np.count_nonzero(foreground[where])
            and not blobs.only_relit(picture[where], background[where])
        ]
        sample.blobs = np.array(moving).reshape(-1, 4)
        return foreground, stirred


def _steadied(picture: Image, shift_xy: Floats) -> Image:
    return (
        np.asarray(texture.shifted_back(picture, shift_xy), np.uint8) if shift_xy.any() else picture
    )


def _grey(picture: Image) -> Image:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
