"""The image-text encoder's second opinion on a track whose class is doubtful."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from vidkg.core.records import UNKNOWN, Floats, Track, Tracklet, Vocabulary
from vidkg.models import Encoder
from vidkg.tracking.best_view import BestView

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
SIDES_PX, PATCHES = (56, 100), (25, 40)  # of the view; a small one has no more to show
DETECTOR_FLOOR, ENCODER_FLOOR = 0.05, 0.03
TEMPLATES = ("a photo of {}.", "{} seen from above by a surveillance camera.")


class SecondOpinion:
    def __init__(self, encoder: Encoder, vocabulary: Vocabulary) -> None:
        self._encoder, self.vocabulary = encoder, vocabulary
        self._families = {name: concept.family for name, concept in vocabulary.concepts.items()}
        self._concepts = [c for name, c in sorted(vocabulary.concepts.items()) if name != UNKNOWN]

    def __call__(self, view: BestView) -> Mapping[str, float]:
        patches = round(np.interp((view.picture.size / 3) ** 0.5, SIDES_PX, PATCHES))
        return self.chances(self._encoder.embed_image(view.picture, patches))

    def reweighed(self, track: Track, embedding: Floats) -> list[Tracklet]:
        """The track's parts, with their votes shared out again in the light of its best view.

        The encoder chooses within the family, and wins only against a split vote or when it is
        nearly certain.
        """
        votes: Counter[str] = Counter()
        for part in track.parts:
            votes.update(part.votes)
        family, chances = self._families[track.concept], self.chances(embedding)
        joint = {
            name: (votes[name] / votes.total() + DETECTOR_FLOOR) * (chance + ENCODER_FLOOR)
            for name, chance in chances.items()
            if self._families[name] == family
        }
        shares = {name: value / sum(joint.values()) for name, value in joint.items()}
        return [
            replace(
                part,
                votes={name: share * sum(part.votes.values()) for name, share in shares.items()},
            )
            if UNKNOWN not in part.votes
            else part
            for part in track.parts
        ]

    def agreement(self, concept: str, chances: Mapping[str, float]) -> float:
        """The encoder's chance for the concept's whole family."""
        family = self._families[concept]
        return sum(chance for name, chance in chances.items() if self._families[name] == family)

    def chances(self, embedding: Floats) -> Mapping[str, float]:
        """Of each concept. What is missing from 1 is the chance of mere scenery."""
        logits = self._encoder.logit_scale * (self._prompts @ embedding)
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
