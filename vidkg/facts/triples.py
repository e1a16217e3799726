"""The graph as a function of the facts: each row's lines of N-Triples."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

from pyoxigraph import Literal

from vidkg.facts import rows
from vidkg.facts.rows import IndexedVideo, Row, Timed, statements
from vidkg.graph import iris, ontology
from vidkg.graph.terms import RDF, RDFS, XSD, fit_for_xml
from vidkg.storage.entries import TRUSTED

Statement = tuple[str, Any]  # a property's short name, and its value

SLOT_S = 60
_DECIMAL, _DATE_TIME = str(XSD.decimal), str(XSD.dateTime)


class Written(str):
    """A value that is written out already."""


def seconds(time_s: float) -> Written:
    return Written(f'"{time_s:.3f}"^^{_DECIMAL}')


def moment(time: datetime) -> Written:
    return Written(f'"{time.isoformat(timespec="milliseconds")}"^^{_DATE_TIME}')


def points(points_xy: Iterable[Iterable[float]]) -> str:
    return " ".join(f"{x:.4f},{y:.4f}" for x, y in points_xy)


def about(subject: str, *said: Statement) -> str:
    """States each with the classes and properties above it, so that queries need no paths."""
    start = f"<{iris.full(subject)}> "
    lines = (
        [f"{_predicates(name)[0]} {value} .\n"] if type(value) is Written else _endings(name, value)
        for name, value in said
        if value is not None
    )
    return "".join([start + ending for endings in lines for ending in endings])


def lines_of(row: Row, timeline: "VideoTerms | None") -> str:
    if isinstance(row, rows.Triples):
        return row.text.decode()
    if isinstance(row, rows.Role | rows.Attribute):
        return about(row.iri, (row.name, row.value))
    if isinstance(row, rows.Embeddings) or timeline is None:
        return ""
    if isinstance(row, rows.Appearance):
        if not row.is_one_of_several or row.concept == rows.DOUBTFUL:
            return ""
        own = about(row.iri, ("type", "Appearance"), *timeline.timed(row.start_s, row.end_s))
        return about(row.object, ("appearance", row.iri)) + own
    return about(row.iri, *_class_and_time(row, timeline), *statements(row))


def _class_and_time(row: Timed, timeline: "VideoTerms") -> Iterator[Statement]:
    if isinstance(row, rows.Region):
        link = timeline.link(row.start_s, row.end_s, row.pixels)
        yield from (("type", "Region"), ("class", row.concept), ("link", link))
        return
    yield "type", row.concept
    if isinstance(row, rows.Keyframe):
        yield from (("video", timeline.video.graph), ("link", timeline.link(row.start_s)))
        yield "time", seconds(row.start_s)
        return
    yield from timeline.timed(row.start_s, row.end_s)
    if isinstance(row, rows.Object):
        yield "class", row.concept


class VideoTerms:
    """States when things happen in one video."""

    def __init__(self, video: IndexedVideo) -> None:
        self.video = video
        self.camera = video.camera_graph
        self.view = f"{self.camera}/view/{video.view}"

    def timed(self, start_s: float, end_s: float) -> list[Statement]:
        """What everything timed has. `end_s` may lie past the end of the video."""
        return [
            ("video", self.video.graph),
            ("camera", self.camera),
            ("start", seconds(start_s)),
            ("end", seconds(end_s)),
            ("duration", seconds(end_s - start_s)),
            ("link", self.link(start_s, end_s)),
            *(("slot", slot) for slot in self._slots(start_s, end_s)),
            *self.by_the_clock(start_s, end_s),
        ]

    def by_the_clock(self, start_s: float, end_s: float) -> list[Statement]:
        start, end = self.video.time_at(start_s), self.video.time_at(end_s)
        return [("startedAt", moment(start)), ("endedAt", moment(end))] if start and end else []

    def link(self, start_s: float, end_s: float = 0.0, pixels: str = "") -> Written:
        return Written(f"<{self.video.link(start_s, end_s)}{pixels and f'&xywh={pixels}'}>")

    def _slots(self, start_s: float, end_s: float) -> Iterator[str]:
        """Minutes of the view by the clock or, where that is not trusted, minutes of this video."""
        origin = self.video.start_posix if self.video.time_source in TRUSTED else None
        first, last = (int(round((origin or 0) + at_s, 5) // SLOT_S) for at_s in (start_s, end_s))
        for number in range(first, last + 1):
            if origin is None:
                yield f"{self.video.graph}/slot/{number}"
            else:
                yield f"{self.view}/slot/{_minute(number)}"


@lru_cache(1024)
def _minute(number: int) -> str:
    return f"{datetime.fromtimestamp(number * SLOT_S, UTC):%Y%m%dT%H%MZ}"


@lru_cache(4096, typed=True)
def _endings(name: str, value: Any) -> list[str]:
    if name == "type":
        terms = [f"<{iris.full(each)}>" for each in ontology.superclasses(value)]
    elif name in ontology.object_properties():
        terms = [f"<{iris.full(value)}>"]
    elif name in ("cameraMoves", "confirmed"):  # SQLite has no truth values
        terms = [str(Literal(bool(value)))]
    else:
        terms = [str(Literal(fit_for_xml(value) if isinstance(value, str) else value))]
    return [f"{predicate} {term} .\n" for predicate in _predicates(name) for term in terms]


@cache
def _predicates(name: str) -> list[str]:
    if name in ("type", "label"):
        return [str(RDF.type if name == "type" else RDFS.label)]
    return [f"<{iris.full(each)}>" for each in ontology.superproperties(name)]
