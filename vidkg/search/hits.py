"""Describes one hit from the graph: its label, times and picture."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.labels import label_of, narrowest
from vidkg.graph.sparql import python_value
from vidkg.graph.terms import RDF, VK, local_name
from vidkg.indexing.cache import thumbnails_dir
from vidkg.search.results import Hit
from vidkg.storage.analysis import read_thumbnail
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.files import token
from vidkg.storage.folder import LibraryFolder

_ROOTS = {"object": VK.Object, "event": VK.Event, "shot": VK.Shot}


class Describer:
    def __init__(
        self, folder: LibraryFolder, store: Store, videos: Mapping[str, Video], saving: bool = True
    ) -> None:
        """Without `saving`, hits have no thumbnail files."""
        self._folder, self._store, self.videos = folder, store, videos
        self._saving = saving
        self.name = cache(partial(label_of, store))
        self._known: dict[tuple[NamedNode, NamedNode], list[NamedNode]] = {}

    def node(self, iri: str) -> NamedNode:
        """Refuses what is not in the library."""
        with suppress(ValueError):
            if self._all(node := NamedNode(iri.strip().strip("<>")), RDF.type):
                return node
        raise VidkgError(f"the library holds no {iri[:200]!r}; copy an IRI from a search's hits")

    def hit(self, iri: str, score: float, time_s: float | None, partner: str | None) -> Hit | None:
        """`time_s` is of a shot's keyframe that matched. None if its video was just removed."""
        node = NamedNode(iri)
        video = self._video(node)
        if video is None:
            return None
        kind, (start_s, end_s) = self._kind(node), self._period(node)
        during = partner and self._together(node, NamedNode(partner))
        picture = next(self._pictures(node, time_s if kind == "shot" else None), None)
        frame = picture and (self._one(picture[0], VK.keyframe) or picture[0])
        seen_s = self._value(frame, VK.time) if frame and self._video(frame) == video else start_s
        first_s, last_s = during or (start_s, end_s)
        return Hit(
            iri=iri,
            kind=kind,
            label=self.label(node),
            video=video.name,
            video_id=video.id,
            camera=video.camera.name,
            start_s=start_s,
            end_s=end_s,
            time_s=min(max(seen_s, first_s), last_s),
            started_at=self._value(node, VK.startedAt),
            link=self._value(node, VK.link),
            score=round(score, 4),
            thumbnail=self._saved(*picture) if picture and self._saving else None,
        )

    def tagged(self, hit: Hit, tags: Sequence[NamedNode]) -> Hit:
        """A shot may last for hours, so its moment becomes the first that has one of these tags."""
        shot = NamedNode(hit.iri)
        graph, find = iris.video(hit.video_id), self._store.quads_for_pattern
        moments = [
            (self._value(frame, VK.time), self.name(tag))
            for tag in tags
            for frame, *_ in find(None, VK.tag, tag, graph)
            if self._one(frame, VK.shot) == shot
        ]
        if not moments:
            return hit
        time_s, name = min(moments)
        shown = self.hit(hit.iri, hit.score, time_s, None) or hit
        return replace(shown, label=f"{name}: {hit.label}", time_s=time_s)

    def thumbnail(self, node: NamedNode) -> bytes | None:
        return next((jpeg for _, jpeg in self._pictures(node, None)), None)

    def when(self, iri: str) -> tuple[float, str, float]:
        """Orders by the clock. Undated footage comes last, video by video."""
        node = NamedNode(iri)
        video, (start_s, _) = self._video(node), self._period(node)
        at = video and video.time_at(start_s)
        return at.timestamp() if at else float("inf"), video.id if video else "", start_s

    def label(self, node: NamedNode) -> str:
        kind = self._kind(node)
        if kind == "shot":
            return ", ".join(self._narrowest(self._all(node, VK.scene))) or "shot"
        name = " / ".join(self._narrowest(self._all(node, RDF.type)))
        if kind == "event":
            cast = sorted(map(self.label, self._all(node, VK.participant)[:4]))
            return f"{name}: {', '.join(cast)}" if 0 < len(cast) < 4 else name
        worn = [self._one(node, part) for part in (VK.upperColour, VK.lowerColour)]
        if clothes := dict.fromkeys(self.name(colour) for colour in worn if colour):
            return f"{name} in {' and '.join(clothes)}"
        return " ".join([*map(self.name, self._all(node, VK.colour)), name])

    def objects_of(self, node: NamedNode) -> list[NamedNode]:
        """Those that an event, a relation or a region is about; else the node itself."""
        cast = self._all(node, VK.agent) or self._all(node, VK.participant)
        return cast or self._all(node, VK.depicts) or [node]

    def keyframe(self, node: NamedNode) -> tuple[NamedNode, float] | None:
        """The shot and time of a keyframe."""
        shot = self._one(node, VK.shot)
        return (shot, self._value(node, VK.time)) if shot else None

    def _pictures(self, node: NamedNode, time_s: float | None) -> Iterator[tuple[NamedNode, bytes]]:
        """Regions and keyframes that have a thumbnail, the most telling first."""
        regions = [
            r for each in self.objects_of(node)[:3] for r in self._pointing(VK.depicts, each)
        ]
        regions.sort(key=lambda region: -(self._value(region, VK.area) or 0))
        for region in [node] if self._one(node, VK.depicts) else regions:
            if jpeg := self._jpeg(region, local_name(region)):
                yield region, jpeg
        video = self._video(node)
        if video is None:
            return
        at_s = self._value(node, VK.time) or self._value(node, VK.start) or 0.0
        wanted_ms = 1000 * (at_s if time_s is None else time_s)
        shot = node if self._kind(node) == "shot" else None
        frames = (
            quad.subject
            for reason in ("shot", "change")
            for quad in self._store.quads_for_pattern(
                None, VK.reason, Literal(reason), iris.video(video.id)
            )
        )
        own = [
            f for f in frames if isinstance(f, NamedNode) and shot in (None, self._one(f, VK.shot))
        ]
        for frame in sorted(own, key=lambda frame: abs(int(local_name(frame)) - wanted_ms)):
            if jpeg := self._jpeg(frame, f"k{local_name(frame)}"):
                yield frame, jpeg

    def _jpeg(self, node: NamedNode, key: str) -> bytes | None:
        video = self._video(node)
        layer = video and video.layers.get(ANALYSIS)
        return read_thumbnail(self._folder.layer_file(layer), key) if layer else None

    def _saved(self, picture: NamedNode, jpeg: bytes) -> Path | None:
        video = self._video(picture)
        assert video
        name = f"{video.layers[ANALYSIS].key}-{local_name(picture)}.jpg"
        path = thumbnails_dir(self._folder, video.id) / name
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                (scratch := path.with_name(token())).write_bytes(jpeg)
                scratch.replace(path)
        except OSError:  # a read-only disk; Library.thumbnail still has it
            return None
        return path

    def _together(self, node: NamedNode, partner: NamedNode) -> tuple[float, float] | None:
        ours, theirs = (set(self._pointing(VK.participant, each)) for each in (node, partner))
        shared = (each for each in ours & theirs if self._video(each) == self._video(node))
        return min(map(self._period, shared), default=None)

    def _narrowest(self, classes: list[NamedNode]) -> list[str]:
        own = narrowest(self._store, classes)
        if VK.Van in own:  # the detector said car or truck
            own -= {VK.Car, VK.Truck, VK.Bus}
        return sorted(map(self.name, own))

    def _kind(self, node: NamedNode) -> str:
        types = self._all(node, RDF.type)
        return next((kind for kind, root in _ROOTS.items() if root in types), "object")

    def _period(self, node: NamedNode) -> tuple[float, float]:
        return self._value(node, VK.start) or 0.0, self._value(node, VK.end) or 0.0

    def _video(self, node: NamedNode) -> Video | None:
        owner = self._one(node, VK.video) or node
        return self.videos.get(iris.video_id(owner.value) or "")

    def _value(self, node: NamedNode, predicate: NamedNode) -> Any:
        quad = next(self._store.quads_for_pattern(node, predicate, None), None)
        return quad and python_value(quad.object)

    def _one(self, node: NamedNode, predicate: NamedNode) -> NamedNode | None:
        return next(iter(self._all(node, predicate)), None)

    def _all(self, node: NamedNode, predicate: NamedNode) -> list[NamedNode]:
        if (node, predicate) not in self._known:
            values = {quad.object for quad in self._store.quads_for_pattern(node, predicate, None)}
            named = (each for each in values if isinstance(each, NamedNode))
            self._known[node, predicate] = sorted(named, key=str)
        return self._known[node, predicate]

    def _pointing(self, predicate: NamedNode, node: NamedNode) -> list[NamedNode]:
        subjects = (quad.subject for quad in self._store.quads_for_pattern(None, predicate, node))
        return [each for each in subjects if isinstance(each, NamedNode)]
