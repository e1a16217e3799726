"""Colour names: a vehicle's body, and a person's upper and lower clothing.

The pixels under the mask say where the colour is. The encoder, which sees through shade and
reflections but not which of two neighbours is meant, has a say in which it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.attributes.zero_shot import ZeroShotClassifier, softmax, with_article
from vidkg.core.records import Floats, Image

HUES = ("Red", "Orange", "Yellow", "Green", "Blue", "Purple", "Pink")
NAMES = ("Black", "Grey", "White", "Brown", *HUES)
_HUE_BORDERS = (14, 40, 68, 180, 258, 300, 338)  # in degrees, where each of HUES ends

GREY_LEVELS = 4  # footage whose channels never differ by more than this has no colour
TINT = 0.22  # the log ratio of channels that nearly all of a tinted picture exceeds
NIGHT_TINT = 0.35  # of the middling pixel, under street lamps


@dataclass(frozen=True)
class BodyPart:
    rows: tuple[float, float]  # of the mask's height
    prompt: str
    encoder_weight: float


PARTS = {
    "colour": BodyPart((0.0, 0.9), "{} vehicle", 1.0),
    "upperColour": BodyPart((0.18, 0.48), "person in {} top", 0.2),
    "lowerColour": BodyPart((0.55, 0.85), "person in {} trousers", 0.2),
}
ANYTHING = BodyPart((0.0, 1.0), "{} object", 0.3)
HALVES = (0.12, 0.5), (0.5, 0.88)
COLOURFUL = 0.25  # the chroma from which a pixel has a hue
BLACK_UNDER, WHITE_OVER = 0.3, 0.8  # of the level that white has in this light
NEUTRAL_GROUND = 0.45  # surroundings with smaller log ratios are taken for grey in coloured light
UNSEEN_SHARE = 0.02


def colour_cast(scene: Image, objects: Sequence[Image], at_night: bool) -> str:
    """Why colours cannot be told in these swatches: "grey", "tinted", or "" if they can.

    An empty road is grey too, so the objects on it count as well.
    """
    pixels = np.concatenate([each[..., :3].reshape(-1, 3) for each in (scene, *objects)])
    if np.percentile(np.ptp(pixels, axis=1), 99) <= GREY_LEVELS:
        return "grey"
    chroma = _log_chroma(scene[..., :3].reshape(-1, 3))
    middling = np.median(chroma, axis=0)
    strength = float(np.linalg.norm(middling))
    along = chroma @ middling / max(strength, 1e-6)
    # A lawn fills a picture with one colour too, but not the pictures of what is on it.
    on_objects = [_log_chroma(each[each[..., 3] > 127][:, :3]) @ middling for each in objects]
    shared = np.concatenate([np.empty(0), *on_objects]) / max(strength, 1e-6)
    dyed = not len(shared) or np.median(shared) > strength / 2
    tinted = np.percentile(along, 10) > TINT or (at_night and strength > NIGHT_TINT)
    return "tinted" if tinted and dyed else ""


def colours_of(
    classifier: ZeroShotClassifier,
    embeddings: Floats,
    swatches: Image,
    lineages: Sequence[Sequence[str]],
    casts: Sequence[str],
) -> list[dict[str, dict[str, float]]]:
    """Returns, for each object and by property, the score of each vk:Colour. They add up to 1."""
    found: list[dict[str, dict[str, float]]] = [{} for _ in lineages]
    lit = np.array([not cast for cast in casts])
    people, vehicles = (np.array([n in each for each in lineages]) for n in ("Person", "Vehicle"))
    groups = [
        ("colour", PARTS["colour"], vehicles),
        ("colour", ANYTHING, ~people & ~vehicles),
        *((name, PARTS[name], people) for name in ("upperColour", "lowerColour")),
    ]
    for name, part, members in groups:
        if len(chosen := np.flatnonzero(members & lit)):
            evidence = colour_evidence(classifier, embeddings[chosen], swatches[chosen], part)
            for index, shares in zip(chosen, softmax(evidence), strict=True):
                found[index][name] = dict(zip(NAMES, shares.tolist(), strict=True))
    return found


def colour_evidence(
    classifier: ZeroShotClassifier, embeddings: Floats, swatches: Image, part: BodyPart
) -> Floats:
    """(objects, NAMES), as logits."""
    words = ("silver" if (n, part) == ("Grey", PARTS["colour"]) else n.lower() for n in NAMES)
    logits = classifier.logits(
        embeddings, [with_article(part.prompt.format(word)) for word in words]
    )
    shares = (_memberships(_balanced(swatches)) * _weights(swatches, part.rows)[..., None]).sum(
        (1, 2)
    )
    shares /= shares.sum(axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.log(shares + UNSEEN_SHARE) + part.encoder_weight * logits)


def palettes(swatches: Image) -> NDArray[np.uint8]:
    """The colours of each object's upper and lower half, as a vector of length 255."""
    memberships = _memberships(_balanced(swatches))
    halves = [(memberships * _weights(swatches, rows)[..., None]).sum((1, 2)) for rows in HALVES]
    shares = np.hstack([each / each.sum(axis=1, keepdims=True).clip(1e-9) for each in halves])
    return np.asarray(np.round(255 * np.sqrt(shares / len(HALVES))), np.uint8)


