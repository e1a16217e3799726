"""What a labelling costs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.uint8]  # (height, width)
Planes = NDArray[np.float32]  # (k, height, width)

# Steps (down, right) to a pixel's later neighbours: two make a 4-neighbourhood, four make an 8.
STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))


def neighbour_slices(step: tuple[int, int]) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Index the pixels that have a neighbour one step on, and those neighbours."""
    ahead = {-1: slice(None, -1), 0: slice(None), 1: slice(1, None)}
    down, right = step
    return (ahead[-down], ahead[-right]), (ahead[down], ahead[right])


@dataclass(frozen=True, eq=False)
class Cliques:
    """The robust P^n term of Kohli, Ladicky and Torr: min(N / Q, 1) x gamma for each clique.

    N counts the clique's pixels that disagree with its majority.
    """

    ids: NDArray[np.int32]  # (height, width): each pixel's clique
    ceilings: NDArray[np.float64]  # gamma, by clique
    tolerances: NDArray[np.float64]  # Q, by clique: positive, and at most half its size
    settled: NDArray[np.intp] | None = None  # (cliques, labels): members in the frame before

    def counts(self, labels: Labels, label_count: int) -> NDArray[np.intp]:
        """How many pixels of each clique (rows) have each label (columns)."""
        cells = (self.ids * label_count + labels).ravel()
        counts = np.bincount(cells, minlength=len(self.ceilings) * label_count)
        return counts.reshape(-1, label_count) + (0 if self.settled is None else self.settled)

    def cost(self, labels: Labels, label_count: int) -> float:
        counts = self.counts(labels, label_count)
        dissent = counts.sum(1) - counts.max(1)
        return float(np.minimum(dissent / self.tolerances, 1) @ self.ceilings)


@dataclass(frozen=True, eq=False)
class Energy:
    """Unary, pairwise (Potts) and higher-order terms. The temporal term is part of the unary."""

    unary: Planes  # the cost of each label at each pixel
    pairwise: Planes  # the cost of differing from the neighbour at the first 0, 2 or 4 STEPS
    cliques: Cliques | None = None

    def of(self, labels: Labels) -> float:
        total = float(np.take_along_axis(self.unary, labels[None], 0).sum(dtype=np.float64))
        for weights, step in zip(self.pairwise, STEPS, strict=False):
            here, there = neighbour_slices(step)
            total += float(weights[here][labels[here] != labels[there]].sum(dtype=np.float64))
        return total + (self.cliques.cost(labels, len(self.unary)) if self.cliques else 0.0)
