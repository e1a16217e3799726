"""Operations on runs of rows, and on vectors in the plane."""

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Flags, Floats

Rows = NDArray[np.intp]


def runs(flags: Flags, groups: Rows | None = None) -> tuple[Rows, Rows]:
    """The first and last index of each run of true flags. No run spans two groups."""
    joined = flags[1:] & flags[:-1]
    if groups is not None:
        joined &= groups[1:] == groups[:-1]
    opens, closes = flags.copy(), flags.copy()
    opens[1:] &= ~joined
    closes[:-1] &= ~joined
    return np.flatnonzero(opens), np.flatnonzero(closes)


def blocks(groups: Rows) -> tuple[Rows, Rows]:
    """The first and last index of each block of equal values."""
    return runs(np.ones(len(groups), bool), groups)


def join_runs(first: Rows, last: Rows, joins_next: Flags) -> tuple[Rows, Rows]:
    """Merges run i with run i + 1 wherever `joins_next[i]`."""
    if not len(first):
        return first, last
    return first[np.r_[True, ~joins_next]], last[np.r_[~joins_next, True]]


def ranges(firsts: Rows, stops: Rows) -> tuple[Rows, Rows]:
    """For every number in these ranges, which range it is in, and the number."""
    counts = stops - firsts
    places = np.repeat(np.arange(len(counts)), counts)
    return places, np.arange(len(places)) + (stops - counts.cumsum())[places]


def sums(values: Floats | Flags, first: Rows, last: Rows) -> Floats:
    """The sum over each run, both ends included."""
    totals = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, 0, float)])
    return np.asarray(totals[last + 1] - totals[first])


def length(vectors: Floats) -> Floats:
    return np.asarray(np.hypot(vectors[..., 0], vectors[..., 1]))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1])


def cross(a: Floats, b: Floats) -> Floats:
    """Positive when b points to the right of a, in a picture whose y runs downwards."""
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def project(homography: Floats, points_xy: Floats) -> Floats:
    mapped = points_xy @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])
