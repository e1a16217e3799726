"""Dropping the tracks that are not objects of their own: doubtful ones, doubles and parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from vidkg.perception import boxes
from vidkg.perception.continuity import seen_s
from vidkg.perception.parked import PARKED_MIN_S
from vidkg.records import UNKNOWN, Concept, Flags, Floats, Track, Vocabulary

# The detector's scores run high. What stands still, or is seen once, has no other support.
SURE_MOVING, SURE_STANDING, SURE_AT_ONCE = 0.97, 0.98, 0.993
FAST_TRAVEL = 3.0
MOVING_TRAVEL = 0.5  # box sizes
SURE_DRIVING, SURE_PARKED = 0.92, 0.95
DRIVING_TRAVEL, DRIVING_DETECTIONS = 1.5, 5
DOUBLE_OVERLAP, DOUBLE_INSIDE = 0.5, 0.85
DOUBLE_SHARE = 0.7  # of its time
ATTACHED_TRAVEL, ATTACHED_INSIDE, ATTACHED_SHARE = 1.0, 0.33, 0.8
GLIMPSES, TOWED_INSIDE = 3, 0.1  # a car and its trailer are seen apart only now and then
PART_SHARE = 0.4
VAST = 50  # something that stands and is this much larger is only the backdrop
BORROWED_OVERLAP = 0.35


def prune(tracks: Sequence[Track], vocabulary: Vocabulary) -> list[Track]:
    credible = [track for track in tracks if _credible(track) or _proven(track, vocabulary)]
    if not credible:
        return []
    # Rectangles in time and x find the few tracks that can touch each other.
    reach = np.array(
        [(t.start_s, t.boxes_xyxy[:, 0].min(), t.end_s, t.boxes_xyxy[:, 2].max()) for t in credible]
    )
    rectangles = shapely.box(*reach.T)
    tree = shapely.STRtree(rectangles)
    concepts = [vocabulary.concepts[track.concept] for track in credible]
    kept: dict[int, Track] = {}

    def nearby(index: int) -> list[tuple[Track, Concept]]:
        touching = sorted(tree.query(rectangles[index]).tolist())
        return [(kept[i], concepts[i]) for i in touching if i in kept and i != index]

    for index in sorted(range(len(credible)), key=lambda index: -_strength(credible[index])):
        track, concept, others = credible[index], concepts[index], nearby(index)
        if track.concept == UNKNOWN:
            drop = _is_part(track, [t for t, c in others if c.mobile or c.name == UNKNOWN])
        else:
            kin = [t for t, c in others if c.family == concept.family]
            drop = _is_double(track, kin) or (concept.rigid and _is_attached(track, kin))
            if concept.mobile and not concept.rigid:
                drop |= _is_aboard(track, [t for t, c in others if c.rigid and c.name != UNKNOWN])
        if not drop:
            kept[index] = track
    return [
        _without_borrowed_ends(kept[index], [t for t, c in nearby(index) if c.mobile])
        for index in sorted(kept)
    ]


def _detections(track: Track) -> int:
    return sum(int(np.count_nonzero(part.detected)) for part in track.parts)


def _strength(track: Track) -> float:
    if track.concept == UNKNOWN:
        return float(np.median(boxes.areas(track.boxes_xyxy))) - 1
    return (_detections(track) + 1) * track.confidence**20


def _credible(track: Track) -> bool:
    if track.concept == UNKNOWN:
        return True
    travel = boxes.travel(track.boxes_xyxy)
    if travel > MOVING_TRAVEL:
        supported = _detections(track) > 1 or travel > FAST_TRAVEL
        return track.confidence >= (SURE_MOVING if supported else SURE_AT_ONCE)
    return track.confidence >= SURE_STANDING and (
        _detections(track) > 1 or track.confidence > 0.997
    )


def _proven(track: Track, vocabulary: Vocabulary) -> bool:
    """Small and half-hidden vehicles score lower, but drive a long way or stand a long time."""
    if not vocabulary.concepts[track.concept].rigid or _detections(track) < DRIVING_DETECTIONS:
        return False
    if boxes.travel(track.boxes_xyxy) > DRIVING_TRAVEL:
        return track.confidence >= SURE_DRIVING
    return track.end_s - track.start_s >= PARKED_MIN_S and track.confidence >= SURE_PARKED


def _present(other: Track, track: Track) -> Flags:
    return (other.start_s <= track.times_s) & (track.times_s <= other.end_s)


def _is_part(track: Track, others: Sequence[Track]) -> bool:
    """A limb, a shadow or a piece of something larger."""
    covered = np.zeros(len(track.times_s), bool)
    for other in others:
        around = boxes.grown(other.boxes_at(track.times_s), 0.25)
        near = boxes.share_inside(track.boxes_xyxy, around) > 0.4
        holds = boxes.share_inside(around, track.boxes_xyxy) > 0.4
        vast = boxes.areas(around) > VAST * boxes.areas(track.boxes_xyxy)
        backdrop = vast & (boxes.travel(other.boxes_xyxy) < 0.1)
        covered |= _present(other, track) & (near | holds) & ~backdrop
    return bool(covered.mean() > PART_SHARE)


def _is_double(track: Track, others: Sequence[Track]) -> bool:
    covered = np.zeros(len(track.times_s), bool)
    for other in others:
        path = other.boxes_at(track.times_s)
        same = boxes.iou(track.boxes_xyxy, path) > DOUBLE_OVERLAP
        same |= boxes.share_inside(track.boxes_xyxy, path) > DOUBLE_INSIDE
        covered |= _present(other, track) & same
    return bool(covered.mean() > DOUBLE_SHARE)


def _is_attached(track: Track, others: Sequence[Track]) -> bool:
    """A lorry's load or a windscreen overlaps one vehicle all the way. Near views count most."""
    if boxes.travel(track.boxes_xyxy) < ATTACHED_TRAVEL:
        return False
    glimpsed = _detections(track) <= GLIMPSES
    share = ATTACHED_SHARE * (0.6 if glimpsed else 1)
    weights = boxes.areas(track.boxes_xyxy) * ~boxes.at_border(track.boxes_xyxy)
    for other in others:
        path = other.boxes_at(track.times_s)
        least = (
            TOWED_INSIDE if glimpsed and _keeps_pace(track.boxes_xyxy, path) else ATTACHED_INSIDE
        )
        attached = _present(other, track) & (boxes.share_inside(track.boxes_xyxy, path) > least)
        if weights[attached].sum() > share * weights.sum():
            return True
    return False


