"""Following objects through a view's consecutive files."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from math import inf
from typing import NamedTuple

from vidkg.core.records import Track
from vidkg.core.times import Interval
from vidkg.graph.ontology import load_vocabulary
from vidkg.indexing.overlaps import (
    NAME_RESOLUTION_S,
    NOTHING,
    WHOLE,
    Dated,
    refined_offset_s,
    repeats,
    seen_in_both,
    sure,
)
from vidkg.indexing.simultaneous import recordings, repeats_across_views
from vidkg.indexing.stored import Stored
from vidkg.storage.entries import Video

MAX_PAUSE_S = 5.0  # between the end of one file and the start of the next
HANDOVER_S = 2.0  # a track that began longer before the earlier file's end continues nothing


class Link(NamedTuple):
    """An object's track in one of the files that it runs through."""

    video_id: str
    key: str
    offset_s: float  # when that file starts, on the clock of the object's first file


Chain = tuple[Link, ...]


class Joins(NamedTuple):
    chains: list[Chain]  # the objects that cross a join
    shares: dict[str, Interval]  # of the videos of which others count a part
    seams: list[tuple[str, str, float]]  # a video, the next, and when that starts on its clock


def find_joins(
    videos: Sequence[Video], views: Mapping[str, str], blank: Collection[str], stored: Stored
) -> Joins:
    """The videos come in order of recording. The `blank` ones show no background."""
    joins = Joins([], {}, [])
    for timeline in _timelines(videos, stored):
        joins.shares.update(repeats_across_views(timeline, views, stored))
        by_view = defaultdict(list)
        for each in timeline:
            by_view[views[each.video.id]].append(each)
        for files in (files for view in by_view.values() for files in recordings(view, stored)):
            for video_id, share in repeats(files).items():
                left = share.within(joins.shares.get(video_id, WHOLE))
                joins.shares[video_id] = left if left.duration_s else NOTHING
            _follow([each for each in files if each.video.id not in joins.shares], stored, joins)
        _pass_through(timeline, blank, joins)
    return joins


def _pass_through(timeline: Sequence[Dated], blank: Collection[str], joins: Joins) -> None:
    """A black file is in no view, but a covered camera stays covered through it."""
    left, entered = ({seam[side] for seam in joins.seams} for side in (0, 1))
    counted = (each for each in timeline if joins.shares.get(each.video.id) != NOTHING)
    for earlier, later in pairwise(counted):
        one, other = earlier.video.id, later.video.id
        is_open = one not in left and other not in entered and (one in blank or other in blank)
        if is_open and -NAME_RESOLUTION_S < later.start_s - earlier.end_s <= MAX_PAUSE_S:
            joins.seams.append((one, other, _offset_s(earlier, later, earlier.video.duration_s)))


def _timelines(videos: Sequence[Video], stored: Stored) -> Iterable[list[Dated]]:
    if len(videos) > 1 and not all(video.time_trusted for video in videos):
        from vidkg.indexing.copies import timelines  # slow to import, and seldom needed

        return timelines(videos, stored)
    return [[Dated.of(video) for video in videos if video.time_trusted]]


def _follow(files: Sequence[Dated], stored: Stored, joins: Joins) -> None:
    by_id = {each.video.id: each for each in files}
    chains: list[list[Link]] = []
    open_chains: dict[tuple[str, str], list[Link]] = {}
    for earlier, later in pairwise(files):
        if later.start_s - earlier.end_s > MAX_PAUSE_S:
            continue
        first_id, next_id = earlier.video.id, later.video.id
        stated_s = _offset_s(earlier, later, seamless_s=earlier.video.duration_s)
        inputs = stored.stamp(first_id), stored.stamp(next_id), stated_s
        join = partial(_join, stored, earlier.video, later.video, stated_s)
        offset_s, pairs = stored.cache.value(next_id, "join", inputs, join)
        joins.seams.append((first_id, next_id, offset_s))
        if (told_s := round(_analysed_until_s(earlier.video) - offset_s, 3)) > 0:
            joins.shares[next_id] = Interval(told_s, inf)
        for earlier_key, later_key in pairs:
            chain = open_chains.pop((first_id, earlier_key), None)
            if chain is None:
                chains.append(chain := [Link(first_id, earlier_key, 0.0)])
            at_s = _offset_s(by_id[chain[0].video_id], later, chain[-1].offset_s + offset_s)
            chain.append(Link(next_id, later_key, offset_s if len(chain) == 1 else at_s))
            open_chains[next_id, later_key] = chain
    joins.chains.extend(map(tuple, chains))


def _offset_s(first: Dated, later: Dated, seamless_s: float) -> float:
    """When `later` starts on `first`'s clock: with no seam, if their stated times allow that."""
    stated_s = round(later.start_s - first.start_s, 3)
    near = abs(stated_s - seamless_s) < NAME_RESOLUTION_S
    return seamless_s if near and _is_coarse(first.video, later.video) else stated_s


def _is_coarse(*videos: Video) -> bool:
    return not any(video.clock and video.clock.microsecond for video in videos)


def _analysed_until_s(video: Video) -> float:
    cut_short = video.gaps and video.gaps[-1].end_s >= video.duration_s - 1e-3
    return video.gaps[-1].start_s if cut_short else video.duration_s


def _join(stored: Stored, first: Video, second: Video, offset_s: float) -> object:
    """The offset at which two files fit, and the keys of the tracks that go on."""
    before, after = stored.reshaped(first.id), stored.reshaped(second.id)
    end_s = _analysed_until_s(first)
    if offset_s < end_s and _is_coarse(first, second):
        offset_s = refined_offset_s(sure(before.tracks), sure(after.tracks), offset_s, end_s)
    earlier = [track for track in before.tracks if track.key not in before.cut_ends]
    later = [track for track in after.tracks if track.key not in after.cut_starts]
    # The sure ones first, or a doubtful double could take the place of one and cut it in two.
    pairs = _pairs(sure(earlier), sure(later), offset_s, end_s)
    paired = {track for pair in pairs for track in pair}
    rest = [[track for track in side if track not in paired] for side in (earlier, later)]
    if any(track.doubtful for side in rest for track in side):
        pairs += _pairs(rest[0], rest[1], offset_s, end_s)
    return offset_s, sorted([one.key, other.key] for one, other in pairs)


def _pairs(
    earlier: list[Track], later: list[Track], offset_s: float, end_s: float
) -> list[tuple[Track, Track]]:
    from vidkg.tracking.stitching import continuations  # slow to import, and seldom needed

    told_s = end_s - offset_s
    later = [track for track in later if track.end_s >= told_s]
    pairs = seen_in_both(earlier, [t for t in later if t.start_s < told_s], offset_s)
    paired = {track for pair in pairs for track in pair}
    earlier = [track for track in earlier if track not in paired]
    later = [t for t in later if t not in paired and t.start_s > told_s - HANDOVER_S]
    matches = continuations(earlier, later, offset_s, load_vocabulary())
    return pairs + [(earlier[one], later[other]) for one, other in matches]
