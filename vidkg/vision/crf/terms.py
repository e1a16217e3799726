"""The terms of an energy, made from pictures and beliefs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Flags, Floats, Image
from vidkg.vision.crf.energy import STEPS, Cliques, Planes, neighbour_slices

_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4


def costs_of(probabilities: Floats, floor: float = 1e-4) -> Planes:
    return cast(Planes, -np.log(np.maximum(probabilities, floor), dtype=np.float32))


def contrast_weights(
    picture: Image, strength: float, *, diagonals: bool = True, floor: float = 0.0
) -> Planes:
    """strength x exp(-beta |c_i - c_j|^2) / distance, with beta = 1 / (2 E|c_i - c_j|^2).

    `floor` is the share of the strength that holds even across the sharpest edge.
    """
    steps = STEPS if diagonals else STEPS[:2]
    colours = picture.astype(np.float32)
    weights = np.zeros((len(steps), *picture.shape[:2]), np.float32)
    for plane, step in zip(weights, steps, strict=True):
        here, there = neighbour_slices(step)
        difference = colours[here] - colours[there]
        plane[here] = np.square(difference, out=difference) @ np.ones(3, np.float32)
    weights *= -1 / (2 * weights.mean() + 1e-6)
    weights[:] = floor + (1 - floor) * np.exp(weights)
    weights *= (strength / np.hypot(*np.transpose(steps))).astype(np.float32)[:, None, None]
    return cast(Planes, weights)


def robust_cliques(
    segments: NDArray[np.integer],
    strength: float,
    tolerance: float,
    settled: NDArray[np.intp] | None = None,
) -> Cliques:
    """One clique a segment. It pays at most `strength` a pixel, once `tolerance` of it dissents.

    `settled` counts, by segment and label, further members whose labels can no longer change.
    """
    if not 0 < tolerance <= 0.5:
        raise ValueError(f"a cut cannot represent a tolerance of {tolerance}: use (0, 0.5]")
    sizes = np.bincount(segments.ravel(), minlength=0 if settled is None else len(settled))
    present = sizes > 0
    ids = (np.cumsum(present, dtype=np.int32) - 1)[segments]
    pixels = sizes[present].astype(np.float64)
    if settled is not None:
        settled = settled[present]
        pixels += settled.sum(1)
    return Cliques(ids, strength * pixels, tolerance * pixels, settled)


@dataclass(frozen=True)
class Transition:
    """The temporal term: a pixel takes its own last label, a neighbour's, or any label at all."""

    own: float = 0.6  # alpha
    neighbours: float = 0.3  # beta, shared by the four

    def predict(self, belief: Planes) -> Planes:
        """The next frame's prior, from this frame's marginals moved along the flow."""
        kernel = self.neighbours * _CROSS
        kernel[1, 1] = self.own
        chance = (1 - self.own - self.neighbours) / len(belief)
        spread = [
            cv2.filter2D(plane, -1, kernel, delta=chance, borderType=cv2.BORDER_REPLICATE)
            for plane in belief
        ]
        return cast(Planes, np.stack(spread))

    @classmethod
    def fit(cls, pairs: Iterable[tuple[Flags, Flags]]) -> Self:
        """Maximum likelihood, by EM, from masks before (moved along the flow) and after.

        Only pixels near an object count: empty background would say that nothing ever changes.
        """
        counts = np.zeros(10)  # by whether the pixel agrees, and how many of its neighbours do
        for before, after in pairs:
            near = cv2.dilate((before | after).astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
            around = cv2.filter2D(
                before.astype(np.uint8), -1, 4 * _CROSS, borderType=cv2.BORDER_REPLICATE
            )
            cases = 5 * (before == after) + np.where(after, around, 4 - around)
            counts += np.bincount(cases[near], minlength=10)
        chances = np.array([(own, others / 4, 0.5) for own in (0, 1) for others in range(5)])
        weights = np.full(3, 1 / 3)
        for _ in range(200):
            shares = chances * weights / (chances @ weights)[:, None]
            weights = (counts @ shares + 1) / (counts.sum() + 3)
        return cls(float(weights[0]), float(weights[1]))
