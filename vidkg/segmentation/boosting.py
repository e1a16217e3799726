"""The boosted classifier: decision stumps over texton, LBP and SIFT features on a grid."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq
from skimage.feature import local_binary_pattern
from sklearn.cluster import kmeans_plusplus

from vidkg.core.records import Flags, Image
from vidkg.jit import compiled
from vidkg.segmentation.appearance import sample
from vidkg.vision.optical_flow import Field

TEXTONS = 32
LBP_PATTERNS = 10  # the rotation-invariant uniform ones of 8 neighbours, and all others
CELL_PX = 4
SIFT_SIZE_PX = 2.0  # a descriptor spans six times this

LEVELS = 16  # features are whole numbers below this
Features = NDArray[np.uint8]


class Texture:
    """Describes pictures with textons learned from a first one."""

    def __init__(self, first: Image) -> None:
        responses = _filter_bank(first)
        rows = sample(responses.reshape(-1, responses.shape[-1]), 4000)
        self._textons = kmeans_plusplus(rows, min(TEXTONS, len(rows)), random_state=0)[0]

    def describe(self, picture: Image) -> Features:
        """(rows, columns, features), for cells of about CELL_PX that tile the picture."""
        grid = tuple(max(round(side / CELL_PX), 1) for side in picture.shape[:2])
        grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
        responses = _filter_bank(picture)
        textons = vq(responses.reshape(-1, responses.shape[-1]), self._textons, False)[0]
        patterns = local_binary_pattern(grey, 8, 1, "uniform").astype(np.intp)
        texton_shares = _shares(textons.reshape(grey.shape), TEXTONS, grid)
        shares: list[Field] = [
            texton_shares,
            _around(texton_shares),
            _around(_shares(patterns, LBP_PATTERNS, grid)),
            _sift(grey, grid),
        ]
        return cast(Features, (np.sqrt(np.dstack(shares).clip(0, 0.99)) * LEVELS).astype(np.uint8))


def _filter_bank(picture: Image) -> Field:
    """Gaussians of each Lab channel at two scales; derivatives and Laplacians of lightness."""
    lab = cv2.cvtColor(picture, cv2.COLOR_BGR2LAB).astype(np.float32) * np.array(
        [1, 2, 2], np.float32
    )
    responses = []
    for sigma in (0.7, 2.0):
        smooth = cv2.GaussianBlur(lab, (0, 0), sigma)
        light = np.ascontiguousarray(smooth[..., 0])
        responses += [smooth, cv2.Laplacian(light, -1, scale=sigma**2 / 2)]
        responses += [np.abs(cv2.Sobel(light, -1, x, 1 - x, scale=sigma / 8)) for x in (0, 1)]
    return np.dstack(responses).astype(np.float32)


def _shares(codes: NDArray[np.intp], kinds: int, grid: tuple[int, ...]) -> Field:
    """Each cell's histogram of codes."""
    rows, columns = (np.arange(side) * n // side for n, side in zip(grid, codes.shape, strict=True))
    bins = (rows[:, None] * grid[1] + columns) * kinds + codes
    counts = np.bincount(bins.ravel(), minlength=grid[0] * grid[1] * kinds).reshape(*grid, kinds)
    return cast(Field, (counts / counts.sum(-1, keepdims=True)).astype(np.float32))


def _around(shares: Field) -> Field:
    return cast(Field, cv2.blur(shares, (3, 3)))


def _sift(grey: Image, grid: tuple[int, ...]) -> Field:
    ys, xs = ((np.arange(n) + 0.5) * side / n for n, side in zip(grid, grey.shape, strict=True))
    points = [cv2.KeyPoint(x, y, SIFT_SIZE_PX, 0) for y in ys for x in xs]
    descriptors = cv2.SIFT.create(nOctaveLayers=1, sigma=0.8).compute(grey, points)[1]
    return cast(Field, descriptors.reshape(*grid, -1) / 256)


@dataclass(frozen=True, eq=False)
class Stumps:
    features: NDArray[np.intp]  # the one that each stump reads
    votes: Field  # (stumps, LEVELS): what it adds at each of that feature's values

    @classmethod
    def fit(cls, features: Features, positive: Flags, rounds: int = 40) -> "Stumps":
        return cls(*_boost(np.ascontiguousarray(features), positive, rounds))

    def log_odds(self, features: Features) -> Field:
        votes = self.votes[np.arange(len(self.votes)), features[..., self.features]]
        odds: Field = 2 * votes.sum(-1)
        return odds


@compiled
def _boost(features: Features, positive: Flags, rounds: int) -> tuple[NDArray[np.intp], Field]:
    count, depth = features.shape
    weights = np.ones(count)
    chosen = np.zeros(rounds, np.intp)
    votes = np.zeros((rounds, LEVELS), np.float32)
    for turn in range(rounds):
        weights /= weights.sum()
        mass = np.zeros((2, depth, LEVELS))
        for i in range(count):
            for feature in range(depth):
                mass[int(positive[i]), feature, features[i, feature]] += weights[i]
        no, yes = mass[0, 0].sum(), mass[1, 0].sum()
        best = -1.0
        for feature in range(depth):
            no_below = yes_below = 0.0
            for level in range(1, LEVELS):
                no_below += mass[0, feature, level - 1]
                yes_below += mass[1, feature, level - 1]
                lead, weight = yes_below - no_below, yes_below + no_below
                below, above = lead / (weight + 1e-3), (yes - no - lead) / (1 - weight + 1e-3)
                gain = below * lead + above * (yes - no - lead)
                if gain > best:
                    best, chosen[turn] = gain, feature
                    votes[turn, :level], votes[turn, level:] = below, above
        for i in range(count):
            vote = votes[turn, features[i, chosen[turn]]]
            weights[i] *= np.exp(-vote if positive[i] else vote)
    return chosen, votes
