"""The rows of the fact tables, each of which is one table.

Things and classes go by their short names (`graph.iris.short`). Times are seconds from the start
of the row's video, and an end may lie in a later file. A column that is named like a vk: property
holds that property.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, NewType

from vidkg.core.times import Interval, local_time
from vidkg.graph import iris

Names = NewType("Names", str)  # a JSON list

GRID = 4096  # steps across the picture, both ways
PLACES = "line", "visited", "origin", "destination"  # an event's columns
# A doubtful passage's property for each of an event's, so that no query for events meets it.
AS_DOUBTFUL = dict.fromkeys(PLACES, "passed") | {"origin": "passedFrom"}
AS_DOUBTFUL |= {"crossingDirection": "passedDirection"}
DOUBTFUL = "DoubtfulObject"
LEAST_SCORE = 0.05  # lower ones are not stated


class Object(NamedTuple):
    """It lies with the video in which it is first seen."""

    iri: str
    concept: str  # as detected, or as corrected
    start_s: float
    end_s: float
    scene: Names = Names("[]")
    confidence: float | None = None
    image_speed: float | None = None
    direction: str | None = None
    class_scores: str | None = None  # as `scores_text` writes them


class DoubtfulObject(NamedTuple):
    """A track that is more likely false than real. Confirmed, it is an Object of the same name."""

    iri: str
    concept: str
    start_s: float
    end_s: float
    scene: Names
    confidence: float
    likely_class: str
    class_scores: str | None


class DoubtfulPassage(NamedTuple):
    """A crossing, visit or movement that counts leave out."""

    iri: str
    concept: str
    start_s: float
    end_s: float
    likely_class: str  # that of the event which it would be
    passage_of: str
    passed: str  # a line, a zone or a destination
    passed_from: str | None
    passed_direction: str | None


class Appearance(NamedTuple):
    """An object's track in one video. Its name ends in the track's key."""

    iri: str
    concept: str  # the object's
    start_s: float
    end_s: float
    object: str
    region: str  # its best view
    is_one_of_several: bool
    path: bytes  # its feet's corners, as uint16 pairs in GRID steps; none if they tell nothing

    @property
    def key(self) -> str:
        return self.iri.rpartition("/")[2]


class Region(NamedTuple):
    """An object in one frame. Its name ends in the key of its thumbnail and mask."""

    iri: str
    concept: str  # the object's
    start_s: float
    end_s: float
    keyframe: str
    depicts: str
    box: str
    pixels: str  # the box, as a Media Fragment has it
    outline: str | None
    area: float | None


class Keyframe(NamedTuple):
    iri: str
    concept: str
    start_s: float
    end_s: float
    scene: Names
    shot: str
    reason: str


class Shot(NamedTuple):
    iri: str
    concept: str
    start_s: float
    end_s: float
    camera_moves: bool | None = None
    opening: str | None = None


class Event(NamedTuple):
    iri: str
    concept: str
    start_s: float
    end_s: float
    scene: Names = Names("[]")
    confidence: float | None = None
    line: str | None = None
    visited: str | None = None
    origin: str | None = None
    destination: str | None = None
    crossing_direction: str | None = None
    ground: bytes = b""  # some of its points in the view, as float32 pairs


class Relation(NamedTuple):
    iri: str
    concept: str
    start_s: float
    end_s: float
    agent: str
    target: str


class Coverage(NamedTuple):
    """A Gap, which was not analysed, or a stretch that was NotAssessed for some events."""

    iri: str
    concept: str
    start_s: float
    end_s: float
    reason: str
    event_class: Names = Names("[]")
    line: str | None = None  # if only this place was out of sight
    zone: str | None = None


class Role(NamedTuple):
    """An object's part in an event."""

    iri: str
    name: str  # vk:participant, or a property under it
    value: str
    position: int


class Attribute(NamedTuple):
    """Any other fact of a thing: a further "type", a colour, a note, a link to another."""

    iri: str
    name: str  # a vk: property
    value: Any
    score: float | None = None  # a model's, from 0 to 1


class Embeddings(NamedTuple):
    """Those of a video's objects and scene keyframes, by column."""

    encoder: str
    owners: Names  # an object or a shot for each
    numbers: bytes  # as `attributes.zero_shot.NUMBERS`
    vectors: bytes  # int8


