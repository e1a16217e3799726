"""A camera's videos as one recording: each with its view, and its objects named across files."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from pyoxigraph import NamedNode

from vidkg.core.records import Analysis, Floats, Track
from vidkg.core.times import Interval
from vidkg.graph import iris
from vidkg.indexing.corrected_objects import Place, Verdict, find_verdicts
from vidkg.indexing.joins import Chain, Link, find_joins
from vidkg.indexing.overlaps import WHOLE, counts_object
from vidkg.indexing.stored import Stored
from vidkg.indexing.views import assign_views
from vidkg.storage.entries import Video
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder
from vidkg.tracking.assembly import chain

CONTEXT_S = 20.0  # how much of the files before and after a video the detectors see with it

_UNCORRECTED = Verdict()


@dataclass(eq=False, slots=True)
class SeenObject:
    """An object as one video sees it. `track` is its path in that file alone."""

    name: str
    concept: str  # judged over all its files
    track: Track
    first_place: Place  # the track with which its unbroken path begins
    seems_false: bool  # by its whole track, whatever people have said
    begins_here: bool = True
    crossing: "_Crossing | None" = None
    verdict: Verdict = _UNCORRECTED

    @property
    def iri(self) -> NamedNode:
        return NamedNode(iris.full(self.name))

    @property
    def spans_files(self) -> bool:
        """Or visits that someone merged: either way it has several appearances."""
        return self.crossing is not None or self.verdict.lead is not None

    @property
    def corrected(self) -> bool:
        """A person gave it its class, which no model may refine."""
        return self.verdict.label is not None

    @property
    def doubtful(self) -> bool:
        return self.seems_false and not self.verdict.vouches

    @property
    def certain(self) -> bool:
        """A person's word stands in place of its track's confidence."""
        return self.verdict.confirms or (self.seems_false and self.verdict.vouches)

    def pieces(self) -> list[tuple[str, Track]]:
        """Returns its track in each file, with that video's id, if it runs through several."""
        joined = self.crossing and self.crossing.joined
        return [(link.video_id, joined.piece(link)) for link in joined.chain] if joined else []

    @property
    def whole(self) -> Track:
        """Its path through all its files, on this video's clock; its parts keep the first's.

        If it spans files, it has a box only every few seconds while it stands still.
        """
        if self.crossing is None:
            return self.track
        whole = self.crossing.joined.whole
        return replace(whole, times_s=whole.times_s - self.crossing.link.offset_s)

    def part(self, time: Interval) -> Track:
        """Returns its path through this file and those others that the time touches."""
        if self.crossing is None:
            return self.track
        links, joined = self.crossing.links(time), self.crossing.joined
        offsets_s = [link.offset_s - self.crossing.link.offset_s for link in links]
        return chain(list(map(joined.piece, links)), offsets_s)


class Neighbour(NamedTuple):
    footage: "Footage"
    offset_s: float  # when it starts, on the other video's clock
    shares_view: bool


class Footage:
    """One video in its camera's recording. Its analysis is loaded when asked for."""

    def __init__(self, video: Video, recording: "_Recording") -> None:
        self.video, self.stored, self._recording = video, recording.stored, recording
        self.view, self.recent_views = recording.views[video.id]
        self.share = recording.joins.shares.get(video.id, WHOLE)  # other files count the rest
        self.counted = self.share.within(Interval(0.0, video.duration_s))
        self.previous: Neighbour | None = None
        self.next: Neighbour | None = None
        self._crossings = recording.crossings[video.id]
        self._verdicts = recording.verdicts.get(video.id, {})

    def analysis(self) -> Analysis:
        return self.stored.analysis(self.video.id)

    def objects(self, doubtful: bool = False) -> list[SeenObject]:
        """Returns its objects, or else its doubtful ones.

        Those that an overlapping video counts, or that someone rejected, are left out.
        """
        return [seen for seen in self._recording.objects(self) if seen.doubtful == doubtful]

    def _objects(self) -> list[SeenObject]:
        objects = []
        for track in self.stored.tracks(self.video.id):
            place = Place(self.video.id, track.key)
            if crossing := self._crossings.get(place.key):
                first, (concept, doubtful) = crossing.joined.first_place, crossing.joined.judged
                seen = SeenObject(
                    first.name, concept, track, first, doubtful, first == place, crossing
                )
            elif self.share == WHOLE or counts_object(self.share, track.start_s, track.end_s):
                seen = SeenObject(place.name, track.concept, track, place, track.doubtful)
            else:
                continue
            if verdict := self._verdicts.get(place.key):
                seen.concept, seen.verdict = verdict.concept or seen.concept, verdict
                if verdict.lead:
                    seen.name, seen.begins_here = verdict.lead.name, verdict.lead == place
            if not (verdict and verdict.rejected):
                objects.append(seen)
        return objects

    @cached_property
    def around(self) -> list[Neighbour]:
        """Itself and the files that lie within CONTEXT_S of it without a pause, in order."""
        found = [Neighbour(self, 0.0, True)]
        while found[0].offset_s > -CONTEXT_S and (step := found[0].footage.previous):
            found.insert(0, _beyond(found[0], step))
        while step := found[-1].footage.next:
            if (further := _beyond(found[-1], step)).offset_s >= self.video.duration_s + CONTEXT_S:
                break
            found.append(further)
        return found

    @cached_property
    def reach(self) -> Interval:
        """The POSIX time of all the files that show its objects."""
        others = (each.joined.recorded for each in self._crossings.values())
        visits = (each.recorded for each in self._verdicts.values() if each.recorded)
        return self.video.recorded.hull(*others, *visits)

    @property
    def objects_end_s(self) -> float:
        """The end, on its clock, of the last file into which one of its objects runs."""
        ends_s = (each.joined.end_s - each.link.offset_s for each in self._crossings.values())
        return max(ends_s, default=0.0)

    def remembered(self, kind: str, inputs: object, make: Callable[[], object]) -> Any:
        """Returns a JSON value that is made again only when the analysis or the inputs change."""
        stamp = self.stored.stamp(self.video.id)
        return self.stored.cache.value(self.video.id, kind, (stamp, inputs), make)

    def visitors(self) -> dict[str, str]:
        """Returns the keys of the objects that began in earlier files, with their paths' stamps."""
        crossings = self._crossings.items()
        return {key: each.joined.stamp for key, each in crossings if not each.is_first}

    def lead_up(self, key: str, within_s: float) -> Floats:
        """Returns a visitor's boxes in this file, and in those that reach so far back from it."""
        crossing = self._crossings[key]
        links = crossing.links(Interval(-within_s, 0.0))
        return np.vstack([crossing.joined.piece(link).boxes_xyxy for link in links])

    def lead_up_stamp(self, within_s: float) -> object:
        chains = (c.links(Interval(-within_s, 0.0)) for _, c in sorted(self._crossings.items()))
        return [[(self.stored.stamp(link.video_id), link.key) for link in each] for each in chains]

    @cached_property
    def inputs(self) -> str:
        """Covers the video, its view, its objects' names and classes, and the whole paths of those
        that begin in it. The rest of an older object's path is left out, or each new file would
        make stale every file in which a parked car stands.
        """
        crossings = [
            (key, each.joined.first_place, each.joined.judged, each.is_first and each.joined.stamp)
            for key, each in sorted(self._crossings.items())
        ]
        facts = vars(self.video) | {"path": None, "started_at": self.video.started_at}
        return fingerprint(facts, self.view, self.share, crossings, self._verdicts)


