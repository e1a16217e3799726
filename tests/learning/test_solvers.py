import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import additive_chi2_kernel, rbf_kernel

from vidkg.learning.events import ordinal
from vidkg.learning.events.detector import distances
from vidkg.learning.features.words import FEATURE_COLUMNS
from vidkg.learning.folds import grouped_folds
from vidkg.learning.tags.sparse_codes import label_embedding, sparse_codes
from vidkg.models.encoder import unit


@pytest.mark.parametrize("seed", range(3))
def test_sparse_codes_are_as_good_as_scikit_learns(seed):
    random = np.random.default_rng(seed)
    atoms, targets = unit(random.normal(size=(300, 60))), unit(random.normal(size=(4, 60)))
    for target, code in zip(targets, sparse_codes(atoms, targets, 0.05).toarray(), strict=True):
        best = Lasso(0.05 / 60, fit_intercept=False, max_iter=10**5).fit(atoms.T, target).coef_
        ours, theirs = (
            0.05 * abs(a).sum() + ((target - a @ atoms) ** 2).sum() / 2 for a in (code, best)
        )
        assert ours == pytest.approx(theirs, rel=2e-3)


def test_an_excluded_atom_is_not_used():
    atoms = unit(np.random.default_rng(0).normal(size=(30, 8)))
    assert not sparse_codes(atoms, atoms, 0.05, excluded=np.arange(30)).diagonal().any()


@pytest.mark.parametrize("same_sets", [True, False])
def test_the_label_embedding_finds_the_direction_of_the_labels_under_louder_noise(same_sets):
    random = np.random.default_rng(0)
    kind = np.arange(200) % 2
    features = random.normal(size=(200, 6)) * 3
    features[:, 4] = 4 * kind - 2 + random.normal(size=200) * 0.3
    direction = label_embedding(features, np.eye(2, dtype=bool)[kind], same_sets, 1)[:, 0]
    assert abs(unit(direction)[4]) > 0.98


def test_the_margin_solver_reaches_the_optimum():
    random = np.random.default_rng(0)
    points, signs = random.normal(size=(30, 2)), np.repeat([1, -1], 15)
    kernel = rbf_kernel(points + signs[:, None] / 2)
    quadratic = (kernel + 1) * np.outer(signs, signs)
    best = minimize(lambda a: a @ quadratic @ a / 2 - a.sum(), np.zeros(30), bounds=[(0, 1)] * 30)
    assert ordinal.learn(kernel, signs, (1, 1, 1)).objective == pytest.approx(-best.fun, rel=1e-3)


def test_voting_raises_the_related_examples_that_are_most_like_the_positives():
    random = np.random.default_rng(0)
    places = np.repeat([3.0, 2.6, 0.8, 0.0], [6, 2, 8, 30])
    relevance = np.repeat([1, 0, 0, -1], [6, 2, 8, 30])
    views = [places[:, None] + 0.2 * random.normal(size=(len(places), 2)) for _ in range(3)]
    kernels = [rbf_kernel(view, gamma=0.2) for view in views]
    machines, candidates = ordinal.vote(kernels, relevance, (0.03, 0.3, 3))
    assert max(map(len, candidates)) == 2  # a fifth of the related
    high = ordinal.highly_related(machines, kernels[0] @ machines[0].weights, relevance)
    assert np.flatnonzero(high).tolist() == [6, 7]


def test_chi_squared_distances():
    columns = FEATURE_COLUMNS["mosift"]
    rows = np.random.default_rng(0).random((11, columns.stop), np.float32).round()
    expected = -additive_chi2_kernel(rows[:, columns], rows[:3, columns])
    assert distances(rows, rows[:3], ["mosift"])[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_share_out_the_positives(seed):
    groups = np.random.default_rng(seed).integers(0, 12, 80)
    positive = np.isin(groups, np.unique(groups)[:3]).astype(int)
    folds = grouped_folds(groups, positive)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(80))
    for train, held in folds:
        assert set(groups[train]).isdisjoint(groups[held])
        assert len(set(groups[held][positive[held] > 0])) <= 1
