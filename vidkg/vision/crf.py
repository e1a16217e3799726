"""Energies over the labels of a picture's pixels, and the one graph-cut solver that lowers them.

Every move is one cut, in which a node on the sink's side takes the new label. Pixels whose unary
term outweighs all that their neighbours and clique could do are settled first, so that the graph
holds only the pixels in doubt. That loses no exactness.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, cast

import cv2
import maxflow
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Flags, Floats, Image
from vidkg.jit import compiled

Labels = NDArray[np.uint8]  # (height, width)
Planes = NDArray[np.float32]  # (k, height, width)

# Steps (down, right) to a pixel's later neighbours: two make a 4-neighbourhood, four make an 8.
STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))

_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4

Indices = NDArray[np.int32]
Costs = NDArray[np.float64]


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


def cut(energy: Energy) -> Labels:
    """The exact minimum of an energy with two labels."""
    return expand(energy, np.zeros(energy.unary.shape[1:], np.uint8), 1)


def expand(energy: Energy, labels: Labels, alpha: int) -> Labels:
    """The best labelling in which every pixel keeps its label or takes `alpha`."""
    cliques = energy.cliques
    if cliques:
        clique_pull = (cliques.ceilings / cliques.tolerances).astype(np.float32)[cliques.ids]
    else:
        clique_pull = np.zeros(labels.shape, np.float32)
    labels, nodes, count = _settle(energy.unary, energy.pairwise, clique_pull, labels, alpha)
    if count == 0:
        return labels
    change, tails, heads, weights = _links(
        energy.unary, energy.pairwise, labels, alpha, nodes, count
    )
    extra_nodes, extra_edges = (2 * len(cliques.ceilings), 2 * count) if cliques else (0, 0)
    graph = maxflow.Graph[float](count + extra_nodes, len(weights) + extra_edges)
    pixels = graph.add_nodes(count)
    graph.add_grid_tedges(pixels, np.maximum(change, 0), np.maximum(-change, 0))
    if len(weights):
        graph.add_edges(tails, heads, weights, weights)
    in_doubt = nodes >= 0
    if cliques:
        _add_cliques(graph, cliques, labels, in_doubt, alpha, len(energy.unary))
    graph.maxflow()
    labels[in_doubt] = np.where(graph.get_grid_segments(pixels), alpha, labels[in_doubt])
    return labels


def _add_cliques(
    graph: maxflow.GraphFloat,
    cliques: Cliques,
    labels: Labels,
    in_doubt: NDArray[np.bool_],
    alpha: int,
    label_count: int,
) -> None:
    """Two auxiliary nodes a clique: one for agreeing on alpha, one for its leading other label.

    Since Q is at most half the clique, only one label at a time can be under the ceiling, so the
    term is a constant plus, for each label, min(slope x pixels without it, ceiling).
    """
    counts = cliques.counts(labels, label_count)
    counts[:, alpha], have_alpha = 0, counts[:, alpha].copy()
    sizes = counts.sum(1) + have_alpha
    slopes = cliques.ceilings / cliques.tolerances
    clique_of = cliques.ids[in_doubt]
    total = len(sizes)

    never_alpha = sizes - have_alpha - np.bincount(clique_of, minlength=total)
    headroom = np.maximum(cliques.ceilings - slopes * never_alpha, 0)
    takers = graph.add_nodes(total)
    graph.add_grid_tedges(takers, np.zeros(total), headroom)
    pixels = np.flatnonzero((headroom > 0)[clique_of])
    if len(pixels):
        owners = clique_of[pixels]
        graph.add_edges(pixels, takers[owners], slopes[owners], np.zeros(len(pixels)))

    headroom = np.maximum(cliques.ceilings - slopes * (sizes - counts.max(1)), 0)
    keepers = graph.add_nodes(total)
    graph.add_grid_tedges(keepers, headroom, np.zeros(total))
    leads = labels[in_doubt] == counts.argmax(1)[clique_of]
    pixels = np.flatnonzero((headroom > 0)[clique_of] & leads)
    if len(pixels):
        owners = clique_of[pixels]
        graph.add_edges(keepers[owners], pixels, slopes[owners], np.zeros(len(pixels)))


@compiled
def _settle(
    unary: Planes, pairwise: Planes, clique_pull: Planes, labels: Labels, alpha: int
) -> tuple[Labels, Indices, int]:
    """Move the pixels that are sure to move, and number those in doubt (the rest get -1)."""
    height, width = labels.shape
    pull = clique_pull.copy()
    for k in range(len(pairwise)):
        down, right = STEPS[k]
        for y in range(height - down):
            for x in range(max(0, -right), width - max(0, right)):
                pull[y, x] += pairwise[k, y, x]
                pull[y + down, x + right] += pairwise[k, y, x]
    settled = labels.copy()
    nodes = np.full((height, width), -1, np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            change = unary[alpha, y, x] - unary[labels[y, x], y, x]
            if change < -pull[y, x]:
                settled[y, x] = alpha
            elif change < pull[y, x] and labels[y, x] != alpha:
                nodes[y, x] = count
                count += 1
    return settled, nodes, count


@compiled
def _links(
    unary: Planes, pairwise: Planes, labels: Labels, alpha: int, nodes: Indices, count: int
) -> tuple[Costs, Indices, Indices, Costs]:
    """What taking alpha costs each node, and the symmetric edges between nodes."""
    height, width = labels.shape
    change = np.zeros(count)
    tails = np.empty(count * len(pairwise), np.int32)
    heads = np.empty_like(tails)
    weights = np.empty(len(tails))
    edges = 0
    for y in range(height):
        for x in range(width):
            node = nodes[y, x]
            if node < 0:
                continue
            change[node] += unary[alpha, y, x] - unary[labels[y, x], y, x]
            for k in range(len(pairwise)):
                for sign in (1, -1):
                    v, u = y + sign * STEPS[k][0], x + sign * STEPS[k][1]
                    if not (0 <= v < height and 0 <= u < width):
                        continue
                    weight = pairwise[k, y, x] if sign == 1 else pairwise[k, v, u]
                    now = weight * (labels[y, x] != labels[v, u])
                    if nodes[v, u] < 0:
                        change[node] += weight * (labels[v, u] != alpha) - now
                        continue
                    change[node] -= now / 2
                    if sign == 1:
                        tails[edges], heads[edges] = node, nodes[v, u]
                        weights[edges] = weight - now / 2
                        edges += 1
    return change, tails[:edges], heads[:edges], weights[:edges]
