"""The colours of a detection, for telling it from others."""

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats, Image
from vidkg.jit import compiled
from vidkg.vision.samples import Sample

GRID = (12, 24)
BANDS = 4  # from top to bottom
# For L, a and b: the first bin's centre, the step and the count.
BINS = np.array([[15, 42, 6], [119, 9, 3], [119, 9, 3]])
BACKGROUND_WEIGHT = 0.15
CENTRALITY = np.tile(np.hanning(GRID[0] + 2)[1:-1] ** 2, (GRID[1], 1))


def describe(sample: Sample, box: Floats) -> Floats:
    """Soft Lab histograms under a square root, so that a dot product is the Hellinger kernel."""
    crop = sample.full[boxes.pixel_slices(box, sample.full.shape)]
    step = max(min(crop.shape[1] // GRID[0], len(crop) // GRID[1]) // 3, 1)
    small = cv2.resize(crop[::step, ::step], GRID, interpolation=cv2.INTER_AREA)
    weights = CENTRALITY
    if sample.foreground is not None:
        mask = sample.foreground[boxes.pixel_slices(box, sample.foreground.shape)]
        moving = cv2.resize(mask, GRID, interpolation=cv2.INTER_NEAREST)
        weights = weights * (BACKGROUND_WEIGHT + moving)
    lab = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2Lab), np.uint8)
    histograms = _histograms(lab, weights).reshape(BANDS, -1)
    shares = histograms / histograms.sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(shares / BANDS).ravel(), np.float32)


@compiled
def _histograms(lab: Image, weights: Floats) -> Floats:
    """Each pixel is shared among the eight bins around it."""
    counts = np.zeros((BANDS, BINS[0, 2], BINS[1, 2], BINS[2, 2]))
    low, share = np.zeros(3, np.int64), np.zeros((3, 2))
    for row in range(lab.shape[0]):
        band = counts[row * BANDS // lab.shape[0]]
        for column in range(lab.shape[1]):
            for axis in range(3):
                first, step, count = BINS[axis]
                place = min(max((lab[row, column, axis] - first) / step, 0.0), count - 1.001)
                low[axis] = int(place)
                share[axis, 0], share[axis, 1] = 1 - (place - low[axis]), place - low[axis]
            for i, j, k in np.ndindex(2, 2, 2):
                weight = weights[row, column] * share[0, i] * share[1, j] * share[2, k]
                band[low[0] + i, low[1] + j, low[2] + k] += weight
    return counts
