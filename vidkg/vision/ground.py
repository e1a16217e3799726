"""Where the ground lies in the picture of a camera that sways, drifts or is knocked.

A pose is a 3 x 3 matrix from fractions of a reference picture to fractions of another picture.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.arrays import length, project
from vidkg.core.records import Floats, Image
from vidkg.vision import texture

IN_PLACE: Floats = np.eye(3)
SAME_VIEW = 0.5  # likeness
CHANCE = 0.2  # a wrong pose may leave this much
STILL = 0.0015  # of the picture; a smaller displacement cannot be told from none
CORNERS, FEWEST_CORNERS = 60, 6
CORNER_ERROR_PX = 0.5
_PROBES = np.array([(x, y) for x in (0.2, 0.8) for y in (0.2, 0.8)])


class Ground:
    """Finds one view again in other pictures, all given as `texture.small_grey` makes them."""

    def __init__(self, grey: Floats, aspect: float) -> None:
        self._grey, self._detail, self._relief = grey, texture.detail(grey), _relief(grey)
        corners = cv2.goodFeaturesToTrack(self._detail, CORNERS, 0.003, 9, blockSize=5)
        self._corners = np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        # A roll is a rotation only where pixels are square.
        self._squared = np.diag([aspect * texture.SIZE[1], texture.SIZE[1], 1])

    def locate(self, grey: Floats, guess: Floats = IN_PLACE) -> Floats | None:
        """Returns the pose of a picture, or None if it does not show this view."""
        pose, alike = self.best_fit(grey, guess)
        return pose if alike > SAME_VIEW else None

    def best_fit(self, grey: Floats, guess: Floats = IN_PLACE) -> tuple[Floats, float]:
        """Returns the likeliest pose of a picture, and its likeness to the view in that pose."""
        relief = _relief(grey)
        fits = [self._fit(grey, self._refined(relief, guess))]
        if fits[0][1] <= SAME_VIEW or displacement(fits[0][0] @ np.linalg.inv(guess)) > 0.02:
            far = translation(texture.shift_between(self._detail, texture.detail(grey)))
            fits.append(self._fit(grey, self._refined(relief, far)))
        fits = [fit for fit in fits if fit[1] > CHANCE]
        if all(pose is not IN_PLACE for pose, _ in fits):  # the corners may be those of a lorry
            fits.append(self._fit(grey, IN_PLACE))
        return max(fits, key=lambda fit: fit[1])

    def _fit(self, grey: Floats, pose: Floats) -> tuple[Floats, float]:
        pose = pose if displacement(pose) > STILL else IN_PLACE
        grey = steadied(grey, pose)
        noise = texture.grain(grey - self._grey)
        return pose, texture.likeness(self._detail, texture.detail(grey), noise)

    def _refined(self, relief: Image, guess: Floats) -> Floats:
        """The shift, roll and zoom on which most corners agree; the guess if too few do."""
        if len(self._corners) < FEWEST_CORNERS:
            return guess
        starts = (self._corners + 0.5) / texture.SIZE
        ends_px, found, _ = cv2.calcOpticalFlowPyrLK(
            self._relief,
            relief,
            self._corners,
            (project(guess, starts) * texture.SIZE - 0.5).astype(np.float32),
            winSize=(9, 9),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        pairs = np.stack([starts, (ends_px + 0.5) / texture.SIZE])[:, found.ravel() > 0]
        if pairs.shape[1] < FEWEST_CORNERS:
            return guess
        here, there = np.ascontiguousarray(pairs * np.diag(self._squared)[:2])
        fitted, agree = cv2.estimateAffinePartial2D(
            here, there, ransacReprojThreshold=CORNER_ERROR_PX, maxIters=200
        )
        if fitted is None or agree.sum() < FEWEST_CORNERS:
            return guess
        pose = np.linalg.inv(self._squared) @ np.vstack([fitted, (0, 0, 1)]) @ self._squared
        return pose if np.linalg.det(pose) > 0.5 else guess


def _relief(grey: Floats) -> Image:
    """The picture with the same brightness and contrast everywhere, whatever the light."""
    relief = grey - cv2.blur(grey, (15, 15))
    relief /= np.sqrt(cv2.blur(relief * relief, (15, 15)) + 4)
    return np.asarray(cv2.convertScaleAbs(relief, alpha=32, beta=128), np.uint8)


def translation(shift_xy: Floats) -> Floats:
    return np.array([[1, 0, shift_xy[0]], [0, 1, shift_xy[1]], [0, 0, 1]], float)


def shift_of(pose: Floats) -> Floats:
    """How far a pose moves the middle of the picture."""
    return np.asarray(project(pose, np.full((1, 2), 0.5))[0] - 0.5)


def displacement(pose: Floats) -> float:
    """How far a pose moves the picture, at most, as a fraction of it."""
    return float(length(project(pose, _PROBES) - _PROBES).max())


def centred(poses: Sequence[Floats]) -> list[Floats]:
    """The same poses, with their median for the reference."""
    if all(pose is IN_PLACE for pose in poses):
        return list(poses)
    back = translation(-np.median([shift_of(pose) for pose in poses], axis=0))
    turn = np.median(poses, axis=0)
    turn = np.linalg.inv(translation(-shift_of(turn)) @ turn)
    return [
        each if displacement(each := pose @ turn @ back) > STILL else IN_PLACE for pose in poses
    ]


def steadied(
    picture: NDArray[Any], pose: Floats, beyond: NDArray[Any] | None = None
) -> NDArray[Any]:
    """The picture as the reference would show it, with `beyond` where it does not reach."""
    if pose is IN_PLACE:
        return picture
    height, width = picture.shape[:2]
    to_px = np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])
    return cv2.warpAffine(
        picture,
        (to_px @ pose @ np.linalg.inv(to_px))[:2],
        (width, height),
        None if beyond is None else beyond.copy(),
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_TRANSPARENT,
    )
