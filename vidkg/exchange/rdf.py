"""The graph as an RDF file, streamed."""

from collections.abc import Iterator
from typing import BinaryIO

from pyoxigraph import NamedNode, Quad, RdfFormat, Store, serialize

from vidkg.exchange.output import FORMATS
from vidkg.graph import iris
from vidkg.graph.terms import PREFIXES, VK


def write_rdf(store: Store, output: BinaryIO, format: str, video_id: str | None = None) -> None:
    """Everything, or one video with all that it refers to. Either way the ontologies come too."""
    syntax = RdfFormat.from_extension(FORMATS[format][0])
    assert syntax is not None
    graphs = sorted((each for each in store.named_graphs() if isinstance(each, NamedNode)), key=str)
    quads = _of_video(store, graphs, video_id) if video_id else _in_graphs(store, graphs)
    statements = quads if syntax.supports_datasets else (quad.triple for quad in quads)
    serialize(statements, output, syntax, prefixes=PREFIXES)


def _in_graphs(store: Store, graphs: list[NamedNode]) -> Iterator[Quad]:
    for graph in graphs:
        yield from store.quads_for_pattern(None, None, None, graph)


def _of_video(store: Store, graphs: list[NamedNode], video_id: str) -> Iterator[Quad]:
    graph = iris.video(video_id)
    yield from _in_graphs(store, [each for each in graphs if not each.value.startswith(iris.BASE)])
    wanted: list[NamedNode] = []
    seen: set[NamedNode] = set()

    def follow(term: object) -> None:
        if isinstance(term, NamedNode) and term not in seen and _is_other_data(term, video_id):
            seen.add(term)
            wanted.append(term)

    for quad in store.quads_for_pattern(None, None, None, graph):
        yield quad
        follow(quad.subject)
        follow(quad.object)
    # An object that began in an earlier file brings its description, but not its other files.
    while wanted:
        for quad in store.quads_for_pattern(wanted.pop(), None, None):
            if quad.graph_name != graph and quad.predicate != VK.appearance:
                yield quad
                follow(quad.object)


def _is_other_data(term: NamedNode, video_id: str) -> bool:
    return term.value.startswith(iris.BASE) and iris.video_id(term.value) != video_id
