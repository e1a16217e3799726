"""One pass over a store: read what the axioms mention, reason, and write what is new."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad, Store, Triple

from vidkg.graph import iris, ontology
from vidkg.graph.terms import ONTOLOGY, RDF, VK, local_name
from vidkg.reasoning import values
from vidkg.reasoning.marks import marked
from vidkg.reasoning.model import Interpretation
from vidkg.reasoning.owl import built_in_axioms
from vidkg.reasoning.program import Program
from vidkg.reasoning.rules import Rule, RunawayRule, Timing, run_rule, timing
from vidkg.reasoning.terminology import Kind

MAX_ROUNDS = 16  # of rules that feed on each other's results
WRITE_BATCH = 50_000

_NO_CLASSES: frozenset[NamedNode] = frozenset()


@dataclass(eq=False)
class Reasoner:
    """Works on `graphs`, or on all when that is None. They must hold nothing inferred."""

    _store: Store
    _program: Program
    _graphs: Collection[NamedNode] | None
    _timed: Timing

    def __post_init__(self) -> None:
        self._model = Interpretation(self._program.terminology)
        self._stated: dict[NamedNode, frozenset[NamedNode]] = {}  # classes known to be in the store
        self._homes: dict[NamedNode, NamedNode | None] = {}  # of those whose classes were all read
        self._new_nodes: set[NamedNode] = set()
        self._ruled: set[Triple] = set()
        self._quads: list[Quad] = []
        self.written: set[Any] = set()  # the graphs that it has added to
        self._with_class = cache(_with_class)
        self._gains = cache(_gains)

    def run(self, rules: Collection[Rule]) -> dict[NamedNode, str]:
        """Returns the individuals that contradict the axioms, which are given no class, and why."""
        self._read()
        self._write_conclusions()
        for _ in range(MAX_ROUNDS):
            fruitful = [rule for rule in rules if self._apply(rule)]
            if not fruitful:
                kinds = self._model.kinds.items()
                return {node: kind.contradiction for node, kind in kinds if kind.contradiction}
        cause = (
            f"still finds new facts after {MAX_ROUNDS} rounds; keep it from matching its results"
        )
        raise RunawayRule(fruitful[-1], cause)

    def _read(self) -> None:
        find, program = self._store.quads_for_pattern, self._program
        linked: set[NamedNode] = set()
        for individual in program.terminology.individuals:
            self._home(individual)
        for graph in [None] if self._graphs is None else self._graphs:
            for name in program.classes_read:
                for quad in find(None, RDF.type, name, graph):
                    if isinstance(subject := quad.subject, NamedNode):
                        self._observe_class(subject, name)
            for property in program.properties_read:
                linked.update(self._observe_values(find(None, property, None, graph), property))
        if self._graphs is not None:
            self._read_outside(linked | program.terminology.individuals, set(self._graphs))

    def _read_outside(self, linked: set[NamedNode], graphs: set[NamedNode]) -> None:
        """Follows links out of the graphs, to zones and to objects that span several videos."""
        spanning = {
            node for graph in graphs for node in subjects(self._store, VK.appearance, graph)
        }
        seen = linked | spanning
        pending = list(seen)
        while pending:
            node = pending.pop()
            if node not in spanning and video_graph(node) in graphs:
                continue  # all that is said of it has been read
            self._home(node)
            for property in self._program.properties_read:
                quads = self._store.quads_for_pattern(node, property, None)
                further = set(self._observe_values(quads, property)) - seen
                seen |= further
                pending += further

    def _observe_class(self, node: NamedNode, name: NamedNode) -> None:
        self._stated[node] = self._with_class(self._stated.get(node, _NO_CLASSES), name)
        self._model.add(node, RDF.type, name, observed=True)

    def _observe_values(self, quads: Iterable[Quad], property: NamedNode) -> list[NamedNode]:
        """Returns the individuals among the values, when links have to be followed."""
        linked = []
        for quad in quads:
            subject, value = quad.subject, quad.object
            if isinstance(subject, NamedNode):
                self._model.add(subject, property, value, observed=True)
                if self._graphs is not None and isinstance(value, NamedNode):
                    linked.append(value)
        return linked

    def _home(self, node: NamedNode) -> NamedNode | None:
        """The graph that describes it. The first call also reads all of its classes."""
        if node not in self._homes:
            graphs = []
            for quad in self._store.quads_for_pattern(node, RDF.type, None):
                graphs.append(quad.graph_name)
                if isinstance(quad.object, NamedNode):
                    self._observe_class(node, quad.object)
            self._homes[node] = _best(g for g in graphs if isinstance(g, NamedNode))
        return self._homes[node]

    def _write_conclusions(self) -> None:
        # Knowing all of an individual's classes can add to what follows, or contradict it.
        while True:
            gainers = self._gainers()
            if unread := [node for node, _ in gainers if node not in self._homes]:
                for node in unread:
                    self._home(node)
            elif implied := self._model.implied:
                self._model.implied = []
                for triple in filter(self._is_news, dict.fromkeys(implied)):
                    self._write(triple)
                self._flush()
            else:
                break
        for node, classes in gainers:
            for name in classes:
                self._stated[node] = self._with_class(self._stated.get(node, _NO_CLASSES), name)
                self._write(Triple(node, RDF.type, name))
        self._flush()

    def _gainers(self) -> list[tuple[NamedNode, frozenset[NamedNode]]]:
        stated, homes = self._stated, self._homes
        return [
            (node, gains)
            for node, kind in self._model.kinds.items()
            if (gains := self._gains(kind, stated.get(node, _NO_CLASSES), node in homes))
        ]

    def _is_news(self, triple: Triple) -> bool:
        subject, predicate, value = triple.subject, triple.predicate, triple.object
        if isinstance(value, Literal):  # 60 is no news beside 60.000
            held = self._store.quads_for_pattern(subject, predicate, None)
            return not any(values.same(value, quad.object) for quad in held)
        return next(self._store.quads_for_pattern(subject, predicate, value), None) is None

    def _write(self, triple: Triple) -> None:
        subject, value = triple.subject, triple.object
        assert isinstance(subject, NamedNode)
        graph = self._home(subject)
        is_new = subject in self._new_nodes
        settled = is_new or triple.predicate == RDF.type or (graph and iris.video_id(graph.value))
        if not settled and isinstance(value, NamedNode):
            graph = _best([graph, self._home(value)])  # so that it goes when the video does
        self._quads += marked(triple, graph or ONTOLOGY, is_new)
        if len(self._quads) >= WRITE_BATCH:
            self._flush()

    def _flush(self) -> None:
        self._store.extend(self._quads)
        self.written.update(quad.graph_name for quad in self._quads)
        self._quads = []

    def _apply(self, rule: Rule) -> bool:
        """Returns whether the rule added anything."""
        news = [t for t in self._results(rule) if t not in self._ruled and self._is_news(t)]
        if not news:
            return False
        self._ruled.update(news)
        news += self._house_new_nodes(news, rule)
        for triple in news:
            assert isinstance(triple.subject, NamedNode)
            self._home(triple.subject)
            self._model.add(triple.subject, triple.predicate, triple.object, observed=False)
            # Other classes come with the conclusions, if they are consistent.
            if triple.predicate != RDF.type or _is_aligned(triple.object):
                self._write(triple)
        self._flush()
        self._write_conclusions()
        return True

    def _results(self, rule: Rule) -> Iterator[Triple]:
        if self._graphs is None:
            yield from run_rule(self._store, rule)
            return
        for graph in self._graphs:  # only built-in rules get here, and each keeps to one ?video
            if iris.video_id(graph.value):
                yield from run_rule(self._store, rule, video=graph)

    def _house_new_nodes(self, news: list[Triple], rule: Rule) -> list[Triple]:
        """Puts each with its video, or with something linked to it. Returns their timing."""
        said: dict[object, list[Triple]] = defaultdict(list)
        linked: dict[object, set[object]] = defaultdict(set)
        for triple in news:
            said[triple.subject].append(triple)
            if triple.predicate != RDF.type:
                linked[triple.subject].add(triple.object)
                linked[triple.object].add(triple.subject)
        new = {node for node in said if isinstance(node, NamedNode) and self._is_undescribed(node)}
        timed: list[Triple] = []
        for node in new:
            videos = {triple.object for triple in said[node] if triple.predicate == VK.video}
            anchors = (videos or linked[node]) - new
            home = _best(self._home(anchor) for anchor in anchors if isinstance(anchor, NamedNode))
            self._homes[node] = home = home or self._home(rule.owner) or ONTOLOGY
            self._quads.append(Quad(node, VK.inferredBy, rule.owner, home))
            timed += timing(said[node], self._timed)
        self._new_nodes |= new
        return timed

    def _is_undescribed(self, node: NamedNode) -> bool:
        return next(self._store.quads_for_pattern(node, None, None), None) is None


def subjects(store: Store, property: NamedNode, graph: NamedNode) -> set[NamedNode]:
    found = (quad.subject for quad in store.quads_for_pattern(None, property, None, graph))
    return {subject for subject in found if isinstance(subject, NamedNode)}


def video_graph(node: NamedNode) -> NamedNode | None:
    """Of the video that the node's IRI puts it in."""
    video_id = iris.video_id(node.value)
    return iris.video(video_id) if video_id else None


def _best(graphs: Iterable[NamedNode | None]) -> NamedNode | None:
    """A video's graph if there is one. The choice does not depend on their order."""
    return min(
        filter(None, graphs), key=lambda g: (not iris.video_id(g.value), g.value), default=None
    )


def _with_class(classes: frozenset[NamedNode], name: NamedNode) -> frozenset[NamedNode]:
    return classes | {name}


def _is_aligned(name: object) -> bool:
    """A class such as schema:Vehicle, which the graph states only when a rule says so."""
    return name in built_in_axioms().classes and name not in VK


def _gains(kind: Kind, stated: frozenset[NamedNode], all_read: bool) -> frozenset[NamedNode]:
    """The classes of a kind that the store may not yet hold."""
    if kind.contradiction:
        return _NO_CLASSES
    gains = frozenset(name for name in kind.classes - stated if not _is_aligned(name))
    if all_read:
        return gains
    ours = (local_name(name) for name in stated if name in VK)
    return gains - {VK[up] for name in ours for up in ontology.superclasses(name)}
