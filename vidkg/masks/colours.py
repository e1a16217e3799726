"""Colour histograms: an appearance model that takes microseconds to learn."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.masks.flow import Field
from vidkg.records import Image

BINS = 16  # a channel
BIN_VOLUME = (256 // BINS) ** 3
UNSEEN = 1e-4  # the share given to every bin
BLUR = np.asarray(
    cv2.GaussianBlur(np.eye(BINS, dtype=np.float32), (5, 1), 0.5, None, 0, cv2.BORDER_REFLECT)
)


def colour_bins(picture: Image) -> NDArray[np.intp]:
    coarse = (picture // (256 // BINS)).astype(np.intp)
    return (coarse[..., 0] * BINS + coarse[..., 1]) * BINS + coarse[..., 2]


def colour_density(bins: NDArray[np.intp]) -> Field:
    """The density of those pixels' colours, by bin."""
    counts = np.bincount(bins, minlength=BINS**3).reshape((BINS,) * 3).astype(np.float32)
    smooth = BLUR @ (BLUR @ counts @ BLUR).reshape(BINS, -1) / np.float32(max(len(bins), 1))
    return cast(Field, (smooth.ravel() + UNSEEN) / BIN_VOLUME)
