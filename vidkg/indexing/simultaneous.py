"""Whether files that claim the same time show the same footage.

They do if one is a sub-stream, a crop or a re-export. They do not after a clock was set back, or
if they come from two cameras.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial

from vidkg.core.records import Background, Floats, Track
from vidkg.core.times import Interval
from vidkg.indexing.overlaps import Dated, neighbours, share_beside, sure, worth
from vidkg.indexing.stored import Stored

COMPARED_FROM_S = 10.0  # of shared time, or half of a shorter file; less is taken for pre-roll
LEAST_AGREEMENT = 0.3  # a poor sub-stream reaches 0.5, and other traffic on a full motorway 0.2
WIDER = 1.1  # times the area of the scene, for a picture to be preferred to a sharper one


class Likeness(StrEnum):
    SAME_FOOTAGE = "same footage"
    OTHER_TRAFFIC = "other traffic"  # in the same scene
    OTHER_SCENE = "other scene"
    UNKNOWN = "unknown"  # there is no background to compare, and too little moves


def recordings(view: Sequence[Dated], stored: Stored) -> list[list[Dated]]:
    """The files, in order, in groups within which the same time shows the same things."""
    groups: list[list[Dated]] = []
    group_of: dict[str, int] = {}
    running: list[Dated] = []
    for each in view:
        running = [other for other in running if other.end_s > each.start_s]
        unlike = _unlike(each, [other for other in running if share_much(other, each)], stored)
        number = min(set(range(len(groups) + 1)) - {group_of[other.video.id] for other in unlike})
        if number == len(groups):
            groups.append([])
        groups[number].append(each)
        group_of[each.video.id] = number
        running.append(each)
    return groups


def repeats_across_views(
    files: Sequence[Dated], views: Mapping[str, str], stored: Stored
) -> Iterator[tuple[str, Interval]]:
    """Yields the share of each file that another view repeats, as when one stream is a crop of
    another or the camera moves. The wider picture counts it, or else the better one.
    """
    during = neighbours(files)
    for each in files:
        own = each.video.id
        others = [o for o in during[own] if views[o.video.id] != views[own] and share_much(o, each)]
        if others:
            inputs = [(stored.stamp(o.video.id), o.start_s, worth(o)) for o in (each, *others)]
            judge = partial(_gives_way_to, stored, each, others)
            verdicts = stored.cache.value(own, "repeated by", inputs, judge)
            if better := [other for other, wins in zip(others, verdicts, strict=True) if wins]:
                yield own, share_beside(each, better)


def share_much(one: Dated, other: Dated) -> bool:
    half_s = min(one.video.duration_s, other.video.duration_s) / 2
    shared_s = min(one.end_s, other.end_s) - max(one.start_s, other.start_s)
    return shared_s >= min(COMPARED_FROM_S, half_s)


def compare(stored: Stored, one: Dated, other: Dated) -> Likeness:
    """Judges two files that share much of their time."""
    return _compared(stored, one, other)[0]


def _compared(stored: Stored, one: Dated, other: Dated) -> tuple[Likeness, float]:
    """Also returns how many times as much of the scene the other shows."""
    from vidkg.vision.registration import crop_between  # slow to import, and seldom needed

    middle_s = (max(one.start_s, other.start_s) + min(one.end_s, other.end_s)) / 2
    mine, theirs = (_background_at(stored, each, middle_s) for each in (one, other))
    if mine is None or theirs is None:
        agrees = _agree(stored, one, other)
        found = Likeness.SAME_FOOTAGE if agrees else Likeness.OTHER_SCENE
        return Likeness.UNKNOWN if agrees is None else found, 1.0
    if (crop := crop_between(mine.jpeg, theirs.jpeg)) is None:
        return Likeness.OTHER_SCENE, 1.0
    differs = _agree(stored, one, other, crop) is False
    return Likeness.OTHER_TRAFFIC if differs else Likeness.SAME_FOOTAGE, 1 / crop[0].prod()


def _gives_way_to(stored: Stored, file: Dated, others: Sequence[Dated]) -> list[bool]:
    verdicts = []
    for other in others:
        poorer, better = sorted((file, other), key=worth)  # so that both ask the same question
        likeness, width = _compared(stored, poorer, better)
        winner = poorer if width < 1 / WIDER else better
        verdicts.append(likeness == Likeness.SAME_FOOTAGE and winner is other)
    return verdicts


def _background_at(stored: Stored, file: Dated, time_s: float) -> Background | None:
    from vidkg.vision.registration import informative

    at_s = time_s - file.start_s
    backgrounds = stored.backgrounds(file.video.id)
    by_distance = sorted(backgrounds, key=lambda each: max(each.start_s - at_s, at_s - each.end_s))
    return next(informative(by_distance), None)


def _unlike(later: Dated, earlier: Sequence[Dated], stored: Stored) -> list[Dated]:
    if not earlier:
        return []
    inputs = [(stored.stamp(each.video.id), each.start_s) for each in (later, *earlier)]
    agree = partial(_agree, stored, later)
    verdicts = stored.cache.value(later.video.id, "unlike", inputs, lambda: [*map(agree, earlier)])
    return [each for each, agrees in zip(earlier, verdicts, strict=True) if agrees is False]


def _agree(stored: Stored, one: Dated, other: Dated, crop: Floats | None = None) -> bool | None:
    """Whether the same things move in both, or None if too few move.

    The poorer of two streams misses much, so it is enough that one is found in the other.
    `crop` is the scale and the shift from one's picture to the other's.
    """
    from vidkg.indexing.overlaps import agreement

    mine, theirs = sure(stored.tracks(one.video.id)), sure(stored.tracks(other.video.id))
    if crop is not None:
        scale, shift = crop[:, [0, 1, 0, 1]]
        mine = [replace(each, boxes_xyxy=each.boxes_xyxy * scale + shift) for each in mine]
    scores = []
    for first, second, tracks, others in (one, other, mine, theirs), (other, one, theirs, mine):
        offset_s = first.start_s - second.start_s
        witnesses = [track for track in tracks if is_analysed(second, track, offset_s)]
        score = agreement(witnesses, others, offset_s)
        scores += [] if score is None else [score]
    return max(scores) >= LEAST_AGREEMENT if scores else None


def is_analysed(file: Dated, track: Track, offset_s: float) -> bool:
    """Whether the file has to show the track, if it is of the same recording."""
    at_s = (track.start_s + track.end_s) / 2 + offset_s
    lost = any(gap.start_s <= at_s <= gap.end_s for gap in file.video.gaps)
    return 0 <= at_s <= file.video.duration_s and not lost
