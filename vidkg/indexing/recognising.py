"""The triples and vectors that come from a video's stored embeddings and swatches."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyoxigraph import Literal, NamedNode, Triple

from vidkg.attributes.colours import colour_cast, colours_of, palettes
from vidkg.attributes.concepts import VisualConcept
from vidkg.attributes.kinds import kinds_of
from vidkg.attributes.scenes import scenes_of
from vidkg.attributes.zero_shot import TILE_MARGIN, ZeroShotClassifier, classifier_for
from vidkg.core.records import Embedding, Floats, Tracklet
from vidkg.graph import iris
from vidkg.graph.facts import about, types
from vidkg.graph.ontology import superclasses
from vidkg.graph.parts import Part
from vidkg.graph.terms import RDF, VK, local_name
from vidkg.graph.vectors import NUMBERS, Rows, VectorDraft
from vidkg.indexing.encoders import is_available
from vidkg.indexing.footage import Footage, SeenObject
from vidkg.indexing.stored import VIDEOS_IN_MEMORY
from vidkg.indexing.watching import CameraWatch
from vidkg.models.encoder import unit
from vidkg.storage.analysis import read_embeddings
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

OBJECTS_AT_ONCE = 128  # naming the colours of one takes some 80 kB
_IN_A_SCENE = ("object", "event", "keyframe")
_PREFIX = iris.video("").value


class Recognition:
    """For one camera's footage."""

    def __init__(
        self,
        folder: LibraryFolder,
        watch: CameraWatch,
        footage: Sequence[Footage],
        concepts: Sequence[VisualConcept],
    ) -> None:
        self._watch, self._concepts = watch, concepts
        by_id = {each.video.id: each for each in footage}
        self._sight = lru_cache(VIDEOS_IN_MEMORY)(lambda key: _Sight(folder, by_id[key], concepts))
        self._portraits = lru_cache(1)(self._find_portraits)

    def parts(self, footage: Footage, others: Mapping[str, Part]) -> dict[str, Part]:
        """The other parts, in which everything now carries its scenes, and what is recognised."""
        judge = _judge_of(footage.video)
        if judge is None:
            return dict(others)

        def find_scenes() -> object:
            return self._sight(footage.video.id).scenes

        starts_s, scenes = footage.remembered("scenes", self._concepts, find_scenes)
        nodes = [list(map(NamedNode, each)) for each in scenes]
        parts = {
            name: Part(
                (part.inputs, starts_s, scenes), partial(_set_in, part.triples, starts_s, nodes)
            )
            for name, part in others.items()
        }
        inputs = self._watch.inputs(footage), self._concepts
        return parts | {"recognised": Part(inputs, partial(self._describe, footage, judge))}

    def put_vectors(self, footage: Footage, vectors: VectorDraft) -> None:
        video = footage.video
        judge = _judge_of(video)
        if judge and footage.remembered("embedded", (), lambda: bool(self._sight(video.id).looks)):
            vectors.put(video.id, judge.name, footage.inputs, partial(self._rows, footage, judge))
        else:
            vectors.drop(video.id)

    def _describe(self, footage: Footage, judge: ZeroShotClassifier) -> Iterator[Triple]:
        sight = self._sight(footage.video.id)
        for shot, scenes, cast in zip(sight.shots, sight.scenes[1], sight.casts, strict=True):
            yield from about(shot, *((VK.scene, NamedNode(scene)) for scene in scenes))
            if cast:
                yield Triple(shot, VK.colourCast, Literal(cast))
        for batch in _batches(self._portraits(footage)):
            yield from self._describe_objects(batch, judge)

    def _describe_objects(
        self, portraits: Sequence["_Portrait"], judge: ZeroShotClassifier
    ) -> Iterator[Triple]:
        embeddings = unit(np.stack([each.look.embedding for each in portraits]))
        sizes_px = np.array([each.size_px for each in portraits])
        lineages = [superclasses(each.seen.concept) for each in portraits]
        kinds = kinds_of(judge, embeddings, sizes_px, lineages, self._concepts)
        colours = colours_of(
            judge,
            embeddings,
            np.stack([each.look.swatch for each in portraits]),
            lineages,
            [each.cast for each in portraits],
        )
        for portrait, own_kinds, own_colours in zip(portraits, kinds, colours, strict=True):
            iri = portrait.seen.iri
            for kind in own_kinds:
                if not kind.built_in:  # the reasoner adds what follows from the user's class
                    yield Triple(iri, RDF.type, NamedNode(kind.iri))
                elif not portrait.seen.corrected:
                    yield from about(iri, *types(local_name(NamedNode(kind.iri))))
            for part, colour in own_colours.items():
                yield from about(iri, *((VK[name], VK[colour]) for name in {part, "colour"}))

    def _rows(self, footage: Footage, judge: ZeroShotClassifier) -> Rows:
        sight, portraits = self._sight(footage.video.id), self._portraits(footage)
        parts = [
            _scene_rows(judge, shot, keyframe.time_s, look)
            for shot, keyframe, look in zip(
                sight.shots, sight.keyframes, sight.scene_looks, strict=True
            )
        ]
        parts += [_object_rows(judge, batch) for batch in _batches(portraits)]
        if not parts:  # it has looks only of objects that began elsewhere
            width = len(next(iter(sight.looks.values())).embedding)
            parts.append(_rows_of([], np.empty((0, width), np.int8)))
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def _find_portraits(self, footage: Footage) -> list["_Portrait"]:
        """For each object that begins here, its best view that has a look, in whichever file."""
        portraits = []
        for seen in filter(lambda seen: seen.begins_here, footage.objects()):
            views = seen.pieces() or [(footage.video.id, seen.track)]
            parts = [(video_id, part) for video_id, track in views for part in track.parts]
            for video_id, part in sorted(parts, key=lambda each: -each[1].best_quality):
                sight = self._sight(video_id)
                if part.key in sight.looks and _encoder_of(sight.video) == _encoder_of(
                    footage.video
                ):
                    cast = sight.cast_at(part.best_time_s)
                    size_px = _size_px(part, sight.video)
                    portraits.append(_Portrait(seen, sight.looks[part.key], size_px, cast))
                    break
        return portraits


