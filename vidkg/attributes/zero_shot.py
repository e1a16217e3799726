"""Whether a picture shows a phrase.

An encoder's raw score cannot tell absent from present, since every picture is somewhat like every
phrase. So a phrase has to beat the everyday phrases that fit the picture.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from vidkg.core.records import Floats
from vidkg.models import Encoder, ModelChoice, load_encoder

PRESENT = 0.5
ABSENT = 0.25
LEGIBLE_PX = 24  # a smaller object is a blur, which can look like anything
# By how many logits a phrase has to win.
MARGIN = -0.2  # over the everyday phrases taken together
PLAIN_MARGIN = 1.0  # over the same phrase without the words in question
TILE_MARGIN = 0.8  # added for a part of a keyframe, which lacks its context
SHARP_PX, BLUR_MARGIN = 128, 1.5  # added each time that an object halves below this size
SOFTNESS = 2.0  # logits for each step of the odds, so that clear cases still differ in score
TEMPLATE = "a photo of {}."
NUMBERS = np.dtype(  # what search keeps beside each embedding
    [
        ("time_s", "f4"),  # of the picture
        ("size_px", "f4"),  # the side of a square as large as the object's box; 0 for a scene
        ("length", "f4"),  # of the stored embedding
        ("ordinary", "f4"),  # how well everyday phrases fit it, as a logit
        ("palette", "u1", 22),
    ]
)

EVERYDAY_OBJECTS = (
    *("a car", "a truck", "a bus", "a vehicle", "a bicycle", "a motorcycle", "a person", "people"),
    *("a person walking", "a person standing", "an animal", "a bag", "furniture", "a sign"),
    *("a pole", "a road", "a wall", "a shadow", "a light", "something blurry"),
    *("a car at night", "people at night", "a person at night", "two people", "a group of people"),
    *("a parked car", "a car driving", "a truck driving"),
)
EVERYDAY_SCENES = (
    *("a road", "a street", "traffic", "cars", "people", "a person", "a building", "a room"),
    *("a landscape", "a city", "the ground", "a security camera view", "something blurry"),
)


class ZeroShotClassifier:
    def __init__(self, name: str) -> None:
        self.name = name  # of the encoder

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(ModelChoice(encoder=self.name))

    def logits(self, embeddings: Floats, phrases: Sequence[str]) -> Floats:
        """(pictures, phrases), for phrases that are asked again and again."""
        prompts = self.encoder.embed_prompts([TEMPLATE.format(phrase) for phrase in phrases])
        return np.asarray(self.encoder.logit_scale * embeddings @ prompts.T)

    def contest(self, embeddings: Floats, entrants: Sequence[Sequence[str]]) -> Floats:
        """(pictures, entrants), as logits. Each entrant is described by one or more nouns."""
        logits = self.logits(embeddings, [with_article(noun) for each in entrants for noun in each])
        counts = np.array([len(each) for each in entrants])
        return np.asarray(np.add.reduceat(logits, counts.cumsum() - counts, axis=1) / counts)

    def ordinary(self, embeddings: Floats, scenes: bool) -> Floats:
        """The logit that a phrase has to beat."""
        logits = self.logits(embeddings, EVERYDAY_SCENES if scenes else EVERYDAY_OBJECTS)
        return np.asarray(np.logaddexp.reduce(logits, axis=1))

    def ask(self, phrase: str, plain: str = "") -> Floats:
        """The embeddings of a phrase and, if there is one, of the plain phrase that it adds to."""
        phrases = (each for each in (phrase, plain) if each)
        return np.stack([self.encoder.embed_text(TEMPLATE.format(each)) for each in phrases])

    def chances(self, cosines: Floats, ordinary: Floats, sizes_px: Floats) -> Floats:
        """From cosines with what `ask` gave. A size of 0 marks a scene; NaN is too small to say."""
        logits = self.encoder.logit_scale * cosines
        blur = (sizes_px > 0) * np.log2(SHARP_PX / sizes_px.clip(1, SHARP_PX))
        lead = logits[:, 0] - ordinary - MARGIN - BLUR_MARGIN * blur
        if logits.shape[1] > 1:
            lead = np.minimum(lead, logits[:, 0] - logits[:, 1] - PLAIN_MARGIN)
        lead[(sizes_px > 0) & (sizes_px < LEGIBLE_PX)] = np.nan
        return np.asarray(0.5 + 0.5 * np.tanh(lead / (2 * SOFTNESS)), np.float32)

    def shows(
        self, embeddings: Floats, sizes_px: Floats, phrases: Sequence[str], plain: str
    ) -> Floats:
        """The chance that each picture shows what these much-asked phrases describe."""
        ordinary = self.ordinary(embeddings, scenes=not sizes_px.any())
        cosines = (
            self.logits(embeddings, [*phrases, *filter(None, [plain])]) / self.encoder.logit_scale
        )
        best = cosines[:, : len(phrases)].mean(axis=1, keepdims=True)
        return self.chances(np.hstack([best, cosines[:, len(phrases) :]]), ordinary, sizes_px)


@cache
def classifier_for(encoder: str) -> ZeroShotClassifier:
    return ZeroShotClassifier(encoder)


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def with_article(noun: str) -> str:
    if noun.lower().startswith(("a ", "an ", "the ")) or not noun.isascii():
        return noun
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"
