"""Following objects through a view's consecutive files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from vidkg.derivation.stored import Stored
from vidkg.graph.ontology import load_vocabulary
from vidkg.storage.entries import Video

MAX_PAUSE_S = 5.0  # between the end of one file and the start of the next
MAX_OVERLAP_S = 2.0
NAME_RESOLUTION_S = 1.0  # times in file names are cut to whole seconds


class Link(NamedTuple):
    """An object's track in one of the files that it runs through."""

    video_id: str
    key: str
    offset_s: float  # when that file starts, on the clock of the object's first file


Chain = tuple[Link, ...]


def find_chains(videos: Sequence[Video], views: Mapping[str, str], stored: Stored) -> list[Chain]:
    """The objects that cross a join. The videos come in order of recording."""
    by_id = {video.id: video for video in videos}
    chains: list[list[Link]] = []
    open_chains: dict[tuple[str, str], list[Link]] = {}
    for earlier, later in _consecutive(videos, views):
        offset_s = _offset_s(earlier, later, seamless_s=earlier.duration_s)
        inputs = stored.stamp(earlier.id), stored.stamp(later.id), offset_s
        match = partial(_continuing, stored, earlier.id, later.id, offset_s)
        for earlier_key, later_key in stored.cache.value(later.id, "join", inputs, match):
            chain = open_chains.pop((earlier.id, earlier_key), None)
            if chain is None:
                chains.append(chain := [Link(earlier.id, earlier_key, 0.0)])
            seamless_s = chain[-1].offset_s + earlier.duration_s
            first = by_id[chain[0].video_id]
            chain.append(Link(later.id, later_key, _offset_s(first, later, seamless_s)))
            open_chains[later.id, later_key] = chain
    return [tuple(chain) for chain in chains]


def _consecutive(
    videos: Sequence[Video], views: Mapping[str, str]
) -> Iterator[tuple[Video, Video]]:
    waiting: list[Video] = []  # for a successor
    for later in videos:
        if not later.time_trusted:
            continue
        pauses_s = {each.id: _clock_offset_s(each, later) - each.duration_s for each in waiting}
        waiting = [each for each in waiting if pauses_s[each.id] <= MAX_PAUSE_S]
        fitting = [
            each
            for each in waiting
            if views[each.id] == views[later.id]
            and pauses_s[each.id] >= -min(MAX_OVERLAP_S, each.duration_s / 2)
        ]
        if fitting:
            earlier = min(fitting, key=lambda each: abs(pauses_s[each.id]))
            waiting.remove(earlier)
            yield earlier, later
        waiting.append(later)


def _clock_offset_s(first: Video, later: Video) -> float:
    first_start, later_start = first.started_at, later.started_at
    assert first_start and later_start
    return (later_start - first_start).total_seconds()


def _offset_s(first: Video, later: Video, seamless_s: float) -> float:
    """When `later` starts on `first`'s clock: with no seam, if their stated times allow that."""
    stated_s = _clock_offset_s(first, later)
    coarse = not any(video.clock and video.clock.microsecond for video in (first, later))
    return seamless_s if coarse and abs(stated_s - seamless_s) < NAME_RESOLUTION_S else stated_s


def _continuing(stored: Stored, earlier_id: str, later_id: str, offset_s: float) -> list[list[str]]:
    from vidkg.perception.stitching import continuations  # slow to import, and seldom needed

    before, after = stored.reshaped(earlier_id), stored.reshaped(later_id)
    earlier = [track for track in before.tracks if track.key not in before.cut_ends]
    later = [track for track in after.tracks if track.key not in after.cut_starts]
    pairs = continuations(earlier, later, offset_s, load_vocabulary()) if earlier and later else []
    return sorted([earlier[first].key, later[second].key] for first, second in pairs)
