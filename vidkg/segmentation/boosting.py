"""Boosted decision stumps. With two classes, JointBoost is this: GentleBoost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Flags
from vidkg.jit import compiled
from vidkg.vision.optical_flow import Field

LEVELS = 16  # features are whole numbers below this
Features = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Stumps:
    features: NDArray[np.intp]  # the one that each stump reads
    votes: Field  # (stumps, LEVELS): what it adds at each of that feature's values

    @classmethod
    def fit(cls, features: Features, positive: Flags, rounds: int = 40) -> "Stumps":
        return cls(*_boost(np.ascontiguousarray(features), positive, rounds))

    def log_odds(self, features: Features) -> Field:
        votes = self.votes[np.arange(len(self.votes)), features[..., self.features]]
        odds: Field = 2 * votes.sum(-1)
        return odds


@compiled
def _boost(features: Features, positive: Flags, rounds: int) -> tuple[NDArray[np.intp], Field]:
    count, depth = features.shape
    weights = np.ones(count)
    chosen = np.zeros(rounds, np.intp)
    votes = np.zeros((rounds, LEVELS), np.float32)
    for turn in range(rounds):
        weights /= weights.sum()
        mass = np.zeros((2, depth, LEVELS))
        for i in range(count):
            for feature in range(depth):
                mass[int(positive[i]), feature, features[i, feature]] += weights[i]
        no, yes = mass[0, 0].sum(), mass[1, 0].sum()
        best = -1.0
        for feature in range(depth):
            no_below = yes_below = 0.0
            for level in range(1, LEVELS):
                no_below += mass[0, feature, level - 1]
                yes_below += mass[1, feature, level - 1]
                lead, weight = yes_below - no_below, yes_below + no_below
                below, above = lead / (weight + 1e-3), (yes - no - lead) / (1 - weight + 1e-3)
                gain = below * lead + above * (yes - no - lead)
                if gain > best:
                    best, chosen[turn] = gain, feature
                    votes[turn, :level], votes[turn, level:] = below, above
        for i in range(count):
            vote = votes[turn, features[i, chosen[turn]]]
            weights[i] *= np.exp(-vote if positive[i] else vote)
    return chosen, votes
