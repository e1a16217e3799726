"""Counting and narrowing a search's matches by class, colour, event, camera, day and hour."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from pyoxigraph import NamedNode, Store
from scipy.sparse import csr_array

from vidkg.core.records import Flags
from vidkg.errors import VidkgError
from vidkg.graph.ontology import superclasses
from vidkg.graph.terms import VK, local_name
from vidkg.search.extracts import Ids, Select
from vidkg.search.likeness import Rows
from vidkg.search.matching import Matches
from vidkg.search.plans import HIT
from vidkg.search.results import FacetValue, Narrowing
from vidkg.search.table import HitTable, Times

NameOf = Callable[[NamedNode], str]

QUARTER_HOUR_S = 900  # no time zone's hours begin in between

_PAIR = "?hit", "?value"
_TERMS = {
    "class": "?hit a vk:Object ; vk:class ?value",
    "colour": "?hit vk:colour ?value",
    "event": f"?hit a vk:Event, ?value FILTER (?value != {VK.Event})",
}
_IN_ORDER = ("day", "hour")  # the others list their commonest values first


class _Facet(NamedTuple):
    values: list[str]
    holders: csr_array  # (values, places), and 1 where that hit has that value


class Facets:
    """A hit's place is its index in the table's times, and -1 if its video has just gone."""

    def __init__(self, store: Store, table: HitTable) -> None:
        self._names, times = table.names, table.times(store)
        cast = table.things(store, Select("?hit a vk:Event ; vk:participant ?value", _PAIR))
        terms = {name: table.things(store, Select(each, _PAIR)) for name, each in _TERMS.items()}
        self._count = len(times.ids)
        self._is_dated = np.append(np.isfinite(times.starts), False)
        self._by_id = _inverse(times.ids)
        self._by_row = _inverse(table.rows(times.ids))

        # An event has its participants' classes and colours, and an object its events' classes.
        takes_part = self._marks(self._places(cast[0]), self._places(cast[1]), self._count)
        self._facets = {
            name: self._of_terms(pairs, takes_part if name == "event" else takes_part.T)
            for name, pairs in terms.items()
        }
        self._facets["camera"] = self._of([each.camera.name for each in times.videos], times.homes)
        hours, which = _local_hours(times)
        self._facets["day"] = self._of([each[:10] for each in hours], which)
        self._facets["hour"] = self._of([each[11:] for each in hours], which)

    def ranked(self, matches: Matches) -> tuple[Matches, Rows, Rows]:
        """With each one's place, and their order: the best first, and among equals the newest."""
        if matches.names is None:
            places = _looked_up(self._by_row, matches.rows)
        else:
            places = self._places(self._names.ids(matches.names))
        newest_first = np.where(self._is_dated[places], -places, places)
        return matches, places, np.lexsort((newest_first, -matches.scores))

    def common_facts(self) -> Iterator[str]:
        """The classes, colours and directions that there are, as plans write them."""
        classes, colours = (
            [local_name(NamedNode(each)) for each in self._facets[name].values]
            for name in ("class", "colour")
        )
        for name in sorted({above for each in classes for above in superclasses(each)}):
            yield f"{HIT} a vk:{name} ."
        yield from (f"{HIT} vk:colour vk:{name} ." for name in colours)
        yield from (f'{HIT} vk:direction "{name}" .' for name in ("left", "right", "up", "down"))

    def narrowed(
        self, places: Rows, narrowing: Narrowing, name_of: NameOf
    ) -> tuple[Flags, dict[str, list[FacetValue]]]:
        """Which of the places are kept, and the counts.

        A facet is counted under the choices in the others, so that its own can be widened.
        """
        if unknown := narrowing.keys() - self._facets.keys():
            raise VidkgError(f"{min(unknown)!r} is no facet; choose from {', '.join(self._facets)}")
        found = np.bincount(places[places >= 0], minlength=self._count) > 0
        allowed = {name: self._having(name, values) for name, values in narrowing.items() if values}
        facets = {}
        for name, (values, holders) in self._facets.items():
            others = np.all([found, *(each for by, each in allowed.items() if by != name)], axis=0)
            listed = [
                FacetValue(value, _label(name, value, name_of), count)
                for value, count in zip(values, (holders @ others).tolist(), strict=True)
                if count or value in narrowing.get(name, ())
            ]
            facets[name] = sorted(listed, key=lambda each: 0 if name in _IN_ORDER else -each.count)
        return np.append(np.all([found, *allowed.values()], axis=0), False)[places], facets

    def _having(self, name: str, chosen: Sequence[str]) -> Flags:
        values, holders = self._facets[name]
        return np.asarray(np.array([each in chosen for each in values], bool) @ holders > 0)

    def _places(self, ids: Ids) -> Rows:
        return _looked_up(self._by_id, ids)

    def _of_terms(self, pairs: Ids, shared_with: csr_array) -> _Facet:
        hits, terms = pairs
        distinct, which = np.unique(terms, return_inverse=True)
        values, own = self._of(self._names.of(distinct), which, self._places(hits))
        return _Facet(values, (own + own @ shared_with).sign())

    def _of(self, texts: Sequence[str], which: Rows, places: Rows | None = None) -> _Facet:
        """Each place, or else each in turn, has the text that `which` picks; -1 picks none."""
        values, codes = np.unique(np.array(texts, str), return_inverse=True)
        owners = np.arange(self._count) if places is None else places
        return _Facet(values.tolist(), self._marks(_looked_up(codes, which), owners, len(values)))

    def _marks(self, rows: Rows, places: Rows, height: int) -> csr_array:
        known = (rows >= 0) & (places >= 0)
        ones = np.ones(np.count_nonzero(known), np.int32)
        return csr_array((ones, (rows[known], places[known])), (height, self._count)).sign()


def _inverse(indices: Rows) -> Rows:
    inverse = np.full(indices.max(initial=-1) + 1, -1)
    inverse[indices[indices >= 0]] = np.flatnonzero(indices >= 0)
    return inverse


def _looked_up(values: Rows, indices: Rows) -> Rows:
    """-1 for an index of -1, and for one past the end."""
    return np.append(values, -1)[np.minimum(indices, len(values))]


def _local_hours(times: Times) -> tuple[list[str], Rows]:
    """Such as "2026-03-14 08", and which of them each hit begins in."""
    dated, videos = np.isfinite(times.starts), max(len(times.videos), 1)
    quarters = (times.starts[dated] // QUARTER_HOUR_S).astype(np.int64)
    which = np.full(len(dated), -1)
    distinct, which[dated] = np.unique(quarters * videos + times.homes[dated], return_inverse=True)
    starts = (
        datetime.fromtimestamp(quarter * QUARTER_HOUR_S, times.videos[home].camera.zone)
        for quarter, home in (divmod(each, videos) for each in distinct.tolist())
    )
    return [f"{each:%Y-%m-%d %H}" for each in starts], which


def _label(facet: str, value: str, name_of: NameOf) -> str:
    if facet in _TERMS:
        return name_of(NamedNode(value))
    return f"{value}:00" if facet == "hour" else value
