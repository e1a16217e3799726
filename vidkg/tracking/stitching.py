"""Joining tracklets into objects: across occlusions, spans and consecutive files."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from vidkg.core import boxes
from vidkg.core.arrays import Rows, ranges
from vidkg.core.records import UNKNOWN, Analysis, Flags, Floats, Shot, Track, Tracklet, Vocabulary
from vidkg.core.track_table import TrackTable
from vidkg.tracking import classes, continuity, fitted, identity, parked, scoring
from vidkg.tracking.assembly import assemble
from vidkg.tracking.assignment import best_pairs
from vidkg.tracking.continuity import Ends
from vidkg.tracking.fitted import Features
from vidkg.tracking.smoothing import smoothed


class Round(NamedTuple):
    least: float  # log-odds
    least_rigid: float
    least_clear: float = 0.0  # of both tracks' crops, from 0 to 1


# The sure joins come first, and give the others longer tracks to be judged by. Someone who is still
# missing after those is likelier than the score says to be one who came from nowhere, whereas
# vehicles dwindle away and appear in the distance all the time. Scraps come last.
ROUNDS = (Round(2.5, 2.5), Round(1, 1), Round(-0.5, -0.5, 0.6), Round(-2.5, -1, 0.6), Round(0, 0))
BETWEEN_FILES = Round(-0.5, -0.5)
PAIRS_AT_ONCE = 5_000
SEAM_S = 0.5
WORTH_PORTRAYING, WORTH_NAMING = 0.4, 0.05  # a track's confidence
NAMELESS_TRAVEL = 1.0  # box sizes


def stitch(analysis: Analysis, vocabulary: Vocabulary) -> list[Track]:
    """Returns the objects of one video, doubtful ones too, in order of appearance."""
    shots = joined_by_shot(analysis.tracklets, analysis.shots, vocabulary)
    scored = (track for tracks in shots for track in scoring.scored(tracks, vocabulary))
    kept = [track for track in scored if track.confidence >= scoring.LEAST_KEPT]
    return classes.classified(smoothed(kept, analysis.signals), analysis, vocabulary)


def likely_objects(
    tracklets: Sequence[Tracklet],
    shots: Sequence[Shot],
    seams_s: Sequence[float],
    vocabulary: Vocabulary,
) -> list[Track]:
    """Returns a span's objects, and what may become one with a name or with the span beside it."""

    def is_likely(track: Track) -> bool:
        at_seam = any(track.start_s - SEAM_S < at_s < track.end_s + SEAM_S for at_s in seams_s)
        named = track.concept != UNKNOWN and vocabulary.concepts[track.concept].mobile
        if not named and boxes.travel(track.boxes_xyxy) > NAMELESS_TRAVEL:
            return track.confidence >= WORTH_NAMING
        return track.confidence >= (scoring.LEAST_KEPT if at_seam else WORTH_PORTRAYING)

    joined = joined_by_shot(tracklets, shots, vocabulary)
    return [t for tracks in joined for t in scoring.scored(tracks, vocabulary) if is_likely(t)]


def joined_by_shot(
    tracklets: Sequence[Tracklet],
    shots: Sequence[Shot],
    vocabulary: Vocabulary,
    rounds: Sequence[Round] = ROUNDS,
) -> Iterator[list[Track]]:
    cuts_s = [shot.start_s for shot in shots if shot.opening != "start"]
    by_shot: defaultdict[int, list[Tracklet]] = defaultdict(list)
    for part in sorted(tracklets, key=lambda part: (part.times_s[0], part.key)):
        by_shot[bisect_right(cuts_s, part.times_s[0])].append(part)
    for parts in by_shot.values():
        tracks = [assemble(own) for own in parked.gather(parts, shots, vocabulary)]
        joins = None
        for limits in rounds if len(tracks) > 1 else ():
            joins = joins or _Joins.of(candidates(tracks, tracks, vocabulary))
            if following := joins.best(limits):
                tracks, joins = _joined(tracks, following), None
        yield tracks


def continuations(
    earlier: Sequence[Track], later: Sequence[Track], offset_s: float, vocabulary: Vocabulary
) -> list[tuple[int, int]]:
    """Which track of a file continues which of the file before, which began `offset_s` earlier."""
    if not earlier or not later:
        return []
    overlap_s = max(max(track.end_s for track in earlier) - offset_s, 0) + 0.1
    pairs = candidates(earlier, later, vocabulary, offset_s, overlap_s)
    return list(_Joins.of(pairs).best(BETWEEN_FILES).items())


def candidates(
    earlier: Sequence[Track],
    later: Sequence[Track],
    vocabulary: Vocabulary,
    offset_s: float = 0.0,
    overlap_s: float = continuity.DOUBLED_S,
) -> Iterator[tuple[Rows, Rows, Features]]:
    """Yields, in batches, the earlier and later tracks that may be joined, with the evidence."""
    before = TrackTable.of(earlier)
    after = before if later is earlier else TrackTable.of(later)
    looks, crops = identity.looks(earlier if later is earlier else [*earlier, *later], vocabulary)
    first, second = slice(len(earlier)), slice(-len(later), None)
    ends = Ends.of(earlier, before, -1, 0.0, (looks[first], crops[first]), vocabulary)
    starts = Ends.of(later, after, 0, offset_s, (looks[second], crops[second]), vocabulary)
    order = np.argsort(starts.times_s[:, 0], kind="stable")
    first_seen_s = starts.times_s[order, 0]
    reach_s = np.where(ends.standing, continuity.PARKED_S, continuity.OCCLUDED_S)
    lows = np.searchsorted(first_seen_s, ends.times_s[:, 0] - overlap_s, "right")
    highs = np.maximum(np.searchsorted(first_seen_s, ends.times_s[:, 1] + reach_s), lows)
    own = np.arange(len(earlier))
    for batch in np.array_split(own, min(1 + (highs - lows).sum() // PAIRS_AT_ONCE, len(own))):
        places, ranks = ranges(lows[batch], highs[batch])
        possible = continuity.possible(ends, starts, batch[places], order[ranks])
        rows, columns = batch[places][possible], order[ranks][possible]
        coincidences = continuity.coincidences(before, rows, after, columns, offset_s)
        one = ~continuity.seen_apart(ends, starts, rows, columns, coincidences)
        rows, columns = rows[one], columns[one]
        yield rows, columns, continuity.features(ends, starts, rows, columns, coincidences[one])


class _Joins(NamedTuple):
    """Pairs of an earlier and a later track, by column."""

    rows: Rows
    columns: Rows
    log_odds: Floats
    rigid: Flags
    clear: Floats

    @classmethod
    def of(cls, pairs: Iterator[tuple[Rows, Rows, Features]]) -> Self:
        batches, least = [], min(each.least for each in ROUNDS)
        for rows, columns, features in pairs:
            log_odds = fitted.log_odds("join", features)
            batch = rows, columns, log_odds, features["rigid"], features["clear"]
            batches.append([each[log_odds > least] for each in batch])
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def best(self, limits: Round) -> dict[int, int]:
        gains = self.log_odds - np.where(self.rigid, limits.least_rigid, limits.least)
        good = (gains > 0) & (self.clear >= limits.least_clear)
        return best_pairs(self.rows[good], self.columns[good], gains[good])


def _joined(tracks: Sequence[Track], following: dict[int, int]) -> list[Track]:
    joined = []
    for first in sorted(set(range(len(tracks))) - set(following.values())):
        parts, index = [*tracks[first].parts], first
        while index in following:
            index = following[index]
            parts += tracks[index].parts
        joined.append(tracks[first] if index == first else assemble(parts))
    return joined
