from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from vidkg.segmentation.appearance import Mixture
from vidkg.segmentation.boosting import Stumps


def test_a_mixture_finds_the_density_and_refitting_never_lowers_the_likelihood():
    rng = np.random.default_rng(0)
    parts = [
        multivariate_normal([60, 60, 200], [[400, 300, 0], [300, 400, 0], [0, 0, 200]], seed=rng),
        multivariate_normal([180, 90, 40], 300 * np.eye(3), seed=rng),
    ]
    samples = np.concatenate([parts[0].rvs(3000), parts[1].rvs(1000)])
    mixture, likelihoods = Mixture(2), []
    for _ in range(4):
        mixture.fit(samples)
        likelihoods.append(mixture.log_density(samples).mean())
    assert all(later >= earlier - 1e-4 for earlier, later in pairwise(likelihoods))
    true = np.log(0.75 * parts[0].pdf(samples) + 0.25 * parts[1].pdf(samples))
    assert np.abs(mixture.log_density(samples) - true).mean() == pytest.approx(0, abs=0.1)


def test_a_mixture_takes_flat_colours_and_ignores_too_few():
    mixture = Mixture(6)
    mixture.fit(np.zeros((5, 3)))
    assert not mixture.fitted
    mixture.fit(np.full((500, 3), 80))
    same, other = mixture.log_density(np.array([[80, 80, 80], [255, 0, 0]]))
    assert np.isfinite(other) and same > other + 100


def test_boosting_learns_a_rule_that_no_single_stump_holds():
    features = np.random.default_rng(0).integers(0, 16, (3000, 20), np.uint8)
    positive = (features[:, 3] > 5) & (features[:, 3] < 12) & (features[:, 7] > 4)
    stumps = Stumps.fit(features[:2000], positive[:2000])
    assert ((stumps.log_odds(features[2000:]) > 0) == positive[2000:]).mean() > 0.98
