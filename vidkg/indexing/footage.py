"""A camera's videos as one recording: each with its view, and its objects named across files."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from pyoxigraph import NamedNode

from vidkg.core.records import Analysis, Background, Track
from vidkg.graph import iris
from vidkg.graph.facts import Timeline
from vidkg.indexing.corrected_objects import Place, Verdict, find_verdicts
from vidkg.indexing.joins import Chain, Joins, Link, find_joins
from vidkg.indexing.overlaps import Share
from vidkg.indexing.stored import Stored
from vidkg.indexing.views import assign_views
from vidkg.storage.entries import Video
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder


@dataclass(frozen=True, eq=False)
class SeenObject:
    """An object as one video sees it."""

    iri: NamedNode
    concept: str  # judged over all its files
    track: Track  # in this file alone
    begins_here: bool
    _crossing: "_Crossing | None" = None
    verdict: Verdict = Verdict()  # noqa: RUF009 (it is frozen)

    @property
    def spans_files(self) -> bool:
        """Or visits that someone merged: either way it has several appearances."""
        return self._crossing is not None or self.verdict.lead is not None

    @property
    def corrected(self) -> bool:
        """A person gave it its class, which no model may refine."""
        return self.verdict.label is not None

    def pieces(self) -> list[tuple[str, Track]]:
        """Its track in each file, with that video's id, if it runs through several."""
        joined = self._crossing and self._crossing.joined
        return [(link.video_id, joined.piece(link)) for link in joined.chain] if joined else []

    @cached_property
    def whole(self) -> Track:
        """Its path through all its files, on this video's clock; its parts keep the first's.

        If it spans files, it has a box only every few seconds while it stands still.
        """
        if self._crossing is None:
            return self.track
        whole = self._crossing.joined.whole()
        return replace(whole, times_s=whole.times_s - self._crossing.link.offset_s)


class Footage:
    """One video in its camera's recording. Its analysis is loaded when asked for, and not kept."""

    def __init__(self, video: Video, view: str, recording: "_Recording") -> None:
        self.video = video
        self.view = view
        self.view_iri = iris.view(video.camera.name, view)
        self.timeline = Timeline(video, self.view_iri)
        self.stored = recording.stored
        self.share = recording.shares.get(video.id, Share())
        self._crossings = recording.crossings[video.id]
        self._verdicts = recording.verdicts.get(video.id, {})

    def analysis(self) -> Analysis:
        return self.stored.analysis(self.video.id)

    def backgrounds(self) -> tuple[Background, ...]:
        return self.stored.backgrounds(self.video.id)

    def objects(self) -> list[SeenObject]:
        """Those that another file tells are left out."""
        objects = []
        concepts = self._concepts
        for track in self.stored.tracks(self.video.id):
            if crossing := self._crossings.get(track.key):
                iri, concept = crossing.joined.iri, concepts[track.key]
                objects.append(SeenObject(iri, concept, track, crossing.is_first, crossing))
            elif self.share.tells(track.start_s, track.end_s):
                iri = _object_iri(self.video.id, track.key)
                objects.append(SeenObject(iri, track.concept, track, begins_here=True))
        judged = (self._judged(seen) for seen in objects)
        return [seen for seen in judged if not seen.verdict.rejected]

    def _judged(self, seen: SeenObject) -> SeenObject:
        if not (verdict := self._verdicts.get(seen.track.key)):
            return seen
        seen = replace(seen, concept=verdict.concept or seen.concept, verdict=verdict)
        if verdict.lead is None:
            return seen
        leads = verdict.lead == Place(self.video.id, seen.track.key)
        return replace(seen, iri=_object_iri(*verdict.lead), begins_here=leads)

    def may_show(self, iri: NamedNode) -> bool:
        """Whether an object of another video runs on into this one. It loads no analysis."""
        leads = (_object_iri(*each.lead) for each in self._verdicts.values() if each.lead)
        return iri in leads or any(each.joined.iri == iri for each in self._crossings.values())

    def remembered(self, kind: str, inputs: object, make: Callable[[], object]) -> Any:
        """A JSON value, made again only when this video's analysis or the inputs change."""
        stamp = self.stored.stamp(self.video.id)
        return self.stored.cache.value(self.video.id, kind, (stamp, inputs), make)

    def visitors(self) -> dict[str, str]:
        """The objects that began in earlier files, by key, each with a stamp of its whole path."""
        return {
            key: each.joined.stamp for key, each in self._crossings.items() if not each.is_first
        }

    def lead_up(self, key: str, within_s: float) -> list[Track]:
        """A visitor's track in this file, and in those that reach this far back from its start."""
        crossing = self._crossings[key]
        return [crossing.joined.piece(link) for link in crossing.lead_up(within_s)]

    def lead_up_stamp(self, within_s: float) -> object:
        return [
            [(self.stored.stamp(link.video_id), link.key) for link in each.lead_up(within_s)]
            for _, each in sorted(self._crossings.items())
        ]

    @cached_property
    def inputs(self) -> str:
        """Covers the video, its view, its objects' names and classes, and the whole paths of those
        that begin in it. The rest of an older object's path is left out, or each new file would
        make stale every file in which a parked car stands.
        """
        crossings = [
            (key, each.joined.iri.value, self._concepts[key], each.is_first and each.joined.stamp)
            for key, each in sorted(self._crossings.items())
        ]
        facts = vars(self.video) | {"path": None, "started_at": self.video.started_at}
        return fingerprint(facts, self.view, self.share, crossings, self._verdicts)

    @cached_property
    def _concepts(self) -> dict[str, str]:
        return {key: crossing.joined.concept for key, crossing in self._crossings.items()}


