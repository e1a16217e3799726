"""How far apart two windows are in each feature, and the kernels made of that."""

from collections.abc import Sequence

import numpy as np

from vidkg.core.records import Floats
from vidkg.jit import compiled
from vidkg.learning.features.words import FEATURE_COLUMNS


def distances(first: Floats, second: Floats, features: Sequence[str]) -> Floats:
    """(features, len(first), len(second)): chi-squared for bags, else squared Euclidean."""
    found = np.empty((len(features), len(first), len(second)), np.float32)
    for name, into in zip(features, found, strict=True):
        a, b = (np.ascontiguousarray(x[:, FEATURE_COLUMNS[name]], "f") for x in (first, second))
        if name == "embedding":
            into[:] = ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0)
        else:
            _chi_squared(a, b, into)
    return found


def widths(among_examples: Floats) -> Floats:
    """Each feature's mean distance."""
    return np.asarray(among_examples.mean(axis=(1, 2)).clip(1e-6))


def kernels(distances: Floats, widths: Floats) -> Floats:
    """Used as they are, which is the same as a linear model on their full kernel PCA."""
    return np.exp(-distances / widths[:, None, None], dtype=float)


@compiled
def _chi_squared(first: Floats, second: Floats, found: Floats) -> None:
    for block in range(0, len(first), 8):  # so that each row of `second` is fetched once for eight
        for j in range(len(second)):
            for i in range(block, min(block + 8, len(first))):
                total = np.float32(0)
                for k in range(first.shape[1]):
                    difference = first[i, k] - second[j, k]
                    total += difference**2 / (first[i, k] + second[j, k] + np.float32(1e-12))
                found[i, j] = total
