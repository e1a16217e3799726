"""Labels drawn on their frame."""

import zlib

import cv2
import numpy as np

from vidkg.masks.windows import bounds_px
from vidkg.records import Image
from vidkg.segmentation.labelled import LabelledFrame

TINT = 0.45


def overlaid(labelled: LabelledFrame) -> Image:
    """Each object tinted in its concept's colour, outlined and named."""
    picture = labelled.frame.bgr().copy()
    text_scale = max(picture.shape[0] / 1400, 0.3)
    for number, concept in labelled.concepts.items():
        pixels = labelled.objects == number
        if not pixels.any():
            continue
        colour = _colour(concept)
        picture[pixels] = (1 - TINT) * picture[pixels] + TINT * np.array(colour)
        edges = cv2.findContours(pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, edges, -1, (255, 255, 255), max(round(text_scale * 2), 1))
        left, top, _, _ = bounds_px(pixels).astype(int)
        corner = left, max(top - 3, round(30 * text_scale))
        cv2.putText(picture, concept, corner, cv2.FONT_HERSHEY_SIMPLEX, text_scale, colour)
    return picture


def _colour(concept: str) -> list[int]:
    hue = np.array([[[zlib.crc32(concept.encode()) % 180, 220, 255]]], np.uint8)
    return [int(level) for level in cv2.cvtColor(hue, cv2.COLOR_HSV2BGR).ravel()]
