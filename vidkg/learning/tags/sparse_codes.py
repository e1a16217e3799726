"""Sparse codes under an l1 penalty, and the label embedding that is built on them."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array, vstack

from vidkg.core.records import Flags, Floats
from vidkg.jit import compiled

BATCH = 512
NEW_ATOMS = 48  # that one round may add to a vector's working set
MAX_ROUNDS = 12
MAX_SWEEPS = 60
SLACK = 0.02  # of the penalty: how far from optimal a coefficient may be left

BETA = 0.1
LABEL_PENALTY = 0.1
RIDGE = 0.1  # of the mean variance; without it few examples are fitted exactly and noise wins


def sparse_codes(
    atoms: Floats, targets: Floats, penalty: float, excluded: NDArray[np.intp] | None = None
) -> csr_array:
    """Each row minimises penalty * |a|_1 + |target - a @ atoms|^2 / 2.

    `excluded` names, for each target, an atom that it may not use, or -1. The search for atoms
    worth adding is one matrix product for a whole batch; scikit-learn's takes one a vector.
    """
    atoms = np.ascontiguousarray(atoms, np.float32)
    barred = np.full(len(targets), -1) if excluded is None else excluded
    batches = [csr_array((0, len(atoms)), dtype=np.float32)]
    for first in range(0, len(targets), BATCH):
        residuals = np.array(targets[first : first + BATCH], np.float32, order="C")
        codes = np.zeros((len(residuals), len(atoms)), np.float32)
        pending = np.arange(len(residuals))
        for _ in range(MAX_ROUNDS):
            pulls = np.abs(residuals[pending] @ atoms.T)
            bars = barred[first + pending]
            pulls[np.flatnonzero(bars >= 0), bars[bars >= 0]] = 0
            pending = pending[_improve(atoms, pulls, pending, penalty, codes, residuals)]
            if not len(pending):
                break
        batches.append(csr_array(codes))
    return vstack(batches, format="csr")


@compiled
def _improve(
    atoms: Floats,
    pulls: Floats,
    pending: NDArray[np.intp],
    penalty: float,
    codes: Floats,
    residuals: Floats,
) -> NDArray[np.bool_]:
    """Adds the atoms that pull hardest and solves over those. Returns which vectors gained any."""
    changed = np.zeros(len(pending), np.bool_)
    for index, row in enumerate(pending):
        code, pull = codes[row], pulls[index]
        new = np.flatnonzero((pull > penalty * (1 + SLACK)) & (code == 0))
        if not len(new):
            continue
        changed[index] = True
        if len(new) > NEW_ATOMS:
            new = new[np.argpartition(-pull[new], NEW_ATOMS)[:NEW_ATOMS]]
        working = np.concatenate((np.flatnonzero(code), new))
        few = atoms[working]
        weights = code[working]
        _descend(few @ few.T, few @ residuals[row], weights, penalty)
        residuals[row] -= (weights - code[working]) @ few
        code[working] = weights
    return changed


@compiled
def _descend(gram: Floats, pull: Floats, weights: Floats, penalty: float) -> None:
    for _ in range(MAX_SWEEPS):
        worst = 0.0
        for k in range(len(weights)):
            free = pull[k] + gram[k, k] * weights[k]
            step = np.float32(np.sign(free) * max(abs(free) - penalty, 0) / gram[k, k] - weights[k])
            if step != 0:
                worst = max(worst, abs(step) * gram[k, k])
                weights[k] += step
                for other in range(len(weights)):
                    pull[other] -= step * gram[k, other]
        if worst < penalty * SLACK / 4:
            return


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
