"""Foreground that stays: things put down or taken away, and ghosts in the first background."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Image, StillBlob
from vidkg.vision import blobs
from vidkg.vision.samples import Sample

SHORTEST_S = 5.0
HIDDEN_S = 10.0  # passers-by may cover it for this long
GHOST_EDGES = 0.8


@dataclass(eq=False)
class _Watched:
    box: Floats
    added: bool
    look: Image
    before: Image
    start_s: float
    end_s: float


class StillWatcher:
    """Follows each blob by its look, so that it lasts after the background has learned it."""

    def __init__(self) -> None:
        self.finished: list[StillBlob] = []
        self._watched: list[_Watched] = []

    def watch(
        self,
        window: Sequence[Sample],
        picture: Image,
        background: Image,
        standing: Flags,
        tracked: Flags,
    ) -> Flags:
        """Of the pixels that stood through a window, those that are a ghost or only relit."""
        now_s = window[-1].time_s
        for blob in self._watched:
            crop = picture[boxes.pixel_slices(blob.box, picture.shape)]
            if cv2.norm(crop, blob.look, cv2.NORM_L1) < 0.6 * cv2.norm(
                crop, blob.before, cv2.NORM_L1
            ):
                blob.end_s = now_s
        self.close(now_s - HIDDEN_S)

        mask = blobs.cleaned(standing)
        ghosts = np.zeros_like(standing)
        for box, where in blobs.components(mask):
            around = boxes.pixel_slices(boxes.grown(box, 0.3), mask.shape)
            if tracked[where].mean() > 0.8:
                continue
            relit = blobs.only_relit(picture[where], background[where])
            edges = blobs.edge_ratio(picture[around], background[around], mask[around])
            if relit or edges < GHOST_EDGES:
                ghosts[around] |= cv2.dilate(mask[around], np.ones((3, 3), np.uint8)) > 0
            if not relit and not any(boxes.share_inside(box, b.box) > 0.3 for b in self._watched):
                look, before = picture[where].copy(), background[where].copy()
                self._watched.append(
                    _Watched(box, edges > 1, look, before, window[0].time_s, now_s)
                )
        return ghosts

    def close(self, unseen_since_s: float = np.inf) -> None:
        for blob in self._watched:
            if blob.end_s < unseen_since_s and blob.end_s - blob.start_s >= SHORTEST_S:
                x0, y0, x1, y1 = blob.box.tolist()
                self.finished.append(
                    StillBlob(blob.start_s, blob.end_s, (x0, y0, x1, y1), blob.added)
                )
        self._watched = [blob for blob in self._watched if blob.end_s >= unseen_since_s]
