"""The facts that come from a video's stored embeddings: scenes, colours and finer classes."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkg.attributes.colours import colour_cast, colours_of, palettes
from vidkg.attributes.concepts import VisualConcept, kinds_of, scenes_of
from vidkg.attributes.zero_shot import NUMBERS, TILE_MARGIN, ZeroShotClassifier, classifier_for
from vidkg.core.boxes import areas
from vidkg.core.records import Embedding
from vidkg.facts.rows import (
    Attribute,
    Embeddings,
    Names,
    Part,
    Row,
    listed,
    scores_text,
    significant,
)
from vidkg.graph import iris
from vidkg.graph.ontology import superclasses
from vidkg.indexing.encoders import is_available
from vidkg.indexing.footage import Footage, SeenObject
from vidkg.indexing.object_facts import ScenesAt
from vidkg.models.encoder import unit
from vidkg.storage.analysis import read_embeddings
from vidkg.storage.entries import ANALYSIS
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder

OBJECTS_AT_ONCE = 128  # naming the colours of one takes some 80 kB
VIDEOS_IN_MEMORY = 3


class _BestView(NamedTuple):
    seen: SeenObject
    stored: Embedding
    size_px: float
    colour_cast: str


class AttributeFacts:
    """For some videos of one camera."""

    def __init__(
        self, folder: LibraryFolder, footage: Sequence[Footage], concepts: Sequence[VisualConcept]
    ) -> None:
        self._concepts, by_id = concepts, {each.video.id: each for each in footage}
        self._stamp = fingerprint(concepts)  # slow to write out for each video
        self._pictures = lru_cache(VIDEOS_IN_MEMORY)(
            lambda k: _Pictures(folder, by_id[k], concepts)
        )
        self._best_views = lru_cache(1)(self._find_best_views)

    def scenes(self, footage: Footage) -> tuple[object, ScenesAt]:
        """Returns a stamp of a video's scenes, and a function that gives those of a moment."""
        starts_s, scenes = [], []
        if _classifier_of(footage):
            find = lambda: self._pictures(footage.video.id).scenes  # noqa: E731
            starts_s, scenes = footage.remembered("scenes", self._stamp, find)
        names = [listed(each) for each in scenes] or [Names("[]")]
        return (starts_s, scenes), lambda time_s: names[_stretch(starts_s, round(time_s, 3))]

    def parts(self, footage: Footage, recast: Callable[[], Mapping[str, str]]) -> dict[str, Part]:
        """`recast` gives the classes that are stated in place of some objects' tracked ones."""
        if (classifier := _classifier_of(footage)) is None:
            return {}
        found = partial(self._rows, footage, classifier, stated := recast())
        kept = partial(self._embeddings, footage, classifier)
        inputs = footage.inputs, self._stamp, stated
        return {"attributes": Part(inputs, found), "embeddings": Part(footage.inputs, kept, True)}

    def _rows(
        self, footage: Footage, classifier: ZeroShotClassifier, stated: Mapping[str, str]
    ) -> Iterator[Row]:
        pictures = self._pictures(footage.video.id)
        keyframes = zip(pictures.shots, pictures.scenes[1], pictures.casts, strict=True)
        for shot, scenes, cast in keyframes:
            yield from (Attribute(shot, "scene", scene) for scene in scenes)
            yield from [Attribute(shot, "colourCast", cast)] if cast else ()
        for views in _batches(self._best_views(footage)):
            vectors = unit(np.stack([each.stored.embedding for each in views]))
            sizes_px = np.array([each.size_px for each in views])
            lineages = [
                superclasses(stated.get(each.seen.name, each.seen.concept)) for each in views
            ]
            kinds = kinds_of(classifier, vectors, sizes_px, lineages, self._concepts)
            swatches = np.stack([each.stored.swatch for each in views])
            casts = [each.colour_cast for each in views]
            # Where one track holds both rider and machine, no band of it is sure to be clothing.
            pictured = [
                ("Vehicle",) if v.seen.name in stated else own
                for v, own in zip(views, lineages, strict=True)
            ]
            colours = colours_of(classifier, vectors, swatches, pictured, casts)
            for (seen, *_), own_kinds, own_colours in zip(views, kinds, colours, strict=True):
                for kind, score in own_kinds.items():
                    if not (kind.built_in and seen.corrected):
                        yield Attribute(seen.name, "type", iris.short(kind.iri), significant(score))
                for part, scores in own_colours.items():
                    colour = max(scores, key=scores.__getitem__)
                    yield Attribute(seen.name, part, colour, significant(scores[colour]))
                    yield Attribute(seen.name, f"{part}Scores", scores_text(scores))

    def _embeddings(self, footage: Footage, classifier: ZeroShotClassifier) -> Iterator[Row]:
        pictures = self._pictures(footage.video.id)
        blocks: list[tuple[list[str], NDArray[Any], NDArray[np.int8]]] = []
        for shot, keyframe in zip(pictures.shots, pictures.keyframes, strict=True):
            stored = pictures.stored[keyframe.key]
            vectors = np.vstack([stored.embedding, *(() if stored.tiles is None else stored.tiles)])
            numbers = _numbers(classifier, vectors, scenes=True)
            numbers["time_s"] = keyframe.time_s
            tiles = numbers["ordinary"][1:]  # a tile may well show one everyday object
            as_objects = classifier.ordinary(unit(vectors[1:]), scenes=False)
            tiles[:] = np.logaddexp(tiles, as_objects) + TILE_MARGIN
            blocks.append(([shot] * len(vectors), numbers, vectors))
        for views in _batches(self._best_views(footage)):
            vectors = np.stack([each.stored.embedding for each in views])
            numbers = _numbers(classifier, vectors, scenes=False)
            numbers["size_px"] = [max(each.size_px, 1) for each in views]
            numbers["palette"] = palettes(np.stack([each.stored.swatch for each in views]))
            blocks.append(([each.seen.name for each in views], numbers, vectors))
        if blocks:
            owners, *arrays = zip(*blocks, strict=True)
            columns = (np.concatenate(each).tobytes() for each in arrays)
            yield Embeddings(classifier.name, listed(n for each in owners for n in each), *columns)

    def _find_best_views(self, footage: Footage) -> list[_BestView]:
        """For each object that begins here, its best view with an embedding, in whichever file."""
        views = []
        for seen in filter(lambda seen: seen.begins_here, footage.objects()):
            tracks = seen.pieces() or [(footage.video.id, seen.track)]
            parts = [(video_id, part) for video_id, track in tracks for part in track.parts]
            for video_id, part in sorted(parts, key=lambda each: -each[1].best_quality):
                pictures = self._pictures(video_id)
                video = pictures.video
                if part.key in pictures.stored and video.encoder == footage.video.encoder:
                    area_px = areas(part.box_at(part.best_time_s)) * video.width * video.height
                    size_px = float(np.sqrt(area_px))
                    cast = pictures.cast_at(part.best_time_s)
                    views.append(_BestView(seen, pictures.stored[part.key], size_px, cast))
                    break
        return views


