"""The thumbnail, mask and look of each object, made from its best view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidkg.masks import Mask, object_mask
from vidkg.models import Encoder
from vidkg.perception import boxes, pruning, stitching
from vidkg.perception.best_view import BestView
from vidkg.perception.costs import Costs
from vidkg.perception.looks import object_look
from vidkg.records import Look, Shot, Tracklet, Vocabulary

EDGE_S = 0.5
PASSED_OVER = 1e-3  # scales a view's quality, so that an object's best view has a mask


@dataclass(frozen=True, eq=False)
class Portrait:
    tracklet: Tracklet
    thumbnail: bytes
    mask: bytes | None = None
    look: Look | None = None


def choose_sitters(
    tracklets: Sequence[Tracklet],
    shots: Sequence[Shot],
    seams_s: Sequence[float],
    vocabulary: Vocabulary,
) -> set[str]:
    """The best tracklet of each object, and of whatever may become one across a span's seam."""
    sitters = set()
    for tracks in stitching.joined_by_shot(tracklets, shots, vocabulary):
        at_seam = [
            track
            for track in tracks
            if any(track.start_s - EDGE_S < seam_s < track.end_s + EDGE_S for seam_s in seams_s)
        ]
        sitters |= {track.best.key for track in [*pruning.prune(tracks, vocabulary), *at_seam]}
    return sitters


def sketch(tracklet: Tracklet, view: BestView) -> Portrait:
    return Portrait(replace(tracklet, best_quality=view.quality * PASSED_OVER), view.thumbnail())


def portray(tracklet: Tracklet, view: BestView, encoder: Encoder, costs: Costs) -> Portrait:
    with costs.of("mask"):
        box, neighbours = (boxes.within(some, view.region) for some in (view.box, view.neighbours))
        in_crop = object_mask(view.picture, box, neighbours, view.background)
        frame = np.tile(view.region[:2], 2) + in_crop.frame_xyxy * np.tile(
            boxes.sizes(view.region), 2
        )
        mask = Mask(frame, in_crop.pixels)
        outlined = replace(tracklet, outline_xy=mask.outline_xy, mask_area=mask.area)
    with costs.of("embed"):
        look = object_look(encoder, view, mask)
    return Portrait(outlined, view.thumbnail(), mask.encode(), look)
