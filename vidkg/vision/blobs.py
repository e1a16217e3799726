"""From foreground pixels to boxes."""

from collections.abc import Iterator

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Image

SMALLEST_SHARE = 2.5e-4  # of the picture: a person about a twentieth of its height


def cleaned(mask: Flags) -> Image:
    smooth = cv2.medianBlur(mask.view(np.uint8), 3)
    return np.asarray(
        cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), np.uint8
    )


def components(mask: Image) -> Iterator[tuple[Floats, tuple[slice, slice]]]:
    """The box and the pixel slices of each connected part that is not tiny."""
    height, width = mask.shape
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, across, down = cv2.boundingRect(contour)
        where = slice(y, y + down), slice(x, x + across)
        if cv2.countNonZero(mask[where]) >= max(SMALLEST_SHARE * mask.size, 12):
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
    now, before = (cv2.Laplacian(_log_grey(crop), cv2.CV_32F) for crop in (picture, background))
    return float(np.vdot(now, before)) > 0.6 * float(np.linalg.norm(now) * np.linalg.norm(before))


def edge_ratio(picture: Image, background: Image, mask: Image) -> float:
    """Above 1 the mask's outline is in the picture (something came), below 1 in the background."""
    kernel = np.ones((3, 3), np.uint8)
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, kernel)
    now, before = (
        sum(cv2.mean(cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, kernel), outline))
        for crop in (picture, background)
    )
    return (now + 1) / (before + 1)


def _log_grey(crop: Image) -> Floats:
    return np.log(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32) + 16)
