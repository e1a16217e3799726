"""What to draw over a video and under it: the objects' boxes, and a timeline."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pyoxigraph import NamedNode, Store

from vidkg.core.records import Floats, Track
from vidkg.graph import iris
from vidkg.graph.sparql import text_rows
from vidkg.graph.terms import VK
from vidkg.indexing.stored import Stored
from vidkg.library import Library
from vidkg.memo import Memo
from vidkg.storage.entries import Video
from vidkg.web.views.things import Namer

VIDEOS_KEPT = 16
DECIMALS = 4


@dataclass(frozen=True)
class Drawn:
    """An object's boxes over a stretch of one video."""

    iri: str
    label: str
    concept: str
    times_s: list[float]
    boxes_xyxy: list[list[float]]
    outline_xy: list[list[float]] | None  # of its mask in its best view, as fractions of its box


@dataclass(frozen=True)
class Lane:
    """One row of a timeline."""

    kind: Literal["object", "event", "gap"]
    label: str
    spans: list[tuple[float, float, str]]  # start, end, and the IRI or a gap's reason


class VideoTracks:
    """It reads one video's tracks and asks the graph for their names, whatever else is stored."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._tracks = Memo(VIDEOS_KEPT)

    def between(self, video: Video, start_s: float, end_s: float) -> list[Drawn]:
        drawn = []
        with self._library.graph.reading() as store:
            namer = Namer(self._library.folder, store)
            for track in self._tracks_of(video):
                if track.start_s > end_s or track.end_s < start_s:
                    continue
                region = iris.within(video.id, "region", track.best.key)
                for seen in namer.objects(region, VK.depicts):  # none, if someone has rejected it
                    first, stop = track.times_s.searchsorted([start_s, end_s])
                    rows = slice(max(first - 1, 0), stop + 1)
                    times_s, boxes = _listed(track.times_s[rows]), _listed(track.boxes_xyxy[rows])
                    names = seen.value, namer.label(seen), namer.concept(seen)
                    drawn.append(Drawn(*names, times_s, boxes, _outline(track)))
        return drawn

    def lanes(self, video: Video) -> list[Lane]:
        """Objects by class, then events by class, then gaps."""
        with self._library.graph.reading() as store:
            namer = Namer(self._library.folder, store)
            objects = _timed(store, video, "?thing a vk:Object ; vk:class ?class")
            objects |= _appearances(store, video)
            events = _timed(store, video, "?thing a vk:Event, ?class")
            classes = defaultdict(set)
            for event, kind in events:
                classes[event].add(kind)
            kept = {
                (event, kind): events[event, kind]
                for event, kinds in classes.items()
                for kind in namer.narrowest(frozenset(kinds))
            }
            gaps = [Lane("gap", "not analysed", [*video.gaps])] if video.gaps else []
            return [*_lanes("object", objects, namer), *_lanes("event", kept, namer), *gaps]

    def _tracks_of(self, video: Video) -> list[Track]:
        def load() -> list[Track]:
            with closing(Stored(self._library.folder, [video])) as stored:
                return stored.tracks(video.id)

        layers = tuple(layer.sha256 for layer in video.layers.values())
        return self._tracks.get((video.id, layers, *(each.id for each in video.corrections)), load)


_Periods = dict[tuple[str, NamedNode], list[tuple[float, float]]]  # by thing and class


def _timed(store: Store, video: Video, pattern: str) -> _Periods:
    timed = f"GRAPH {iris.video(video.id)} {{ {pattern} ; vk:start ?start ; vk:end ?end }}"
    return _periods(store, f"SELECT ?thing ?class ?start ?end {{ {timed} }}")


def _appearances(store: Store, video: Video) -> _Periods:
    """Of objects that are also in other files, which may hold their classes."""
    return _periods(
        store,
        f"""SELECT ?thing ?class ?start ?end {{
          GRAPH {iris.video(video.id)} {{ ?thing vk:appearance [ vk:start ?start ; vk:end ?end ] }}
          LATERAL {{ GRAPH ?home {{ ?thing vk:class ?class }} }}
        }}""",
    )


def _periods(store: Store, query: str) -> _Periods:
    periods = defaultdict(list)
    for thing, kind, start, end in text_rows(store, query):
        periods[thing, NamedNode(kind)].append((float(start), float(end)))
    return dict(periods)


def _lanes(kind: Literal["object", "event"], periods: _Periods, namer: Namer) -> list[Lane]:
    by_class: defaultdict[NamedNode, list[tuple[float, float, str]]] = defaultdict(list)
    for (thing, concept), spans in periods.items():
        by_class[concept] += [(*span, thing) for span in spans]
    lanes = (Lane(kind, namer.label(concept), sorted(spans)) for concept, spans in by_class.items())
    return sorted(lanes, key=lambda lane: (-len(lane.spans), lane.label))


def _outline(track: Track) -> list[list[float]] | None:
    best = track.best
    if best.outline_xy is None:
        return None
    box = track.boxes_at(np.array([best.best_time_s]))[0]
    return _listed((best.outline_xy - box[:2]) / np.maximum(box[2:] - box[:2], 1e-6))


def _listed(values: Floats) -> list[Any]:
    return list(values.astype(float).round(DECIMALS).tolist())
