"""The fitted scores: logistic regressions on named features. `benchmarks/fit.py` fits them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from vidkg.core.records import Flags, Floats

Features = Mapping[str, Floats | Flags]  # they broadcast
Score = Literal["detection", "link", "join", "alone", "track"]

WEIGHTS_FILE = Path(__file__).with_name("fitted.json")
WEIGHTS: dict[str, dict[str, list[float]]] = json.loads(WEIGHTS_FILE.read_text())
SUREST = 0.995


def log_odds(score: Score, features: Features) -> Floats:
    """Each feature has a weight, and a second that is added for rigid things such as vehicles."""
    weights, rigid = WEIGHTS[score], features["rigid"]
    terms = ((weights[name][0] + weights[name][1] * rigid) * features[name] for name in features)
    return np.asarray(sum(terms, weights["bias"][0]))


def logit(probabilities: Floats | float) -> Floats:
    within = np.clip(probabilities, 1 - SUREST, SUREST)
    return np.asarray(np.log(within / (1 - within)))


def ramp(values: Floats, low: float, high: float) -> Floats:
    """0 up to `low`, 1 from `high` on."""
    return ((values - low) / (high - low)).clip(0, 1)
