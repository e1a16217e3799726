"""Inferred triples lie among the observed ones. Marks tell them apart, and let them be retracted.

- An inferred class `?x a ?c` also has `?x vk:inferredAs ?c`.
- A node that a rule made has `vk:inferredBy`, and all that is said of it is inferred.
- Any other inferred triple has a node with vk:inferredSubject, Property and Value.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import product
from typing import cast

from pyoxigraph import NamedNode, Quad, QueryTriples, Store, Triple

from vidkg.graph import iris
from vidkg.graph.terms import PREFIXES, RDF, VK

_MARKED = (
    "?x vk:inferredAs ?class ; a ?class",
    "?mark vk:inferredSubject ?s ; vk:inferredProperty ?p ; vk:inferredValue ?o . ?s ?p ?o",
    "?x vk:inferredBy ?rule ; ?p ?o",
)


def minted(*identity: object) -> NamedNode:
    """The same IRI for the same identity, in any library and after any rebuild."""
    digest = sha256("\n".join(map(str, identity)).encode()).hexdigest()
    return NamedNode(f"{iris.BASE}inferred/{digest[:20]}")


def marked(triple: Triple, graph: NamedNode, of_new_node: bool) -> Iterator[Quad]:
    subject, predicate, value = triple.subject, triple.predicate, triple.object
    yield Quad(subject, predicate, value, graph)
    if predicate == RDF.type:
        yield Quad(subject, VK.inferredAs, value, graph)
    elif not of_new_node:
        mark = minted(triple)
        yield Quad(mark, VK.inferredSubject, subject, graph)
        yield Quad(mark, VK.inferredProperty, predicate, graph)
        yield Quad(mark, VK.inferredValue, value, graph)


def inferred(store: Store, graphs: Iterable[NamedNode] | None) -> dict[NamedNode, set[Triple]]:
    """Returns what reasoning has added to these graphs, or to all, marks included."""
    if graphs is None:
        marks = (
            store.quads_for_pattern(None, VK[f"inferred{n}"], None) for n in ("As", "Value", "By")
        )
        graphs = {cast(NamedNode, quad.graph_name) for quads in marks for quad in quads}
    found: defaultdict[NamedNode, set[Triple]] = defaultdict(set)
    for graph, each in product(graphs, _MARKED):
        query = f"CONSTRUCT {{ {each} }} {{ GRAPH {graph} {{ {each} }} }}"
        found[graph].update(cast(QueryTriples, store.query(query, prefixes=PREFIXES)))
    return found


def retract(store: Store, graph: NamedNode | None = None) -> None:
    """Removes what was inferred from one graph, or from all.

    Call it before editing a graph, so that a triple that was inferred and is now observed stays.
    """
    for pattern in _MARKED:
        store.update(f"DELETE WHERE {{ GRAPH {graph or '?g'} {{ {pattern} }} }}", prefixes=PREFIXES)
