"""GMM supervectors: a picture as the shift of a mixture's means towards its own patches."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import cv2
import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from vidkg.core.records import Floats, Image
from vidkg.learning.features.descriptors import colour_sift, working_size
from vidkg.media.images import resized

STEP_PX = 7
PICTURES_SAMPLED = 400
PATCHES_SAMPLED = 30_000
EM_STEPS = 15
COLOUR_WEIGHT = 1 / 80  # for a step of one Lab level to count against the unit-length SIFT


class Supervectors(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Takes BGR pictures of any size. `relevance` is how many patches it takes to move a mean."""

    def __init__(self, components: int = 64, dimensions: int = 40, relevance: float = 8.0) -> None:
        self.components = components
        self.dimensions = dimensions
        self.relevance = relevance

    def fit(self, X: Sequence[Image], y: Any = None) -> Self:
        random = np.random.default_rng(0)
        chosen = random.permutation(len(X))[:PICTURES_SAMPLED]
        each = PATCHES_SAMPLED // len(chosen)
        patches = np.concatenate([random.permutation(_patches(X[k]))[:each] for k in chosen])
        pca = PCA(self.dimensions, svd_solver="covariance_eigh").fit(patches)
        self.centre_, self.axes_ = pca.mean_, pca.components_.T
        mixture = GaussianMixture(
            self.components,
            covariance_type="diag",
            reg_covar=1e-4,
            max_iter=EM_STEPS,
            init_params="k-means++",
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(pca.transform(patches).astype(float))
        self.weights_, self.means_ = mixture.weights_, mixture.means_
        self.variances_ = mixture.covariances_
        return self

    def transform(self, X: Sequence[Image]) -> Floats:
        return np.array([self._adapted(picture) for picture in X], np.float32)

    def _adapted(self, picture: Image) -> Floats:
        """Less the mixture's own supervector, which every picture shares."""
        patches = (_patches(picture) - self.centre_) @ self.axes_
        precisions = 1 / self.variances_
        constants = (self.means_**2 * precisions + np.log(self.variances_)).sum(1)
        squares = patches**2 @ precisions.T - 2 * patches @ (self.means_ * precisions).T
        shares = softmax(np.log(self.weights_) - (squares + constants) / 2, axis=1)
        counts = shares.sum(0)[:, None]
        shifts = (shares.T @ patches - counts * self.means_) / (counts + self.relevance)
        return np.ravel(np.sqrt(self.weights_[:, None] * precisions) * shifts)


def _patches(picture: Image) -> Floats:
    """Colour SIFT, with the mean colour and the height in the picture."""
    picture = resized(picture, working_size((picture.shape[1], picture.shape[0])))
    sift, points = colour_sift(picture, STEP_PX)
    x, y = points.astype(int).T
    lab = cv2.cvtColor(cv2.blur(picture, (8, 8)), cv2.COLOR_BGR2LAB)[y, x].astype(np.float32)
    return np.hstack(
        [sift, lab * [0.5, 2, 2] * COLOUR_WEIGHT, points[:, 1:] / len(picture)], dtype="f"
    )
