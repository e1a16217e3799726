"""The main moving object in front of a moving camera, for when the detector has no name for it."""

import cv2
import numpy as np

from vidkg.core.records import Flags, Floats, Image
from vidkg.media import fit_area
from vidkg.media.images import resized
from vidkg.vision.masks.mask import Mask, bounds_px, box_window, window_frame
from vidkg.vision.masks.objects import MARGIN, MOST_PIXELS, refined
from vidkg.vision.optical_flow import Field, centrality, dense_flow, own_speed, resampled

FLOW_PIXELS = 320 * 180
LEAST_SPEED_PX = 0.5
STANDS_OUT = 6.0  # its speed over the rest of the picture's, which parallax raises too
LEAST_SHARE, MOST_SHARE = 0.004, 0.5  # of the picture
MOST_AT_BORDER = 0.12  # of its outline; near things that the camera passes run out of the picture
MOST_NAMED = 0.3  # the share of it that may lie in the detector's boxes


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
