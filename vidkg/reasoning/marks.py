"""Inferred triples lie among the observed ones. Marks tell them apart, and let them be retracted.

- An inferred class `?x a ?c` also has `?x vk:inferredAs ?c`.
- A node that a rule made has `vk:inferredBy`, and all that is said of it is inferred.
- Any other inferred triple has a node with vk:inferredSubject, Property and Value.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from pyoxigraph import NamedNode, Quad, Store, Triple

from vidkg.graph import iris
from vidkg.graph.sparql import text_rows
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


def inferred(store: Store, graph: NamedNode) -> set[Triple]:
    """What reasoning added to a graph, marks included."""
    queries = (f"CONSTRUCT {{ {each} }} {{ GRAPH {graph} {{ {each} }} }}" for each in _MARKED)
    answers: list[Any] = [store.query(query, prefixes=PREFIXES) for query in queries]
    return set().union(*answers)


def inferred_stamps(store: Store) -> dict[str, str]:
    """For each graph that has inferred triples, a text that changes whenever those do."""
    said = "CONCAT(STR(?x), ' ', STR(?p), ' ', STR(?o))"
    query = f"""SELECT ?g (MD5(GROUP_CONCAT({said})) AS ?stamp) {{ GRAPH ?g {{
        {{ ?x vk:inferredAs ?o BIND (vk:inferredAs AS ?p) }}
        UNION {{ ?x vk:inferredProperty ?p ; vk:inferredValue ?o }}
        UNION {{ ?x vk:inferredBy [] ; ?p ?o }}
    }} }} GROUP BY ?g"""
    return {row[0]: row[1] for row in text_rows(store, query)}


def retract(store: Store, graph: NamedNode | None = None) -> None:
    """Removes what was inferred from one graph, or from all.

    Call it before editing a graph, so that a triple that was inferred and is now observed stays.
    """
    for pattern in _MARKED:
        store.update(f"DELETE WHERE {{ GRAPH {graph or '?g'} {{ {pattern} }} }}", prefixes=PREFIXES)
