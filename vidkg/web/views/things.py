"""Anything in the graph, as a page shows it: its name, its facts and what points to it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from vidkg.errors import VidkgError
from vidkg.facts.things import Things
from vidkg.graph import iris
from vidkg.graph.sparql import python_value
from vidkg.graph.terms import RDF, RDFS, VK, local_name
from vidkg.library import Library

MAX_FACTS = 1000
MAX_LINKS = 200

_KINDS = {
    VK.Object: "object",
    VK.DoubtfulObject: "object",
    VK.Event: "event",
    VK.Relation: "relation",
    VK.DoubtfulPassage: "passage",
    VK.Shot: "shot",
    VK.Video: "video",
    VK.Camera: "camera",
    VK.Region: "region",
    VK.Keyframe: "keyframe",
    VK.Correction: "correction",
}


@dataclass(frozen=True)
class Value:
    text: str
    iri: str | None = None  # None for a literal
    kind: str | None = None  # such as "object", "event" or "video"


@dataclass(frozen=True)
class Fact:
    name: str
    iri: str
    values: list[Value]


@dataclass(frozen=True)
class Said:
    """A correction."""

    id: str
    action: str
    author: str
    made_at: str


@dataclass(frozen=True)
class ThingPage:
    iri: str
    label: str
    kind: str | None
    video_id: str | None
    start_s: float | None
    end_s: float | None
    facts: list[Fact]
    linked_from: list[Fact]  # what has this as its value
    corrections: list[Said]
    complete: bool  # False if there are more facts or links than a page lists
    doubtful: bool  # it is an object that counts only once someone confirms it


class _Namer:
    def __init__(self, things: Things, store: Store) -> None:
        self._things, self._store = things, store
        self.label = cache(self._label)

    def value(self, term: object) -> Value:
        if isinstance(term, NamedNode):
            return Value(self.label(term), term.value, self.kind(term))
        return Value(term.value if isinstance(term, Literal) else str(term))

    def kind(self, node: NamedNode) -> str | None:
        types = self.objects(node, RDF.type)
        return next((kind for root, kind in _KINDS.items() if root in types), None)

    def objects(self, node: NamedNode, predicate: NamedNode) -> list[Any]:
        return [quad.object for quad in self._store.quads_for_pattern(node, predicate, None)]

    def _label(self, node: NamedNode) -> str:
        things, name = self._things, iris.short(node.value)
        if thing := things.get(name):
            return thing.video.name if thing.kind == "video" else things.label(thing)
        if node.value.startswith(iris.BASE) and not self.objects(node, RDFS.label):
            classes = frozenset(iris.short(each.value) for each in self.objects(node, RDF.type))
            return " / ".join(map(things.name, things.narrowest(classes))) or local_name(node)
        return things.name(name) or node.value


def describe(library: Library, iri: str) -> ThingPage:
    with library.index.snapshot() as (facts, store):
        namer, node = _Namer(Things(library.folder, facts), store), None
        with suppress(ValueError):
            node = NamedNode(iri.strip().strip("<>"))
        if node is None or not namer.objects(node, RDF.type):
            raise VidkgError(
                f"the library holds no {iri[:200]!r}; copy an IRI from a search's hits"
            )
        outgoing = list(islice(store.quads_for_pattern(node, None, None), MAX_FACTS + 1))
        incoming = list(islice(store.quads_for_pattern(None, None, node), MAX_LINKS + 1))
        framed = [node, *namer.objects(node, VK.keyframe)]
        times_s = [
            python_value(value)
            for each in framed
            for name in (VK.start, VK.end, VK.time)
            for value in namer.objects(each, name)
        ]
        return ThingPage(
            iri=node.value,
            label=namer.label(node),
            kind=namer.kind(node),
            video_id=iris.video_id(next(iter(namer.objects(node, VK.video)), node).value),
            start_s=min(times_s, default=None),
            end_s=max(times_s, default=None),
            facts=_facts(namer, [(quad.predicate, quad.object) for quad in outgoing]),
            linked_from=_facts(namer, [(quad.predicate, quad.subject) for quad in incoming]),
            corrections=sorted(
                (_said(namer, each) for each in namer.objects(node, VK.correction)),
                key=lambda said: said.made_at,
            ),
            complete=len(outgoing) <= MAX_FACTS and len(incoming) <= MAX_LINKS,
            doubtful=VK.DoubtfulObject in namer.objects(node, RDF.type),
        )


def _said(namer: _Namer, correction: NamedNode) -> Said:
    facts = (namer.objects(correction, name) for name in (VK.action, VK.author, VK.madeAt))
    return Said(local_name(correction), *(values[0].value if values else "" for values in facts))


def _facts(namer: _Namer, pairs: list[tuple[NamedNode, Any]]) -> list[Fact]:
    by_property = defaultdict(list)
    for name, value in dict.fromkeys(pairs):
        by_property[name].append(namer.value(value))
    facts = (
        Fact(namer.label(name), name.value, sorted(values, key=lambda value: value.text))
        for name, values in by_property.items()
    )
    return sorted(facts, key=lambda fact: fact.name.casefold())
