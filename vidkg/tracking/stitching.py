"""Joining tracklets into objects: across occlusions, spans and consecutive files."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from vidkg.core.records import Analysis, Shot, Track, Tracklet, Vocabulary
from vidkg.core.track_table import TrackTable
from vidkg.tracking import classes, continuity, parked, pruning
from vidkg.tracking.assembly import assemble
from vidkg.tracking.assignment import best_pairs
from vidkg.tracking.continuity import Ends

# The sure joins come first, and give the doubtful ones longer tracks to be judged by.
ROUNDS = (2.0, 4.5)
PAIRS_AT_ONCE = 5_000


def stitch(analysis: Analysis, vocabulary: Vocabulary) -> list[Track]:
    """The objects of one video, in order of appearance."""
    shots = joined_by_shot(analysis.tracklets, analysis.shots, vocabulary)
    tracks = [track for tracks in shots for track in pruning.prune(tracks, vocabulary)]
    return classes.classified(tracks, analysis, vocabulary)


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
    before = TrackTable.of(earlier)
    after = before if later is earlier else TrackTable.of(later)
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
