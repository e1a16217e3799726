"""Dropping the tracks that are not objects of their own: doubtful ones, doubles and parts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import shapely

from vidkg.core import boxes
from vidkg.core.arrays import Rows, ranges
from vidkg.core.records import UNKNOWN, Flags, Floats, Track, Vocabulary
from vidkg.core.track_table import TrackTable
from vidkg.tracking.continuity import OCCLUDED_S, seen_s
from vidkg.tracking.parked import PARKED_MIN_S

# The detector's scores run high. What stands still, or is seen once, has no other support.
SURE_MOVING, SURE_STANDING, SURE_AT_ONCE = 0.97, 0.98, 0.993
MOVING_TRAVEL = 0.5  # box sizes
CROSSING_SHARE = 0.4  # of the picture, which is only a few sizes for something large
SURE_DRIVING, SURE_PARKED = 0.92, 0.95
DRIVING_TRAVEL, DRIVING_DETECTIONS = 1.5, 5
DOUBLE_OVERLAP, DOUBLE_INSIDE = 0.5, 0.85
DOUBLE_SHARE = 0.7  # of its time
ATTACHED_TRAVEL, ATTACHED_INSIDE, ATTACHED_SHARE = 1.0, 0.33, 0.8
GLIMPSES, TOWED_INSIDE = 3, 0.1  # a car and its trailer are seen apart only now and then
IN_LANE = 0.7  # the cosine between its course and the way to another vehicle
PART_SHARE = 0.4
VAST = 50  # something that stands and is this much larger is only the backdrop
BORROWED_OVERLAP = 0.35


def prune(tracks: Sequence[Track], vocabulary: Vocabulary) -> list[Track]:
    credible = [
        track
        for track in tracks
        if track.doubtful
        or (_credible(track) and not _flickers(track, vocabulary))
        or _proven(track, vocabulary)
    ]
    if not credible:
        return []
    crowd = _Crowd(credible)
    concepts = [vocabulary.concepts[track.concept] for track in credible]
    families = np.array([each.family for each in concepts])
    mobile, rigid, unnamed = np.array([(c.mobile, c.rigid, c.name == UNKNOWN) for c in concepts]).T
    kept = np.zeros(len(credible), bool)

    for index in sorted(range(len(credible)), key=lambda index: -_strength(credible[index])):
        track, concept, near = credible[index], concepts[index], crowd.near(index, kept)
        if track.concept == UNKNOWN:
            drop = _is_part(track, crowd.beside(track, near[mobile[near] | unnamed[near]]))
        else:
            kin = crowd.beside(track, near[families[near] == concept.family])
            drop = _is_double(track, kin) or (concept.rigid and _is_attached(track, kin))
            if concept.mobile and not concept.rigid:
                drop |= _is_aboard(track, [credible[i] for i in near[rigid[near] & ~unnamed[near]]])
        kept[index] = not drop
    movers = kept & mobile
    return [
        _without_borrowed_ends(track, crowd.beside(track, crowd.near(index, movers)))
        for index, track in enumerate(credible)
        if kept[index]
    ]


class _Crowd:
    """What is known of all the tracks, by column."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.paths = TrackTable.of(tracks)
        self.concepts = np.array([track.concept for track in tracks])
        self.seen_s = np.array([_seen_from_to_s(track) for track in tracks])
        self.travel = cache(lambda index: boxes.travel(tracks[index].boxes_xyxy))
        # Rectangles in time and x find the few tracks that can touch each other.
        reach = [
            (t.start_s, t.boxes_xyxy[:, 0].min(), t.end_s, t.boxes_xyxy[:, 2].max()) for t in tracks
        ]
        self._rectangles = shapely.box(*np.array(reach).T)
        self._tree = shapely.STRtree(self._rectangles)

    def near(self, index: int, among: Flags) -> Rows:
        touching = self._tree.query(self._rectangles[index])
        return np.asarray(touching[among[touching] & (touching != index)])

    def beside(self, track: Track, others: Rows) -> "_Beside":
        firsts = np.searchsorted(track.times_s, self.paths.starts_s[others])
        stops = np.searchsorted(track.times_s, self.paths.ends_s[others], "right")
        places, samples = ranges(firsts, stops)
        theirs = self.paths.boxes_at(others[places], track.times_s[samples])
        return _Beside(self, others, places, samples, track.boxes_xyxy[samples], theirs)


class _Beside(NamedTuple):
    """A track and others, with a row for each of its samples at which one of them is present."""

    crowd: _Crowd
    others: Rows  # in the crowd
    places: Rows  # of each row's other track, in `others`
    samples: Rows
    own: Floats
    theirs: Floats

    def share(self, track: Track, rows: Flags) -> float:
        """Of the track's samples that are in any of these rows."""
        return len(np.unique(self.samples[rows])) / len(track.times_s)


