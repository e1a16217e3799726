"""One score from all the features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.core.records import Flags, Floats
from vidkg.learning.events.ordinal import (
    NEGATIVE,
    POSITIVE,
    RELATED,
    Costs,
    Relevance,
    highly_related,
    learn,
    vote,
)

TREATMENTS = "ordinal", "dropped", "positive", "negative"  # of related examples
FUSIONS = "early", "late"


@dataclass(frozen=True, eq=False)
class Fused:
    weights: Floats  # (features, examples)
    bias: float
    high: Flags  # the related examples that were found to be highly related

    def scores(self, kernels: Floats) -> Floats:
        """`kernels` are (features, windows, examples)."""
        return np.asarray(np.einsum("fwe,fe->w", kernels, self.weights) + self.bias)


def fuse(
    kernels: Floats,
    relevance: Relevance,
    shares: Sequence[float],
    costs: Costs,
    related: str = "ordinal",
    fusion: str = "early",
) -> Fused:
    """Late fusion adds the scores of a model for each feature. Early fusion learns one model on
    the sum of the kernels, over all the candidate labellings that the features voted for.
    """
    weights = np.asarray(shares) / sum(shares)
    used = np.flatnonzero((relevance != RELATED) | (related != "dropped"))
    recast = {"positive": POSITIVE, "negative": NEGATIVE}.get(related, RELATED)
    levels = np.where(relevance == RELATED, recast, relevance)[used]
    own = kernels[:, used][:, :, used]
    summed = np.tensordot(weights, own, 1)
    voting = fusion == "late" or (levels == RELATED).any()
    machines, candidates = vote(list(own), levels, costs) if voting else ([], set())
    if fusion == "early":
        machines = [learn(summed, levels, costs, candidates)] * len(own)
    coefficients, high = np.zeros(kernels.shape[:2]), np.zeros(len(relevance), bool)
    coefficients[:, used] = weights[:, None] * [machine.weights for machine in machines]
    high[used] = highly_related(
        machines, np.einsum("fwe,fe->w", own, coefficients[:, used]), levels
    )
    return Fused(coefficients, float(weights @ [machine.bias for machine in machines]), high)
