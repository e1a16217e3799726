"""The empty scene before a fixed camera, kept in register with a picture that may shake."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Image
from vidkg.media.images import resized
from vidkg.segmentation.appearance import Mixture, sample
from vidkg.vision import texture
from vidkg.vision.background import FOREGROUND, BackgroundModel
from vidkg.vision.masks.mask import Window
from vidkg.vision.optical_flow import Field, grey

CLEAR, SHADED, HIDDEN = 0, 1, 2  # what objects may do to a pixel of the scene
MOST_SHAKE = 0.1  # of the picture
STILL_PX = 0.3  # a smaller shift is not worth the blur of undoing it
DRIFT = 0.015  # a lasting shift of this share of the picture is a pan
HELD_SHARE = 0.7  # of the examples must be in register for the camera to count as fixed

SCALE = 100.0  # of log ratios, so that the mixture's least variance is a 3 % spread
OFFSET = 12.0  # grey levels that keep noise in the dark from deciding a ratio
DARKER = -0.25 * SCALE  # in every channel; fainter shadows need no learning
CHANGED = 9.0  # squared distance from the background, in variances
LEAST_PIXELS = 200


@dataclass(frozen=True, eq=False)
class Backdrop:
    """What one frame would show without its objects."""

    picture: Image
    variance: Field
    distance: Field  # squared, in variances, to the nearest of the pixel's background colours
    known: Flags  # False where an object has hidden the scene all along
    changed: Flags

    def within(self, window: Window) -> "Backdrop":
        return Backdrop(*(getattr(self, field.name)[window] for field in fields(self)))


def covered(boxes_xyxy: Floats, shape: tuple[int, ...], margin: float = 0.15) -> Flags:
    inside = np.zeros(shape[:2], bool)
    for box in boxes.grown(boxes_xyxy, margin):
        inside[boxes.pixel_slices(box, shape)] = True
    return inside


def shadow_grounds(boxes_xyxy: Floats, shape: tuple[int, ...]) -> Floats:
    """For each object, the box around its feet in which its shadow is likely to fall."""
    left, top, right, bottom = boxes_xyxy.T
    height = bottom - top
    across = 1.3 * height * shape[0] / shape[1]
    return np.stack([left - across, bottom - height / 3, right + across, bottom + height / 4], -1)


def _doubt(boxes_xyxy: Floats, shape: tuple[int, ...]) -> Image:
    """CLEAR, SHADED or HIDDEN for each pixel."""
    shaded = covered(shadow_grounds(boxes_xyxy, shape), shape, margin=0)
    return np.where(covered(boxes_xyxy, shape), HIDDEN, SHADED * shaded).astype(np.uint8)


class _Register:
    """Finds the rotation, zoom and shift from a reference picture to another."""

    def __init__(self, reference: Image, hidden: Flags) -> None:
        self._grey = grey(reference)
        self._detail = _detail(reference)
        spacing = max(min(self._grey.shape) // 16, 1)
        corners = cv2.goodFeaturesToTrack(self._grey, 150, 0.01, spacing, mask=_bytes(~hidden))
        self._corners = np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)

    def find(self, picture: Image) -> Floats | None:
        """A 2x3 matrix, or None if the picture shows another view."""
        detail = _detail(picture)
        shift, alike = texture.align(self._detail, detail)
        matrix = np.column_stack([np.eye(2), shift * self._grey.shape[::-1]])
        if len(self._corners) >= 12:
            ends, found, _ = cv2.calcOpticalFlowPyrLK(
                self._grey,
                _with_mean(grey(picture), float(self._grey.mean())),
                self._corners,
                self._corners + matrix[:, 2].astype(np.float32),
                winSize=(15, 15),
                maxLevel=2,
                flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            )
            kept = found.ravel() > 0
            if kept.sum() >= 12:
                fitted, agree = cv2.estimateAffinePartial2D(
                    self._corners[kept], ends[kept], ransacReprojThreshold=0.7
                )
                if agree.sum() > 0.35 * len(self._corners):
                    matrix, alike = fitted, 1.0
        steps_px = self.steps_px(matrix)
        if alike < 0.25 or np.abs(steps_px / self._grey.shape[::-1]).max() > MOST_SHAKE:
            return None
        return matrix if np.abs(steps_px).max() > STILL_PX else np.eye(2, 3)

    def steps_px(self, matrix: Floats) -> Floats:
        """How far four points, spread over the picture, move."""
        points = np.array([[1, 1], [3, 1], [1, 3], [3, 3]]) / 4 * self._grey.shape[::-1]
        return cast(Floats, points @ matrix[:, :2].T + matrix[:, 2] - points)


class Scene:
    """A background model, started from what the objects leave uncovered in pictures read ahead."""

    def __init__(self, pictures: Sequence[Image], doubts: Sequence[Image]) -> None:
        stack, doubt = np.stack(pictures), np.stack(doubts)
        unseen = doubt > doubt.min(0)
        self._known: Flags = doubt.min(0) < HIDDEN
        # Doubtful pixels borrow from other pictures, so the median sees no object or shadow.
        clear_first = np.argsort(unseen, 0, kind="stable").astype(np.uint8)
        clear_count = (~unseen).sum(0)
        turns = ((turn % clear_count)[None] for turn in range(len(stack)))
        picks = (np.take_along_axis(clear_first, turn, 0)[..., None] for turn in turns)
        filled = [np.take_along_axis(stack, pick, 0)[0] for pick in picks]
        self._model = BackgroundModel(filled)
        self._register = _Register(self._model.picture, ~self._known)

    @classmethod
    def of(cls, pictures: Sequence[Image], occupied: Sequence[Floats], pans: bool) -> Self | None:
        """None if the camera moves. `pans`: suspect it, so that any drift settles the matter."""
        doubts = [_doubt(found, pictures[0].shape) for found in occupied]
        middle = len(pictures) // 2
        register = _Register(pictures[middle], doubts[middle] == HIDDEN)
        matrices = [register.find(picture) for picture in pictures]
        held = [index for index, matrix in enumerate(matrices) if matrix is not None]
        if not held or (pans and len(held) < HELD_SHARE * len(pictures)):
            return None
        found = [matrix for matrix in matrices if matrix is not None]
        third = max(len(found) // 3, 1)
        early, late = (
            register.steps_px(np.median(part, 0)) for part in (found[:third], found[-third:])
        )
        if pans and np.abs(late - early).max() > DRIFT * pictures[0].shape[1]:
            return None
        steady = [_moved(pictures[i], m, back=True) for i, m in zip(held, found, strict=True)]
        return cls(steady, [_steadied(doubts[i], m) for i, m in zip(held, found, strict=True)])

    def backdrop(self, picture: Image, occupied: Floats, elapsed_s: float) -> Backdrop | None:
        """Learns from the picture outside the occupied boxes. None if it shows another view."""
        matrix = self._register.find(picture)
        if matrix is None:
            return None
        doubt = _steadied(_doubt(occupied, picture.shape), matrix)
        steady = _moved(picture, matrix, back=True)
        if elapsed_s and (revealed := ~self._known & (doubt < HIDDEN)).any():
            self._model.absorb(steady, revealed)
            self._known |= revealed
        evidence = self._model.apply(steady, elapsed_s, frozen=doubt > CLEAR)
        lit = cv2.multiply(self._model.picture, (*map(float, evidence.gain), 1.0))
        return Backdrop(
            _moved(lit, matrix),
            _moved(np.ascontiguousarray(self._model.variance), matrix),
            _moved(evidence.distance, matrix),
            _moved_flags(self._known, matrix),
            _moved_flags(evidence.labels == FOREGROUND, matrix),
        )


def _with_mean(picture: Image, mean: float) -> Image:
    return np.asarray(cv2.convertScaleAbs(picture, alpha=mean / (cv2.mean(picture)[0] + 1e-3)))


def _detail(picture: Image) -> Floats:
    return texture.detail(texture.small_grey(resized(picture, texture.SIZE)))


def _bytes(flags: Flags) -> Image:
    return flags.view(np.uint8)


def _moved(
    image: NDArray[Any], matrix: Floats, back: bool = False, border: int = cv2.BORDER_REPLICATE
) -> NDArray[Any]:
    if np.array_equal(matrix, np.eye(2, 3)):
        return image
    flags = cv2.INTER_LINEAR | (cv2.WARP_INVERSE_MAP if back else 0)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=flags, borderMode=border)


def _steadied(doubt: Image, matrix: Floats) -> Image:
    """HIDDEN where it comes from outside the picture."""
    clearness = _moved(HIDDEN - doubt, matrix, True, cv2.BORDER_CONSTANT)
    return np.asarray(HIDDEN - clearness, np.uint8)


def _moved_flags(flags: Flags, matrix: Floats) -> Flags:
    """False where it comes from outside the picture."""
    return _moved(_bytes(flags), matrix, False, cv2.BORDER_CONSTANT).view(bool)


class Shadows:
    def __init__(self) -> None:
        self._dimming = Mixture(3)

    @classmethod
    def learn(cls, frames: Iterable[tuple[Image, Backdrop, Flags]]) -> "Shadows | None":
        """From the darkened pixels among those flagged. None if the scene has too few."""
        rows = [np.empty((0, 3), np.float32)]
        for picture, backdrop, ground in frames:
            where = ground & backdrop.known & (backdrop.distance > CHANGED)
            dimming = _dimming(picture[where], backdrop.picture[where])
            rows.append(sample(dimming[dimming.max(1, initial=-np.inf) < DARKER], 1000))
        if sum(map(len, rows)) < LEAST_PIXELS:
            return None
        shadows = cls()
        shadows._dimming.fit(sample(np.concatenate(rows), 5000))
        return shadows

    def log_density(self, picture: Image, background: Image) -> Field:
        """Of each pixel's colour, were it the background in shadow."""
        stretch = np.log(SCALE / (picture + np.float32(OFFSET))) @ np.ones(3, np.float32)
        density: Field = self._dimming.log_density(_dimming(picture, background)) + stretch
        return density


def ground_beside(boxes_xyxy: Floats, shape: tuple[int, ...]) -> Flags:
    """Around the objects' feet, but in no object's box."""
    ground = covered(shadow_grounds(boxes_xyxy, shape), shape, margin=0)
    return ground & ~covered(boxes_xyxy, shape, margin=0.02)


def _dimming(picture: Image, background: Image) -> Field:
    ratios = (picture + np.float32(OFFSET)) / (background + np.float32(OFFSET))
    return np.asarray(SCALE * np.log(ratios), np.float32)
