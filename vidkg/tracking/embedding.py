"""What is kept of a picture so that it can be recognised and searched without decoding again."""

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import SWATCH_PX, Embedding, Floats, Image
from vidkg.models import Encoder
from vidkg.models.encoder import quantised
from vidkg.tracking.best_view import BestView
from vidkg.vision.masks.mask import Mask

MARGIN = 0.1  # of the box on each side, in what the encoder sees
TILES = np.array([[x, y, x + 0.4, y + 0.55] for y in (0, 0.45) for x in (0, 0.3, 0.6)])
TILE_PATCHES = 30
SIDES_PX, PATCHES = (16, 64, 100, 300), (12, 24, 33, 100)  # and evenly in between


def object_look(encoder: Encoder, view: BestView, mask: Mask) -> Embedding:
    """The mask's frame is in fractions of the whole picture, as the view's box is."""
    around = boxes.within(boxes.grown(view.box, MARGIN), view.region)
    crop = view.picture[boxes.pixel_slices(around, view.picture.shape)]
    inside = Mask(boxes.within(mask.frame_xyxy, view.region).clip(0, 1), mask.pixels)
    covered = inside.drawn((4 * SWATCH_PX, 4 * SWATCH_PX))
    return Embedding(quantised(embed_object(encoder, crop)), swatch_of(view.picture, 255 * covered))


def embed_object(encoder: Encoder, crop: Image) -> Floats:
    """A small object has less to show, and is looked at more briefly."""
    side_px = (crop.shape[0] * crop.shape[1]) ** 0.5 / (1 + 2 * MARGIN)
    return encoder.embed_image(crop, round(np.interp(side_px, SIDES_PX, PATCHES)))


def scene_look(encoder: Encoder, picture: Image) -> Embedding:
    """A hedge or a sign is never tracked, and is lost in the whole picture, but fills a tile."""
    parts = (picture[boxes.pixel_slices(tile, picture.shape)] for tile in TILES)
    tiles = quantised(np.stack([encoder.embed_image(part, TILE_PATCHES) for part in parts]))
    whole = quantised(encoder.embed_image(picture))
    return Embedding(whole, swatch_of(picture, np.full((1, 1), 255)), tiles)


def swatch_of(picture: Image, opacity: np.ndarray) -> Image:
    planes = (
        cv2.resize(each.astype(np.uint8), (SWATCH_PX, SWATCH_PX), interpolation=cv2.INTER_AREA)
        for each in (picture, opacity)
    )
    return np.dstack(list(planes)).astype(np.uint8)
