"""The mask of one boxed object, in a few milliseconds."""

import cv2
import numpy as np

from vidkg.core.records import Flags, Floats, Image
from vidkg.media import fit_area
from vidkg.media.images import resized
from vidkg.vision.crf import Energy, contrast_weights, cut, robust_cliques
from vidkg.vision.masks.cues import (
    OBJECT_COLOUR,
    box_odds,
    colour_bins,
    colour_density,
    scene_density,
)
from vidkg.vision.masks.mask import Mask, box_window, window_frame
from vidkg.vision.masks.supervoxels import supervoxels
from vidkg.vision.optical_flow import Field, resampled

MARGIN = 0.2  # around the box, in box sizes
MOST_PIXELS = 96 * 96  # larger crops are reduced
SPACE, HIGHER_ORDER, TOLERANCE = 2.5, 0.4, 0.3
CUTS = 2
SCENE_VARIANCE = 40.0
SURE_ODDS = 3.0  # no single cue counts for more


def object_mask(
    picture: Image,
    box_xyxy: Floats,
    neighbours_xyxy: Floats,
    background: Image | None,
) -> Mask:
    """The pixels of the object in the box, without its shadow or the neighbours that it touches.

    `background` is the empty scene in register with the picture, of any size; None when the
    camera moves.
    """
    to_px = np.tile(picture.shape[1::-1], 2)
    window = box_window(box_xyxy * to_px, picture.shape, MARGIN)
    crop = picture[window]
    crop = resized(crop, fit_area(crop.shape[1::-1], MOST_PIXELS))
    frame = window_frame(window, picture.shape)

    def odds_in_crop(box: Floats) -> Field:
        inside = (box.reshape(2, 2) - frame[:2]) / (frame[2:] - frame[:2])
        return box_odds((inside * crop.shape[1::-1]).ravel(), crop.shape)

    prior = shape = odds_in_crop(box_xyxy)
    if background is not None:
        prior = prior + _change_odds(crop, background, frame, shape)
    middle = shape >= min(shape.max(), 0)
    for box in neighbours_xyxy:
        if (box[:2] < frame[2:]).all() and (box[2:] > frame[:2]).all():
            nearer = 0.4 if box[3] > box_xyxy[3] else -0.4  # whatever stands lower is in front
            theirs = odds_in_crop(box) + nearer > np.maximum(shape, -1.5)
            if theirs[middle].mean() < 0.6:  # else this is a part of it, such as a bag
                prior = np.where(theirs, np.minimum(prior, -0.5), prior)
    pixels = refined(crop, prior)
    if pixels.sum() < 0.2 * middle.sum():  # nothing sets it apart
        pixels = middle
    return Mask(frame, pixels)


def _change_odds(crop: Image, background: Image, frame_xyxy: Floats, shape: Field) -> Field:
    """Log odds of an object by comparison with the scene, at the background's own sharpness."""
    start_px, end_px = frame_xyxy.reshape(2, 2) * background.shape[1::-1]
    size = np.clip(np.round(end_px - start_px), 1, crop.shape[1::-1]).astype(int)
    step = (end_px - start_px) / size
    scene = cv2.warpAffine(
        background,
        np.column_stack([np.diag(step), start_px + step / 2 - 0.5]),
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    seen = np.asarray(cv2.resize(crop, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    around = resampled(shape, seen.shape) < -SURE_ODDS
    gain = np.median((seen[around] + 8.0) / (scene[around] + 8.0)) if around.any() else 1.0
    lit = np.asarray(cv2.convertScaleAbs(scene, alpha=float(gain)), np.uint8)
    colour, _ = scene_density(seen, lit, np.full(seen.shape[:2], SCENE_VARIANCE, np.float32))
    coarse = (OBJECT_COLOUR - colour).clip(-SURE_ODDS, SURE_ODDS)
    if coarse.size < shape.size / 2:  # a coarse pixel on an edge cannot say where the edge is
        coarse = np.minimum(coarse, np.maximum(cv2.erode(coarse, np.ones((3, 3))), 0))
    odds = resampled(coarse, shape.shape)
    # An object that has stood long enough is part of the background.
    stands_out = (odds[shape >= min(shape.max(), 0)] > 0.1 - SURE_ODDS).mean() > 0.4
    return odds if stands_out else np.zeros_like(odds)


def refined(crop: Image, prior: Field) -> Flags:
    """Iterated cuts from log odds of the object, with colours learned from the crop itself."""
    pairwise = contrast_weights(crop, SPACE, floor=0.05)
    cliques = robust_cliques(supervoxels(crop), HIGHER_ORDER, TOLERANCE)
    bins = colour_bins(crop)
    inside: Flags = prior > 0
    for _ in range(CUTS):
        likelihoods = [colour_density(bins[side]) for side in (inside, ~inside)]
        odds = prior + np.log(likelihoods[0] / likelihoods[1]).clip(-SURE_ODDS, SURE_ODDS)[bins]
        unary = np.stack([odds, np.zeros_like(odds)]).astype(np.float32)
        inside = cut(Energy(unary, pairwise, cliques)).astype(bool)
    return inside
