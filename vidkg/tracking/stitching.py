"""Joining tracklets into objects: across occlusions, spans and consecutive files."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Analysis, Flags, Floats, Shot, Track, Tracklet, Vocabulary
from vidkg.core.track_table import TrackTable
from vidkg.tracking import continuity, parked, pruning
from vidkg.tracking.assignment import best_pairs
from vidkg.tracking.continuity import Ends, seen_s

# The sure joins come first, and give the doubtful ones longer tracks to be judged by.
ROUNDS = (2.0, 4.5)
PAIRS_AT_ONCE = 5_000
ON_COURSE = 0.6  # overlap of a carried box with the straight line between two detections


def stitch(analysis: Analysis, vocabulary: Vocabulary) -> list[Track]:
    """The objects of one video, in order of appearance."""
    shots = joined_by_shot(analysis.tracklets, analysis.shots, vocabulary)
    return [track for tracks in shots for track in pruning.prune(tracks, vocabulary)]


def joined_by_shot(
    tracklets: Sequence[Tracklet], shots: Sequence[Shot], vocabulary: Vocabulary
) -> Iterator[list[Track]]:
    cuts_s = [shot.start_s for shot in shots if shot.opening != "start"]
    by_shot: defaultdict[int, list[Tracklet]] = defaultdict(list)
    for part in sorted(tracklets, key=lambda part: (part.times_s[0], part.key)):
        by_shot[bisect_right(cuts_s, part.times_s[0])].append(part)
    for parts in by_shot.values():
        tracks = [assemble(own) for own in parked.gather(parts, shots, vocabulary)]
        for most_cost in ROUNDS:
            tracks = _joined(tracks, _match(tracks, tracks, 0.0, 0.0, most_cost, vocabulary))
        yield tracks


def continuations(
    earlier: Sequence[Track], later: Sequence[Track], offset_s: float, vocabulary: Vocabulary
) -> list[tuple[int, int]]:
    """Which track of a file continues which of the file before, which began `offset_s` earlier."""
    if not earlier or not later:
        return []
    overlap_s = max(max(track.end_s for track in earlier) - offset_s, 0) + 0.1
    return list(_match(earlier, later, offset_s, overlap_s, ROUNDS[-1], vocabulary).items())


def chain(tracks: Sequence[Track], offsets_s: Sequence[float]) -> Track:
    """One object's tracks in consecutive files, as one track on the first file's clock."""
    pieces = list(zip(tracks, offsets_s, strict=True))
    parts = [
        replace(part, times_s=part.times_s + offset_s, best_time_s=part.best_time_s + offset_s)
        for track, offset_s in pieces
        for part in track.parts
    ]
    times_s = np.concatenate([track.times_s + offset_s for track, offset_s in pieces])
    return _track(parts, times_s, np.concatenate([track.boxes_xyxy for track in tracks]))


def assemble(parts: Sequence[Tracklet]) -> Track:
    """Between two parts, carried boxes stay only while they are on course for the other part."""
    if len(parts) == 1:
        return _track(parts, parts[0].times_s, parts[0].boxes_xyxy)
    kept = [np.ones(len(part.times_s), bool) for part in parts]
    for index, (before, after) in enumerate(pairwise(parts)):
        last_s, first_s = seen_s(before)[-1], seen_s(after)[0]
        ends = np.array([_box_at(before, last_s), _box_at(after, first_s)])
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


def _box_at(part: Tracklet, time_s: float) -> Floats:
    box: Floats = part.boxes_xyxy[np.abs(part.times_s - time_s).argmin()]
    return box


def _on_course(part: Tracklet, ends_s: tuple[float, float], ends: Floats) -> Flags:
    line = np.stack([np.interp(part.times_s, ends_s, side) for side in ends.T], axis=1)
    return boxes.iou(part.boxes_xyxy, line) > ON_COURSE


def _joined(tracks: Sequence[Track], following: dict[int, int]) -> list[Track]:
    joined = []
    for first in sorted(set(range(len(tracks))) - set(following.values())):
        parts, index = [*tracks[first].parts], first
        while index in following:
            index = following[index]
            parts += tracks[index].parts
        joined.append(tracks[first] if index == first else assemble(parts))
    return joined


def _match(
    earlier: Sequence[Track],
    later: Sequence[Track],
    offset_s: float,
    overlap_s: float,
    most_cost: float,
    vocabulary: Vocabulary,
) -> dict[int, int]:
    before = TrackTable(earlier)
    after = before if later is earlier else TrackTable(later)
    ends = Ends.of(earlier, before, -1, 0.0, vocabulary)
    starts = Ends.of(later, after, 0, offset_s, vocabulary)
    order = np.argsort(starts.times_s[:, 0], kind="stable")
    first_seen_s = starts.times_s[order, 0]
    reach_s = np.where(ends.standing, continuity.PARKED_S, continuity.OCCLUDED_S)
    lows = np.searchsorted(first_seen_s, ends.times_s[:, 0] - overlap_s, "right")
    highs = np.maximum(np.searchsorted(first_seen_s, ends.times_s[:, 1] + reach_s), lows)
    own = np.arange(len(earlier))
    edges = []
    for batch in np.array_split(own, min(1 + (highs - lows).sum() // PAIRS_AT_ONCE, len(own))):
        rows = np.repeat(batch, (highs - lows)[batch])
        columns = np.concatenate([order[lows[row] : highs[row]] for row in batch])
        coincidences = continuity.coincidences(before, rows, after, columns, offset_s)
        cost = continuity.costs(ends[rows], starts[columns], coincidences)
        edges.append((rows[cost < most_cost], columns[cost < most_cost], cost[cost < most_cost]))
    rows, columns, cost = map(np.concatenate, zip(*edges, strict=True))
    return best_pairs(rows, columns, most_cost - cost)
