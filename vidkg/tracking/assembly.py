"""One track from the pieces of one object."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Flags, Floats, Track, Tracklet
from vidkg.tracking import classes
from vidkg.tracking.continuity import seen_s

ON_COURSE = 0.6  # overlap of a carried box with the straight line between two detections


def chain(tracks: Sequence[Track], offsets_s: Sequence[float]) -> Track:
    """One object's tracks in consecutive files, as one track on the first file's clock."""
    pieces = list(zip(tracks, offsets_s, strict=True))
    parts = [
        replace(part, times_s=part.times_s + offset_s, best_time_s=part.best_time_s + offset_s)
        for track, offset_s in pieces
        for part in track.parts
    ]
    times_s = np.concatenate([track.times_s + offset_s for track, offset_s in pieces])
    whole = _track(parts, times_s, np.concatenate([track.boxes_xyxy for track in tracks]))
    return classes.pooled(whole, tracks)


def assemble(parts: Sequence[Tracklet]) -> Track:
    """Between two parts, carried boxes stay only while they are on course for the other part."""
    if len(parts) == 1:
        return _track(parts, parts[0].times_s, parts[0].boxes_xyxy)
    kept = [np.ones(len(part.times_s), bool) for part in parts]
    for index, (before, after) in enumerate(pairwise(parts)):
        last_s, first_s = seen_s(before)[-1], seen_s(after)[0]
        ends = np.array([before.box_at(last_s), after.box_at(first_s)])
        middle_s = max((last_s + first_s) / 2, last_s)
        tail, head = (_on_course(part, (last_s, first_s), ends) for part in (before, after))
        kept[index] &= (before.times_s <= last_s) | (tail & (before.times_s <= middle_s))
        kept[index + 1] &= (after.times_s >= first_s) | (head & (after.times_s > middle_s))
    times_s = np.concatenate([part.times_s[own] for part, own in zip(parts, kept, strict=True)])
    path = np.concatenate([part.boxes_xyxy[own] for part, own in zip(parts, kept, strict=True)])
    return _track(parts, times_s, path)


def _track(parts: Sequence[Tracklet], times_s: Floats, path: Floats) -> Track:
    rising = np.concatenate([[True], times_s[1:] > np.maximum.accumulate(times_s)[:-1]])
    votes: Counter[str] = Counter()
    for part in parts:
        votes.update(part.votes)
    concept = max(sorted(votes), key=lambda name: (name != UNKNOWN, votes[name]))
    named = [part for part in parts if UNKNOWN not in part.votes] or parts
    # Pieces in which it was half hidden do not count against an object.
    weights = [len(seen_s(part)) * part.confidence**30 + 1e-9 for part in named]
    confidence = sum(w * part.confidence for w, part in zip(weights, named, strict=True)) / sum(
        weights
    )
    return Track(tuple(parts), times_s[rising], path[rising], concept, confidence)


def _on_course(part: Tracklet, ends_s: tuple[float, float], ends: Floats) -> Flags:
    line = np.stack([np.interp(part.times_s, ends_s, side) for side in ends.T], axis=1)
    return boxes.iou(part.boxes_xyxy, line) > ON_COURSE
