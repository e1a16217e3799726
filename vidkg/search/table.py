"""The facts that searches ask about, as arrays of numbered names.

Each column is read when a search first needs it. After a change only the new parts are read.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import UTC
from itertools import count, islice
from threading import Condition, Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from vidkg.core.arrays import Rows, ranges
from vidkg.core.records import Flags, Floats
from vidkg.core.times import local_time
from vidkg.facts import rows
from vidkg.facts.rows import TABLES, IndexedVideo, is_list, properties
from vidkg.facts.store import Facts
from vidkg.graph.ontology import subclasses, subproperties

Ids = Rows  # of names
Pairs = tuple[Ids, Ids]
Columns = list[NDArray[Any]]
Value = TypeVar("Value")

COLUMNS_KEPT = 256
SCANS_KEPT = 8  # each holds a number for every embedding
ROWS_AT_ONCE = 50_000
QUARTER_HOUR_S = 900  # no time zone's hours begin in between

_TIMED = rows.Object, rows.Event, rows.Shot, rows.DoubtfulObject, rows.DoubtfulPassage


class Times(NamedTuple):
    """Of all that a search may find, in order of time. Undated footage comes last."""

    ids: Ids
    homes: Rows  # among the table's videos
    starts_s: Floats  # on its video's clock
    ends_s: Floats
    starts: Floats  # in POSIX time, and infinite if that is not known
    places: Rows  # of each name in this order, or -1


class Memory:
    """What a process keeps of one library's facts from one search to the next."""

    def __init__(self) -> None:
        self.numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self.names: list[str] = []
        self.lock = Lock()
        self.reading = Lock()  # threads that read at once swap the interpreter's lock at every row
        self.columns: LRUCache[str, tuple[Ids, Columns]] = LRUCache(COLUMNS_KEPT)
        self._editions: LRUCache[str, Callable[..., Any]] = LRUCache(1)

    def of_edition(self, edition: str) -> Callable[..., Any]:
        """Returns a function of a key and a maker, which makes each value once."""
        with self.lock:
            once = cached(LRUCache(COLUMNS_KEPT), lambda key, _: key, condition=Condition())
            return self._editions.setdefault(edition, once(lambda _, make: make()))


