"""Made-up looks. The embedding of a description stands in for that of a picture."""

import numpy as np

from vidkg.attributes.zero_shot import classifier_for
from vidkg.core.records import SWATCH_PX, Embedding
from vidkg.models import ModelChoice
from vidkg.models.encoder import quantised

RED, BLUE, WHITE, GREY = (30, 30, 190), (190, 80, 30), (240, 240, 240), (120, 120, 120)


def judge():
    return classifier_for(ModelChoice().encoder)


def embedding(description):
    return judge().encoder.embed_prompts([f"a photo of a {description}."])[0]


def swatch(upper, lower=None, ground=GREY):
    pixels = np.zeros((SWATCH_PX, SWATCH_PX, 4), np.uint8)
    pixels[..., :3] = ground
    pixels[3:9, 3:15], pixels[9:15, 3:15] = (*upper, 255), (*(lower or upper), 255)
    return pixels


def look(description, upper, lower=None):
    return Embedding(quantised(embedding(description)), swatch(upper, lower))


def scene_look(description, colour=(60, 160, 90)):
    return look(description, colour)
