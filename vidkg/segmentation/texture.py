"""Texton, LBP and SIFT features on a grid, for the boosted classifier."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq
from skimage.feature import local_binary_pattern
from sklearn.cluster import kmeans_plusplus

from vidkg.core.records import Image
from vidkg.segmentation.boosting import LEVELS, Features
from vidkg.segmentation.mixtures import sample
from vidkg.vision.optical_flow import Field

TEXTONS = 32
LBP_PATTERNS = 10  # the rotation-invariant uniform ones of 8 neighbours, and all others
CELL_PX = 4
SIFT_SIZE_PX = 2.0  # a descriptor spans six times this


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
