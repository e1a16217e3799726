"""From foreground pixels to boxes."""

from collections.abc import Iterator

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Image
from vidkg.jit import compiled

SMALLEST_SHARE = 2.5e-4  # of the picture: a person about a twentieth of its height
FEWEST_PX, ENOUGH_PX = 12, 20
_LOG_LEVELS = np.log(np.arange(256) + 16.0)


def cleaned(mask: Flags) -> Image:
    smooth = cv2.medianBlur(mask.view(np.uint8), 3)
    return np.asarray(
        cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), np.uint8
    )


def components(mask: Image) -> Iterator[tuple[Floats, tuple[slice, slice]]]:
    """The box and the pixel slices of each connected part that is not tiny."""
    height, width = mask.shape
    fewest_px = min(max(SMALLEST_SHARE * mask.size, FEWEST_PX), ENOUGH_PX)
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, across, down = cv2.boundingRect(contour)
        where = slice(y, y + down), slice(x, x + across)
        if across * down >= fewest_px and cv2.countNonZero(mask[where]) >= fewest_px:
            yield (
                np.array([x / width, y / height, (x + across) / width, (y + down) / height]),
                where,
            )


def merged(found: Floats) -> Floats:
    """Boxes that intersect, such as the roof and the bonnet of one car, become one."""
    while len(found) > 1:
        first, second = np.nonzero(np.triu(boxes.intersections(found[:, None], found) > 0, 1))
        if not len(first):
            break
        pair = [first[0], second[0]]
        found = np.vstack([np.delete(found, pair, axis=0), boxes.hull(found[pair])])
    return found


def only_relit(picture: Image, background: Image) -> bool:
    """Sunlight, a headlamp's beam or a shadow leaves the background's own pattern in place."""
    now, before = (cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY) for crop in (picture, background))
    return (
        _pattern_likeness(np.asarray(now, np.uint8), np.asarray(before, np.uint8), _LOG_LEVELS)
        > 0.6
    )


def edge_ratio(picture: Image, background: Image, mask: Image) -> float:
    """Above 1 the mask's outline is in the picture (something came), below 1 in the background."""
    kernel = np.ones((3, 3), np.uint8)
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, kernel)
    now, before = (
        sum(cv2.mean(cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, kernel), outline))
        for crop in (picture, background)
    )
    return (now + 1) / (before + 1)


@compiled
def _pattern_likeness(first: Image, second: Image, levels: Floats) -> float:
    """The correlation of the Laplacians of two grey pictures, mirrored at their edges."""
    height, width = first.shape
    joint = own = other = 0.0
    for y in range(height):
        up, down = min(abs(y - 1), height - 1), y + 1 if y + 1 < height else max(y - 1, 0)
        for x in range(width):
            left, right = min(abs(x - 1), width - 1), x + 1 if x + 1 < width else max(x - 1, 0)
            a, b = -4 * levels[first[y, x]], -4 * levels[second[y, x]]
            for row, column in ((up, x), (down, x), (y, left), (y, right)):
                a, b = a + levels[first[row, column]], b + levels[second[row, column]]
            joint, own, other = joint + a * b, own + a * a, other + b * b
    return float(joint / (np.sqrt(own * other) + 1e-9))
