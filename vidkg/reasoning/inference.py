"""Brings the ontologies and the inferred facts in a store up to date."""

import logging
from collections.abc import Collection, Sequence
from hashlib import sha256

from pyoxigraph import Literal, NamedNode, Quad, Store, Triple

from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.graph.terms import ONTOLOGY, RDF, VK
from vidkg.reasoning.documents import Document, with_stable_blanks
from vidkg.reasoning.marks import retract
from vidkg.reasoning.program import Program
from vidkg.reasoning.reasoner import Reasoner, subjects, video_graph
from vidkg.reasoning.rules import Rule, RunawayRule, Timing

log = logging.getLogger(__name__)


def infer(
    store: Store,
    program: Program,
    changed: Collection[NamedNode],
    timed: Timing = lambda *_: (),
    are_few: bool = True,
    within: Collection[NamedNode] | None = None,
) -> set[NamedNode] | None:
    """Returns the graphs whose inferred triples may have changed, or None for all.

    An ontology that is new to an existing store is refused if the footage contradicts it. Later
    footage is never refused: what contradicts an ontology is reported, and gains no class.

    Args:
        store: The graph.
        program: The ontologies.
        changed: The graphs that were edited or dropped.
        timed: Gives the times of a node that a rule makes.
        are_few: Whether to look only where the changes matter, if the ontologies allow that.
        within: The only other graphs in which they can matter, if that is known.
    """
    held, wanted = _held_fingerprints(store), _fingerprints(program.documents)
    if held != wanted:
        write_ontologies(store, program.documents)
    local = held == wanted and program.is_local and are_few
    graphs = _affected_graphs(store, program, changed) if local else None
    if graphs and within is not None:
        graphs &= {*changed, *within}
    strict = bool(held) and not wanted.items() <= held.items()
    contradictions, written = _reason(store, program, graphs, timed, strict)
    if contradictions:
        node = min(contradictions, key=str)
        others = f" (as do {len(contradictions) - 1:,} more)" if len(contradictions) > 1 else ""
        message = f"{node} contradicts the ontology{others}: {contradictions[node]}"
        if strict:
            raise VidkgError(f"{message}; loosen that axiom")
        log.warning("%s. No class is inferred for it.", message)
    return None if graphs is None else graphs | written


def _reason(
    store: Store,
    program: Program,
    graphs: Collection[NamedNode] | None,
    timed: Timing,
    strict: bool,
) -> tuple[dict[NamedNode, str], set[NamedNode]]:
    rules = sorted((Rule(*rule) for rule in program.axioms.rules), key=str)
    while True:
        for graph in [None] if graphs is None else graphs:
            retract(store, graph)
        try:
            reasoner = Reasoner(store, program, graphs, timed)
            return reasoner.run(rules), reasoner.written
        except RunawayRule as error:
            if strict:
                raise
            log.warning("Not applied: %s", error)
            rules.remove(error.rule)


def _fingerprints(documents: Sequence[Document]) -> dict[NamedNode, str]:
    users = {each.graph: sha256(each.ntriples.encode()).hexdigest() for each in documents}
    return {ONTOLOGY: ontology.digest(), **users}


def _held_fingerprints(store: Store) -> dict[NamedNode, str]:
    return {
        quad.subject: quad.object.value
        for quad in store.quads_for_pattern(None, VK.fingerprint, None)
        if isinstance(quad.subject, NamedNode)
        and isinstance(quad.object, Literal)
        and quad.subject == quad.graph_name
    }


def write_ontologies(store: Store, documents: Sequence[Document]) -> None:
    """One graph for the built-in ontology and one for each of these, in place of those it had."""
    fingerprints = _fingerprints(documents)
    for graph in _held_fingerprints(store):
        store.remove_graph(graph)
    contents = {ONTOLOGY: with_stable_blanks("", ontology.triples())}
    contents |= {document.graph: list(document.triples) for document in documents}
    written: set[Triple] = set()  # Protégé repeats declarations, and a triple has only one graph
    for graph, triples in contents.items():
        own = [triple for triple in triples if triple.predicate != VK.fingerprint]
        own.append(Triple(graph, VK.fingerprint, Literal(fingerprints[graph])))
        store.extend(Quad(t.subject, t.predicate, t.object, graph) for t in own if t not in written)
        written.update(own)


def _affected_graphs(
    store: Store, program: Program, changed: Collection[NamedNode]
) -> set[NamedNode]:
    """The changed graphs, and those with something whose classes depend on what is in them."""
    graphs = set(changed)
    # An object that spans files is described in each of their graphs.
    seen = {
        n for graph in graphs for p in (RDF.type, VK.appearance) for n in subjects(store, p, graph)
    }
    links = {role.property for role in program.terminology.news_roles} & program.properties_read
    pending = list(seen)
    while pending:
        node = pending.pop()
        for link in links:
            for subject, _, _, graph in store.quads_for_pattern(None, link, node):
                if subject not in seen and isinstance(subject, NamedNode):
                    seen.add(subject)
                    pending.append(subject)
                    graphs.add(graph)
    graphs.update(filter(None, map(video_graph, seen)))
    return set(filter(store.contains_named_graph, graphs))
