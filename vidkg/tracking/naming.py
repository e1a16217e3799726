"""The image-text encoder's probability for each class that an object may have."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from vidkg.core.records import UNKNOWN, Floats, Vocabulary
from vidkg.models import Encoder
from vidkg.models.encoder import unit

# The kinds of a class, where its own name does not cover them. A class with none is not asked.
KINDS = {
    "Car": ("car", "sedan", "hatchback", "SUV", "minivan", "taxi", "station wagon"),
    "Van": ("van", "panel van", "delivery van", "cargo van", "minibus"),
    "Pickup": ("pickup truck",),
    "Truck": ("truck", "lorry", "box truck", "semi-trailer truck", "tanker truck", "tractor"),
    "Motorcycle": ("motorcycle", "motor scooter"),
    "Motorcyclist": ("motorcyclist", "person riding a motorcycle", "person riding a scooter"),
    "Cyclist": ("cyclist", "person riding a bicycle"),
    "Person": ("person", "pedestrian", "person walking", "person running", "person sitting"),
    # Those that have no class of their own.
    "Animal": ("camel", "deer", "goat", "donkey", "pig", "monkey", "fox", "rabbit", "tiger"),
    "Vehicle": (),
    "MotorVehicle": (),
    UNKNOWN: (),
}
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
LEAST_CHANCE = 1e-3  # that is stored
TEMPLATES = ("a photo of {}.", "{} seen from above by a surveillance camera.")


class SecondOpinion:
    def __init__(self, encoder: Encoder, vocabulary: Vocabulary) -> None:
        self._encoder = encoder
        kinds = {name: KINDS.get(name, (c.phrase,)) for name, c in vocabulary.concepts.items()}
        self._kinds = {name: kinds[name] for name in sorted(kinds) if kinds[name]}

    def chances(self, embedding: Floats) -> Mapping[str, float]:
        """Returns the probability of each concept. What is missing from 1 is that of scenery."""
        logits = self._encoder.logit_scale * (self._prompts @ embedding)
        counts = np.array([*map(len, self._kinds.values()), *(1 for _ in SCENERY)])
        odds = np.add.reduceat(np.exp(logits - logits.max()), counts.cumsum() - counts) / counts
        chances = zip(self._kinds, (odds / odds.sum()).tolist(), strict=False)
        return {name: round(chance, 4) for name, chance in chances if chance >= LEAST_CHANCE}

    @cached_property
    def _prompts(self) -> Floats:
        nouns = (noun for kinds in self._kinds.values() for noun in kinds)
        things = [f"{'an' if n.startswith((*'aeiou', 'SUV')) else 'a'} {n}" for n in nouns]
        prompts = self._encoder.embed_prompts(
            [template.format(thing) for thing in (*things, *SCENERY) for template in TEMPLATES]
        )
        return unit(prompts.reshape(-1, len(TEMPLATES), prompts.shape[1]).mean(axis=1))
