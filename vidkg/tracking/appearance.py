"""What an object looks like, for telling it from others."""

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats
from vidkg.vision.samples import Sample

BANDS = 4  # from top to bottom
GRID = (12, 24)
LIGHTNESS_BINS = np.linspace(15, 225, 6)
CHROMA_BINS = np.array([110.0, 128.0, 146.0])
CENTRALITY = np.tile(np.hanning(GRID[0] + 2)[1:-1], (GRID[1], 1))


def describe(sample: Sample, box: Floats) -> Floats:
    """Soft Lab histograms under a square root, so that a dot product is the Hellinger kernel."""
    picture = sample.pyramid[0]
    crop = cv2.resize(
        picture[boxes.pixel_slices(box, picture.shape)], GRID, interpolation=cv2.INTER_AREA
    )
    lab = cv2.cvtColor(crop, cv2.COLOR_BGR2Lab).reshape(BANDS, -1, 3).astype(np.float32)
    weights = CENTRALITY
    if sample.foreground is not None:
        mask = sample.foreground[boxes.pixel_slices(box, sample.foreground.shape)]
        weights = weights * (0.15 + cv2.resize(mask, GRID, interpolation=cv2.INTER_NEAREST))
    lightness = _soft_bins(lab[..., 0], LIGHTNESS_BINS) * weights.reshape(BANDS, -1, 1)
    red, yellow = (_soft_bins(lab[..., axis], CHROMA_BINS) for axis in (1, 2))
    chroma = np.einsum("bpi,bpj->bpij", red, yellow)
    histograms = (lightness.transpose(0, 2, 1) @ chroma.reshape(BANDS, -1, 9)).reshape(BANDS, -1)
    descriptor: Floats = np.sqrt(histograms / histograms.sum(axis=1, keepdims=True) / BANDS)
    return descriptor.ravel().astype(np.float32)


def _soft_bins(values: Floats, centres: Floats) -> Floats:
    distance = np.abs(values.clip(centres[0], centres[-1])[..., None] - centres)
    shares: Floats = np.maximum(1 - distance / (centres[1] - centres[0]), 0)
    return shares
