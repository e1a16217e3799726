"""Objects and events as the graph has them, in plain values, for the formats that are not RDF."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pyoxigraph import NamedNode, Store

from vidkg.graph import iris
from vidkg.graph.labels import label_of, narrowest
from vidkg.graph.sparql import python_value
from vidkg.graph.terms import PREFIXES, RDF, VK, local_name
from vidkg.storage.selection import Portion

_TIMED = {
    "Object": """
        { ?thing a vk:Object ; vk:start ?start ; vk:end ?end ; vk:link ?link
          MINUS { ?thing vk:appearance ?any } }
        UNION { ?thing vk:appearance [ vk:start ?start ; vk:end ?end ; vk:link ?link ] }""",
    "Event": "?thing a vk:Event ; vk:start ?start ; vk:end ?end ; vk:link ?link",
}


@dataclass(frozen=True)
class Thing:
    """An object or an event in one video. Its facts may speak of other videos too."""

    iri: str
    start_s: float
    end_s: float
    link: str
    facts: dict[NamedNode, list[Any]]

    def all(self, name: str) -> list[Any]:
        """The values of a vk: property."""
        return sorted(map(python_value, self.facts.get(_term(name), ())))

    def one(self, name: str) -> Any:
        return next(iter(self.all(name)), None)


class Things:
    def __init__(self, store: Store, classes: Collection[str] = ()) -> None:
        """With `classes`, which are IRIs, only the members of those are given."""
        self._store = store
        self._classes = set(map(NamedNode, classes))
        self.label = cache(self._label)
        self._narrowest = cache(self._find_narrowest)

    def within(self, portion: Portion, *kinds: str) -> Iterator[Thing]:
        """Those of these kinds ("Object", "Event") that overlap the portion, in order of start."""
        patterns = " UNION ".join(f"{{ {_TIMED[kind]} }}" for kind in kinds)
        graph = iris.video(portion.video.id)
        query = f"SELECT ?start ?end ?thing ?link {{ GRAPH {graph} {{ {patterns} }} }}"
        rows: Any = self._store.query(query, prefixes=PREFIXES)
        for start_s, end_s, iri, link in sorted(tuple(map(python_value, row)) for row in rows):
            if portion.overlaps(start_s, end_s):
                facts = defaultdict(list)
                for quad in self._store.quads_for_pattern(NamedNode(iri), None, None):
                    facts[quad.predicate].append(quad.object)
                if not self._classes or not self._classes.isdisjoint(facts[RDF.type]):
                    yield Thing(iri, start_s, end_s, link, facts)

    def classes_of(self, thing: Thing) -> list[str]:
        """Its narrowest classes: the one that was observed, then any that were inferred."""
        inferred = frozenset(thing.facts.get(VK.inferredAs, ()))
        types = frozenset(thing.facts[RDF.type])
        observed = thing.all("class") or self._narrowest(types - inferred)
        return list(dict.fromkeys([*observed, *self._narrowest(types)]))

    def summary(self, thing: Thing) -> str:
        """Such as "car, red, going left, 52 km/h"."""
        direction, speed_kmh = thing.one("direction"), thing.one("speedKmh")
        named = (iri for name in ("colour", "line", "zone") for iri in thing.all(name))
        words = [
            *map(self.label, (*self.classes_of(thing), *named)),
            thing.one("crossingDirection") or (direction and f"going {direction}"),
            speed_kmh and f"{speed_kmh:.0f} km/h",
        ]
        return ", ".join(filter(None, words))

    def best_view(self, thing: Thing, portion: Portion) -> str | None:
        """The link to an object's region in this video."""
        graph = iris.video(portion.video.id)
        for region in self._store.quads_for_pattern(None, VK.depicts, NamedNode(thing.iri), graph):
            for quad in self._store.quads_for_pattern(region.subject, VK.link, None, graph):
                return str(python_value(quad.object))
        return None

    def _label(self, iri: str) -> str:
        """What is not an IRI is its own label."""
        return label_of(self._store, NamedNode(iri)) if "://" in iri else iri

    def _find_narrowest(self, types: frozenset[NamedNode]) -> list[str]:
        return sorted(each.value for each in narrowest(self._store, types))


def name_of(iri: str) -> str:
    return local_name(NamedNode(iri))


@cache
def _term(name: str) -> NamedNode:
    return VK[name]
