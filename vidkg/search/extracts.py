"""Answers to small queries, kept for each named graph until that graph changes.

Oxigraph takes some 3 µs to name each thing in a result. A new video or a correction changes one
graph of many, so the others' answers carry over from one generation to the next.
"""

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyoxigraph import Store

from vidkg.graph import iris
from vidkg.graph.draft import manifest_of
from vidkg.graph.index import Generation
from vidkg.graph.sparql import text_rows
from vidkg.memo import Memo
from vidkg.reasoning.marks import inferred_stamps

Ids = NDArray[np.intp]  # of IRIs, in `Names`
Stamps = Mapping[str, object]  # by named graph; each changes whenever its graph does

QUERIES_KEPT = 256


class Names:
    """Numbers IRIs in the order in which they are met. A number never changes."""

    def __init__(self) -> None:
        self.iris: list[str] = []
        self._ids: dict[str, int] = {}
        self._lock = threading.Lock()

    def ids(self, things: Iterable[str]) -> Ids:
        known, wanted = self._ids, list(things)
        with self._lock:
            for iri in wanted:
                if iri not in known:
                    known[iri] = len(self.iris)
                    self.iris.append(iri)
        return np.array([known[iri] for iri in wanted], np.intp)

    def of(self, ids: Ids) -> list[str]:
        return [self.iris[each] for each in ids.tolist()]

    def flags(self, ids: Ids) -> NDArray[np.bool_]:
        """For every IRI so far, whether it is among these."""
        return np.bincount(ids, minlength=len(self.iris)) > 0


class Select(NamedTuple):
    """A pattern whose solutions each lie within one graph."""

    pattern: str
    things: tuple[str, ...] = ("?hit",)
    numbers: tuple[str, ...] = ()


class Extract(NamedTuple):
    things: Ids  # (variables, solutions)
    numbers: NDArray[np.float64]  # likewise


class Extracts:
    def __init__(self) -> None:
        self.names = Names()
        self._kept = Memo(QUERIES_KEPT)
        self._videos_met: set[str] = set()

    def by_graph(self, store: Store, stamps: Stamps, select: Select) -> dict[str, Extract]:
        kept: dict[str, tuple[object, Extract]] = self._kept.get(select, dict)
        found = {}
        for graph, stamp in stamps.items():
            held = kept.get(graph)
            if held is None or held[0] != stamp:
                held = kept[graph] = stamp, self._read(store, graph, select)
            found[graph] = held[1]
        return found

    def things(self, store: Store, stamps: Stamps, select: Select) -> Ids:
        return np.hstack([each.things for each in self.by_graph(store, stamps, select).values()])

    def is_worn(self, videos: int) -> bool:
        """Whether most of what it holds is of removed videos, now that there are so many."""
        return len(self._videos_met) > 2 * videos

    def _read(self, store: Store, graph: str, select: Select) -> Extract:
        self._videos_met.update(filter(None, [iris.video_id(graph)]))
        variables, split = (*select.things, *select.numbers), len(select.things)
        query = f"SELECT {' '.join(variables)} {{ GRAPH <{graph}> {{ {select.pattern} }} }}"
        rows = text_rows(store, query)
        columns = [[row[at] for row in rows] for at in range(len(variables))]
        things = np.stack([self.names.ids(each) for each in columns[:split]])
        return Extract(things, np.array(columns[split:], float))


def graph_stamps(store: Store, generation: Generation) -> Stamps:
    """The ontologies' graphs are in no manifest. They are small, and count as changed."""
    parts, inferred = manifest_of(generation).parts, inferred_stamps(store)
    graphs = (each.value for each in store.named_graphs())
    return {graph: (parts.get(graph) or object(), inferred.get(graph)) for graph in graphs}
