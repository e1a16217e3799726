"""The named graphs of one snapshot as N-Triples, in pieces of bounded size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice

from pyoxigraph import NamedNode, Quad, RdfFormat, Store, Triple, serialize

from vidkg.graph.draft import manifest_of
from vidkg.graph.index import DamagedIndex, Generation, Index
from vidkg.graph.parts import Parts
from vidkg.indexing.live import LiveGraph
from vidkg.reasoning.marks import inferred
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder

PIECE_TRIPLES = 40_000  # about 7 MB, which servers take in one request
MAX_PARTS_BYTES = 3_000_000  # compressed; about 400,000 triples


class Contents:
    def __init__(self, index: Index, store: Store, generation: Generation) -> None:
        self.store = store
        self._parts = Parts(index)
        self._keys = manifest_of(generation).parts

    def graphs(self) -> list[NamedNode]:
        """The ontologies, then the cameras, then the videos."""
        named = (each for each in self.store.named_graphs() if isinstance(each, NamedNode))
        return sorted(named, key=lambda graph: (not self.is_ontology(graph), graph.value))

    def is_ontology(self, graph: NamedNode) -> bool:
        return graph.value not in self._keys

    def stamp(self, graph: NamedNode) -> str:
        """Changes whenever the graph does, and sometimes when it does not. It is quick."""
        if self.is_ontology(graph):
            return fingerprint([piece.decode() for piece in self.pieces(graph)])
        return fingerprint(self._keys[graph.value], sorted(map(str, inferred(self.store, graph))))

    def pieces(self, graph: NamedNode) -> Iterator[bytes]:
        """Whole lines, each triple once. An ontology is one piece, for its blank nodes' sake."""
        quads = self.store.quads_for_pattern(None, None, None, graph)
        if self.is_ontology(graph):
            yield b"".join(sorted(ntriples(quads).splitlines(keepends=True)))
        elif (lines := self._lines_from_parts(graph)) is not None:
            while piece := b"\n".join(islice(lines, PIECE_TRIPLES)):
                yield piece + b"\n"
        else:
            while piece := ntriples(islice(quads, PIECE_TRIPLES)):
                yield piece

    def _lines_from_parts(self, graph: NamedNode) -> Iterator[bytes] | None:
        """Several times quicker than the store, which looks up every IRI on disk.

        None if they would take much memory, or if a writer has replaced them meanwhile.
        """
        keys = self._keys[graph.value].values()
        with suppress(DamagedIndex, OSError):
            if sum(self._parts.file(key).stat().st_size for key in keys) <= MAX_PARTS_BYTES:
                added = sorted(ntriples(inferred(self.store, graph)).splitlines())
                return iter(dict.fromkeys(chain(*map(self._parts.read, keys), added)))
        return None


@contextmanager
def reading_contents(folder: LibraryFolder) -> Iterator[Contents]:
    with LiveGraph(folder).snapshot() as (store, generation):
        yield Contents(Index(folder.index_dir), store, generation)


def ntriples(statements: Iterable[Quad | Triple]) -> bytes:
    triples = (each.triple if isinstance(each, Quad) else each for each in statements)
    return serialize(triples, format=RdfFormat.N_TRIPLES) or b""
