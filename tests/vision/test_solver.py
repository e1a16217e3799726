import itertools

import numpy as np
import pytest

from vidkg.vision.crf import Energy, cut, expand, robust_cliques

SHAPES = [(1, 1), (1, 7), (6, 1), (2, 4), (3, 3)]
STEPS = [(0, 1), (1, 0), (1, 1), (1, -1)]


def random_energy(seed, label_count):
    rng = np.random.default_rng(seed)
    shape = SHAPES[seed % len(SHAPES)]
    unary = rng.exponential(rng.choice([0.3, 1, 5]), (label_count, *shape)).astype(np.float32)
    pairwise = rng.exponential(0.3, (rng.choice([0, 2, 4]), *shape)).astype(np.float32)
    segments = rng.integers(0, rng.integers(1, 4), shape) * 2
    settled = rng.poisson(0.7, (5, label_count)) if seed % 3 == 0 else None
    cliques = robust_cliques(segments, rng.uniform(0, 1.5), rng.choice([0.1, 0.3, 0.5]), settled)
    return Energy(unary, pairwise, cliques if seed % 4 else None), rng


def by_definition(energy, labellings):
    """The energy of many labellings, written out term by term."""
    _, height, width = energy.unary.shape
    total = np.zeros(len(labellings))
    for y, x in np.ndindex(height, width):
        total += energy.unary[labellings[:, y, x], y, x]
        for weights, (down, right) in zip(energy.pairwise, STEPS, strict=False):
            if y + down < height and 0 <= x + right < width:
                total += weights[y, x] * (labellings[:, y, x] != labellings[:, y + down, x + right])
    if cliques := energy.cliques:
        for clique, gamma in enumerate(cliques.ceilings):
            members = labellings[:, cliques.ids == clique]
            if cliques.settled is not None:
                earlier = np.repeat(np.arange(len(energy.unary)), cliques.settled[clique])
                members = np.hstack([members, np.tile(earlier, (len(members), 1))])
            dissent = np.min([(members != k).sum(1) for k in range(len(energy.unary))], 0)
            total += np.minimum(dissent / cliques.tolerances[clique], 1) * gamma
    return total


def all_moves(labels, alpha):
    switches = np.array(list(itertools.product([False, True], repeat=labels.size)))
    return np.where(switches.reshape(-1, *labels.shape), alpha, labels)


def test_binary_cuts_are_exact():
    for seed in range(400):
        energy, _ = random_energy(seed, 2)
        labels = cut(energy)
        best = by_definition(energy, all_moves(np.zeros_like(labels), 1)).min()
        assert by_definition(energy, labels[None])[0] == pytest.approx(best, abs=1e-4), seed


def test_an_expansion_is_the_best_move_and_never_raises_the_energy():
    for seed in range(400):
        energy, rng = random_energy(seed, 4)
        mostly_one = [0.7, 0.1, 0.1, 0.1]  # so that cliques often lie under their ceiling
        labels = rng.choice(4, energy.unary.shape[1:], p=mostly_one).astype(np.uint8)
        alpha = int(rng.integers(4))
        moved = expand(energy, labels, alpha)
        assert np.all((moved == labels) | (moved == alpha))
        assert energy.of(moved) <= energy.of(labels) + 1e-4
        best = by_definition(energy, all_moves(labels, alpha)).min()
        assert energy.of(moved) == pytest.approx(best, abs=1e-4), seed


def test_a_clique_outvotes_a_few_but_lets_a_large_part_go():
    def solved(dissenters):
        unary = np.zeros((2, 1, 20), np.float32)
        unary[1] = 1
        unary[1, 0, :dissenters] = -1
        cliques = robust_cliques(np.zeros((1, 20), int), strength=0.3, tolerance=0.2)
        return cut(Energy(unary, np.zeros((0, 1, 20), np.float32), cliques)).sum()

    assert solved(3) == 0
    assert solved(9) == 9
