"""One-to-one matching."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from vidkg.records import Floats


def best_pairs(affinity: Floats, least: float) -> list[tuple[int, int]]:
    """The rows and columns that pair up for the greatest total of affinity above `least`."""
    gain = np.maximum(affinity - least, 0)
    rows, columns = linear_sum_assignment(gain, maximize=True)
    return [(int(r), int(c)) for r, c in zip(rows, columns, strict=True) if gain[r, c] > 0]
