"""Making one steady track of all the detections of a parked vehicle.

In a row of parked cars the detector's boxes wander, double up and drop out, and passers-by drag
them along. Judged one join at a time the pieces go astray; their place holds them together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats, Shot, Tracklet, Vocabulary

PARKED_MIN_S = 20.0
UNSEEN_S = 25.0  # after longer, it may be another vehicle, which stitching judges by its look
DWELL_S, DWELLING_SHARE = 3.0, 0.5
SAME_PLACE_OVERLAP, PART_INSIDE = 0.45, 0.55
STRAY_SIZES = 1.0  # a piece that is detected further off holds an arrival or a departure
STAYING_SHARE = 0.7


def gather(
    tracklets: Sequence[Tracklet], shots: Sequence[Shot], vocabulary: Vocabulary
) -> list[list[Tracklet]]:
    """The parts of each track, in time order. What is not parked stays a track of one part."""
    moving = [shot for shot in shots if shot.camera_moves]
    standing = [
        (part, place)
        for part in tracklets
        if vocabulary.concepts[max(part.votes, key=part.votes.__getitem__)].rigid
        and (place := _place(part)) is not None
        and not any(s.start_s < part.times_s[-1] and part.times_s[0] < s.end_s for s in moving)
    ]
    standing.sort(key=lambda each: (-int(each[0].detected.sum()), each[0].key))
    places = np.array([place for _, place in standing]).reshape(-1, 4)
    seen_s = np.array([part.times_s[part.detected][[0, -1]] for part, _ in standing]).reshape(-1, 2)
    # Traffic is glimpsed at one spot again and again, so only pieces that dwell prove parking.
    dwells = np.diff(seen_s)[:, 0] >= DWELL_S
    free = np.ones(len(standing), bool)
    found, taken = [], set()
    for seed in np.flatnonzero(dwells):
        if not free[seed]:
            continue
        there = boxes.iou(places, places[seed]) > SAME_PLACE_OVERLAP
        there = free & (there | (boxes.share_inside(places, places[seed]) > PART_INSIDE))
        start_s, end_s, dwelt_s = _spell(seen_s[there & dwells], seen_s[seed, 0])
        if dwelt_s >= max(PARKED_MIN_S, DWELLING_SHARE * (end_s - start_s)):
            there &= (seen_s[:, 1] >= start_s - DWELL_S) & (seen_s[:, 0] <= end_s + DWELL_S)
            free &= ~there
            parts = [standing[member][0] for member in np.flatnonzero(there)]
            taken.update(parts)
            found.append(list(_end_to_end(parts, places[seed])))
    found += [[part] for part in tracklets if part not in taken]
    return sorted(found, key=lambda parts: (parts[0].times_s[0], parts[0].key))


def _place(part: Tracklet) -> Floats | None:
    seen = part.boxes_xyxy[part.detected]
    if not len(seen) or boxes.separation(seen[0], seen[-1]) > STRAY_SIZES:
        return None
    place = np.median(seen, axis=0)
    stays = (boxes.iou(seen, place) > 0.4).mean() >= STAYING_SHARE
    return place if stays and boxes.separation(seen, place).max() <= STRAY_SIZES else None


def _spell(stretches_s: Floats, at_s: float) -> tuple[float, float, float]:
    """The start and end of the run of stretches that holds this moment, and how long they cover."""
    starts_s, ends_s = stretches_s[np.argsort(stretches_s[:, 0])].T
    ends_s = np.maximum.accumulate(ends_s)
    pauses_s = np.r_[0, np.maximum(starts_s[1:] - ends_s[:-1], 0)]
    spells = np.cumsum(pauses_s > UNSEEN_S)
    own = np.flatnonzero(spells == spells[np.searchsorted(starts_s, at_s)])
    start_s, end_s = starts_s[own[0]], ends_s[own[-1]]
    return start_s, end_s, end_s - start_s - pauses_s[own[1:]].sum()


def _end_to_end(parts: Sequence[Tracklet], place: Floats) -> Iterator[Tracklet]:
    """Each part goes on from where those before it end, and stands exactly in the place."""
    until_s = -np.inf
    for part in sorted(parts, key=lambda part: (part.times_s[0], part.key)):
        new = part.times_s > until_s
        if part.detected[new].any():
            until_s = part.times_s[-1]
            steady = np.tile(place, (int(new.sum()), 1))
            yield replace(
                part, times_s=part.times_s[new], boxes_xyxy=steady, detected=part.detected[new]
            )
