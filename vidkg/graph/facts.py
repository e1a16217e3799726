"""The pieces from which everything in a video is described: literals, types and times."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache

from pyoxigraph import Literal, NamedNode, Triple

from vidkg.graph import iris
from vidkg.graph.ontology import superclasses
from vidkg.graph.terms import RDF, VK, XSD
from vidkg.storage.entries import Video

Fact = tuple[NamedNode, NamedNode | Literal]  # a property and its value

SLOT_S = 60
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def about(subject: NamedNode, *facts: Fact) -> list[Triple]:
    return [Triple(subject, predicate, value) for predicate, value in facts]


@cache
def types(class_name: str) -> tuple[Fact, ...]:
    """The class and all those above it, so that queries need no property path."""
    return tuple((RDF.type, VK[name]) for name in superclasses(class_name))


def text(words: str) -> Literal:
    return Literal(fit_for_xml(words))


def fit_for_xml(words: str) -> str:
    """XML cannot hold control characters, even escaped. Word's line break becomes a plain one."""
    return _NOT_IN_XML.sub(lambda found: repr(found[0])[1:-1], re.sub("[\v\f]", "\n", words))


def seconds(time_s: float) -> Literal:
    return Literal(f"{time_s:.3f}", datatype=XSD.decimal)


def double(value: float, digits: int = 4) -> Literal:
    return Literal(float(f"{value:.{digits}g}"))


def moment(time: datetime) -> Literal:
    return Literal(time.isoformat(timespec="milliseconds"), datatype=XSD.dateTime)


def points(points_xy: Iterable[Iterable[float]]) -> Literal:
    return Literal(" ".join(f"{x:.4f},{y:.4f}" for x, y in points_xy))


class Timeline:
    """States when things happen in one video."""

    def __init__(self, video: Video, view: NamedNode) -> None:
        self.video = iris.video(video.id)
        self.camera = iris.camera(video.camera.name)
        self._video = video
        self._view = view
        self._started_at = video.started_at if video.time_trusted else None

    def timed(self, start_s: float, end_s: float) -> list[Fact]:
        """What everything timed has. `end_s` may lie past the end of the video."""
        start_s, end_s = round(start_s, 3), round(end_s, 3)
        return [
            (VK.video, self.video),
            (VK.camera, self.camera),
            (VK.start, seconds(start_s)),
            (VK.end, seconds(end_s)),
            (VK.duration, seconds(end_s - start_s)),
            (VK.link, self.link(start_s, end_s)),
            *((VK.slot, slot) for slot in self._slots(start_s, end_s)),
            *self.by_the_clock(start_s, end_s),
        ]

    def by_the_clock(self, start_s: float, end_s: float) -> list[Fact]:
        start, end = self._video.time_at(start_s), self._video.time_at(end_s)
        return [(VK.startedAt, moment(start)), (VK.endedAt, moment(end))] if start and end else []

    def link(self, start_s: float, end_s: float = 0.0, space: str = "") -> NamedNode:
        """A Media Fragments URI, whose end, if it has one, must come after its start."""
        end_s = round(min(end_s, self._video.duration_s), 3)
        end = f",{end_s:.3f}" if end_s > round(start_s, 3) else ""
        return NamedNode(f"{self.video.value}#t={start_s:.3f}{end}{space and f'&xywh={space}'}")

    def _slots(self, start_s: float, end_s: float) -> Iterator[NamedNode]:
        """Minutes of the view by the clock or, where that is not trusted, minutes of this video."""
        origin = self._started_at and self._started_at.astimezone(UTC)
        lead_s = origin.second + origin.microsecond / 1e6 if origin else 0.0
        first, last = (int((lead_s + time_s) // SLOT_S) for time_s in (start_s, end_s))
        for number in range(first, last + 1):
            if origin:
                minute = origin + timedelta(seconds=number * SLOT_S)
                yield NamedNode(f"{self._view.value}/slot/{minute:%Y%m%dT%H%MZ}")
            else:
                yield iris.within(self._video.id, "slot", str(number))