def _keeps_pace(path: Floats, other: Floats) -> bool:
    own, others = (boxes.centres(each[-1] - each[len(each) // 2]) for each in (path, other))
    return bool(np.hypot(*(own - others)) < 0.35 * np.hypot(*own))


def _is_aboard(track: Track, vehicles: Sequence[Track]) -> bool:
    """A driver behind the windscreen is not a pedestrian. A rider is as large as the cycle."""
    seen = np.isin(track.times_s, np.concatenate([seen_s(part) for part in track.parts]))
    for vehicle in vehicles if boxes.travel(track.boxes_xyxy) > ATTACHED_TRAVEL else ():
        path = vehicle.boxes_at(track.times_s)
        inside = boxes.share_inside(track.boxes_xyxy, boxes.grown(path, 0.2)) > DOUBLE_INSIDE
        inside &= _present(vehicle, track) & (4 * boxes.areas(track.boxes_xyxy) < boxes.areas(path))
        if inside[seen].all() and inside.mean() > 0.3 and boxes.travel(path) > MOVING_TRAVEL:
            return True
    return False


def _without_borrowed_ends(track: Track, others: Sequence[Track]) -> Track:
    """Beyond its detections, a box that runs into another object has been caught by it."""
    borrowed = np.zeros(len(track.times_s), bool)
    for other in others:
        path = other.boxes_at(track.times_s)
        caught = boxes.iou(track.boxes_xyxy, path) > BORROWED_OVERLAP
        if other.concept == track.concept:
            caught |= boxes.share_inside(track.boxes_xyxy, path) > DOUBLE_INSIDE
        first_s, last_s = seen_s(other.parts[0])[0], seen_s(other.parts[-1])[-1]
        borrowed |= (first_s <= track.times_s) & (track.times_s <= last_s) & caught
    before_s = track.times_s[borrowed & (track.times_s < seen_s(track.parts[0])[0])]
    after_s = track.times_s[borrowed & (track.times_s > seen_s(track.parts[-1])[-1])]
    own = (track.times_s > before_s.max(initial=-np.inf)) & (
        track.times_s < after_s.min(initial=np.inf)
    )
    return replace(track, times_s=track.times_s[own], boxes_xyxy=track.boxes_xyxy[own])