class _Portrait(NamedTuple):
    seen: SeenObject
    look: Embedding
    size_px: float
    cast: str


class _Sight:
    """One video's looks. Each scene keyframe stands for the stretch around it in its shot."""

    def __init__(
        self, folder: LibraryFolder, footage: Footage, concepts: Sequence[VisualConcept]
    ) -> None:
        self.video, self._concepts = footage.video, concepts
        layer, analysis = self.video.layers.get(ANALYSIS), footage.analysis()
        self.looks = read_embeddings(folder.layer_file(layer)) if layer else {}
        self._best_times_s = {each.key: each.best_time_s for each in analysis.tracklets}
        self.keyframes = [each for each in analysis.keyframes if each.key in self.looks]
        self.scene_looks = [self.looks[each.key] for each in self.keyframes]
        shot_starts_s = [shot.start_s for shot in analysis.shots]
        self._shot_starts_s = [
            shot_starts_s[_stretch(shot_starts_s, each.time_s)] for each in self.keyframes
        ]
        self.shots = [iris.at(self.video.id, "shot", start_s) for start_s in self._shot_starts_s]
        self._starts_s = [
            keyframe.time_s if self._shot_starts_s[index - 1 : index] == [start_s] else start_s
            for index, (keyframe, start_s) in enumerate(
                zip(self.keyframes, self._shot_starts_s, strict=True)
            )
        ]

    @cached_property
    def scenes(self) -> tuple[list[float], list[list[str]]]:
        """When each stretch begins, and the IRIs of its scenes."""
        name = _encoder_of(self.video)
        if not self.keyframes or name is None:
            return [], []
        embeddings: Floats = unit(np.stack([look.embedding for look in self.scene_looks]))
        times_s = np.array([each.time_s for each in self.keyframes])
        shots = np.array(self._shot_starts_s)
        return self._starts_s, scenes_of(
            classifier_for(name), embeddings, times_s, shots, self._concepts
        )

    @cached_property
    def casts(self) -> list[str]:
        objects: list[list[Embedding]] = [[] for _ in self.keyframes]
        for key in self.looks.keys() & self._best_times_s.keys() if objects else ():
            objects[_stretch(self._starts_s, self._best_times_s[key])].append(self.looks[key])
        return [
            colour_cast(look.swatch, [each.swatch for each in own], VK.Night.value in scenes)
            for look, own, scenes in zip(self.scene_looks, objects, self.scenes[1], strict=True)
        ]

    def cast_at(self, time_s: float) -> str:
        return self.casts[_stretch(self._starts_s, time_s)] if self.keyframes else ""


