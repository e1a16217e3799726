"""Geometry of boxes, whose last axis is x0, y0, x1, y1. Other axes broadcast."""

import numpy as np

from vidkg.core.records import Flags, Floats

WHOLE_PICTURE = np.array([0.0, 0.0, 1.0, 1.0])
AT_EDGE = 0.008
FAST_TRAVEL = 3.0  # box sizes; nothing but a real object gets so far
STILL_SIZES, STILL_WINDOW_S = 0.16, 2.0  # what stands still travels less than this in this long
STILL_SIZES_PER_S = STILL_SIZES / STILL_WINDOW_S
# Stitching's limit, for a second or a whole track. Stored libraries' object IRIs follow from it.
STITCHING_STILL_SIZES = 0.1
TINY = 1e-9


def sizes(boxes: Floats) -> Floats:
    return np.maximum(boxes[..., 2:] - boxes[..., :2], TINY)


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def feet(boxes: Floats) -> Floats:
    """The middle of the lower side, where an object meets the ground."""
    return np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], -1)


def areas(boxes: Floats) -> Floats:
    size = sizes(boxes)
    return size[..., 0] * size[..., 1]


def intersections(first: Floats, second: Floats) -> Floats:
    low = np.maximum(first[..., :2], second[..., :2])
    size: Floats = np.maximum(np.minimum(first[..., 2:], second[..., 2:]) - low, 0)
    return size[..., 0] * size[..., 1]


def iou(first: Floats, second: Floats) -> Floats:
    shared = intersections(first, second)
    return shared / (areas(first) + areas(second) - shared)


def share_inside(inner: Floats, outer: Floats) -> Floats:
    return intersections(inner, outer) / areas(inner)


def grown(boxes: Floats, share: float) -> Floats:
    """With a margin of that share of the box's size on each side."""
    margin = sizes(boxes) * share
    return np.concatenate([boxes[..., :2] - margin, boxes[..., 2:] + margin], axis=-1)


def within(boxes: Floats, region: Floats) -> Floats:
    """As fractions of the region."""
    return (boxes - np.tile(region[:2], 2)) / np.tile(sizes(region), 2)


def hull(boxes: Floats) -> Floats:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def at_border(boxes: Floats) -> Flags:
    return np.asarray(((boxes[..., :2] < AT_EDGE) | (boxes[..., 2:] > 1 - AT_EDGE)).any(axis=-1))


def separation(first: Floats, second: Floats) -> Floats:
    """The distance between centres, in box sizes."""
    offset = (centres(first) - centres(second)) / ((sizes(first) + sizes(second)) / 2)
    return np.hypot(offset[..., 0], offset[..., 1])


def growth(first: Floats, second: Floats) -> Floats:
    """How many times nearer an object has come. Where the edge cuts a box off, its object is at
    least as large as its more complete side says."""
    ratios = (sizes(second) / sizes(first)).clip(0.2, 5)
    leaves, enters = at_border(second), at_border(first)
    cut = np.where(leaves, ratios.max(axis=-1).clip(1), ratios.min(axis=-1).clip(0, 1))
    whole = np.sqrt(ratios[..., 0] * ratios[..., 1])
    return np.where(leaves & enters, 1.0, np.where(leaves | enters, cut, whole))


def progress(first: Floats, second: Floats, share_of_time: Floats) -> Floats:
    """The share of the way between two boxes that an object at a steady speed has gone.

    In perspective, most of the way in the picture is gone while it is near.
    """
    return share_of_time / (share_of_time + (1 - share_of_time) * growth(first, second))


def moved_sizes(moves: Floats, size: Floats) -> Floats:
    """How far a box has gone in its own sizes, from how far each side has. Opposite sides must both
    move, since one alone moves when something hides part of a standing object."""
    return np.asarray((np.minimum(moves[..., :2], moves[..., 2:]) / size).max(axis=-1))


def travel(path: Floats) -> float:
    """How far a path's box ranges, in box sizes."""
    return float(moved_sizes(np.ptp(path, axis=0), np.median(sizes(path), axis=0)))


def stands_still(path: Floats) -> bool:
    return travel(path) < STILL_SIZES


def pixel_slices(box: Floats, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns, at least one of each, that a box covers in an image of that shape."""
    height, width = shape[:2]
    x0, y0 = (
        min(max(round(box[0] * width), 0), width - 1),
        min(max(round(box[1] * height), 0), height - 1),
    )
    x1, y1 = min(round(box[2] * width), width), min(round(box[3] * height), height)
    return slice(y0, max(y1, y0 + 1)), slice(x0, max(x1, x0 + 1))
