"""Which objects a frame may hold: tracked ones, and blobs that the tracks missed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np
from scipy import ndimage

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Floats, Image, Track
from vidkg.segmentation.scene import Backdrop, shadow_grounds
from vidkg.vision import blobs

TRAVEL = 0.3  # in box sizes: an object that ranges less has not moved
THERE_AND_BACK = 1.5  # the same, for one that mostly stands where it begins and ends
STIRS = 0.1  # in box sizes: it has begun to move
SMOOTHING_S = 1.0  # takes a shaking camera, and a box that jumps, out of a path
STANDS_S = 3.0  # an object that stands for longer when first seen is part of the scene till it goes
SLACK_S = 0.04  # tracks are sampled more sparsely than frames
GHOST_EDGES = 0.8  # a blob's outline in the picture, over that in the background
LEAST_HEIGHT = 0.4  # of a stray blob, against the objects that pass there
UNCHANGED = 0.75  # correlation between two pictures of one place
MAP_SIDE = 48


@dataclass(frozen=True, eq=False)
class Candidate:
    number: int  # the same in every frame of a track; 0 for a blob that has none
    concept: str
    box_xyxy: Floats
    reach_xyxy: Floats  # the box, and the foreground that it touches
    odds: float = 0.0  # log odds of this concept against others that claim the same pixels
    waiting: bool = False  # it has yet to move, so its pixels are reported as background


class CandidateSource(Protocol):
    def occupied(self, time_s: float) -> Floats:
        """Boxes under which the scene cannot be seen."""

    def candidates(self, time_s: float, found_xyxy: Floats) -> list[Candidate]:
        """`found_xyxy` holds the frame's foreground blobs."""


class TrackCandidates:
    """The tracks of a stretch that count, and where their concepts are usually found."""

    def __init__(
        self, tracks: Sequence[tuple[int, Track]], shape: tuple[int, ...], fixed: bool
    ) -> None:
        self._shape = shape
        self._tracks = [
            (number, track, from_s)
            for number, track in tracks
            if (from_s := _sets_off_s(track) if fixed else track.start_s) is not None
        ]
        self._places = _Places()
        for _, track, _ in self._tracks:
            if track.concept != UNKNOWN:
                for box in track.boxes_at(np.linspace(track.start_s, track.end_s, 30)):
                    self._places.add_box(track.concept, box)

    def occupied(self, time_s: float) -> Floats:
        seen = [t for _, t, _ in self._tracks if t.start_s - SLACK_S <= time_s <= t.end_s + SLACK_S]
        return np.array([track.boxes_at(np.array(time_s)) for track in seen]).reshape(-1, 4)

    def candidates(self, time_s: float, found_xyxy: Floats) -> list[Candidate]:
        tracked = []
        for number, track, from_s in self._tracks:
            if track.start_s - SLACK_S <= time_s <= track.end_s + SLACK_S:
                box = track.boxes_at(np.array(time_s))
                odds = -1.0 if track.concept == UNKNOWN else 0.0
                waiting = time_s < from_s - SLACK_S
                tracked.append(Candidate(number, track.concept, box, box, odds, waiting))
        loose, grounds = [], shadow_grounds(self.occupied(time_s), self._shape)
        for blob in found_xyxy:
            touched = [
                i for i, c in enumerate(tracked) if boxes.intersections(c.box_xyxy, blob) > 0
            ]
            for index in touched:
                reach = boxes.hull(np.stack([tracked[index].reach_xyxy, blob]))
                tracked[index] = replace(tracked[index], reach_xyxy=reach)
            in_shadow = (boxes.share_inside(blob, grounds) > 0.9).any()
            if not (touched or in_shadow) and (concept := self._places.usual(blob)):
                loose.append(Candidate(0, concept, blob, blob))
        return tracked + loose


class _Places:
    """How often each concept has been seen in each part of the picture, and how tall."""

    def __init__(self) -> None:
        self._maps: dict[str, Floats] = {}

    def add_box(self, concept: str, box_xyxy: Floats) -> None:
        seen = self._maps.setdefault(concept, np.zeros((MAP_SIDE, MAP_SIDE, 2)))
        seen[boxes.pixel_slices(box_xyxy, seen.shape)] += 1, boxes.sizes(box_xyxy)[1]

    def usual(self, blob_xyxy: Floats) -> str | None:
        """The commonest concept there, of those that the blob is tall enough to be."""
        where = boxes.pixel_slices(blob_xyxy, (MAP_SIDE, MAP_SIDE))
        counts = {}
        for concept, seen in self._maps.items():
            count, heights = seen[where].sum((0, 1))
            tall = boxes.sizes(blob_xyxy)[1] * count > LEAST_HEIGHT * heights
            if tall and np.mean(seen[where][..., 0] > 0) >= 0.5:
                counts[concept] = count
        return max(counts, key=counts.__getitem__, default=None)


def foreground_boxes(picture: Image, backdrop: Backdrop | None) -> Floats:
    """Blobs, but for patches of light and the ghosts of things that have gone."""
    if backdrop is None:
        return np.empty((0, 4))
    changed, found = blobs.cleaned(backdrop.changed & backdrop.known), []
    for box, where in blobs.components(changed):
        around = boxes.pixel_slices(boxes.grown(box, 0.2), changed.shape)
        edges = blobs.edge_ratio(picture[around], backdrop.picture[around], changed[around])
        if edges > GHOST_EDGES and not blobs.only_relit(picture[where], backdrop.picture[where]):
            found.append(box)
    return np.reshape(found, (-1, 4))


def really_moves(track: Track, pictures: Mapping[float, Image]) -> bool | None:
    """Whether the pixels move where the box does, as they do not when it hops between parked cars.

    `pictures` are by time. None if the box is in one place in all of them.
    """
    times_s = np.array([time_s for time_s in pictures if track.start_s <= time_s <= track.end_s])
    if len(times_s) < 2:
        return None
    path = track.boxes_at(times_s)
    apart = boxes.separation(path[:, None], path)
    if apart.max() < STIRS:
        return None
    ends = list(np.unravel_index(apart.argmax(), apart.shape))
    for box in path[ends]:
        crops = [pictures[t][boxes.pixel_slices(box, pictures[t].shape)] for t in times_s[ends]]
        if cv2.matchTemplate(crops[0], crops[1], cv2.TM_CCOEFF_NORMED)[0, 0] < UNCHANGED:
            return True
    return False


def _sets_off_s(track: Track) -> float | None:
    """From when a track counts on a fixed camera; None if it never moves."""
    duration_s = track.end_s - track.start_s
    width = len(track.times_s) * min(SMOOTHING_S / max(duration_s, 1e-6), 0.5)
    path = ndimage.median_filter(track.boxes_xyxy, (int(width) | 1, 1), mode="nearest")
    # A passing lorry can drag a parked car's box along, but the box then springs back.
    springs_back = (
        boxes.iou(path[0], path[-1]) > 0.7 and boxes.iou(path[0], np.median(path, 0)) > 0.7
    )
    if boxes.travel(path) < (THERE_AND_BACK if springs_back else TRAVEL):
        return None
    stirs_s = float(track.times_s[np.argmax(boxes.separation(path, path[0]) > STIRS)])
    return stirs_s - SMOOTHING_S if stirs_s - track.start_s > STANDS_S else track.start_s