def _seen_from_to_s(track: Track) -> tuple[float, float]:
    return seen_s(track.parts[0])[0], seen_s(track.parts[-1])[-1]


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
        crosses = np.ptp(boxes.centres(track.boxes_xyxy), axis=0).max() > CROSSING_SHARE
        supported = _detections(track) > 1 or travel > boxes.FAST_TRAVEL or crosses
        return track.confidence >= (SURE_MOVING if supported else SURE_AT_ONCE)
    return track.confidence >= SURE_STANDING and (
        _detections(track) > 1 or track.confidence > 0.997
    )


def _flickers(track: Track, vocabulary: Vocabulary) -> bool:
    """Someone who stands is followed throughout. A post passes for a person only now and then."""
    concept = vocabulary.concepts[track.concept]
    if concept.rigid or not concept.mobile or track.confidence > SURE_AT_ONCE:
        return False
    followed_s = sum(part.times_s[-1] - part.times_s[0] for part in track.parts)
    return bool(track.end_s - track.start_s - followed_s > max(followed_s, 2 * OCCLUDED_S))


def _proven(track: Track, vocabulary: Vocabulary) -> bool:
    """Small and half-hidden vehicles score lower, but drive a long way or stand a long time."""
    if not vocabulary.concepts[track.concept].rigid or _detections(track) < DRIVING_DETECTIONS:
        return False
    if boxes.travel(track.boxes_xyxy) > DRIVING_TRAVEL:
        return track.confidence >= SURE_DRIVING
    return track.end_s - track.start_s >= PARKED_MIN_S and track.confidence >= SURE_PARKED


def _present(other: Track, track: Track) -> Flags:
    return (other.start_s <= track.times_s) & (track.times_s <= other.end_s)


def _is_part(track: Track, beside: _Beside) -> bool:
    """A limb, a shadow or a piece of something larger."""
    own, around = beside.own, boxes.grown(beside.theirs, 0.25)
    near, holds = boxes.share_inside(own, around) > 0.4, boxes.share_inside(around, own) > 0.4
    stands = np.array([*map(beside.crowd.travel, beside.others)]) < boxes.STITCHING_STILL_SIZES
    backdrop = (boxes.areas(around) > VAST * boxes.areas(own)) & stands[beside.places]
    return beside.share(track, (near | holds) & ~backdrop) > PART_SHARE


def _is_double(track: Track, beside: _Beside) -> bool:
    same = boxes.iou(beside.own, beside.theirs) > DOUBLE_OVERLAP
    same |= boxes.share_inside(beside.own, beside.theirs) > DOUBLE_INSIDE
    return beside.share(track, same) > DOUBLE_SHARE


def _is_attached(track: Track, beside: _Beside) -> bool:
    """A lorry's load or a windscreen overlaps one vehicle all the way. Near views count most."""
    glimpsed = _detections(track) <= GLIMPSES
    least = np.full(len(beside.others), ATTACHED_INSIDE)
    if glimpsed:
        least[_could_tow(track, beside)] = TOWED_INSIDE
    attached = boxes.share_inside(beside.own, beside.theirs) > least[beside.places]
    weights = boxes.areas(track.boxes_xyxy) * ~boxes.at_border(track.boxes_xyxy)
    by_other = np.bincount(beside.places[attached], weights[beside.samples[attached]])
    enough = ATTACHED_SHARE * (0.6 if glimpsed else 1) * weights.sum()
    return bool((by_other > enough).any()) and boxes.travel(track.boxes_xyxy) >= ATTACHED_TRAVEL


def _could_tow(track: Track, beside: _Beside) -> Flags:
    """Which are in its lane and keep pace with it, over the second half of the track."""
    ends = [len(track.times_s) // 2, -1]
    theirs = beside.crowd.paths.boxes_at(beside.others, track.times_s[ends, None])
    own, others = (boxes.centres(last - first) for first, last in (track.boxes_xyxy[ends], theirs))
    apart = boxes.centres(theirs[0] - track.boxes_xyxy[ends[0]])
    in_lane = np.abs(apart @ own) >= IN_LANE * np.hypot(*apart.T) * np.hypot(*own)
    return np.asarray(in_lane & (np.hypot(*(own - others).T) < 0.35 * np.hypot(*own)))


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


def _without_borrowed_ends(track: Track, beside: _Beside) -> Track:
    """Beyond its detections, a box that runs into another object has been caught by it."""
    others, times_s = beside.others[beside.places], track.times_s[beside.samples]
    caught = boxes.iou(beside.own, beside.theirs) > BORROWED_OVERLAP
    alike = (beside.crowd.concepts[beside.others] == track.concept)[beside.places]
    caught |= alike & (boxes.share_inside(beside.own, beside.theirs) > DOUBLE_INSIDE)
    from_s, to_s = beside.crowd.seen_s[others].T
    borrowed_s = times_s[caught & (from_s <= times_s) & (times_s <= to_s)]
    first_s, last_s = _seen_from_to_s(track)
    before_s, after_s = borrowed_s[borrowed_s < first_s], borrowed_s[borrowed_s > last_s]
    own = (track.times_s > before_s.max(initial=-np.inf)) & (
        track.times_s < after_s.min(initial=np.inf)
    )
    return replace(track, times_s=track.times_s[own], boxes_xyxy=track.boxes_xyxy[own])
