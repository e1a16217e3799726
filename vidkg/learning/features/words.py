"""Bags of visual words over 1x1, 2x2 and 3x1 grids, and the vector that stands for a window."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from vidkg.core.records import Floats
from vidkg.learning.features.descriptors import CHANNELS, Descriptors
from vidkg.models.encoder import unit

WORDS = 256  # for each channel; a clip of seconds has too few descriptors for the paper's 4,096
DESCRIPTORS_SAMPLED = 16_000
KMEANS_STEPS = 8
ROWS, COLUMNS = 6, 2  # the finest cells, of which every grid is made
GRID_WEIGHTS = 4 / 6, 1 / 6, 1 / 6  # an event seldom keeps to one part of the picture

ALL_CHANNELS = [channel for channels in CHANNELS.values() for channel in channels]
_BAG_COLUMNS = [len(channels) * (1 + 4 + 3) * WORDS for channels in CHANNELS.values()]
_EDGES = [0, *accumulate(_BAG_COLUMNS)]
FEATURE_COLUMNS = {
    **{name: slice(_EDGES[k], _EDGES[k + 1]) for k, name in enumerate(CHANNELS)},
    "embedding": slice(_EDGES[-1], None),
}


class Summary(NamedTuple):
    """All that is kept of one second."""

    codes: NDArray[np.uint16]  # one for each descriptor: its channel, cell and word
    embedding: NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Codebook:
    centres: Mapping[str, Floats]  # by channel: (WORDS, dimensions)

    @classmethod
    def learn(cls, seconds: Sequence[Mapping[str, Descriptors]]) -> "Codebook":
        return cls({c: _centres([second[c].values for second in seconds]) for c in ALL_CHANNELS})

    @cached_property
    def stamp(self) -> str:
        data = b"".join(self.centres[channel].tobytes() for channel in ALL_CHANNELS)
        return hashlib.sha256(data).hexdigest()[:16]

    def encode(self, second: Mapping[str, Descriptors]) -> NDArray[np.uint16]:
        codes = []
        for index, channel in enumerate(ALL_CHANNELS):
            (values, places_xy), centres = second[channel], self.centres[channel]
            words = (values @ centres.T - (centres**2).sum(1) / 2).argmax(1)
            column, row = (places_xy.clip(0, 0.999) * (COLUMNS, ROWS)).astype(int).T
            codes.append(((index * ROWS + row) * COLUMNS + column) * WORDS + words)
        return np.sort(np.concatenate(codes)).astype(np.uint16)


def window_vector(seconds: Sequence[Summary]) -> Floats:
    """The four features side by side, in FEATURE_COLUMNS."""
    channels = len(ALL_CHANNELS)
    codes = np.concatenate([second.codes for second in seconds])
    counts = np.bincount(codes, minlength=channels * ROWS * COLUMNS * WORDS)
    shares = counts.reshape(channels, -1) / counts.reshape(channels, -1).sum(1)[:, None].clip(1)
    grids = (
        shares.reshape(channels, -1, WORDS).sum(1),
        shares.reshape(channels, 2, ROWS // 2, COLUMNS * WORDS).sum(2),
        shares.reshape(channels, 3, -1, WORDS).sum(2),
    )
    bags = [w * grid.reshape(channels, -1) for w, grid in zip(GRID_WEIGHTS, grids, strict=True)]
    pooled = unit(unit(np.stack([second.embedding for second in seconds])).mean(0))
    return np.concatenate([np.hstack(bags).ravel(), pooled], dtype=np.float32)


def _centres(descriptors: Sequence[Floats]) -> Floats:
    """Still footage may have fewer descriptors than there are words, and then repeats them."""
    rows = np.concatenate([*descriptors, np.zeros((1, descriptors[0].shape[1]), np.float32)])
    rows = np.random.default_rng(0).permutation(rows)[:DESCRIPTORS_SAMPLED]
    start = rows[np.arange(WORDS) % len(rows)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about unused words
        return np.asarray(kmeans2(rows, start, KMEANS_STEPS, minit="matrix")[0], np.float32)
