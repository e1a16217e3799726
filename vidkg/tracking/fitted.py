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
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text())
SUREST = 0.995


def log_odds(score: Score, features: Features) -> Floats:
    weights = WEIGHTS[score]
    return np.asarray(sum((weights[name] * features[name] for name in features), weights["bias"]))


def logit(probabilities: Floats | float) -> Floats:
    within = np.clip(probabilities, 1 - SUREST, SUREST)
    return np.asarray(np.log(within / (1 - within)))


def ramp(values: Floats, low: float, high: float) -> Floats:
    """0 up to `low`, 1 from `high` on."""
    return ((values - low) / (high - low)).clip(0, 1)