def _beyond(near: Neighbour, step: Neighbour) -> Neighbour:
    offset_s = round(near.offset_s + step.offset_s, 6)
    return Neighbour(step.footage, offset_s, near.shares_view and step.shares_view)


@contextmanager
def camera_footage(
    folder: LibraryFolder, videos: Sequence[Video], recent: Sequence[tuple[Video, str]] = ()
) -> Iterator[list[Footage]]:
    """Yields a camera's videos as footage.

    Args:
        folder: The library.
        videos: An unbroken run of one camera's, in order of recording.
        recent: The latest video of each view before them, and that view's name; newest first.
    """
    with closing(Stored(folder, [*(video for video, _ in recent), *videos])) as stored:
        recording = _Recording(videos, {video.id: view for video, view in recent}, stored)
        footage = {video.id: Footage(video, recording) for video in videos}
        for earlier, later, offset_s in recording.joins.seams:
            shares_view = footage[earlier].view == footage[later].view
            footage[earlier].next = Neighbour(footage[later], offset_s, shares_view)
            footage[later].previous = Neighbour(footage[earlier], -offset_s, shares_view)
        yield list(footage.values())
        recording.objects.cache_clear()


class _Recording:
    def __init__(self, videos: Sequence[Video], recent: Mapping[str, str], stored: Stored) -> None:
        self.stored = stored
        self.views = assign_views(videos, recent, stored)
        blank = {key for key, (_, recent) in self.views.items() if key not in recent}
        views = {key: view for key, (view, _) in self.views.items()}
        self.joins = find_joins(videos, views, blank, stored)
        self.verdicts = find_verdicts(videos, self.joins.chains, stored)
        self.objects = lru_cache(stored.videos_in_memory + 2)(Footage._objects)
        self.crossings: defaultdict[str, dict[str, _Crossing]] = defaultdict(dict)
        self._pieces: dict[str, dict[str, Track]] = {}
        for links in self.joins.chains:
            joined = _Joined(links, self)
            for link in links:
                self.crossings[link.video_id][link.key] = _Crossing(joined, link)

    def piece(self, link: Link) -> Track:
        if link.video_id not in self._pieces:
            keys = sorted(self.crossings[link.video_id])
            self._pieces[link.video_id] = self.stored.pieces(link.video_id, keys)
        return self._pieces[link.video_id][link.key]


class _Joined:
    """An object that runs through several files."""

    def __init__(self, links: Chain, recording: _Recording) -> None:
        self.chain, self.piece, self._stored = links, recording.piece, recording.stored
        self.first_place = Place(links[0].video_id, links[0].key)
        self.stamp = fingerprint([(self._stored.stamp(link.video_id), link) for link in links])
        first, last = (self._stored.videos[links[at].video_id] for at in (0, -1))
        self.recorded = first.recorded.hull(last.recorded)
        self.end_s = links[-1].offset_s + last.duration_s

    @cached_property
    def whole(self) -> Track:
        return chain(list(map(self.piece, self.chain)), [link.offset_s for link in self.chain])

    @cached_property
    def judged(self) -> tuple[str, bool]:
        """The whole track's class, and whether it is doubtful."""
        video_id, key = self.first_place
        judge = lambda: (self.whole.concept, bool(self.whole.doubtful))  # noqa: E731
        concept, doubtful = self._stored.cache.value(video_id, f"whole {key}", self.stamp, judge)
        return concept, doubtful


class _Crossing(NamedTuple):
    joined: _Joined
    link: Link

    @property
    def is_first(self) -> bool:
        return self.link == self.joined.chain[0]

    def links(self, time: Interval) -> Chain:
        """Returns its own, and those of the files that this time on its clock touches."""
        links, wanted = self.joined.chain, time.hull(Interval(0.0, 0.0)).shifted(self.link.offset_s)
        first, stop = (bisect_right(links, at_s, key=lambda k: k.offset_s) for at_s in wanted)
        return links[max(first - 1, 0) : stop]