def _object_iri(video_id: str, key: str) -> NamedNode:
    return iris.within(video_id, "object", key)


@contextmanager
def camera_footage(folder: LibraryFolder, videos: Sequence[Video]) -> Iterator[list[Footage]]:
    """`videos` are all those of one camera, as the catalogue lists them."""
    with closing(Stored(folder, videos)) as stored:
        views = assign_views(videos, stored)
        joins = find_joins(videos, views, stored)
        recording = _Recording(stored, joins, find_verdicts(videos, joins.chains, stored))
        yield [Footage(video, views[video.id], recording) for video in videos]


class _Recording:
    def __init__(
        self, stored: Stored, joins: Joins, verdicts: dict[str, dict[str, Verdict]]
    ) -> None:
        self.stored = stored
        self.shares = joins.shares
        self.verdicts = verdicts
        self.crossings: defaultdict[str, dict[str, _Crossing]] = defaultdict(dict)
        self._pieces: dict[str, dict[str, Track]] = {}
        for chain in joins.chains:
            joined = _Joined(chain, self)
            for link in chain:
                self.crossings[link.video_id][link.key] = _Crossing(joined, link)

    def piece(self, link: Link) -> Track:
        if link.video_id not in self._pieces:
            keys = sorted(self.crossings[link.video_id])
            self._pieces[link.video_id] = self.stored.pieces(link.video_id, keys)
        return self._pieces[link.video_id][link.key]


class _Joined:
    """An object that runs through several files."""

    def __init__(self, chain: Chain, recording: _Recording) -> None:
        self.chain = chain
        self.iri = _object_iri(chain[0].video_id, chain[0].key)
        self.stamp = fingerprint([(recording.stored.stamp(link.video_id), link) for link in chain])
        self._recording = recording
        self._whole: Track | None = None

    def piece(self, link: Link) -> Track:
        return self._recording.piece(link)

    def whole(self) -> Track:
        from vidkg.tracking.stitching import chain  # slow to import, and seldom needed

        if self._whole is None:
            pieces = [self.piece(link) for link in self.chain]
            self._whole = chain(pieces, [link.offset_s for link in self.chain])
        return self._whole

    @cached_property
    def concept(self) -> str:
        video_id, key, _ = self.chain[0]
        remembered = self._recording.stored.cache.value
        return str(
            remembered(video_id, f"class of {key}", self.stamp, lambda: self.whole().concept)
        )


class _Crossing(NamedTuple):
    joined: _Joined
    link: Link

    @property
    def is_first(self) -> bool:
        return self.link == self.joined.chain[0]

    def lead_up(self, within_s: float) -> Chain:
        chain, at_s = self.joined.chain, self.link.offset_s
        first, stop = (
            bisect_right(chain, time_s, key=lambda link: link.offset_s)
            for time_s in (at_s - within_s, at_s)
        )
        return chain[max(first - 1, 0) : stop]
