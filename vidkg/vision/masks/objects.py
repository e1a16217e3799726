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
from vidkg.vision.masks.mask import Mask, bounds_px, box_window, window_frame
from vidkg.vision.masks.supervoxels import supervoxels
from vidkg.vision.optical_flow import Field, centrality, dense_flow, own_speed, resampled

MARGIN = 0.2  # around the box, in box sizes
MOST_PIXELS = 96 * 96  # larger crops are reduced
SPACE, HIGHER_ORDER, TOLERANCE = 2.5, 0.4, 0.3
SKETCH_BLUR_PX = 4.0
SCENE_VARIANCE = 40.0
SURE_ODDS = 3.0  # no single cue counts for more

FLOW_PIXELS = 320 * 180
LEAST_SPEED_PX = 0.5
STANDS_OUT = 6.0  # its speed over the rest of the picture's, which parallax raises too
LEAST_SHARE, MOST_SHARE = 0.004, 0.5  # of the picture
MOST_AT_BORDER = 0.12  # of its outline; near things that the camera passes run out of the picture
MOST_NAMED = 0.3  # the share of it that may lie in the detector's boxes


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
    """Returns the object's pixels, from its log odds and colours learned from the crop itself."""
    bins = colour_bins(crop)

    def odds_given(inside: Flags) -> Field:
        likelihoods = [colour_density(bins[side]) for side in (inside, ~inside)]
        colour = np.log(likelihoods[0] / likelihoods[1]).clip(-SURE_ODDS, SURE_ODDS)
        return np.asarray(prior + colour[bins], np.float32)

    # For learning the colours, a blur does as well as a first cut.
    odds = odds_given(cv2.GaussianBlur(odds_given(prior > 0), (0, 0), SKETCH_BLUR_PX) > 0)
    pairwise = contrast_weights(crop, SPACE, floor=0.05)
    cliques = robust_cliques(supervoxels(crop), HIGHER_ORDER, TOLERANCE)
    return cut(Energy(np.stack([odds, np.zeros_like(odds)]), pairwise, cliques)).astype(bool)


def main_mover(before: Image, picture: Image, after: Image, named_xyxy: Floats) -> Mask | None:
    """What clearly moves against the camera's own motion, unless the named boxes cover it.

    `before` and `after` are about a tenth of a second away, or less.
    """
    size = fit_area(picture.shape[1::-1], FLOW_PIXELS)
    earlier, now, later = (resized(image, size) for image in (before, picture, after))
    speed = np.minimum(*(own_speed(dense_flow(now, other)) for other in (earlier, later)))
    vote = speed * centrality(*speed.shape)
    vote /= np.percentile(vote, 99.5) + 1e-3
    mover = _strongest_part(vote)
    if not _is_an_object(mover, speed):
        return None
    named = np.zeros_like(mover)
    for box in named_xyxy:
        named[box_window(box * np.tile(size, 2), named.shape)] = True
    if named[mover].mean() > MOST_NAMED:
        return None

    window = box_window(bounds_px(mover), mover.shape, MARGIN)
    frame = window_frame(window, mover.shape)
    crop = picture[box_window(frame * np.tile(picture.shape[1::-1], 2), picture.shape)]
    crop = resized(crop, fit_area(crop.shape[1::-1], MOST_PIXELS))
    pixels = refined(crop, 5 * (resampled(vote[window], crop.shape).clip(0, 1) - 0.45))
    return Mask(frame, pixels if pixels.any() else mover[window])


def _strongest_part(vote: Field) -> Flags:
    _, parts = cv2.connectedComponents((vote > 0.35).astype(np.uint8))
    strengths = np.bincount(parts.ravel(), vote.ravel(), minlength=2)
    strongest: Flags = parts == 1 + strengths[1:].argmax()
    return strongest


def _is_an_object(mover: Flags, speed: Field) -> bool:
    if not LEAST_SHARE < mover.mean() < MOST_SHARE:
        return False
    at_border = mover.sum() - mover[1:-1, 1:-1].sum()
    left, top, right, bottom = bounds_px(mover)
    own, others = float(np.median(speed[mover])), float(np.percentile(speed[~mover], 60))
    framed = at_border < MOST_AT_BORDER * 2 * (right - left + bottom - top)
    return bool(framed and own > max(LEAST_SPEED_PX, STANDS_OUT * others))