class _Pictures:
    """One video's embeddings. Each scene keyframe stands for the stretch around it in its shot."""

    def __init__(
        self, folder: LibraryFolder, footage: Footage, concepts: Sequence[VisualConcept]
    ) -> None:
        self.video, self._concepts = footage.video, concepts
        layer, analysis = self.video.layers.get(ANALYSIS), footage.analysis()
        self.stored = read_embeddings(folder.layer_file(layer)) if layer else {}
        self._best_times_s = {each.key: each.best_time_s for each in analysis.tracklets}
        self.keyframes = [each for each in analysis.keyframes if each.key in self.stored]
        starts_s = [shot.start_s for shot in analysis.shots]
        self._shots_s = [starts_s[_stretch(starts_s, each.time_s)] for each in self.keyframes]
        self.shots = [iris.at(self.video.id, "shot", start_s) for start_s in self._shots_s]
        rows = zip(self.keyframes, self._shots_s, [None, *self._shots_s], strict=False)
        self._starts_s = [key.time_s if at_s == last_s else at_s for key, at_s, last_s in rows]

    @cached_property
    def scenes(self) -> tuple[list[float], list[list[str]]]:
        """When each stretch begins, and the names of its scenes."""
        if not self.keyframes or self.video.encoder is None:
            return [], []
        vectors = unit(np.stack([self.stored[each.key].embedding for each in self.keyframes]))
        times_s, shots = np.array([each.time_s for each in self.keyframes]), np.array(self._shots_s)
        classifier = classifier_for(self.video.encoder)
        found = scenes_of(classifier, vectors, times_s, shots, self._concepts)
        return self._starts_s, [list(map(iris.short, each)) for each in found]

    @cached_property
    def casts(self) -> list[str]:
        objects: list[list[Any]] = [[] for _ in self.keyframes]
        for key in self.stored.keys() & self._best_times_s.keys() if objects else ():
            stretch = _stretch(self._starts_s, self._best_times_s[key])
            objects[stretch].append(self.stored[key].swatch)
        rows = zip(self.keyframes, objects, self.scenes[1], strict=True)
        return [
            colour_cast(self.stored[k.key].swatch, own, "Night" in seen) for k, own, seen in rows
        ]

    def cast_at(self, time_s: float) -> str:
        return self.casts[_stretch(self._starts_s, time_s)] if self.keyframes else ""


def _batches(views: Sequence[_BestView]) -> Iterator[Sequence[_BestView]]:
    firsts = range(0, len(views), OBJECTS_AT_ONCE)
    return (views[first : first + OBJECTS_AT_ONCE] for first in firsts)


def _numbers(
    classifier: ZeroShotClassifier, vectors: NDArray[np.int8], scenes: bool
) -> NDArray[Any]:
    numbers = np.zeros(len(vectors), NUMBERS)
    numbers["length"] = np.linalg.norm(vectors.astype(np.float32), axis=1).clip(1)
    numbers["ordinary"] = classifier.ordinary(unit(vectors), scenes)
    return numbers


def _stretch(starts_s: Sequence[float], time_s: float) -> int:
    return max(bisect_right(starts_s, time_s + 1e-3) - 1, 0)


def _classifier_of(footage: Footage) -> ZeroShotClassifier | None:
    name = footage.video.encoder
    return classifier_for(name) if name and is_available(name) else None
