"""Joining tracklets into objects: across occlusions, spans and consecutive files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from vidkg.perception import boxes
from vidkg.records import UNKNOWN, Analysis, Floats, Track, Tracklet, Vocabulary

VERSION = 1

OCCLUDED_S = 4.0  # how long something that moves may be out of sight
PARKED_S = 150.0  # and something that stands, which a whole span may overlook
OVERLAP_S = 1.2  # the flow may carry two pieces of one object past each other
HEADING_S = 1.0  # the stretch from which an end's velocity is taken
STANDING_SPEED = 0.1  # box sizes a second
MOST_COST = 4.0
APPEARANCE_TOLERANCE = 0.05
OTHER_FAMILY_COST = 2.5
SURE_MOVING, SURE_STANDING, SURE_AT_ONCE = 0.9, 0.95, 0.98


@dataclass(frozen=True, eq=False)
class _Ends:
    """The first or the last moments of many pieces, by column."""

    times_s: Floats
    boxes: Floats
    velocities: Floats  # of the centre
    appearances: Floats
    families: np.ndarray[tuple[int, ...], np.dtype[np.str_]]


def stitch(analysis: Analysis, vocabulary: Vocabulary) -> list[Track]:
    """The objects of one video, in order of appearance."""
    openings_s = [shot.start_s for shot in analysis.shots[1:]]
    by_shot: dict[int, list[Track]] = {}
    for part in sorted(analysis.tracklets, key=lambda part: (part.times_s[0], part.key)):
        shot = int(np.searchsorted(openings_s, part.times_s[0], side="right"))
        by_shot.setdefault(shot, []).append(assemble([part]))
    tracks = []
    for pieces in by_shot.values():
        following = dict(continuations(pieces, pieces, 0.0, vocabulary))
        for index in sorted(set(range(len(pieces))) - set(following.values())):
            parts = [*pieces[index].parts]
            while index in following:
                index = following[index]
                parts += pieces[index].parts
            tracks.append(assemble(parts))
    return [track for track in tracks if _credible(track)]


def continuations(
    earlier: Sequence[Track], later: Sequence[Track], offset_s: float, vocabulary: Vocabulary
) -> list[tuple[int, int]]:
    """Which later track continues which earlier one. `offset_s` is added to the later times."""
    if not earlier or not later:
        return []
    ends, starts = _ends(earlier, -1, vocabulary), _ends(later, 0, vocabulary)
    starts = replace(starts, times_s=starts.times_s + offset_s)
    first_s = np.array([track.start_s for track in earlier])
    last_s = np.array([track.end_s for track in later]) + offset_s
    order = np.argsort(starts.times_s, kind="stable")
    reach_s = np.where(_standing(ends), PARKED_S, OCCLUDED_S)
    lows = np.searchsorted(starts.times_s[order], ends.times_s - OVERLAP_S)
    highs = np.searchsorted(starts.times_s[order], ends.times_s + reach_s)
    rows, columns, costs = [], [], []
    for row, (low, high) in enumerate(zip(lows, highs, strict=True)):
        near = order[low:high]
        near = near[(starts.times_s[near] > first_s[row]) & (last_s[near] > ends.times_s[row])]
        cost = _costs(ends, row, starts, near)
        rows.append(np.full(np.count_nonzero(cost < MOST_COST), row))
        columns.append(near[cost < MOST_COST])
        costs.append(cost[cost < MOST_COST])
    # Each earlier track also has a column of its own, which stands for no continuation.
    own = np.arange(len(earlier))
    graph = coo_array(
        (
            1 + np.concatenate([*costs, np.full(len(own), MOST_COST)]),
            (np.concatenate([*rows, own]), np.concatenate([*columns, own + len(later)])),
        )
    )
    pairs = zip(*min_weight_full_bipartite_matching(graph.tocsr()), strict=True)
    return [(int(row), int(column)) for row, column in pairs if column < len(later)]


def chain(tracks: Sequence[Track], offsets_s: Sequence[float]) -> Track:
    """One object's tracks in consecutive files, as one track on the first file's clock."""
    return assemble(
        [
            replace(part, times_s=part.times_s + offset_s, best_time_s=part.best_time_s + offset_s)
            for track, offset_s in zip(tracks, offsets_s, strict=True)
            for part in track.parts
        ]
    )


def assemble(parts: Sequence[Tracklet]) -> Track:
    """Where two parts overlap in time, each keeps its own half."""
    times_s, path = parts[0].times_s, parts[0].boxes_xyxy
    if len(parts) > 1:
        joins_s = [
            (a.times_s[-1] + b.times_s[0]) / 2 for a, b in zip(parts, parts[1:], strict=False)
        ]
        edges_s = np.maximum.accumulate([-np.inf, *joins_s, np.inf])
        own = [
            (p.times_s > edges_s[i]) & (p.times_s <= edges_s[i + 1]) for i, p in enumerate(parts)
        ]
        times_s = np.concatenate(
            [part.times_s[kept] for part, kept in zip(parts, own, strict=True)]
        )
        path = np.concatenate(
            [part.boxes_xyxy[kept] for part, kept in zip(parts, own, strict=True)]
        )
    votes = _total(part.votes for part in parts)
    concept = max(sorted(votes), key=lambda name: (name != UNKNOWN, votes[name]))
    weights = [np.count_nonzero(part.detected) + 0.01 for part in parts]
    confidence = sum(w * part.confidence for w, part in zip(weights, parts, strict=True)) / sum(
        weights
    )
    return Track(tuple(parts), times_s, path, concept, confidence)


def _total(votes: Iterable[object]) -> Counter[str]:
    total: Counter[str] = Counter()
    for some in votes:
        total.update(some)  # type: ignore[arg-type]
    return total


def _credible(track: Track) -> bool:
    if track.concept == UNKNOWN:
        return True
    detections = sum(np.count_nonzero(part.detected) for part in track.parts)
    if boxes.travel(track.boxes_xyxy) > 0.5:
        return track.confidence >= (SURE_AT_ONCE if detections == 1 else SURE_MOVING)
    return track.confidence >= SURE_STANDING and (detections > 1 or track.confidence > 0.995)


def _ends(tracks: Sequence[Track], end: int, vocabulary: Vocabulary) -> _Ends:
    velocities = np.zeros((len(tracks), 2))
    for index, track in enumerate(tracks):
        elapsed_s = track.times_s - track.times_s[end]
        other = np.abs(np.abs(elapsed_s) - HEADING_S).argmin()
        if elapsed_s[other]:
            moved = boxes.centres(track.boxes_xyxy[other] - track.boxes_xyxy[end])
            velocities[index] = moved / elapsed_s[other]
    return _Ends(
        np.array([track.times_s[end] for track in tracks]),
        np.array([track.boxes_xyxy[end] for track in tracks], float),
        velocities,
        np.array([track.parts[end].appearance for track in tracks], np.float32),
        np.array([vocabulary.concepts[track.concept].family for track in tracks]),
    )


def _standing(ends: _Ends, which: object = ...) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    speeds = np.abs(ends.velocities[which] / boxes.sizes(ends.boxes[which])).max(axis=-1)  # type: ignore[call-overload]
    return speeds < STANDING_SPEED  # type: ignore[no-any-return]


def _costs(
    ends: _Ends, row: int, starts: _Ends, near: np.ndarray[tuple[int, ...], np.dtype[np.intp]]
) -> Floats:
    """Roughly the negative log-likelihood that each of the starts continues one end."""
    box, velocity = ends.boxes[row], ends.velocities[row]
    later, velocities = starts.boxes[near], starts.velocities[near]
    gap_s = starts.times_s[near] - ends.times_s[row]
    size = np.maximum(boxes.sizes(box), boxes.sizes(later))
    unit = np.sqrt(size.prod(axis=1))

    mean_velocity = (velocity + velocities) / 2
    miss = (boxes.centres(later) - boxes.centres(box) - mean_velocity * gap_s[:, None]) / size
    speed = np.hypot(*mean_velocity.T) / unit
    turn = np.hypot(*(velocity - velocities).T) / unit
    spread = 0.3 + np.abs(gap_s) * (0.15 + 0.2 * speed + 0.2 * turn)
    moving = (miss**2).sum(axis=1) / (2 * spread**2) + np.log(spread / 0.3)
    moving += (turn / (1 + speed + np.abs(gap_s) / 2)) ** 2 / 2
    cut_off = boxes.at_border(box) | boxes.at_border(later)
    growth = np.abs(np.log(boxes.sizes(later) / boxes.sizes(box))).mean(axis=1)
    moving += (growth / np.where(cut_off, 0.8, 0.3 + 0.05 * speed * np.abs(gap_s))) ** 2 / 2
    # One thing leaving the picture and another coming in must not become one that turned round.
    moving += np.where(boxes.at_border(box) & (gap_s > 0.3), 1 + gap_s, 0)
    moving[gap_s > OCCLUDED_S] = np.inf

    stands = _standing(ends, row) & _standing(starts, near)
    parked = np.where(stands, (8 * (1 - boxes.iou(box, later))) ** 2 / 4, np.inf)
    unlike = (1 - starts.appearances[near] @ ends.appearances[row]) / APPEARANCE_TOLERANCE
    other = starts.families[near] != ends.families[row]
    unnamed = (starts.families[near] == UNKNOWN) | (ends.families[row] == UNKNOWN)
    costs: Floats = np.minimum(moving, parked) + np.maximum(unlike, 0)
    return costs + OTHER_FAMILY_COST * other * np.where(unnamed, 0.2, 1)
