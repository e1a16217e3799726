"""A generation's facts in arrays, for a process that searches again and again.

Each fact, such as being a car, is read when a search first needs it, and then serves all others.
"""

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyoxigraph import Store

from vidkg.graph import iris
from vidkg.graph.sparql import text_rows
from vidkg.memo import Memo
from vidkg.search.extracts import Extracts, Ids, Select, Stamps
from vidkg.search.likeness import Embeddings, Rows
from vidkg.search.patterns import Fact, Window, conditions_of, split_off_object
from vidkg.search.plans import HIT, OBJECT, Plan
from vidkg.storage.entries import Video

FACTS_KEPT = 256


class Times(NamedTuple):
    """Of every object, event and shot, in order of time. Undated footage comes last."""

    ids: Ids
    starts: NDArray[np.float64]  # in POSIX time, and infinite if that is not known
    ends: NDArray[np.float64]
    videos: list[Video]
    homes: NDArray[np.intp]  # among the videos


class HitTable:
    def __init__(
        self,
        extracts: Extracts,
        stamps: Stamps,
        videos: Mapping[str, Video],
        embeddings: Embeddings,
    ) -> None:
        self.names = extracts.names
        self._extracts, self._stamps = extracts, stamps
        self._videos, self._embeddings = videos, embeddings
        self._facts = Memo(FACTS_KEPT)
        self._times: Times | None = None
        self._spans, self._spanning = np.empty((2, 0), np.intp), threading.Lock()

    def things(self, store: Store, select: Select) -> Ids:
        return self._extracts.things(store, self._stamps, select)

    def times(self, store: Store) -> Times:
        """Slow to read, so searches use them only once the facets have."""
        self._times = self._times or self._read_times(store)
        return self._times

    def matching(self, store: Store, plan: Plan) -> tuple[Ids, dict[str, str]] | None:
        """What fits a plan, and the partners of each; None if the graph must be asked."""
        conditions = conditions_of(plan.pattern)
        is_ours = plan.kind == "object" and all(each.variable == HIT for each in plan.checks)
        if conditions is None or not is_ours:
            return None
        if self._times is None and any(isinstance(each, Window) for each in conditions):
            return None
        found: list[tuple[Ids, bool]] = []
        partners: dict[str, str] = {}
        for each in conditions:
            if isinstance(each, Window):
                times = self.times(store)
                within = (times.starts < each.stop) & (times.ends >= each.first)
                found.append((times.ids[within], False))
            else:
                ids, others = self.fitting(store, each, plan.partner)
                found.append((ids, each.negated))
                partners |= others
        fitting = min((ids for ids, negated in found if not negated), key=len)
        for ids, negated in found:
            fitting = fitting[self.names.flags(ids)[fitting] != negated]
        return fitting, partners

    def events(self, store: Store, plan: Plan, variables: list[str]) -> dict[str, list[str]]:
        """The solutions of an event's plan. The graph would begin with every white car."""
        facts, rest = split_off_object(plan.pattern)
        variables = list(dict.fromkeys([OBJECT, *variables] if facts else variables))
        query = f"SELECT {' '.join(variables)} {{ {' '.join(rest)} }}"

        def read() -> Ids:
            ids = self.names.ids(each for row in text_rows(store, query) for each in row)
            return ids.reshape(-1, len(variables))

        solutions = self._facts.get(query, read)
        for fact in facts:
            fits = self.names.flags(self.fitting(store, fact)[0])
            solutions = solutions[fits[solutions[:, 0]]]
        return dict(zip(variables, map(self.names.of, solutions.T), strict=True))

    def fitting(
        self, store: Store, fact: Fact, partner: str | None = None
    ) -> tuple[Ids, dict[str, str]]:
        """Those of which the fact's pattern holds, each once, and what `partner` is for each."""
        partner = partner if partner in fact.pattern.split() else None

        def read() -> tuple[Ids, dict[str, str]]:
            if fact.is_one_triple and not partner:
                ids, rows = self.things(store, Select(fact.pattern))[0], []
            else:
                rows = text_rows(store, f"SELECT {HIT} {partner or ''} {{ {fact.pattern} }}")
                ids = self.names.ids(row[0] for row in rows)
            others = {row[0]: row[1] for row in rows} if partner else {}
            return np.flatnonzero(self.names.flags(ids)), others

        return self._facts.get((fact.pattern, partner), read)

    def rows(self, ids: Ids) -> Rows:
        """The first embedding of each."""
        with self._spanning:
            if new := self.names.iris[self._spans.shape[1] :]:
                self._spans = np.hstack([self._spans, self._embeddings.spans(new)])
            firsts, stops = self._spans[:, ids]
        return np.where(stops > 0, firsts, -1)

    def _read_times(self, store: Store) -> Times:
        videos = [self._videos[key] for key in sorted(self._videos)]
        graphs = [iris.video(video.id).value for video in videos]
        ids, homes, numbers = [np.empty(0, np.intp)], [np.empty(0, np.intp)], [np.empty((2, 0))]
        for kind in ("Object", "Event", "Shot"):
            pattern = f"{HIT} a vk:{kind} ; vk:start ?start ; vk:duration ?length"
            select = Select(pattern, numbers=("?start", "?length"))
            by_graph = self._extracts.by_graph(store, self._stamps, select)
            for home, graph in enumerate(graphs):
                if extract := by_graph.get(graph):
                    ids.append(extract.things[0])
                    homes.append(np.full(len(ids[-1]), home))
                    numbers.append(extract.numbers)
        owners, (starts_s, lengths_s) = np.concatenate(homes), np.hstack(numbers)
        origins = np.array([at.timestamp() if (at := v.started_at) else np.inf for v in videos])
        starts = (origins[owners] + starts_s).round(3)
        order = np.lexsort((starts_s, owners, starts))
        ends = (starts + lengths_s).round(3)
        return Times(np.concatenate(ids)[order], starts[order], ends[order], videos, owners[order])
