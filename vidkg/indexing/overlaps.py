"""Footage that several files of a view show, and which of them counts it."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats, Track
from vidkg.core.times import Interval
from vidkg.storage.entries import ANALYSIS, Video

NAME_RESOLUTION_S = 1.0  # times in file names are cut to whole seconds
SLACK_SHARE = 0.1  # of a short video

WHOLE, NOTHING = Interval(0.0, inf), Interval(0.0, 0.0)  # as the share of a video that it counts

COMPARED_S = 20.0  # at the end of the overlap
STEP_S = 0.2
SHIFTS_S = np.arange(-25, 26) * 0.04  # as far as two names that are cut to seconds can be out
MOVING_SIZES = 1.0
MIN_GAIN = 1.1
SAME_OBJECT_S = 2.0  # the latest stretch that two tracks share, over which they must agree
SAME_OBJECT_IOU = 0.35
MIN_WITNESSES, MAX_WITNESSES = 2, 24  # moving things that tell whether two files show one recording
WITNESS_SAMPLES = 8
SAME_COLOURS = 0.8  # the cosine between two tracks' colour descriptors
CLOCK_ERRORS_S = np.arange(-50, 51) * 0.1


def counts_object(share: Interval, start_s: float, end_s: float) -> bool:
    """Whether a video with this share counts an object that is seen for that long.

    What stays throughout a gap that it fills has been counted already.
    """
    if share.end_s < inf:
        return share.holds(start_s) or share.holds(end_s)
    return end_s >= share.start_s


class Dated(NamedTuple):
    video: Video
    start_s: float  # POSIX

    @classmethod
    def of(cls, video: Video) -> "Dated":
        """At the time that the library has for it, which it must have."""
        assert video.start_posix is not None
        return cls(video, video.start_posix)

    @property
    def end_s(self) -> float:
        return self.start_s + self.video.duration_s


def repeats(view: Sequence[Dated]) -> dict[str, Interval]:
    """Returns the share of each video that lies within others, as sub-streams and excerpts do.

    That is nothing, unless they show what the others have lost. The rest follow each other, and
    overlap only at their ends. The worst videos give way first.
    """
    during = neighbours(view)
    shares: dict[str, Interval] = {}
    for each in sorted((each for each in view if during[each.video.id]), key=worth):
        others = [other for other in during[each.video.id] if other.video.id not in shares]
        if not _uncovered(each, [Interval(other.start_s, other.end_s) for other in others]):
            shares[each.video.id] = share_beside(each, others)
    return shares


def share_beside(file: Dated, others: Sequence[Dated]) -> Interval:
    """The part of a file that the others do not show."""
    left = _uncovered(file, [part for other in others for part in _analysed(other)])
    return Interval(left[0][0], left[-1][1]) if left else NOTHING


def neighbours(view: Sequence[Dated]) -> dict[str, list[Dated]]:
    """The files that overlap each one, by its id. They come in order of their starts."""
    found: dict[str, list[Dated]] = {each.video.id: [] for each in view}
    running: list[Dated] = []
    for each in view:
        running = [other for other in running if other.end_s > each.start_s]
        for other in running:
            found[each.video.id].append(other)
            found[other.video.id].append(each)
        running.append(each)
    return found


def worth(dated: Dated) -> tuple[bool, bool, int, float, float, int, str]:
    """Of files that show the same footage, the one with the greatest is counted."""
    video = dated.video
    pixels = video.width * video.height
    soundness = ANALYSIS in video.layers, video.time_trusted
    return *soundness, pixels, video.coverage, video.duration_s, video.size_bytes, video.id


def _analysed(dated: Dated) -> Iterator[Interval]:
    gaps_s = (at_s for gap in dated.video.gaps for at_s in (gap.start_s, gap.end_s))
    edges_s = [0.0, *gaps_s, dated.video.duration_s]
    for from_s, to_s in zip(edges_s[::2], edges_s[1::2], strict=True):
        yield Interval(from_s, to_s).shifted(dated.start_s)


def _uncovered(dated: Dated, covered: list[Interval]) -> list[Interval]:
    """On the video's own clock, leaving out what the rounding of names explains."""
    slack_s = min(NAME_RESOLUTION_S, SLACK_SHARE * dated.video.duration_s)
    holes, reached_s = [], dated.start_s
    for from_s, to_s in sorted([*covered, (dated.end_s, inf)]):
        from_s = min(from_s, dated.end_s)
        if to_s > from_s:
            if from_s - reached_s > slack_s:
                ends_s = (round(at_s - dated.start_s, 3) for at_s in (reached_s, from_s))
                holes.append(Interval(*ends_s))
            reached_s = max(reached_s, to_s)
    return holes


