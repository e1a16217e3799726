"""Writing the graph from the facts, reasoning over it, and copying what follows back into them.

Triples from which nothing follows, such as a new line's crossings, wait until someone asks the
graph if they are many. So does the loading of a new store after a removal.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cache
from itertools import islice
from typing import Any

from pyoxigraph import NamedNode, RdfFormat, Triple, parse

from vidkg.facts import rows
from vidkg.facts.rows import Attribute, Role, Row, Triples
from vidkg.facts.store import INFERRED
from vidkg.facts.triples import VideoTerms, about, lines_of
from vidkg.facts.writer import FactWriter
from vidkg.graph import iris
from vidkg.graph.generations import LOAD_BATCH, Draft, Generations
from vidkg.graph.ontology import known_terms, superproperties
from vidkg.graph.sparql import python_value
from vidkg.graph.terms import RDF
from vidkg.reasoning.documents import documents_of
from vidkg.reasoning.inference import infer, write_ontologies
from vidkg.reasoning.marks import inferred, retract
from vidkg.reasoning.program import Program
from vidkg.storage.files import fingerprint

WRITTEN_AT_ONCE = 20_000  # rows; a larger backlog may wait
ROWS_PACKED = 1000
COMPACT_AT_SHARE = 0.25  # of the triples written since the last compaction
COMPACT_AFTER_GENERATIONS = 32
# Compacting rewrites everything, so a larger store waits longer, and a new video's share of the
# cost stays the same. Meanwhile RocksDB merges the newest table files by itself.
COMPACTED_PER_GENERATION = 10_000


def discard_graph(facts: FactWriter) -> None:
    """Has a new store loaded, since Oxigraph's dictionary never forgets a string."""
    facts.forget(facts.column("SELECT id FROM parts WHERE state = 'dead'"))
    facts.db.execute("UPDATE parts SET state = 'new' WHERE size > 0 AND state != 'new'")
    state = facts.state
    state.generation, state.triples, state.loose_triples = "", 0, 0


def update_graph(
    facts: FactWriter,
    generations: Generations,
    ontologies: Mapping[str, str],
    near: tuple[Collection[str], Collection[str]] | None,
) -> None:
    """Makes the next generation, if one is needed.

    Args:
        facts: The transaction, whose state names the generation.
        generations: Where they lie.
        ontologies: The user's, as N-Triples by name.
        near: The graphs that the change may bear on, and those that reasoning over them reads.
            Without it, the graph is made complete.
    """
    state, program = facts.state, cache(lambda: Program(documents_of(ontologies)))
    is_simple = not ontologies or program().is_about_objects
    is_new = state.reasoned_with != fingerprint(ontologies) or not (is_simple or state.generation)
    changed = facts.changed if is_simple else facts.touched
    waiting = "SELECT graph FROM parts WHERE state != 'written'"
    if near is None or is_new or not is_simple or facts.backlog() <= WRITTEN_AT_ONCE:
        graphs, within = {*changed, *facts.column(waiting)}, None
        if state.generation and not graphs and not is_new:
            return
    elif any(
        facts.column("SELECT 1 FROM parts WHERE graph = ? AND name NOT NULL", g) for g in changed
    ):
        within, unloaded = near[0], (each for each in near[1] if not _is_loaded(facts, each))
        graphs = {*changed, *unloaded, *facts.column(f"{waiting} AND graph < 'video/'")}
    else:
        return
    with closing(Draft(generations, state.generation)) as draft:
        if not state.generation and is_new:  # what was inferred may speak of removed footage
            for graph in _with_inferred(facts):
                facts.put_inferred(graph, [])
        elif not state.generation:
            write_ontologies(draft.store, documents_of(ontologies))
        for graph in sorted(graphs):
            _write(facts, draft, graph, is_changed=graph in changed)
        draft.wait()
        if changed or is_new:
            _reason(facts, draft, program(), changed, within)
        state.loose_generations += 1
        patience = max(COMPACT_AFTER_GENERATIONS, state.triples / COMPACTED_PER_GENERATION)
        is_loose = state.loose_triples > COMPACT_AT_SHARE * state.triples
        if compact := is_loose or state.loose_generations >= patience:
            state.loose_triples = state.loose_generations = 0
        state.generation = draft.finish(compact, is_small=state.triples <= LOAD_BATCH)
        state.reasoned_with = fingerprint(ontologies)


def _with_inferred(facts: FactWriter) -> list[str]:
    return facts.column("SELECT graph FROM parts WHERE name = ?", INFERRED)


def _is_loaded(facts: FactWriter, graph: str) -> bool:
    query = "SELECT 1 FROM parts WHERE graph = ? AND size > 0 AND state != 'new'"
    return bool(facts.column(query, graph))


