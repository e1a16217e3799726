"""What to draw over a video and under it: the objects' boxes, and a timeline."""

from collections import defaultdict
from dataclasses import dataclass
from threading import Condition
from typing import Any, Literal

import numpy as np
from cachetools import LRUCache, cached

from vidkg.core.records import Floats, Track
from vidkg.facts import rows
from vidkg.indexing.stored import tracks_of
from vidkg.library import Library
from vidkg.storage.entries import Video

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
    doubtful: bool


@dataclass(frozen=True)
class Lane:
    """One row of a timeline."""

    kind: Literal["object", "event", "gap"]
    label: str
    spans: list[tuple[float, float, str]]  # start, end, and the IRI or a gap's reason


_tracks = cached(
    LRUCache(VIDEOS_KEPT), lambda _, v: repr((v, v.corrections)), condition=Condition()
)(tracks_of)


def tracks_between(
    library: Library, video: Video, start_s: float, end_s: float, with_doubtful: bool
) -> list[Drawn]:
    drawn, during = [], ("start_s <= ? AND end_s >= ? ORDER BY start_s", end_s, start_s)
    with library.index.things() as things:
        tracks = _tracks(library.folder, video)
        for seen in things.facts.rows(rows.Appearance, f"video/{video.id}", *during):
            is_wanted = with_doubtful or seen.concept != rows.DOUBTFUL
            if is_wanted and (track := tracks.get(seen.key)) and (thing := things.get(seen.object)):
                first, stop = track.times_s.searchsorted([start_s, end_s])
                shown = slice(max(first - 1, 0), stop + 1)
                path = _listed(track.times_s[shown]), _listed(track.boxes_xyxy[shown])
                named = thing.iri, things.label(thing), thing.row.concept
                drawn.append(Drawn(*named, *path, _outline(track), thing.is_doubtful))
    return drawn


def lanes_of(library: Library, video: Video) -> list[Lane]:
    """Objects by class, then events by class, then gaps."""
    spans = defaultdict[Any, list[tuple[float, float, str]]](list)
    with library.index.things() as things:
        for indexed in filter(None, [things.video(video.id)]):
            for thing, seen in things.objects_in(indexed):
                spans["object", thing.row.concept].append((seen.start_s, seen.end_s, thing.iri))
            for thing in things.within(indexed, rows.Event):
                for concept in things.narrowest(thing.types):
                    spans["event", concept].append((thing.row.start_s, thing.row.end_s, thing.iri))
        lanes = [
            Lane(kind, things.name(concept), sorted(own)) for (kind, concept), own in spans.items()
        ]
    lanes.sort(key=lambda lane: (lane.kind != "object", -len(lane.spans), lane.label))
    return lanes + [Lane("gap", "not analysed", [*video.gaps])] * bool(video.gaps)


def _outline(track: Track) -> list[list[float]] | None:
    best = track.best
    if best.outline_xy is None:
        return None
    box = track.boxes_at(np.array([best.best_time_s]))[0]
    return _listed((best.outline_xy - box[:2]) / np.maximum(box[2:] - box[:2], 1e-6))


def _listed(values: Floats) -> list[Any]:
    return list(values.astype(float).round(DECIMALS).tolist())
