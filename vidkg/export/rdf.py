"""The graph as RDF: its named graphs in pieces of bounded size, and as a streamed file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, BinaryIO

from pyoxigraph import NamedNode, Quad, RdfFormat, Store, parse, serialize

from vidkg.core.times import ALWAYS
from vidkg.export.links import Links
from vidkg.export.output import FORMATS
from vidkg.facts.store import Facts
from vidkg.graph import iris
from vidkg.graph.terms import PREFIXES, VK
from vidkg.indexing.index import Index
from vidkg.storage.files import fingerprint
from vidkg.storage.selection import Portion

PIECE_TRIPLES = 40_000  # about 7 MB, which servers take in one request
MAX_ROWS_IN_MEMORY = 50_000  # about 400,000 triples

Piece = tuple[NamedNode, bytes]  # a graph, and some of its N-Triples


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


def write_rdf(
    contents: Contents,
    output: BinaryIO,
    format: str,
    links: Links,
    portions: Sequence[Portion] | None,
) -> None:
    """Everything, or some footage with all that it refers to. The ontologies come either way."""
    syntax = RdfFormat.from_extension(FORMATS[format][0])
    assert syntax is not None
    pieces = _whole(contents, contents.graphs()) if portions is None else _some(contents, portions)
    lines = RdfFormat.N_QUADS if syntax.supports_datasets else RdfFormat.N_TRIPLES
    endings = (
        (links.rewrite(piece), f" {graph} .\n" if syntax.supports_datasets else " .\n")
        for graph, piece in pieces
    )
    texts = (text.replace(b" .\n", ending.encode()) for text, ending in endings)
    if syntax == lines:
        output.writelines(texts)
    else:
        quads = chain.from_iterable(parse(text, lines, lenient=True) for text in texts)
        serialize(quads, output, syntax, prefixes=PREFIXES)


def _whole(contents: Contents, graphs: Iterable[NamedNode]) -> Iterator[Piece]:
    return ((graph, piece) for graph in graphs for piece in contents.pieces(graph))


def _some(contents: Contents, portions: Sequence[Portion]) -> Iterator[Piece]:
    cameras = {iris.camera(each.video.camera.name) for each in portions}
    general = [each for each in contents.graphs() if contents.is_ontology(each) or each in cameras]
    videos = [iris.video(each.video.id) for each in portions if each.interval == ALWAYS]
    outside = _Outside(contents.store, {*general, *videos})
    yield from _whole(contents, general)
    for graph, piece in _whole(contents, filter(contents.store.contains_named_graph, videos)):
        yield graph, piece
        outside.note(piece, skipping=graph)
    for portion in portions:
        if portion.interval != ALWAYS:
            yield from outside.stretch(portion)
    yield from outside.mentioned()


class _Outside:
    """Describes what the export mentions and its whole graphs do not hold."""

    def __init__(self, store: Store, whole: set[NamedNode]) -> None:
        self._store = store
        self._whole = whole
        self._described: set[NamedNode] = set()
        self._wanted: set[NamedNode] = set()

    def note(self, piece: bytes, skipping: NamedNode | None = None) -> None:
        own = re.escape(skipping.value.removeprefix(iris.BASE)) if skipping else "camera/"
        mentions = rf'<({re.escape(iris.BASE)}(?!camera/|{own})[^>#"\s\\]*)>(?= <| \.\n)'
        for found in set(re.findall(mentions.encode(), piece)):
            video_id = iris.video_id(iri := found.decode())
            if video_id is None or iris.video(video_id) not in self._whole:
                self._wanted.add(NamedNode(iri))

    def stretch(self, portion: Portion) -> Iterator[Piece]:
        """What overlaps a part of a video, with the regions and marks that speak of it."""
        graph = iris.video(portion.video.id)
        self._wanted.add(graph)
        nodes: list[Any] = list(self._overlapping(portion, graph))
        for predicate in (VK.keyframe, VK.appearance, VK.inferredSubject):
            pointing = (self._store.quads_for_pattern(None, predicate, n, graph) for n in nodes)
            nodes = [*nodes, *(quad.subject for quads in pointing for quad in quads)]
        for node in dict.fromkeys(nodes):
            if node not in self._described:
                self._described.add(node)
                quads = self._about(node)
                yield from self._pieces(
                    quad for quad in quads if quad.graph_name == graph or not _leads_on(quad)
                )

    def mentioned(self) -> Iterator[Piece]:
        while self._wanted:
            if (node := self._wanted.pop()) not in self._described:
                self._described.add(node)
                yield from self._pieces(quad for quad in self._about(node) if not _leads_on(quad))

    def _overlapping(self, portion: Portion, graph: NamedNode) -> Iterator[NamedNode]:
        query = f"""SELECT ?node ?start ?end {{ GRAPH {graph} {{
            {{ ?node vk:start ?start ; vk:end ?end }} UNION {{ ?node vk:time ?start, ?end }}
        }} }}"""
        for node, start, end in self._store.query(query, prefixes=PREFIXES):  # type: ignore[union-attr]
            if portion.interval.overlaps(float(start.value), float(end.value)):
                yield node

    def _about(self, node: NamedNode) -> Iterator[Quad]:
        quads = self._store.quads_for_pattern(node, None, None)
        return (quad for quad in quads if quad.graph_name not in self._whole)

    def _pieces(self, quads: Iterable[Quad]) -> Iterator[Piece]:
        by_graph = defaultdict(list)
        for quad in quads:
            by_graph[quad.graph_name].append(quad)
        for graph, own in by_graph.items():
            assert isinstance(graph, NamedNode)
            self.note(piece := ntriples(own))
            yield graph, piece


def _leads_on(quad: Quad) -> bool:
    """Each car follows another, so going on to other objects would bring in the whole day."""
    value = quad.object.value if isinstance(quad.object, NamedNode) else ""
    return iris.video_id(value) is not None and ("/object/" in value or "/appearance/" in value)
