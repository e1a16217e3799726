"""What moves in front of a fixed camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Background, Flags, Floats, Image, StillBlob
from vidkg.media import encode_jpeg
from vidkg.vision import blobs, motion, texture
from vidkg.vision.background import FOREGROUND, BackgroundModel
from vidkg.vision.samples import Sample

STIRRED_LEVELS = 8  # a pixel that changed by more since half a second ago is in motion
STIRRED_S = 0.5
FIRST_PICTURES = 9
SWAMPED = 0.6  # with this share of foreground throughout a window, the light has changed

PROBES = 7
SAME_VIEW = 0.5  # likeness
STEADY = 0.25  # share of the textured picture
SHAKE = 0.04  # of the picture
KNOCK = 0.012  # a lasting shift beyond this makes a new view

SHORTEST_S = 5.0
HIDDEN_S = 10.0  # passers-by may cover it for this long
GHOST_EDGES = 0.8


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
            shifts = motion.shake_within(window)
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
        return motion.shake_against(texture.detail(texture.small_grey(self._model.picture)), window)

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


def shake_against(reference: Floats, window: Sequence[Sample]) -> Floats | None:
    """Each sample's shift from a background's detail, or None if that is no longer the view."""
    aligned = [texture.align(reference, p.detail) for p in _probes(window) if not p.blank]
    if not aligned:
        return np.zeros((len(window), 2))
    held = np.array([shift for shift, alike in aligned if alike > SAME_VIEW])
    # A passing lorry may hide the view in the other probes.
    if len(held) < 0.25 * len(aligned) or np.hypot(*np.median(held, axis=0)) > KNOCK or _pans(held):
        return None
    return _shifts(reference, window) if held.any() else np.zeros((len(window), 2))


def shake_within(window: Sequence[Sample]) -> Floats | None:
    """Each sample's shift from the window's usual position, or None if the camera moves."""
    probes = _probes(window)
    reference = probes[len(probes) // 2].detail
    shifts = np.array([texture.align(reference, probe.detail)[0] for probe in probes])
    if _pans(shifts) or np.abs(shifts).max() > 2 * SHAKE:
        return None
    details = [
        texture.shifted_back(p.detail, shift) for p, shift in zip(probes, shifts, strict=True)
    ]
    if texture.steadiness(np.stack(details)) < STEADY:
        return None
    if not shifts.any():
        return np.zeros((len(window), 2))
    centred: Floats = _shifts(reference, window) - np.median(shifts, axis=0)
    return centred


def _probes(window: Sequence[Sample]) -> list[Sample]:
    return [
        window[i] for i in np.unique(np.linspace(0, len(window) - 1, PROBES).round().astype(int))
    ]


def _shifts(reference: Floats, window: Sequence[Sample]) -> Floats:
    shifts = np.array([texture.align(reference, sample.detail)[0] for sample in window])
    return np.where(np.abs(shifts).max(axis=1, keepdims=True) < 2 * SHAKE, shifts, 0.0)


def _pans(shifts: Floats) -> bool:
    """A pan or a knock goes one way, where shake goes to and fro."""
    net, walked = np.hypot(*(shifts[-1] - shifts[0])), np.hypot(*np.diff(shifts, axis=0).T).sum()
    return bool(net > KNOCK and net > 0.7 * walked)


@dataclass(eq=False)
class _Watched:
    box: Floats
    added: bool
    look: Image
    before: Image
    start_s: float
    end_s: float


class StillWatcher:
    """Follows each blob by its look, so that it lasts after the background has learned it."""

    def __init__(self) -> None:
        self.finished: list[StillBlob] = []
        self._watched: list[_Watched] = []

    def watch(
        self,
        window: Sequence[Sample],
        picture: Image,
        background: Image,
        standing: Flags,
        tracked: Flags,
    ) -> Flags:
        """Of the pixels that stood through a window, those that are a ghost or only relit."""
        now_s = window[-1].time_s
        for blob in self._watched:
            crop = picture[boxes.pixel_slices(blob.box, picture.shape)]
            if cv2.norm(crop, blob.look, cv2.NORM_L1) < 0.6 * cv2.norm(
                crop, blob.before, cv2.NORM_L1
            ):
                blob.end_s = now_s
        self.close(now_s - HIDDEN_S)

        mask = blobs.cleaned(standing)
        ghosts = np.zeros_like(standing)
        for box, where in blobs.components(mask):
            around = boxes.pixel_slices(boxes.grown(box, 0.3), mask.shape)
            if tracked[where].mean() > 0.8:
                continue
            relit = blobs.only_relit(picture[where], background[where])
            edges = blobs.edge_ratio(picture[around], background[around], mask[around])
            if relit or edges < GHOST_EDGES:
                ghosts[around] |= cv2.dilate(mask[around], np.ones((3, 3), np.uint8)) > 0
            if not relit and not any(boxes.share_inside(box, b.box) > 0.3 for b in self._watched):
                look, before = picture[where].copy(), background[where].copy()
                self._watched.append(
                    _Watched(box, edges > 1, look, before, window[0].time_s, now_s)
                )
        return ghosts

    def close(self, unseen_since_s: float = np.inf) -> None:
        for blob in self._watched:
            if blob.end_s < unseen_since_s and blob.end_s - blob.start_s >= SHORTEST_S:
                x0, y0, x1, y1 = blob.box.tolist()
                self.finished.append(
                    StillBlob(blob.start_s, blob.end_s, (x0, y0, x1, y1), blob.added)
                )
        self._watched = [blob for blob in self._watched if blob.end_s >= unseen_since_s]