class Table:
    """One state of the facts."""

    def __init__(self, facts: Facts, memory: Memory) -> None:
        self.facts, self._memory = facts, memory
        self.scans: LRUCache[Hashable, Any] = LRUCache(SCANS_KEPT)  # of this search alone
        self._once = memory.of_edition(facts.state.edition)

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Returns what `make` gives, which is kept until the facts change."""
        value: Value = self._once(key, make)
        return value

    def ids(self, names: Iterable[str]) -> Ids:
        with self._memory.lock:
            return np.fromiter(map(self._memory.numbers.__getitem__, names), np.intp)

    def names(self, ids: Ids) -> list[str]:
        with self._memory.lock:
            known = self._memory.names
            known += islice(self._memory.numbers, len(known), None)
        return [known[each] for each in ids.tolist()]

    def having(self, name: str, values: Sequence[str] | None) -> Ids:
        """Returns, each once, what has one of these values of a property; with None, any."""
        if name == "type" and values:
            values = sorted({*values, *(below for each in values for below in subclasses(each))})
        among = f"WHERE value IN ({', '.join(map(quoted, values))})" if values is not None else ""

        def find() -> Ids:
            if values is None or _statements(name) not in self._memory.columns:
                return self.read(f"SELECT part, iri FROM ({_statements(name)}) {among}", str)[1]
            subjects, held = self.pairs(name)
            return subjects[np.isin(held, self.ids(values))]

        return self.once((name, among), lambda: distinct(find()))

    def pairs(self, name: str) -> Pairs:
        """Returns the subjects and the values of a property; after "^", the other way round."""
        _, subjects, values = self.read(_statements(name.lstrip("^")), str, str)
        return (values, subjects) if name.startswith("^") else (subjects, values)

    def numbers(self, name: str) -> tuple[Ids, Floats]:
        query = f"SELECT * FROM ({_statements(name)}) WHERE typeof(value) != 'text'"
        _, subjects, values = self.read(query, str, float)
        return subjects, values

    @property
    def videos(self) -> list[IndexedVideo]:
        return self.once("videos", lambda: sorted(self.facts.videos()))

    def homes(self, parts: Ids) -> Rows:
        """Returns each part's video, among `videos`."""

        def find() -> Pairs:
            numbers = {video.graph: number for number, video in enumerate(self.videos)}
            query = "SELECT graph FROM parts WHERE name NOT NULL AND size ORDER BY id"
            graphs = self.facts.column(query)
            return self._parts, np.array([numbers.get(graph, -1) for graph in graphs], np.intp)

        known, homes = self.once("homes", find)
        return homes[np.searchsorted(known, parts)]

    @property
    def times(self) -> Times:
        def read() -> Times:
            selects = (
                f"SELECT part, iri, start_s, end_s FROM {TABLES[each][0]}" for each in _TIMED
            )
            parts, ids, starts_s, ends_s = self.read(" UNION ALL ".join(selects), str, float, float)
            origins = [np.inf if v.start_posix is None else v.start_posix for v in self.videos]
            homes = self.homes(parts)
            starts = (np.array([*origins, np.inf])[homes] + starts_s).round(3)
            order = np.lexsort((starts_s, homes, starts))
            columns = (each[order] for each in (ids, homes, starts_s, ends_s, starts))
            return Times._make([*columns, inverse(ids[order])])

        return self.once("times", read)

    @property
    def local_starts(self) -> Floats:
        """As `times.starts`, but on each camera's own clock."""

        def find() -> Floats:
            times, local = self.times, self.times.starts.copy()
            zones = np.array([video.timezone for video in self.videos] + [str(UTC)])
            for zone in np.unique(zones).tolist():
                own = np.isfinite(local) & (zones == zone)[times.homes]
                quarters, which = np.unique(local[own] // QUARTER_HOUR_S, return_inverse=True)
                offsets = (local_time(each * QUARTER_HOUR_S, zone).utcoffset() for each in quarters)
                offsets_s = np.array([each.total_seconds() if each else 0 for each in offsets])
                local[own] += offsets_s[which]
            return local

        return self.once("local starts", find)

    def read(self, query: str, *kinds: type) -> Columns:
        """Returns the columns of a query, the first `part` and the others of these kinds."""

        def convert(cursor: Iterable[tuple[Any, ...]]) -> Columns:
            blocks = [[np.empty(0, float if kind is float else np.intp) for kind in (int, *kinds)]]
            while block := list(islice(cursor, ROWS_AT_ONCE)):
                columns = zip((int, *kinds), zip(*block, strict=True), strict=True)
                blocks.append(
                    [self.ids(c) if kind is str else np.array(c, kind) for kind, c in columns]
                )
            return [np.concatenate(each) for each in zip(*blocks, strict=True)]

        return self.converted(query, convert)

    def converted(self, query: str, convert: Callable[[Any], Columns]) -> Columns:
        """As `read`, with a function that makes the arrays from a cursor."""

        def load() -> Columns:
            with self._memory.lock:
                had, old = self._memory.columns.get(query, (self._parts[:0], None))
            missing = np.setdiff1d(self._parts, had, assume_unique=True)
            wanted = "TRUE" if old is None else "part IN (SELECT value FROM json_each(?))"
            values = [] if old is None else [json.dumps(missing.tolist())]
            with self._memory.reading:
                new = convert(
                    self.facts.db.execute(f"SELECT * FROM ({query}) WHERE {wanted}", values)
                )
            if old is not None:
                new = _spliced(old, np.isin(old[0], self._parts), new)
            with self._memory.lock:
                self._memory.columns[query] = self._parts, new
            return new

        return self.once(query, load)

    @property
    def _parts(self) -> Ids:
        query = "SELECT id FROM parts WHERE name NOT NULL AND size ORDER BY id"
        return self.once("parts", lambda: np.array(self.facts.column(query), np.intp))


def _spliced(old: Columns, stays: Flags, new: Columns) -> Columns:
    if stays.all() and not len(new[0]):
        return old
    pairs = zip(old, new, strict=True)
    return [np.concatenate([a[stays], b.reshape(-1, *a.shape[1:])]) for a, b in pairs]


def _statements(name: str) -> str:
    """A query for the part, the subject and the value of each use of a property."""
    names = subproperties(name)
    where = f"WHERE name IN ({', '.join(map(quoted, names))})"
    selects = [f"value FROM attributes {where}"]
    if set(names) & set(subproperties("participant")):
        selects.append(f"value FROM roles {where}")
    for kind in (*_TIMED, rows.Relation, rows.Region, rows.Keyframe):
        table, columns = TABLES[kind][0], dict(properties(kind))
        if kind is rows.Keyframe:  # no search finds keyframes
            del columns["scene"]
        elif kind is not rows.Region:
            columns |= {"type": "concept", "duration": "round(end_s - start_s, 3)"}
        # A relation is no event, so it is reached only by its agent and its target.
        for column in filter(None, map(columns.get, [name] if kind is rows.Relation else names)):
            if column in kind._fields and is_list(kind, column):
                selects.append(f"listed.value FROM {table}, json_each({column}) AS listed")
            else:
                selects.append(f"{column} FROM {table} WHERE {column} NOT NULL")
    return " UNION ALL ".join(f"SELECT part, iri, {each}" for each in selects)


def quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def distinct(ids: Ids) -> Ids:
    return np.flatnonzero(np.bincount(ids))


def inverse(indices: Rows) -> Rows:
    """Returns where each number first stands, or -1. Read it with `looked_up`."""
    found = np.full(indices.max(initial=-1) + 2, -1)
    found[indices[::-1]] = np.arange(len(indices))[::-1]
    return found


def looked_up(places: Rows, ids: Ids) -> Rows:
    return places[np.minimum(ids, len(places) - 1)]


def joined(first: Pairs, second: Pairs) -> Pairs:
    """Returns (a, c) for each (a, b) of the first and (b, c) of the second."""
    order = np.argsort(second[0], stable=True)
    keys = second[0][order]
    firsts, stops = keys.searchsorted(first[1]), keys.searchsorted(first[1], "right")
    owners, found = ranges(firsts, stops)
    return first[0][owners], second[1][order[found]]
