"""What is kept of each object's best view: a thumbnail, a mask, a look and a second opinion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Embedding, Track, Tracklet, Vocabulary
from vidkg.models import Encoder
from vidkg.models.encoder import unit
from vidkg.tracking.best_view import FOREGROUND_SHARE, BestView
from vidkg.tracking.costs import Costs
from vidkg.tracking.embedding import object_look
from vidkg.tracking.naming import SecondOpinion
from vidkg.vision.masks import Mask, object_mask

NO_CHANCE = 0.01
PLAIN_PIXELS = 128 * 128
UNMASKED_QUALITY = (
    1e-3  # scales the quality of views without a mask, so that one with a mask is best
)


@dataclass(frozen=True, eq=False)
class Portrait:
    tracklet: Tracklet
    thumbnail: bytes
    mask: bytes | None = None
    look: Embedding | None = None


def sketch(tracklet: Tracklet, view: BestView) -> Portrait:
    return Portrait(
        replace(tracklet, best_quality=view.quality * UNMASKED_QUALITY), view.thumbnail()
    )


def portray(
    track: Track,
    views: Mapping[str, BestView],
    encoder: Encoder,
    namer: SecondOpinion,
    costs: Costs,
) -> list[Portrait]:
    """One for each of the track's parts; only the best is given a mask and a look."""
    view = views[track.best.key]
    with costs.of("mask"):
        mask = _mask(view)
    with costs.of("embed"):
        look = object_look(encoder, view, mask)
    parts: Sequence[Tracklet] = track.parts
    if view.legible and track.concept != UNKNOWN:
        with costs.of("name"):
            embedding = unit(look.embedding)
            parts = namer.reweighed(track, embedding)
            denied = namer.agreement(track.concept, namer.chances(embedding)) < NO_CHANCE
            if denied and _could_be_scenery(track, view, namer.vocabulary):
                parts = [replace(part, confidence=part.confidence / 2) for part in parts]
    return [
        Portrait(
            replace(part, outline_xy=mask.outline_xy, mask_area=mask.area),
            view.thumbnail(),
            mask.encode(),
            look,
        )
        if part.key == track.best.key
        else sketch(part, views[part.key])
        for part in parts
    ]


def _could_be_scenery(track: Track, view: BestView, vocabulary: Vocabulary) -> bool:
    """A sign taken for a car, or a traffic light for a person, never moves. The encoder knows
    small vehicles but not small people, so it may deny only large ones of those."""
    concept = vocabulary.concepts[track.concept]
    plain = concept.rigid or view.picture.size > 3 * PLAIN_PIXELS
    stands = view.background is not None and boxes.stands_still(track.boxes_xyxy)
    return concept.mobile and plain and stands and view.foreground_share < FOREGROUND_SHARE


def _mask(view: BestView) -> Mask:
    box, neighbours = (boxes.within(some, view.region) for some in (view.box, view.neighbours))
    in_crop = object_mask(view.picture, box, neighbours, view.background)
    origin, size = np.tile(view.region[:2], 2), np.tile(boxes.sizes(view.region), 2)
    return Mask(origin + in_crop.frame_xyxy * size, in_crop.pixels)
