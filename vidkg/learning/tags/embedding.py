"""A projection under which pictures with the same or related labels lie close."""

import numpy as np
from scipy.linalg import eigh

from vidkg.core.records import Flags, Floats
from vidkg.learning.tags.lasso import sparse_codes

BETA = 0.1
LABEL_PENALTY = 0.1
RIDGE = 0.1  # of the mean variance; without it few examples are fitted exactly and noise wins


def label_embedding(features: Floats, labels: Flags, same_sets: bool, dimensions: int) -> Floats:
    """(columns of `features`, dimensions). The features are centred and already reduced.

    Wang's form draws pictures with the same label set together (`same_sets`); Huang's does not.
    Such pictures are interchangeable in both graphs, so each is worked out once for a set.
    """
    sets, member, sizes = np.unique(labels, axis=0, return_inverse=True, return_counts=True)
    means = np.zeros((len(sets), features.shape[1]))
    np.add.at(means, member, features / sizes[member, None])

    # W2: a label vector from the others'. Where others have the same one, they are the answer.
    unit = sets / np.sqrt(sets.sum(1, keepdims=True).clip(1))
    lone = np.flatnonzero(sizes == 1)
    rebuilt = np.zeros_like(means)
    rebuilt[lone] = sparse_codes(unit, unit[lone], LABEL_PENALTY, excluded=lone) @ means
    count, within = sizes[member, None], features - means[member]
    misses = np.where(count > 1, within * count / (count - 1).clip(1), features - rebuilt[member])
    scatter = misses.T @ misses
    if same_sets:  # X (D - W1) X' is the scatter within each set, times its size
        scatter = (within * count).T @ within + BETA / 2 * scatter

    total = features.T @ features
    floor = RIDGE * np.trace(total) / len(total) * np.eye(len(total))
    scale = np.trace(scatter) / np.trace(total)
    last = min(dimensions, len(total)) - 1
    _, vectors = eigh(scatter + max(scale, 1.0) * floor, total + floor, subset_by_index=(0, last))
    return np.asarray(vectors, np.float32)
