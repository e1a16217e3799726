"""One track from the pieces of one object."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Track, Tracklet
from vidkg.tracking import classes
from vidkg.tracking.continuity import seen_s

FILL_STEP_S, NOTABLE_GROWTH = 0.2, 1.2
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
    confidence = max(track.confidence for track in tracks)
    return classes.pooled(replace(whole, confidence=confidence), tracks)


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
    return _track(parts, *_in_perspective(times_s, path))


def _track(parts: Sequence[Tracklet], times_s: Floats, path: Floats) -> Track:
    rising = np.concatenate([[True], times_s[1:] > np.maximum.accumulate(times_s)[:-1]])
    confidence = max(part.confidence for part in parts)  # until it is scored
    track = Track(tuple(parts), times_s[rising], path[rising], "", confidence)
    return replace(track, concept=track.detected_concept)


def _in_perspective(times_s: Floats, path: Floats) -> tuple[Floats, Floats]:
    """Fills the gaps in which an object comes nearer or recedes, where an even pace is wrong."""
    growth = np.abs(np.log(boxes.growth(path[:-1], path[1:])))
    gaps = (np.diff(times_s) > 2 * FILL_STEP_S) & (growth > np.log(NOTABLE_GROWTH))
    for at in np.flatnonzero(gaps)[::-1]:
        ends_s = times_s[at], times_s[at + 1]
        filled_s = np.linspace(*ends_s, min(round(np.ptp(ends_s) / FILL_STEP_S), 20) + 1)[1:-1]
        path = np.insert(path, at + 1, _between(ends_s, path[at : at + 2], filled_s), axis=0)
        times_s = np.insert(times_s, at + 1, filled_s)
    return times_s, path


def _on_course(part: Tracklet, ends_s: tuple[float, float], ends: Floats) -> Flags:
    return boxes.iou(part.boxes_xyxy, _between(ends_s, ends, part.times_s)) > ON_COURSE


def _between(ends_s: tuple[float, float], ends: Floats, times_s: Floats) -> Floats:
    done = boxes.progress(ends[0], ends[1], np.interp(times_s, ends_s, (0, 1)))
    return np.asarray(ends[0] + done[:, None] * (ends[1] - ends[0]))