def _write(facts: FactWriter, draft: Draft, graph: str, is_changed: bool) -> None:
    """Takes out the lines that only dead parts have, and adds those that they lack."""
    node, by_state = NamedNode(iris.full(graph)), defaultdict(list)
    if is_changed:  # or a triple that was inferred, and is now observed, would go with the marks
        facts.put_inferred(graph, [])
        retract(draft.store, node)
    query = """SELECT state, id FROM parts
        WHERE graph = ? AND size > 0 AND (name IS NOT ? OR state = 'new')"""
    for state, key in facts.db.execute(query, [graph, INFERRED]).fetchall():
        by_state[state].append(key)
    dead, new, kept = by_state["dead"], by_state["new"], by_state["written"]
    held = {line for lines in facts.written(dead) for line in lines}
    deleted, written = set(held), 0
    for lines in facts.written(_packed(facts, graph, new)):
        deleted.difference_update(lines)
        if added := [line for line in lines if line not in held] if held else lines:
            draft.add(node, added)
            written += len(added)
    for lines in facts.written(kept) if deleted else ():
        deleted.difference_update(lines)
    if dead and not (new or kept):
        draft.store.remove_graph(node)
    elif deleted:
        draft.delete(node, deleted)
    facts.state.triples += written - len(deleted)
    facts.state.loose_triples += written + len(deleted)
    facts.forget(dead)
    done = "UPDATE parts SET state = 'written' WHERE graph = ? AND state = 'new'"
    facts.db.execute(done, [graph])


def _packed(facts: FactWriter, graph: str, parts: list[int]) -> list[int]:
    """Writes out the N-Triples of those that lack them."""
    video = facts.video(iris.video_id(graph))
    for key in parts:
        if not facts.column("SELECT 1 FROM written WHERE part = ? LIMIT 1", key):
            lines = (lines_of(row, video and VideoTerms(video)) for row in facts.rows_of(key))
            while block := list(islice(lines, ROWS_PACKED)):
                facts.db.execute("INSERT INTO written VALUES (?, ?)", [key, *Triples.of(block)])
    return parts


def _reason(
    facts: FactWriter,
    draft: Draft,
    program: Program,
    changed: Collection[str],
    within: Collection[str] | None,
) -> None:
    def timing(node: NamedNode, video_id: str, start_s: float, end_s: float) -> Iterator[Triple]:
        if video := facts.video(video_id):
            text = about(node.value, *VideoTerms(video).timed(round(start_s, 3), round(end_s, 3)))
            yield from (quad.triple for quad in parse(text, RdfFormat.N_TRIPLES))

    def nodes(graphs: Iterable[str]) -> set[NamedNode]:
        return {NamedNode(iris.full(graph)) for graph in graphs}

    counting = "SELECT count(*) FROM (SELECT 1 FROM videos LIMIT ?)"
    (videos,) = facts.column(counting, 4 * len(changed))
    are_few = within is not None or videos == 4 * len(changed)  # else one pass over all is quicker
    limits = None if within is None else nodes(within)
    reasoned = infer(draft.store, program, nodes(changed), timing, are_few, limits)
    found = {iris.short(g.value): triples for g, triples in inferred(draft.store, reasoned).items()}
    had = _with_inferred(facts) if reasoned is None else ()
    for graph in {*had, *found, *(iris.short(each.value) for each in reasoned or ())}:
        triples = sorted(found.get(graph, ()), key=str)
        lines = (f"{triple} .\n" for triple in triples)
        facts.put_inferred(graph, [Triples.of(lines), *_rows(triples)] if triples else [])


def _rows(triples: Iterable[Triple]) -> Iterator[Row]:
    """What readers need of inferred triples. An object or event that a rule made gets its row."""
    said = defaultdict[str, list[tuple[str, Any]]](list)
    for subject, predicate, value in triples:
        name = "type" if predicate == RDF.type else iris.short(predicate.value)
        if name == "type" or (name in known_terms() and not name.startswith(INFERRED)):
            plain = iris.short(value.value) if isinstance(value, NamedNode) else python_value(value)
            said[iris.short(subject.value)].append((name, plain))
    for subject, facts in said.items():
        for position, (name, value) in enumerate(facts):
            if "participant" in superproperties(name):
                yield Role(subject, name, value, position)
            elif isinstance(value, str | int | float):
                yield Attribute(subject, name, value)
        if subject.startswith(INFERRED) and {"start", "end"} <= (timed := dict(facts)).keys():
            for kind in (rows.Object, rows.Event, rows.Shot):
                if ("type", kind.__name__) in facts:
                    yield kind(subject, kind.__name__, timed["start"], timed["end"])
