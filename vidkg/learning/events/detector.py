"""The estimator for events."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score
from sklearn.utils.validation import check_is_fitted, validate_data

from vidkg.core.records import Floats
from vidkg.jit import compiled
from vidkg.learning.events.ordinal import (
    FUSIONS,
    NEGATIVE,
    POSITIVE,
    RELATED,
    TREATMENTS,
    Costs,
    Fused,
    Relevance,
    fuse,
)
from vidkg.learning.features.words import FEATURE_COLUMNS
from vidkg.learning.folds import Rows, grouped_folds

FEATURE_SHARES = {"trajectories": 0.4, "mosift": 0.15, "colour-sift": 0.05, "embedding": 0.4}
CODES = {"negative": NEGATIVE, "related": RELATED, "positive": POSITIVE}
LEVELS = "negative", "slightly related", "highly related", "positive"
GAP_LOGITS = 5.0  # between the confidences of a usual positive and a usual negative


class EventDetector(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from rows of `window_vector`, with `y` "positive", "related" or "negative".

    1 and 0 serve for positive and negative. `features` gives each feature's share, by name.
    `costs` weigh errors at the three steps from negative up to positive. With equal ones, as in
    the paper, a few positives are outweighed and the detector learns to find the related clips.
    """

    def __init__(
        self,
        features: Mapping[str, float] | None = None,
        costs: Costs = (0.03, 0.3, 3.0),
        related: str = "ordinal",
        fusion: str = "early",
    ) -> None:
        self.features = features
        self.costs = costs
        self.related = related
        self.fusion = fusion

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Also sets `levels_`, and `cv_score_`: average precision over folds of whole groups.

        If the groups allow no folds that is NaN, and confidences come from folds of examples.
        """
        if self.related not in TREATMENTS or self.fusion not in FUSIONS:
            raise ValueError(f"related is one of {TREATMENTS}, and fusion one of {FUSIONS}")
        vectors, relevance = validate_data(self, X, dtype=np.float32), _coded(y)
        everyone = np.arange(len(vectors))
        grouped = _folds(everyone if groups is None else groups, relevance)
        folds = grouped or _folds(everyone, relevance)
        if len(relevance) != len(vectors) or not folds:
            raise ValueError("y needs a value for each row, two positive and two negative at least")
        self.classes_ = np.array([0, 1])
        self.examples_ = vectors.astype(np.float16)
        apart = distances(self.examples_, self.examples_, [*self._shares])
        self.widths_ = widths(apart)
        among = kernels(apart, self.widths_)
        self.cv_scores_ = np.zeros(len(vectors))
        for train, held in folds:
            fused = self._fuse(among[:, train][:, :, train], relevance[train])
            self.cv_scores_[held] = fused.scores(among[:, held][:, :, train])
        fused = self._fuse(among, relevance)
        self.weights_, self.bias_ = fused.weights, fused.bias
        self.levels_ = np.array(LEVELS)[np.choose(relevance + 1, [0, 1 + fused.high, 3])]

        scores, truth = self.cv_scores_[relevance != RELATED], relevance[relevance != RELATED] > 0
        self.cv_score_ = float(average_precision_score(truth, scores)) if grouped else np.nan
        self.threshold_ = _threshold(self.cv_scores_, relevance == POSITIVE)
        self.gain_ = GAP_LOGITS / max(float(scores[truth].mean() - scores[~truth].mean()), 0.1)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Above 0 for the event."""
        check_is_fitted(self)
        vectors = validate_data(self, X, reset=False, dtype=np.float32)
        towards = kernels(distances(vectors, self.examples_, [*self._shares]), self.widths_)
        return np.asarray(
            np.einsum("fwe,fe->w", towards, self.weights_) + self.bias_ - self.threshold_
        )

    def confidence(self, scores: Floats) -> Floats:
        return np.asarray(expit(self.gain_ * scores))

    def predict_proba(self, X: ArrayLike) -> Floats:
        confidences = self.confidence(self.decision_function(X))
        return np.column_stack([1 - confidences, confidences])

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        return (self.decision_function(X) >= 0).astype(int)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: None = None) -> float:
        """Average precision."""
        return float(average_precision_score(_coded(y) == POSITIVE, self.decision_function(X)))

    @property
    def _shares(self) -> Mapping[str, float]:
        return self.features or FEATURE_SHARES

    def _fuse(self, among: Floats, relevance: Relevance) -> Fused:
        return fuse(
            among, relevance, [*self._shares.values()], self.costs, self.related, self.fusion
        )


def _coded(y: ArrayLike) -> Relevance:
    codes: dict[object, int] = {1: POSITIVE, 0: NEGATIVE}
    codes.update(CODES.items())
    try:
        return np.array([codes[value] for value in np.asarray(y).tolist()])
    except KeyError as error:
        raise ValueError(f"{error} is no relevance; use one of {[*CODES]}") from None


def _folds(groups: Any, relevance: Relevance) -> list[tuple[Rows, Rows]]:
    """None, unless each leaves positives and negatives to learn from."""
    folds = grouped_folds(groups, relevance)
    usable = all({NEGATIVE, POSITIVE} <= set(relevance[train]) for train, _ in folds)
    return folds if usable else []


def _threshold(scores: Floats, positive: NDArray[np.bool_]) -> float:
    """Midway between the two held-out scores at which F1 is best."""
    order = np.argsort(-scores)
    best = int(
        (positive[order].cumsum() / (np.arange(1, len(order) + 1) + positive.sum())).argmax()
    )
    return float(scores[order[best : best + 2]].mean())


def distances(first: Floats, second: Floats, features: Sequence[str]) -> Floats:
    """(features, len(first), len(second)): chi-squared for bags, else squared Euclidean."""
    found = np.empty((len(features), len(first), len(second)), np.float32)
    for name, into in zip(features, found, strict=True):
        a, b = (np.ascontiguousarray(x[:, FEATURE_COLUMNS[name]], "f") for x in (first, second))
        if name == "embedding":
            into[:] = ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0)
        else:
            _chi_squared(a, b, into)
    return found


def widths(among_examples: Floats) -> Floats:
    """Each feature's mean distance."""
    return np.asarray(among_examples.mean(axis=(1, 2)).clip(1e-6))


def kernels(distances: Floats, widths: Floats) -> Floats:
    """Used as they are, which is the same as a linear model on their full kernel PCA."""
    return np.exp(-distances / widths[:, None, None], dtype=float)


@compiled
def _chi_squared(first: Floats, second: Floats, found: Floats) -> None:
    for block in range(0, len(first), 8):  # so that each row of `second` is fetched once for eight
        for j in range(len(second)):
            for i in range(block, min(block + 8, len(first))):
                total = np.float32(0)
                for k in range(first.shape[1]):
                    difference = first[i, k] - second[j, k]
                    total += difference**2 / (first[i, k] + second[j, k] + np.float32(1e-12))
                found[i, j] = total
