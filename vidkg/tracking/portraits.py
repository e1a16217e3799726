"""What is kept of each object's best view: a thumbnail, a mask, a look and a second opinion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Embedding, Track, Tracklet
from vidkg.models import Encoder
from vidkg.models.encoder import unit
from vidkg.tracking.best_view import BestView
from vidkg.tracking.costs import Costs
from vidkg.tracking.embedding import object_look
from vidkg.tracking.naming import SecondOpinion
from vidkg.vision.masks import Mask, object_mask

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
    """One for each of the track's parts; only the best gets a mask, a look and encoder scores."""
    view = views[track.best.key]
    with costs.of("mask"):
        mask = _mask(view)
    with costs.of("embed"):
        look = object_look(encoder, view, mask)
    with costs.of("name"):
        scores = namer.chances(unit(look.embedding))
    return [
        Portrait(
            replace(part, outline_xy=mask.outline_xy, mask_area=mask.area, encoder_scores=scores),
            view.thumbnail(),
            mask.encode(),
            look,
        )
        if part.key == track.best.key
        else sketch(part, views[part.key])
        for part in track.parts
    ]


def _mask(view: BestView) -> Mask:
    box, neighbours = (boxes.within(some, view.region) for some in (view.box, view.neighbours))
    in_crop = object_mask(view.picture, box, neighbours, view.background)
    origin, size = np.tile(view.region[:2], 2), np.tile(boxes.sizes(view.region), 2)
    return Mask(origin + in_crop.frame_xyxy * size, in_crop.pixels)
