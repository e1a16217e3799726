"""How alike two tracks look, by a metric that the footage itself teaches.

A tracklet says for free which crops show one object. What varies among those (the light, the
stride, the ground behind) is scaled down, and what is left tells objects apart.
"""

from collections.abc import Sequence

import numpy as np

from vidkg.core.records import Floats, Track, Vocabulary

USUAL_SCATTER = 0.1  # the squared distance of a crop from its tracklet's mean
PRIOR_CROPS = 100  # until there are many more, all bins are taken to vary alike
MOST_TRACKLETS = 500
ALIKE_WITHIN = 0.4
FLOOR = 1.0  # under each direction's variance, as a share of the mean one


def looks(tracks: Sequence[Track], vocabulary: Vocabulary) -> tuple[Floats, Floats]:
    """Returns unit vectors whose cosines compare the tracks, and how many clear crops each has."""
    means, crops = (np.array(each, np.float32) for each in zip(*map(_mean, tracks), strict=True))
    rigid = np.array([vocabulary.concepts[track.detected_concept].rigid for track in tracks])
    for kind in (rigid, ~rigid):  # what all of a kind share says nothing
        means[kind] -= np.sqrt(crops[kind]) @ means[kind] / (np.sqrt(crops[kind]).sum() + 1e-6)
    # The last value keeps alike those that differ by no more than two views of one object do.
    vectors = np.c_[means @ _whitening(tracks), np.full(len(means), ALIKE_WITHIN)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), crops


def _whitening(tracks: Sequence[Track]) -> Floats:
    """Returns the matrix after which crops of one object scatter alike in all directions."""
    bins = len(tracks[0].parts[0].appearance)
    tables = (part.detections for track in tracks for part in track.parts)
    several = [table for table in tables if table and len(table.times_s) > 2]
    scatter, count = np.eye(bins) * PRIOR_CROPS * USUAL_SCATTER / bins, float(PRIOR_CROPS)
    for table in several[:: 1 + len(several) // MOST_TRACKLETS]:
        crops, weights = table.appearances[:50] / np.float32(255), table.clarity[:50]
        apart = crops - weights @ crops / weights.sum()
        scatter += (apart.T * weights) @ apart
        count += weights.sum() - weights.mean()
    variances, axes = np.linalg.eigh(scatter / count)
    gains = 1 / (variances + FLOOR * variances.mean())
    return np.asarray(axes * np.sqrt(gains / (gains @ variances)), np.float32)


def _mean(track: Track) -> tuple[Floats, float]:
    weights = [
        part.detections.clarity.sum() if part.detections else max(part.detected.sum(), 1)
        for part in track.parts
    ]
    total = np.dot(weights, [part.appearance for part in track.parts])
    return total / np.linalg.norm(total), sum(weights)
