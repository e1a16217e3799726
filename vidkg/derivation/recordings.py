"""Telling apart recordings of one view that claim the same time, as after a clock is set back."""

from collections.abc import Sequence
from functools import partial

from vidkg.derivation.overlaps import Dated
from vidkg.derivation.stored import Stored
from vidkg.records import Track

COMPARED_FROM_S = 10.0  # of shared time, or half of a shorter file; less is taken for pre-roll
LEAST_AGREEMENT = 0.3  # a poor sub-stream reaches 0.5, and other traffic on a full motorway 0.2


def recordings(view: Sequence[Dated], stored: Stored) -> list[list[Dated]]:
    """The files, in order, in groups within which the same time shows the same things."""
    groups: list[list[Dated]] = []
    group_of: dict[str, int] = {}
    running: list[Dated] = []
    for each in view:
        running = [other for other in running if other.end_s > each.start_s]
        unlike = _unlike(each, [other for other in running if _share_much(other, each)], stored)
        number = min(set(range(len(groups) + 1)) - {group_of[other.video.id] for other in unlike})
        if number == len(groups):
            groups.append([])
        groups[number].append(each)
        group_of[each.video.id] = number
        running.append(each)
    return groups


def _share_much(earlier: Dated, later: Dated) -> bool:
    half_s = min(earlier.video.duration_s, later.video.duration_s) / 2
    return min(earlier.end_s, later.end_s) - later.start_s >= min(COMPARED_FROM_S, half_s)


def _unlike(later: Dated, earlier: Sequence[Dated], stored: Stored) -> list[Dated]:
    if not earlier:
        return []
    inputs = [(stored.stamp(each.video.id), each.start_s) for each in (later, *earlier)]
    differ = partial(_differ, stored, later)
    verdicts = stored.cache.value(later.video.id, "unlike", inputs, lambda: [*map(differ, earlier)])
    return [each for each, verdict in zip(earlier, verdicts, strict=True) if verdict]


def _differ(stored: Stored, one: Dated, other: Dated) -> bool:
    """The poorer of two streams misses much, so it is enough that one is found in the other."""
    from vidkg.derivation.alignment import agreement  # slow to import, and seldom needed

    scores = []
    for first, second in (one, other), (other, one):
        offset_s = first.start_s - second.start_s
        witnesses = [t for t in stored.tracks(first.video.id) if _analysed(second, t, offset_s)]
        score = agreement(witnesses, stored.tracks(second.video.id), offset_s)
        scores += [] if score is None else [score]
    return bool(scores) and max(scores) < LEAST_AGREEMENT


def _analysed(file: Dated, track: Track, offset_s: float) -> bool:
    """Whether the file has to show the track, if it is of the same recording."""
    at_s = (track.start_s + track.end_s) / 2 + offset_s
    lost = any(gap.start_s <= at_s <= gap.end_s for gap in file.video.gaps)
    return 0 <= at_s <= file.video.duration_s and not lost
