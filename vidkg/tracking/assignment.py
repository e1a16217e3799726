"""One-to-one matching, where a row may also stay unmatched."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from vidkg.core.records import Floats


def best_pairs(rows: NDArray[np.intp], columns: NDArray[np.intp], gains: Floats) -> dict[int, int]:
    """The column for each row that gives the greatest total of the candidates' positive gains."""
    if not len(gains):
        return {}
    own, width, top = np.arange(rows.max() + 1), columns.max() + 1, gains.max() + 1
    # Each row also has a column of its own, which stands for no match.
    costs = np.r_[top - gains, np.full(len(own), top)]
    graph = coo_array((costs, (np.r_[rows, own], np.r_[columns, own + width]))).tocsr()
    matched = zip(*min_weight_full_bipartite_matching(graph), strict=True)
    return {int(row): int(column) for row, column in matched if column < width}
