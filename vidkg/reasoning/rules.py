"""SPARQL CONSTRUCT rules, for what OWL cannot say, such as one thing happening after another."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pyoxigraph import BlankNode, NamedNode, QueryTriples, Store, Triple, Variable

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.syntax import check_query, names_graphs, tokens
from vidkg.graph.terms import PREFIXES, VK
from vidkg.reasoning import values
from vidkg.reasoning.expressions import describe
from vidkg.reasoning.marks import minted

MAX_TRIPLES = 2_000_000  # from one run of one rule
MAX_TIME_S = 400 * 86_400.0  # a later end is a mistake, and would touch millions of slots
NAMING_DEPTH = 3  # how far along other new nodes the name of a new node looks

Timing = Callable[[NamedNode, str, float, float], Iterable[Triple]]  # of a node, in a video

_UNREPEATABLE = {"RAND", "NOW", "UUID", "STRUUID"}


class Rule(NamedTuple):
    owner: NamedNode
    text: str


class RunawayRule(VidkgError):
    def __init__(self, rule: Rule, cause: str) -> None:
        super().__init__(f"the rule {describe(rule.owner)} {cause}")
        self.rule = rule


def check_rule(text: str) -> None:
    check_query(text)
    words = {token[0].upper() for token in tokens(text)}
    if unrepeatable := _UNREPEATABLE & words:
        raise VidkgError(
            f"{min(unrepeatable)}() would give other facts at each run; "
            "for a new node, put [] in the template"
        )
    if names_graphs(text):
        raise VidkgError("a rule reads the whole library; remove FROM, or use GRAPH")
    try:
        results = Store().query(text, prefixes=PREFIXES)
    except RuntimeError as error:
        raise VidkgError(f"it cannot be run: {error}") from None
    if not isinstance(results, QueryTriples) or "DESCRIBE" in words:
        raise VidkgError("a rule must be a CONSTRUCT query")


def with_prefixes(text: str, prefixes: dict[str, str]) -> str:
    """Declares the prefixes of the file around a rule, on its first line so that places hold."""
    used = set(re.findall(r"([\w.-]*):", text)) & prefixes.keys()
    own = (name for name in sorted(used) if PREFIXES.get(name) != prefixes[name])
    return "".join(f"PREFIX {name}: <{prefixes[name]}> " for name in own) + text


def run_rule(store: Store, rule: Rule, video: NamedNode | None = None) -> list[Triple]:
    """Its results, over one video if given, with lasting names for their blank nodes."""
    results = store.query(
        rule.text,
        prefixes=PREFIXES,
        use_default_graph_as_union=True,
        substitutions={Variable("video"): video} if video else None,
    )
    assert isinstance(results, QueryTriples)
    triples = list(islice(results, MAX_TRIPLES + 1))
    if len(triples) > MAX_TRIPLES:
        cause = f"makes more than {MAX_TRIPLES:,} triples; join its patterns, on vk:slot say"
        raise RunawayRule(rule, cause)
    return _named(triples, rule.owner)


def _named(triples: list[Triple], owner: NamedNode) -> list[Triple]:
    """Names each blank node after what is said about it, so that a second run makes the same."""
    links: dict[object, set[tuple[str, object]]] = defaultdict(set)
    for triple in triples:
        if isinstance(triple.subject, BlankNode):
            links[triple.subject].add((f"to {triple.predicate}", triple.object))
        if isinstance(triple.object, BlankNode):
            links[triple.object].add((f"from {triple.predicate}", triple.subject))
    names = dict.fromkeys(links, owner)
    nested = any(other in links for linked in links.values() for _, other in linked)
    for _ in range(NAMING_DEPTH if nested else 1):
        names = {
            node: minted(owner, *sorted(f"{link} {names.get(to, to)}" for link, to in linked))
            for node, linked in links.items()
        }
    renamed = (
        Triple(names.get(t.subject, t.subject), t.predicate, names.get(t.object, t.object))
        for t in triples
    )
    return list(dict.fromkeys(renamed))


def timing(said: Sequence[Triple], timed: Timing) -> Iterator[Triple]:
    """The rest of what everything timed has, for a new node with a video, a start and an end."""
    stated = {triple.predicate: triple.object for triple in said}
    node, video = said[0].subject, stated.get(VK.video)
    start_s, end_s = values.number(stated.get(VK.start)), values.number(stated.get(VK.end))
    if not (isinstance(node, NamedNode) and isinstance(video, NamedNode)):
        return
    if start_s is not None and end_s is not None and 0 <= start_s <= end_s < MAX_TIME_S:
        triples = timed(node, iris.video_id(video.value) or "", start_s, end_s)
        yield from (triple for triple in triples if triple.predicate not in stated)
