"""Cross-validation that never puts one source video on both sides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

FOLDS = 5

Rows = NDArray[np.intp]


def grouped_folds(
    groups: Sequence[Any] | NDArray[Any], strata: NDArray[Any] | None = None, most: int = FOLDS
) -> list[tuple[Rows, Rows]]:
    """Training and held-out rows. Groups are dealt out in turn, those of the top stratum first."""
    names, member = np.unique(np.asarray(groups), return_inverse=True)
    top = np.full(len(names), -np.inf)
    np.maximum.at(top, member, 0 if strata is None else strata)
    order = np.lexsort((np.random.default_rng(0).permutation(len(names)), -top))
    count = min(most, len(names))
    fold = (np.argsort(order) % count)[member]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