class Triples(NamedTuple):
    """What only the graph states, as compressed N-Triples."""

    packed: bytes

    @classmethod
    def of(cls, lines: Iterable[str]) -> "Triples":
        return cls(zlib.compress("".join(lines).encode(), 1))

    @property
    def text(self) -> bytes:
        return zlib.decompress(self.packed)


Doubtful = DoubtfulObject | DoubtfulPassage
Timed = Object | Doubtful | Appearance | Region | Keyframe | Shot | Event | Relation | Coverage
Row = Timed | Role | Attribute | Embeddings | Triples

# Each table's name, and the columns that tell its rows in one part apart.
TABLES: dict[Any, tuple[str, str]] = {
    Object: ("objects", "iri"),
    DoubtfulObject: ("doubtful_objects", "iri"),
    DoubtfulPassage: ("doubtful_passages", "iri"),
    Appearance: ("appearances", "object, iri"),
    Region: ("regions", "iri"),
    Keyframe: ("keyframes", "iri"),
    Shot: ("shots", "iri"),
    Event: ("events", "iri"),
    Relation: ("relations", "iri"),
    Coverage: ("coverage", "iri"),
    Role: ("roles", "iri, position"),
    Attribute: ("attributes", "iri, name, value"),
    Embeddings: ("embeddings", ""),
    Triples: ("triples", ""),
}
_NO_PROPERTY = ("object", "region", "is_one_of_several", "path", "pixels", "ground")


class Part(NamedTuple):
    """Some rows of a video or a camera, which are derived together."""

    inputs: object  # plain values that change whenever the rows may
    rows: Callable[[], Iterable[Row]]
    is_inert: bool = False  # the built-in ontology infers nothing from them


class IndexedVideo(NamedTuple):
    id: str
    name: str
    camera_id: int
    camera: str
    timezone: str
    view: str
    start_posix: float | None
    time_source: str | None
    duration_s: float
    counted_from_s: float  # other files count what lies outside these two
    counted_until_s: float
    layer_key: str | None  # of its analysis

    @property
    def graph(self) -> str:
        return f"video/{self.id}"

    @property
    def camera_graph(self) -> str:
        return iris.of_camera(self.camera)

    @property
    def counted(self) -> Interval:
        return Interval(self.counted_from_s, min(self.counted_until_s, self.duration_s))

    def link(self, start_s: float, end_s: float) -> str:
        """A Media Fragments URI, whose end, if it has one, must come after its start."""
        start, end = f"{start_s:.3f}", f"{min(end_s, self.duration_s):.3f}"
        return f"{iris.BASE}video/{self.id}#t={start}{f',{end}' * (float(end) > float(start))}"

    def time_at(self, time_s: float) -> datetime | None:
        start = self.start_posix
        return None if start is None else local_time(start + round(time_s, 3), self.timezone)


@cache
def properties(kind: Any) -> dict[str, str]:
    """A timed table's columns, by the vk: property that each holds."""
    columns = (each for each in kind._fields[4:] if each not in _NO_PROPERTY)
    return {re.sub("_(.)", lambda found: found[1].upper(), each): each for each in columns}


def is_list(kind: Any, column: str) -> bool:
    return kind.__annotations__[column] is Names


def statements(row: Timed) -> list[tuple[str, Any]]:
    """Returns each property that the row's columns hold, with its value."""
    kind: Any = type(row)
    return [
        (name, value)
        for name, at, are_many in _columns(kind)
        if row[at] is not None
        for value in (names_in(row[at]) if are_many else (row[at],))
    ]


@cache
def _columns(kind: Any) -> list[tuple[str, Any, bool]]:
    return [(name, kind._fields.index(c), is_list(kind, c)) for name, c in properties(kind).items()]


@cache
def names_in(names: Names) -> tuple[str, ...]:
    return tuple(json.loads(names))


def listed(names: Iterable[str]) -> Names:
    return Names(json.dumps(list(names)))


def scores_text(scores: Mapping[str, float]) -> str | None:
    """Returns the scores as one value, likeliest first, such as "Car=0.81 Van=0.15".

    A node for each score would take three triples, where this takes one for all.
    """
    ranked = sorted(scores.items(), key=lambda each: (-round(each[1], 2), each[0]))
    return " ".join(f"{name}={score:.2f}" for name, score in ranked if score >= LEAST_SCORE) or None


def significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")
