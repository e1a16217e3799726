"""Brings the ontologies and the inferred facts in a store up to date."""

import logging
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256

from pyoxigraph import Literal, NamedNode, Quad, Store, Triple

from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.graph.terms import ONTOLOGY, RDF, VK
from vidkg.reasoning.documents import Document, documents_of, with_stable_blanks
from vidkg.reasoning.marks import retract
from vidkg.reasoning.program import Program
from vidkg.reasoning.reasoner import Reasoner, subjects, video_graph
from vidkg.reasoning.rules import Rule, RunawayRule, VideoLookup

log = logging.getLogger(__name__)

WHOLE_FROM_SHARE = 0.3  # with more of the graphs changed, one pass over all of them is quicker


def infer(
    store: Store,
    ontologies: Mapping[str, str],
    changed: Collection[NamedNode],
    video_by_id: VideoLookup = lambda _: None,
) -> None:
    """`ontologies` are the user's, as N-Triples by name. `changed` graphs were edited or dropped.

    An ontology that is new to an existing store is refused if the footage contradicts it. Later
    footage is never refused: what contradicts an ontology is reported, and gains no class.
    """
    documents = documents_of(ontologies)
    held, wanted = _held_fingerprints(store), _fingerprints(documents)
    if held == wanted and not changed:
        return
    program = Program(documents)
    if held != wanted:
        write_ontologies(store, documents)
    local = held == wanted and program.is_local and _are_few(store, changed)
    graphs = _affected_graphs(store, program, changed) if local else None
    strict = bool(held) and not wanted.items() <= held.items()
    contradictions = _reason(store, program, graphs, video_by_id, strict)
    if contradictions:
        node = min(contradictions, key=str)
        others = f" (as do {len(contradictions) - 1:,} more)" if len(contradictions) > 1 else ""
        message = f"{node} contradicts the ontology{others}: {contradictions[node]}"
        if strict:
            raise VidkgError(f"{message}; loosen that axiom")
        log.warning("%s. No class is inferred for it.", message)


def _reason(
    store: Store,
    program: Program,
    graphs: Collection[NamedNode] | None,
    video_by_id: VideoLookup,
    strict: bool,
) -> dict[NamedNode, str]:
    rules = sorted((Rule(*rule) for rule in program.axioms.rules), key=str)
    while True:
        for graph in [None] if graphs is None else graphs:
            retract(store, graph)
        try:
            return Reasoner(store, program, graphs, video_by_id).run(rules)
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


def _are_few(store: Store, changed: Collection[NamedNode]) -> bool:
    return len(changed) < WHOLE_FROM_SHARE * sum(1 for _ in store.named_graphs())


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