def refined_offset_s(
    earlier: Sequence[Track], later: Sequence[Track], offset_s: float, end_s: float
) -> float:
    """When the later file starts on the earlier one's clock, as the things that move tell it.

    With the stated time alone, a vehicle on a line at the handover would count twice or never.
    """
    from_s = max(offset_s, end_s - COMPARED_S)
    candidates = [track for track in earlier if track.end_s > from_s - 1]
    scores = np.zeros(len(SHIFTS_S))
    for track in later:
        first_s, last_s = max(track.start_s, from_s - offset_s), min(track.end_s, end_s - offset_s)
        times_s = np.arange(first_s, last_s, STEP_S)
        if len(times_s) and boxes.travel(track.boxes_xyxy) > MOVING_SIZES:
            shifted_s = times_s + offset_s + SHIFTS_S[:, None]
            own = track.boxes_at(times_s)
            fits = [_overlap(other, shifted_s, own).sum(axis=1) for other in candidates]
            scores += np.max([np.zeros(len(SHIFTS_S)), *fits], axis=0)
    better = scores.max() > MIN_GAIN * scores[len(SHIFTS_S) // 2] + 1
    return round(offset_s + float(SHIFTS_S[scores.argmax()]), 3) if better else offset_s


def seen_in_both(
    earlier: Sequence[Track], later: Sequence[Track], offset_s: float
) -> list[tuple[Track, Track]]:
    """The tracks that are in the same place at the same time, each in one pair at most."""
    fits = []
    for first in (track for track in earlier if track.end_s > offset_s):
        for second in later:
            last_s = min(first.end_s, second.end_s + offset_s)
            first_s = max(first.start_s, second.start_s + offset_s, last_s - SAME_OBJECT_S)
            if first_s < last_s:
                times_s = np.linspace(first_s, last_s, 10)
                fit = float(_overlap(first, times_s, second.boxes_at(times_s - offset_s)).mean())
                if fit > SAME_OBJECT_IOU:
                    fits.append((round(last_s), fit, first, second))
    pairs: list[tuple[Track, Track]] = []
    for *_, first, second in sorted(fits, key=lambda each: each[:2], reverse=True):
        if not any(first is one or second is other for one, other in pairs):
            pairs.append((first, second))
    return pairs


def sure(tracks: Sequence[Track]) -> list[Track]:
    return [track for track in tracks if not track.doubtful]


def moving(tracks: Sequence[Track]) -> list[Track]:
    return [track for track in tracks if boxes.travel(track.boxes_xyxy) > MOVING_SIZES]


def agreement(witnesses: Sequence[Track], others: Sequence[Track], offset_s: float) -> float | None:
    """How well what moves among the witnesses is also among the others, from 0 to 1, allowing
    for an error in `offset_s`, which puts their times on the others' clock. None if too few move.
    """
    if len(witnesses := moving(witnesses)) < MIN_WITNESSES:
        return None
    offsets_s = offset_s + CLOCK_ERRORS_S
    return float(np.mean([_fit(t, others, offsets_s) for t in _some(witnesses)], axis=0).max())


def fits(witnesses: Sequence[Track], others: Sequence[Track], offset_s: float) -> Floats:
    """Each witness's mean overlap with the others of its colours, at exactly this offset."""
    found = []
    for track in _some(witnesses):
        from_s, to_s, colours = track.start_s + offset_s, track.end_s + offset_s, _colours(track)
        near = (each for each in others if each.end_s > from_s and each.start_s < to_s)
        alike = [each for each in near if _colours(each) @ colours >= SAME_COLOURS]
        found.append(_fit(track, alike, np.array([offset_s]))[0])
    return np.array(found)


def _colours(track: Track) -> Floats:
    return track.best.appearance


def _some(witnesses: Sequence[Track]) -> Sequence[Track]:
    return witnesses[:: 1 + len(witnesses) // MAX_WITNESSES]


def _fit(track: Track, others: Sequence[Track], offsets_s: Floats) -> Floats:
    """The track's mean overlap with the others, for each of the rising offsets."""
    times_s = np.linspace(track.start_s, track.end_s, WITNESS_SAMPLES)
    own, shifted_s = track.boxes_at(times_s), times_s + offsets_s[:, None]
    near = (t for t in others if t.end_s > shifted_s[0, 0] and t.start_s < shifted_s[-1, -1])
    overlaps = [np.zeros(shifted_s.shape), *(_overlap(t, shifted_s, own) for t in near)]
    return np.asarray(np.max(overlaps, axis=0).mean(axis=1))


def _overlap(track: Track, times_s: Floats, others_xyxy: Floats) -> Floats:
    there = (times_s >= track.start_s) & (times_s <= track.end_s)
    if not there.any():
        return np.zeros(times_s.shape)
    return np.asarray(boxes.iou(track.boxes_at(times_s), others_xyxy) * there)
