"""Large-margin models over four levels of relevance, where the related examples' are unknown.

One function f has three thresholds, between negative, slightly related, highly related and
positive. Each pair of an example and a threshold is a row of one binary problem (Li and Lin 2007).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Flags, Floats
from vidkg.jit import compiled

NEGATIVE, RELATED, POSITIVE = -1, 0, 1
HIGH_SHARES = (0.05, 0.1, 0.15, 0.2)  # the cuts; at most a fifth may be highly related
VOTING_ROUNDS = 4
WEIGHT_STEPS = 6
FIRST_STEP = 2.0  # the most that one step changes a weight's logarithm
SETTLED = 1e-3  # relative change of the objective
TOLERANCE = 0.01  # of the margin
MAX_SWEEPS = 300

Relevance = NDArray[np.int_]
Costs = Sequence[float]  # of a margin error at each of the three thresholds, the lowest first
Candidate = frozenset[int]  # the examples that it calls highly related

TREATMENTS = "ordinal", "dropped", "positive", "negative"  # of related examples
FUSIONS = "early", "late"


@dataclass(frozen=True, eq=False)
class Machine:
    """The score of x is kernel(x, examples) @ weights + bias."""

    weights: Floats
    bias: float
    objective: float
    belief: Floats  # for each example, the weight of the candidates that call it highly related


def learn(
    kernel: Floats, relevance: Relevance, costs: Costs, candidates: Iterable[Candidate] = ()
) -> Machine:
    """Weighs the candidate labellings by multiple kernel learning. With none related: an SVM."""
    choices = sorted({frozenset(), *candidates}, key=sorted)
    examples, thresholds, signs, balance = _rows(relevance, choices)
    limits = np.asarray(costs, float)[thresholds] * balance
    base = kernel[np.ix_(examples, examples)] + (thresholds[:, None] == thresholds)
    shares, alpha = np.full(len(choices), 1 / len(choices)), np.zeros(len(examples))
    for step in range(WEIGHT_STEPS if len(choices) > 1 else 1):
        if step:
            signed = alpha * signs
            gains = ((signed @ base) * signed).sum(1)  # the largest lowers the objective fastest
            shares *= np.exp(
                FIRST_STEP / step**0.5 * (gains - gains.max()) / (np.ptp(gains) + 1e-12)
            )
            shares /= shares.sum()
        quadratic = base * ((signs.T * shares) @ signs)
        _ascend(quadratic, limits, alpha)
    signed = alpha * (shares @ signs)
    belief = np.zeros(len(relevance))
    for share, candidate in zip(shares, choices, strict=True):
        belief[list(candidate)] += share
    return Machine(
        weights=np.bincount(examples, signed, len(relevance)).astype(float),
        bias=float(signed[thresholds == 2].sum()),
        objective=float(alpha.sum() - alpha @ quadratic @ alpha / 2),
        belief=belief,
    )


def vote(
    kernels: Sequence[Floats], relevance: Relevance, costs: Costs
) -> tuple[list[Machine], set[Candidate]]:
    """Each feature's predictions become candidates for the others, until none is new."""
    related = np.flatnonzero(relevance == RELATED)
    sets: list[set[Candidate]] = [set() for _ in kernels]
    machines = [learn(kernel, relevance, costs) for kernel in kernels]
    for _ in range(VOTING_ROUNDS):
        cuts = [
            _cuts(k[related] @ m.weights, related) for k, m in zip(kernels, machines, strict=True)
        ]
        before = sum(machine.objective for machine in machines)
        for index, own in enumerate(sets):
            offered = set().union(*cuts[:index], *cuts[index + 1 :]) if len(cuts) > 1 else cuts[0]
            if not offered <= own:
                own |= offered
                machines[index] = learn(kernels[index], relevance, costs, own)
        if abs(before - sum(machine.objective for machine in machines)) <= SETTLED * before:
            break
    return machines, set().union(*sets)


def highly_related(machines: Sequence[Machine], scores: Floats, relevance: Relevance) -> Flags:
    """Those that most of the candidates' weight calls so, within the allowed share."""
    belief = np.mean([machine.belief for machine in machines], axis=0)
    best = np.lexsort((-scores, -belief))[: int(HIGH_SHARES[-1] * (relevance == RELATED).sum())]
    high = np.zeros(len(relevance), bool)
    high[best] = belief[best] >= 0.5
    return high


def _cuts(scores: Floats, related: NDArray[np.intp]) -> set[Candidate]:
    ranked = related[np.argsort(-scores, kind="stable")].tolist()
    counts = {int(share * len(ranked)) for share in HIGH_SHARES} - {0}
    return {frozenset(ranked[:count]) for count in counts}


def _rows(
    relevance: Relevance, candidates: Sequence[Candidate]
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, Floats]:
    """Examples, thresholds, the signs under each candidate, and weights that balance the sides."""
    everyone = np.arange(len(relevance))
    sides = {2: (everyone, relevance == POSITIVE)}
    if (relevance == RELATED).any():
        upper = everyone[relevance != NEGATIVE]
        sides |= {0: (everyone, relevance != NEGATIVE), 1: (upper, relevance[upper] == POSITIVE)}
    examples = np.concatenate([members for members, _ in sides.values()])
    thresholds = np.concatenate([np.full(len(each), at) for at, (each, _) in sides.items()])
    above = np.concatenate([flags for _, flags in sides.values()])
    balance = [
        len(flags) / 2 / np.where(flags, flags.sum(), (~flags).sum()) for _, flags in sides.values()
    ]
    raised = np.array([(thresholds == 1) & np.isin(examples, list(each)) for each in candidates])
    return examples, thresholds, np.where(above | raised, 1.0, -1.0), np.concatenate(balance)


@compiled
def _ascend(quadratic: Floats, limits: Floats, alpha: Floats) -> None:
    """Maximises sum(alpha) - alpha' Q alpha / 2 within 0 <= alpha <= limits, a row at a time."""
    slope = 1 - quadratic @ alpha
    order = np.arange(len(alpha))
    np.random.seed(0)
    for _ in range(MAX_SWEEPS):
        np.random.shuffle(order)  # far quicker than a fixed order when the rows are alike
        worst = 0.0
        for row in order:
            step = (
                min(max(alpha[row] + slope[row] / quadratic[row, row], 0), limits[row]) - alpha[row]
            )
            if step != 0:
                worst = max(worst, abs(step) * quadratic[row, row])
                alpha[row] += step
                for column in range(len(alpha)):
                    slope[column] -= step * quadratic[row, column]
        if worst < TOLERANCE:
            return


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
