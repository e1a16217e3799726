"""Runs plans: the graph gives the candidates, and a scan of the embeddings judges and ranks them.

It finds what the search's SPARQL finds, without calling a Python function for each candidate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from pyoxigraph import Store

from vidkg.attributes.zero_shot import ABSENT, PRESENT
from vidkg.core.records import Floats
from vidkg.graph.sparql import text_rows
from vidkg.search.likeness import Embeddings, Rows, Scores
from vidkg.search.plans import HIT, Plan
from vidkg.search.table import HitTable

# Pictures that fit are looked up in the graph in batches, since Oxigraph's time for VALUES is
# quadratic. With more batches than this, listing the pattern's own solutions is quicker.
BATCH, MOST_BATCHES = 250, 100


@dataclass(frozen=True, eq=False)
class Matches:
    """Each hit once."""

    scores: Floats
    rows: Rows  # of the picture that was scored, or -1
    names: list[str] | None = None  # None while the rows name them, which spares a million strings
    partners: dict[str, str] = field(default_factory=dict)  # the related object, by hit

    def iris(self, embeddings: Embeddings, chosen: Rows) -> list[str]:
        if self.names is None:
            return embeddings.iris_of(self.rows[chosen])
        return [self.names[index] for index in chosen.tolist()]


def named(names: Sequence[str], scores: Floats, rows: Rows, partners: dict[str, str]) -> Matches:
    """Keeps the best of those with one name."""
    best = {names[index]: index for index in np.argsort(scores, kind="stable").tolist()}
    kept = np.fromiter(best.values(), np.intp, len(best))
    return Matches(scores[kept], rows[kept], list(best), partners)


def of_rows(scores: Scores, least: float, scenes: bool) -> Matches:
    rows = scores.at_least(least, scenes)
    if scenes:
        return named(scores.embeddings.iris_of(rows), scores.values[rows], rows, {})
    return Matches(scores.values[rows], rows)


def together(embeddings: Embeddings, parts: Sequence[Matches], may_overlap: bool) -> Matches:
    scores = np.concatenate([np.empty(0, np.float32), *(part.scores for part in parts)])
    rows = np.concatenate([np.empty(0, np.intp), *(part.rows for part in parts)])
    if len(parts) == 1:
        return parts[0]
    if not may_overlap and (rows >= 0).all():
        return Matches(scores, rows)
    names = [iri for part in parts for iri in part.iris(embeddings, np.arange(len(part.rows)))]
    partners = {hit: other for part in parts for hit, other in part.partners.items()}
    return named(names, scores, rows, partners)


class Matcher:
    def __init__(self, store: Store, embeddings: Embeddings, table: HitTable | None = None) -> None:
        self._store, self._embeddings, self._table = store, embeddings, table
        self._chances = cache(embeddings.chances)

    def run(self, plans: Sequence[Plan]) -> Matches:
        parts = list(map(self._run, plans))
        overlap = len({plan.kind for plan in plans}) < len(plans)
        return together(self._embeddings, parts, may_overlap=overlap)

    def _run(self, plan: Plan) -> Matches:
        first, fitting = plan.scored_by, None
        if first and first.use == "require":
            chances = self._chances(first.phrase, first.plain)
            fitting = of_rows(chances, PRESENT, plan.kind == "shot")
            if not len(fitting.rows) or (plan.is_unconditional and len(plan.checks) == 1):
                return fitting
        if self._table and (found := self._table.matching(self._store, plan)):
            ids, partners = found
            own = self._table.rows(ids)
            kept, scores, rows = self._judge(plan, len(own), lambda each, _: (each.at(own), own))
            return Matches(scores, rows, self._table.names.of(ids[kept]), partners)
        wanted = [HIT, *(check.variable for check in plan.checks), plan.partner or HIT]
        variables = list(dict.fromkeys(wanted))
        if self._table and plan.kind == "event":
            return self._judged(plan, self._table.events(self._store, plan, variables))
        return self._judged(plan, self._select(variables, self._patterns(plan, fitting)))

    def _patterns(self, plan: Plan, fitting: Matches | None) -> list[list[str]]:
        """The plan's own or, if few pictures fit, one for each batch of those."""
        is_plain = all(line.startswith("?") for line in plan.pattern)  # else each batch is dear
        most = BATCH * (MOST_BATCHES if is_plain else 1)
        if fitting is None or plan.scored_by is None or len(fitting.rows) > most:
            return [plan.pattern]
        names = fitting.iris(self._embeddings, np.arange(len(fitting.rows)))
        batches = (names[at : at + BATCH] for at in range(0, len(names), BATCH))
        lists = (" ".join(f"<{name}>" for name in batch) for batch in batches)
        return [[f"VALUES {plan.scored_by.variable} {{ {each} }}", *plan.pattern] for each in lists]

    def _judged(self, plan: Plan, columns: dict[str, list[str]]) -> Matches:
        kept, scores, rows = self._judge(
            plan, len(columns[HIT]), lambda each, variable: each.of(columns[variable])
        )
        hits = [columns[HIT][index] for index in kept.tolist()]
        others = [columns[plan.partner][index] for index in kept.tolist()] if plan.partner else []
        return named(hits, scores, rows, dict(zip(hits, others, strict=False)))

    def _judge(
        self, plan: Plan, count: int, look_up: Callable[[Scores, str], tuple[Floats, Rows]]
    ) -> tuple[Rows, Floats, Rows]:
        """Which of so many candidates pass the checks, with their scores and rows."""
        passed, rows = np.ones(count, bool), np.full(count, -1)
        scores: Floats = np.ones(count, np.float32)
        for check in plan.checks if count else ():
            chances, at = look_up(self._chances(check.phrase, check.plain), check.variable)
            if check.use != "rank":
                passed &= chances >= PRESENT if check.use == "require" else chances < ABSENT
            if check is plan.scored_by:
                scores = chances if check.use == "require" else (1 + np.nan_to_num(chances)) / 2
                rows = at
        return np.flatnonzero(passed), scores[passed], rows[passed]

    def _select(self, variables: list[str], patterns: list[list[str]]) -> dict[str, list[str]]:
        queries = (f"SELECT {' '.join(variables)} {{ {' '.join(each)} }}" for each in patterns)
        rows = [row for query in queries for row in text_rows(self._store, query)]
        return {name: [row[at] for row in rows] for at, name in enumerate(variables)}
