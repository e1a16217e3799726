"""Cast shadows. In one scene they all take away about the same share of each colour of light."""

from collections.abc import Iterable

import numpy as np

from vidkg.core.records import Flags, Floats, Image
from vidkg.segmentation.mixtures import Mixture, sample
from vidkg.segmentation.scene import Backdrop, covered, shadow_grounds
from vidkg.vision.optical_flow import Field

SCALE = 100.0  # of log ratios, so that the mixture's least variance is a 3 % spread
OFFSET = 12.0  # grey levels that keep noise in the dark from deciding a ratio
DARKER = -0.25 * SCALE  # in every channel; fainter shadows need no learning
CHANGED = 9.0  # squared distance from the background, in variances
LEAST_PIXELS = 200


class Shadows:
    def __init__(self) -> None:
        self._dimming = Mixture(3)

    @classmethod
    def learn(cls, frames: Iterable[tuple[Image, Backdrop, Flags]]) -> "Shadows | None":
        """From the darkened pixels among those flagged. None if the scene has too few."""
        rows = [np.empty((0, 3), np.float32)]
        for picture, backdrop, ground in frames:
            where = ground & backdrop.known & (backdrop.distance > CHANGED)
            dimming = _dimming(picture[where], backdrop.picture[where])
            rows.append(sample(dimming[dimming.max(1, initial=-np.inf) < DARKER], 1000))
        if sum(map(len, rows)) < LEAST_PIXELS:
            return None
        shadows = cls()
        shadows._dimming.fit(sample(np.concatenate(rows), 5000))
        return shadows

    def log_density(self, picture: Image, background: Image) -> Field:
        """Of each pixel's colour, were it the background in shadow."""
        stretch = np.log(SCALE / (picture + np.float32(OFFSET))) @ np.ones(3, np.float32)
        density: Field = self._dimming.log_density(_dimming(picture, background)) + stretch
        return density


def ground_beside(boxes_xyxy: Floats, shape: tuple[int, ...]) -> Flags:
    """Around the objects' feet, but in no object's box."""
    ground = covered(shadow_grounds(boxes_xyxy, shape), shape, margin=0)
    return ground & ~covered(boxes_xyxy, shape, margin=0.02)


def _dimming(picture: Image, background: Image) -> Field:
    ratios = (picture + np.float32(OFFSET)) / (background + np.float32(OFFSET))
    return np.asarray(SCALE * np.log(ratios), np.float32)
