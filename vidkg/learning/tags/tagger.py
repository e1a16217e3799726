"""The estimator for tags."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from vidkg.core.records import Flags, Floats
from vidkg.learning.folds import Rows, grouped_folds
from vidkg.learning.tags.sparse_codes import label_embedding, sparse_codes
from vidkg.models.encoder import unit

VARIANTS = "none", "huang", "wang"  # of the label embedding
ENOUGH_HELD_OUT = 1500  # pictures; further folds would only cost time
COMPONENTS = 768
EMBEDDED_COMPONENTS = 256  # that the label embedding starts from, given three examples for each
EMBEDDED_SHARE = 0.6  # of those that it keeps
KERNEL_SHARPNESS, RIDGE = 0.5, 0.04
SLOPES = 0.0, 0.15, 0.3, 0.45
LOWEST_THRESHOLD = 0.1
FAMILIAR_QUANTILE, FAMILIAR_MARGIN = 0.005, 0.03
ALWAYS_FAMILIAR = 0.66  # a cosine between embeddings at which pictures show like things


class SparseTagger(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Rebuilds a picture's features from a few examples, and takes their labels.

    `y` has a column of 0 and 1 for each label. `blocks` gives the width and weight of each kind
    of feature in `X`. `label_embedding` is one of VARIANTS, or "auto" for the one that does best
    in cross-validation. `ridge_share` mixes in kernel ridge regression; at 0 this is the paper's
    method. Each picture gets the labels that pass an adaptive threshold or, with `n_labels`,
    that many, of which `rarity` favours the rare.
    """

    def __init__(
        self,
        blocks: Sequence[Sequence[float]] | None = None,
        label_embedding: str = "auto",
        penalty: float = 0.05,
        ridge_share: float = 0.75,
        n_labels: int | None = None,
        rarity: float = 0.2,
    ) -> None:
        self.blocks = blocks
        self.label_embedding = label_embedding
        self.penalty = penalty
        self.ridge_share = ridge_share
        self.n_labels = n_labels
        self.rarity = rarity

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Also sets `cv_score_`, the micro-F1 over folds that keep each group whole.

        With one group that is NaN, and the threshold comes from folds of single examples.
        """
        if self.label_embedding not in ("auto", *VARIANTS):
            raise ValueError(f"label_embedding must be 'auto' or one of {VARIANTS}")
        features, labels = validate_data(
            self, X, y, multi_output=True, dtype=np.float32, ensure_min_samples=2
        )
        labels = labels.reshape(len(labels), -1) > 0
        self.classes_ = np.arange(labels.shape[1])
        self.centre_ = np.hstack([unit(block).mean(0) for block in self._blocks(features)])
        balanced = self._balanced(features)
        count = min(COMPONENTS, *balanced.shape)
        self.axes_ = randomized_svd(balanced, count, n_iter=2, random_state=0)[2].T
        reduced = balanced @ self.axes_
        self.originals_ = unit(self._blocks(features)[0]).astype(np.float16)

        apart = groups is None or len(set(groups)) > 1
        folds = grouped_folds(groups if apart and groups is not None else range(len(labels)))
        held_out = np.cumsum([len(held) for _, held in folds])
        score = self._tune(reduced, labels, folds[: held_out.searchsorted(ENOUGH_HELD_OUT) + 1])
        self.cv_score_ = score if apart else np.nan
        self._remember(reduced, labels)
        self._embed_labels(self.label_embedding_)
        return self

    def _tune(self, reduced: Floats, labels: Flags, folds: Sequence[tuple[Rows, Rows]]) -> float:
        """Chooses the label embedding and the thresholds, and returns their micro-F1."""
        variants = VARIANTS if self.label_embedding == "auto" else (self.label_embedding,)
        scores: dict[str, list[Floats]] = {variant: [] for variant in variants}
        for train, held in folds:
            self._remember(reduced[train], labels[train])
            smooth = self._smooth_scores(reduced[held])
            for variant in variants:
                self._embed_labels(variant)
                scores[variant].append(smooth + self._sparse_scores(reduced[held]))
        truth = np.concatenate([labels[held] for _, held in folds])
        tried = {v: _best_threshold(np.concatenate(scores[v]), truth) for v in variants}
        self.label_embedding_ = best = max(variants, key=lambda variant: tried[variant][0])
        _, self.slope_, self.threshold_ = tried[best]
        nearest = np.concatenate(
            [_nearest(self.originals_[b], self.originals_[a]) for a, b in folds]
        )
        usual = float(np.quantile(nearest, FAMILIAR_QUANTILE)) - FAMILIAR_MARGIN
        self.familiar_ = min(usual, ALWAYS_FAMILIAR)
        given = self.choose(np.concatenate(scores[best])) & (nearest >= self.familiar_)[:, None]
        return float(f1_score(truth.ravel(), given.ravel()))

    def decision_function(self, X: ArrayLike) -> Floats:
        """About 1 for a label that the picture surely has, and about 0 for one that it has not."""
        reduced = self._balanced(self._checked(X)) @ self.axes_
        return self._smooth_scores(reduced) + self._sparse_scores(reduced)

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """A picture that is like none of the examples gets no label, unless `n_labels` is set."""
        chosen = self.choose(self.decision_function(X))
        if self.n_labels is None:
            nearest = _nearest(unit(self._blocks(self._checked(X))[0]), self.originals_)
            chosen &= (nearest >= self.familiar_)[:, None]
        return chosen.astype(int)

    def choose(self, scores: Floats) -> Flags:
        if self.n_labels is None:
            return _lifted(scores, self.slope_) >= self.threshold_
        ranked = np.argsort(-scores / self.labels_.sum(0).clip(1) ** self.rarity, axis=1)
        return np.asarray(ranked.argsort(axis=1) < self.n_labels)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: None = None) -> float:
        """Micro-F1."""
        return float(f1_score(np.ravel(y), self.predict(X).ravel()))

    def example_features(self) -> Floats:
        """Recovers the rows that it was fitted on, as far as its components hold them."""
        centred = map(unit, self._blocks(self.examples_ @ self.axes_.T)[1:])
        blocks: list[Floats] = [self.originals_.astype(np.float32)]
        for directions, centre in zip(centred, self._blocks(self.centre_[None])[1:], strict=True):
            along = directions @ centre.T  # a row lies where its direction meets the unit sphere
            blocks.append(centre + (np.sqrt(along**2 + 1 - centre @ centre.T) - along) * directions)
        return np.hstack(blocks)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, dtype=np.float32))

    def _blocks(self, features: Floats) -> list[Floats]:
        edges = [*accumulate(int(width) for width, _ in self.blocks or ())]
        return np.split(features, edges[:-1], axis=1)

    def _balanced(self, features: Floats) -> Floats:
        weights = np.array([weight for _, weight in self.blocks or [(0, 1)]], np.float32)
        parts = self._blocks(features), self._blocks(self.centre_[None]), weights / weights.sum()
        return np.hstack(
            [unit(unit(x) - centre) * w**0.5 for x, centre, w in zip(*parts, strict=True)]
        )

    def _remember(self, reduced: Floats, labels: Flags) -> None:
        self.examples_, self.labels_ = reduced, labels
        if self.ridge_share:
            kernel = _kernel(reduced, reduced)
            kernel[np.diag_indices_from(kernel)] += RIDGE
            factor = cho_factor(kernel.T, overwrite_a=True)
            self.dual_ = cho_solve(factor, (labels - labels.mean(0)).astype(np.float32))

    def _embed_labels(self, variant: str) -> None:
        self.projection_: Floats = np.empty((0, 0))
        if variant != "none":
            start = self.examples_[:, : min(EMBEDDED_COMPONENTS, max(len(self.labels_) // 3, 2))]
            kept = round(EMBEDDED_SHARE * start.shape[1])
            self.projection_ = label_embedding(start, self.labels_, variant == "wang", kept)

    def _smooth_scores(self, reduced: Floats) -> Floats:
        if not self.ridge_share:
            return np.zeros(1, np.float32)
        scores = _kernel(reduced, self.examples_) @ self.dual_ + self.labels_.mean(0)
        return np.asarray(self.ridge_share * scores)

    def _sparse_scores(self, reduced: Floats) -> Floats:
        atoms, targets = self.examples_, reduced
        if self.projection_.size:
            atoms, targets = (
                unit(x[:, : len(self.projection_)] @ self.projection_) for x in (atoms, targets)
            )
        noise = np.eye(atoms.shape[1], dtype=np.float32)  # takes up what no example explains
        codes = sparse_codes(np.vstack([atoms, noise]), targets, self.penalty)[:, : len(atoms)]
        return np.asarray((1 - self.ridge_share) * (codes @ self.labels_.astype(np.float32)))


def _kernel(first: Floats, second: Floats) -> Floats:
    products = first @ second.T
    products -= 1
    products *= KERNEL_SHARPNESS
    return np.asarray(np.exp(products, out=products))


def _nearest(pictures: Floats, examples: Floats) -> Floats:
    return np.asarray((pictures.astype(np.float32) @ examples.astype(np.float32).T).max(1))


def _lifted(scores: Floats, slope: float) -> Floats:
    """So that the threshold is lower in a picture whose best label scores less."""
    return np.asarray(scores + slope * (1 - scores.max(1, keepdims=True)))


def _best_threshold(scores: Floats, labels: Flags) -> tuple[float, float, float]:
    """The best micro-F1, and the slope and threshold that give it."""
    tried = []
    for slope in SLOPES:
        lifted = _lifted(scores, slope).ravel()
        order = np.argsort(-lifted)[: 4 * labels.sum() + 1]
        f1 = 2 * labels.ravel()[order].cumsum() / (np.arange(1, len(order) + 1) + labels.sum())
        best = int(f1.argmax())
        between = float(lifted[order[best : best + 2]].mean())
        tried.append((round(float(f1[best]), 3), slope, max(between, slope + LOWEST_THRESHOLD)))
    return max(tried, key=lambda each: each[0])
