"""The image-text encoder's second opinion on a track whose class is doubtful."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from vidkg.models import Encoder
from vidkg.records import UNKNOWN, Floats, Image, Vocabulary

# What else a blob or a false detection tends to be. Without them, something must win.
SCENERY = (
    "an empty road",
    "a shadow on the ground",
    "leaves and branches",
    "grass",
    "a wall of a building",
    "a floor",
    "a glare of light",
    "printed numbers and text",
    "a road sign",
    "a pole",
    "water",
    "the sky",
)
PATCHES = 40
TEMPLATES = ("a photo of {}.", "{} seen from above by a surveillance camera.")


class Namer:
    def __init__(self, encoder: Encoder, vocabulary: Vocabulary) -> None:
        self._encoder = encoder
        self._concepts = [c for name, c in sorted(vocabulary.concepts.items()) if name != UNKNOWN]

    def __call__(self, picture: Image) -> Mapping[str, float]:
        """The chance of each concept. What is missing from 1 is the chance of mere scenery."""
        logits = self._encoder.logit_scale * (
            self._prompts @ self._encoder.embed_image(picture, PATCHES)
        )
        odds = np.exp(logits - logits.max()).reshape(-1, len(TEMPLATES)).sum(axis=1)
        chances = (odds / odds.sum()).tolist()
        return {
            concept.name: chance for concept, chance in zip(self._concepts, chances, strict=False)
        }

    @cached_property
    def _prompts(self) -> Floats:
        things = [f"{'an' if c.phrase[0] in 'aeiou' else 'a'} {c.phrase}" for c in self._concepts]
        return self._encoder.embed_prompts(
            [template.format(thing) for thing in (*things, *SCENERY) for template in TEMPLATES]
        )
