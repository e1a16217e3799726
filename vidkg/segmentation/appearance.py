"""Model parameter estimation (MPE): what each concept looks like."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from vidkg.core.records import Flags, Floats, Image
from vidkg.segmentation.mixtures import Mixture, sample
from vidkg.vision.masks.cues import slopes

PIXELS_PER_REGION = 400
PIXELS_PER_CONCEPT = 6000


@dataclass(frozen=True, eq=False)
class Appearance:
    """Colour and gradient are independent given the concept."""

    colour: Mixture
    gradient: Mixture


def estimate(frames: Iterable[tuple[Image, Mapping[str, Flags]]]) -> dict[str, Appearance]:
    """From pictures with each concept's pixels. A concept with too few pixels is left out."""
    rows: dict[str, list[Floats]] = defaultdict(list)
    for picture, regions in frames:
        features = np.dstack([picture, slopes(picture)])
        for concept, pixels in regions.items():
            rows[concept].append(sample(features[pixels], PIXELS_PER_REGION))
    learned = {}
    for concept, parts in rows.items():
        features = sample(np.concatenate(parts), PIXELS_PER_CONCEPT)
        appearance = Appearance(Mixture(6), Mixture(3))
        appearance.colour.fit(features[:, :3])
        appearance.gradient.fit(features[:, 3:])
        if appearance.colour.fitted:
            learned[concept] = appearance
    return learned