def _batches(portraits: Sequence[_Portrait]) -> Iterator[Sequence[_Portrait]]:
    for first in range(0, len(portraits), OBJECTS_AT_ONCE):
        yield portraits[first : first + OBJECTS_AT_ONCE]


def _scene_rows(judge: ZeroShotClassifier, shot: NamedNode, time_s: float, look: Embedding) -> Rows:
    """The whole picture, then its tiles."""
    embeddings = np.vstack([look.embedding, *(() if look.tiles is None else look.tiles)])
    rows = _rows_of([shot] * len(embeddings), embeddings)
    rows.numbers["time_s"] = time_s
    rows.numbers["ordinary"] = judge.ordinary(unit(embeddings), scenes=True)
    tiles = rows.numbers["ordinary"][1:]  # a tile may well show one everyday object
    tiles[:] = np.logaddexp(tiles, judge.ordinary(unit(embeddings[1:]), scenes=False)) + TILE_MARGIN
    return rows


def _object_rows(judge: ZeroShotClassifier, portraits: Sequence[_Portrait]) -> Rows:
    embeddings = np.stack([each.look.embedding for each in portraits])
    rows = _rows_of([each.seen.iri for each in portraits], embeddings)
    rows.numbers["size_px"] = [max(each.size_px, 1) for each in portraits]
    rows.numbers["ordinary"] = judge.ordinary(unit(embeddings), scenes=False)
    rows.numbers["palette"] = palettes(np.stack([each.look.swatch for each in portraits]))
    return rows


def _rows_of(nodes: Sequence[NamedNode], embeddings: NDArray[np.int8]) -> Rows:
    numbers = np.zeros(len(nodes), NUMBERS)
    numbers["length"] = np.linalg.norm(embeddings.astype(np.float32), axis=1).clip(1)
    names = np.array([node.value.removeprefix(_PREFIX) for node in nodes], "S")
    return Rows(names, numbers, embeddings)


def _set_in(
    triples: Callable[[], Iterable[Triple]], starts_s: list[float], scenes: list[list[NamedNode]]
) -> Iterator[Triple]:
    """Adds to each object, event and keyframe the scenes of the moment at which it begins."""
    moments = {VK.start, VK.time} if scenes else set()
    for triple in triples():
        yield triple
        if triple.predicate in moments:
            subject, _, value = triple
            if isinstance(subject, NamedNode) and subject.value.split("/")[-2] in _IN_A_SCENE:
                for scene in scenes[_stretch(starts_s, float(value.value))]:
                    yield Triple(subject, VK.scene, scene)


def _stretch(starts_s: Sequence[float], time_s: float) -> int:
    return max(bisect_right(starts_s, time_s + 1e-3) - 1, 0)


def _size_px(part: Tracklet, video: Video) -> float:
    left, top, right, bottom = part.boxes_xyxy[np.abs(part.times_s - part.best_time_s).argmin()]
    return float(np.sqrt(abs((right - left) * video.width * (bottom - top) * video.height)))


def _encoder_of(video: Video) -> str | None:
    layer = video.layers.get(ANALYSIS)
    return layer.settings.get("encoder") if layer else None


def _judge_of(video: Video) -> ZeroShotClassifier | None:
    return classifier_for(name) if (name := _encoder_of(video)) and is_available(name) else None
