"""The named graphs of one state of a library as N-Triples, in pieces of bounded size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

from pyoxigraph import NamedNode, Quad, RdfFormat, Store, serialize

from vidkg.facts.store import Facts
from vidkg.graph import iris
from vidkg.indexing.index import Index
from vidkg.storage.files import fingerprint

PIECE_TRIPLES = 40_000  # about 7 MB, which servers take in one request
MAX_ROWS_IN_MEMORY = 50_000  # about 400,000 triples


class Contents:
    def __init__(self, facts: Facts, store: Store) -> None:
        self.store, self._facts = store, facts

    def graphs(self) -> list[NamedNode]:
        """The ontologies, then the cameras, then the videos."""
        named = (each for each in self.store.named_graphs() if isinstance(each, NamedNode))
        return sorted(named, key=lambda graph: (not self.is_ontology(graph), graph.value))

    def is_ontology(self, graph: NamedNode) -> bool:
        return not iris.short(graph.value).startswith(("video/", "camera/"))

    def stamp(self, graph: NamedNode) -> str:
        """Changes whenever the graph does, and sometimes when it does not. It is quick."""
        if self.is_ontology(graph):
            return fingerprint([piece.decode() for piece in self.pieces(graph)])
        return fingerprint(self._facts.state.epoch, self._parts(graph))

    def pieces(self, graph: NamedNode) -> Iterator[bytes]:
        """Whole lines, each triple once. An ontology is one piece, for its blank nodes' sake."""
        quads, parts = self.store.quads_for_pattern(None, None, None, graph), self._parts(graph)
        if self.is_ontology(graph):
            yield b"".join(sorted(ntriples(quads).splitlines(keepends=True)))
        elif sum(parts.values()) <= MAX_ROWS_IN_MEMORY:  # the store looks up every IRI on disk
            lines = iter(dict.fromkeys(chain.from_iterable(self._facts.written(parts))))
            while piece := b"\n".join(islice(lines, PIECE_TRIPLES)):
                yield piece + b"\n"
        else:
            while piece := ntriples(islice(quads, PIECE_TRIPLES)):
                yield piece

    def _parts(self, graph: NamedNode) -> dict[int, int]:
        """Their sizes, by their ids."""
        query = "SELECT id, size FROM parts WHERE graph = ? AND size ORDER BY name"
        return dict(self._facts.db.execute(query, [iris.short(graph.value)]))


@contextmanager
def reading_contents(index: Index) -> Iterator[Contents]:
    with index.snapshot() as (facts, store):
        yield Contents(facts, store)


def ntriples(quads: Iterable[Quad]) -> bytes:
    return serialize((each.triple for each in quads), format=RdfFormat.N_TRIPLES) or b""
