"""A rough ground plane for views that nobody has calibrated.

Objects shrink towards the horizon, so the tracks themselves tell where it is. That is enough to
compare distances and angles on the ground, though not to give metres.
"""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from vidkg.core.arrays import blocks, sums
from vidkg.core.records import Floats
from vidkg.events.paths import Paths

FOCAL_LENGTH = 1.3  # in picture heights: an ordinary lens
USUAL_HORIZON_Y = -0.4  # for footage with too little movement to tell
MIN_CLIMB = 0.04  # of the picture's height, for a track to say something about perspective
TRACKS_FITTED = 200  # the first of a day, so that later footage changes nothing


@dataclass(frozen=True)
class Perspective:
    horizon_y: float
    aspect: float

    def on_ground(self, steps_xy: Floats, at_xy: Floats, max_stretch: float = 3.0) -> Floats:
        """Small steps in the picture as seen from above, in picture heights at that spot.

        Near the horizon a box's jitter would be magnified without end, hence `max_stretch`.
        """
        reach = float(np.hypot(FOCAL_LENGTH, 0.5 - self.horizon_y))
        below = np.clip(at_xy[..., 1] - self.horizon_y, reach / max_stretch, reach)
        nearer = steps_xy[..., 1] / below
        sideways = (steps_xy[..., 0] - (at_xy[..., 0] - 0.5) * nearer) * self.aspect
        return np.stack([sideways, nearer * reach], -1)


def size_samples(paths: Paths) -> Floats:
    """A row for each track: its start, a number for its class, and its (y, size) early and late."""
    rows = np.flatnonzero(paths.whole & paths.steady & paths.are("Person", "Vehicle"))
    first, last = blocks(paths.piece[rows])
    third = (last - first) // 3
    samples = np.stack([paths.feet_xy[rows, 1], paths.size[rows]], -1)
    early = sums(samples, first, first + third) / (third + 1)[:, None]
    late = sums(samples, last - third, last) / (third + 1)[:, None]
    concepts = [crc32(paths.video.lineages[t][0].encode()) for t in paths.track[rows[first]]]
    return np.column_stack([paths.times_s[rows[first]], concepts, early, late])


def fit_horizon(samples: Floats) -> float:
    """The horizon's height in the picture, from what `size_samples` gives."""
    concepts, early, late = samples[:, 1], samples[:, 2:4], samples[:, 4:]
    telling = np.abs(late - early)[:, 0] > MIN_CLIMB
    if telling.sum() < 2:  # all go across the picture, so near ones are compared with far ones
        early, late = _far_and_near((early + late) / 2, concepts)
        telling = np.abs(late - early)[:, 0] > MIN_CLIMB
    if telling.sum() < 2:
        return USUAL_HORIZON_Y
    climb, growth = (late - early)[telling].T
    y, size = late[telling].T
    size_at_bottom = np.maximum(size + growth / climb * (1 - y), 1e-3)
    # 1 / (1 - horizon), which stays finite for a camera that looks straight down.
    tilt = np.quantile(
        growth / climb / size_at_bottom, 0.5, weights=np.abs(climb), method="inverted_cdf"
    )
    return 1 - 1 / max(float(tilt), 0.01)


def _far_and_near(samples: Floats, concepts: Floats) -> tuple[Floats, Floats]:
    """Pairs the (y, size) of each object high in the picture with one of its class lower down."""
    far, near = [np.empty((0, 2))], [np.empty((0, 2))]
    for concept in np.unique(concepts):
        own = samples[concepts == concept]
        own, half = own[np.argsort(own[:, 0])], len(own) // 2
        far.append(own[:half])
        near.append(own[len(own) - half :])
    return np.vstack(far), np.vstack(near)