def _weights(swatches: Image, rows: tuple[float, float]) -> Floats:
    """Pixels well inside the mask, and in these rows of it."""
    inside = (swatches[..., 3] / np.float32(255)) ** 4 + 1e-6
    filled = swatches[..., 3].max(axis=2) > 127
    size = filled.shape[1]
    top, bottom = filled.argmax(axis=1)[:, None], size - filled[:, ::-1].argmax(axis=1)[:, None]
    depth = (np.arange(size) + 0.5 - top) / (bottom - top)
    return np.asarray(inside * (((depth >= rows[0]) & (depth <= rows[1])) + 1e-4)[..., None])


def _balanced(swatches: Image) -> Floats:
    """As under white light, with white at 1. The ground around an object tells the light."""
    pixels = swatches[..., :3].astype(np.float32)
    rim = np.ones(pixels.shape[1:3], bool)
    rim[2:-2, 2:-2] = False
    ground = np.median(pixels[:, rim], axis=1) + 8
    level = ground.mean(axis=1, keepdims=True)
    chroma = np.linalg.norm(_log_chroma(ground - 8), axis=1, keepdims=True)
    is_grass = ground.argmax(axis=1)[:, None] == 1
    trust = np.clip(4 * (1.25 - chroma / NEUTRAL_GROUND), 0, 1) * np.where(is_grass, 0.3, 1)
    white = np.clip(110 + level, 160, 240) * (ground / level) ** trust
    return np.asarray(pixels / white[:, None, None], np.float32)


def _memberships(pixels: Floats) -> Floats:
    """How much each pixel belongs to each of NAMES."""
    flat = cv2.cvtColor(pixels.reshape(-1, 1, 3), cv2.COLOR_BGR2HSV).reshape(pixels.shape)
    hue, saturation, value = np.moveaxis(flat, -1, 0)
    colourful = _step(saturation * value / (value + 0.15), COLOURFUL, 0.04)
    black, white = 1 - _step(value, BLACK_UNDER, 0.05), _step(value, WHITE_OVER, 0.06)
    hues = np.eye(len(HUES), dtype=np.float32)[np.searchsorted(_HUE_BORDERS, hue) % len(HUES)]
    red, orange, yellow = np.moveaxis(hues[..., :3], -1, 0).copy()
    dull = 1 - _step(saturation * value, 0.5, 0.05)
    pale = _step(value, 0.7, 0.05) * (1 - _step(saturation, 0.5, 0.05))
    brown = (orange + yellow * (1 - _step(value, 0.6, 0.05))) * dull
    hues[..., 1] -= orange * brown
    hues[..., 2] -= yellow * brown
    hues[..., 0] -= red * pale
    hues[..., -1] += red * pale
    neutral = np.stack([black, (1 - black) * (1 - white), white], -1) * (1 - colourful[..., None])
    return np.concatenate(
        [neutral, np.concatenate([brown[..., None], hues], -1) * colourful[..., None]], -1
    )


def _step(values: Floats, at: float, width: float) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh((values - at) / (2 * width)))


def _log_chroma(pixels_bgr: Image | Floats) -> Floats:
    blue, green, red = np.log(pixels_bgr.astype(np.float32) + 8).T
    return np.stack([red - green, blue - green], axis=-1)
