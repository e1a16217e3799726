"""Binary cuts and alpha-expansion on PyMaxflow.

Every move is one cut, in which a node on the sink's side takes the new label. Pixels whose unary
term outweighs all that their neighbours and clique could do are settled first, so that the graph
holds only the pixels in doubt. That loses no exactness.
"""

import maxflow
import numpy as np
from numpy.typing import NDArray

from vidkg.jit import compiled
from vidkg.vision.crf.energy import STEPS, Cliques, Energy, Labels, Planes

Indices = NDArray[np.int32]
Costs = NDArray[np.float64]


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
