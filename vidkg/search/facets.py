"""Every possible hit of a generation in arrays, for counting and narrowing by facets.

Reading it takes seconds for 100,000 objects, so only a process that searches often does.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from pyoxigraph import NamedNode, Store

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.sparql import text_rows
from vidkg.graph.terms import VK
from vidkg.memo import Memo
from vidkg.records import Flags
from vidkg.search.likeness import Embeddings, Rows
from vidkg.search.patterns import Window, conditions_of
from vidkg.search.plans import HIT, Plan
from vidkg.search.results import FacetValue
from vidkg.storage.entries import Video

NameOf = Callable[[NamedNode], str]
Narrowing = Mapping[str, Sequence[str]]  # by facet, the values of which a hit must have one

FACETS = ("class", "colour", "event", "camera", "day", "hour")
PATTERNS_KEPT = 256

_IN_ORDER = ("day", "hour")  # the others list their commonest values first
_COLOUR = re.compile(r"\?hit vk:colour (?:vk:(\w+)|\[\]) \.")
_TERMS = ("class", "colour", "event")


class _Facet(NamedTuple):
    values: list[str]
    owners: Rows  # each pair of an owner's position and a value's index comes once
    codes: Rows


@dataclass(frozen=True)
class Narrowed:
    kept: Flags  # for each of the positions given
    facets: dict[str, list[FacetValue]]


class HitTable:
    """Objects, events and shots have positions in order of time, undated footage last."""

    def __init__(self, store: Store, videos: Mapping[str, Video], embeddings: Embeddings) -> None:
        timed = sorted(_timed(store, videos))
        names = [each.iri for each in timed]
        self.iris = np.array(names, object)
        self.is_dated = np.array([bool(each.hour) for each in timed], bool)
        self.is_object = np.array([each.kind == "Object" for each in timed], bool)
        self._starts = np.array([each.posix_s for each in timed]).round(3)
        self._ends = (self._starts + [each.duration_s for each in timed]).round(3)
        self._positions = {iri: position for position, iri in enumerate(names)}
        self._patterns = Memo(PATTERNS_KEPT)

        firsts, stops = embeddings.spans(names)
        self.rows = np.where(stops > 0, firsts, -1)  # of each one's first embedding
        self._by_row = np.full(len(embeddings.times_s), -1)
        for position in np.flatnonzero(stops - firsts > 1):
            self._by_row[firsts[position] : stops[position]] = position
        self._by_row[firsts[stops > 0]] = np.flatnonzero(stops > 0)

        pairs = {
            **_terms(store),
            "camera": [(each.iri, each.camera) for each in timed],
            "day": [(each.iri, each.hour[:10]) for each in timed if each.hour],
            "hour": [(each.iri, each.hour[11:]) for each in timed if each.hour],
        }
        self._facets = {name: self._facet(pairs[name]) for name in FACETS}

    def positions(self, names: Sequence[str] | None, rows: Rows) -> Rows:
        """Of hits that are given by name or else by row; -1 for one whose video has just gone."""
        if names is None:
            return self._by_row[rows]
        return np.array([self._positions.get(name, -1) for name in names], np.intp)

    def matching(self, store: Store, plan: Plan) -> tuple[Rows, dict[str, str]] | None:
        """The positions that fit a plan, and their partners; None if the graph must be asked.

        The graph is asked for each fact once, whatever searches it turns up in.
        """
        conditions = conditions_of(plan.pattern)
        is_ours = plan.kind == "object" and all(each.variable == HIT for each in plan.checks)
        if conditions is None or not is_ours:
            return None
        fits = self.is_object.copy()
        partners: dict[str, str] = {}
        for each in conditions:
            if isinstance(each, Window):
                fits &= (self._starts < each.stop) & (self._ends >= each.first)
                continue
            partner = plan.partner if plan.partner in each.pattern.split() else None
            ask = partial(self._fitting, store, each.pattern, partner)
            flags, others = self._patterns.get((each.pattern, partner), ask)
            fits &= flags != each.negated
            partners |= others
        return np.flatnonzero(fits), partners

    def narrowed(self, positions: Rows, narrowing: Narrowing, name_of: NameOf) -> Narrowed:
        """A facet is counted under the choices in the others, so its own can be widened."""
        if unknown := narrowing.keys() - self._facets.keys():
            raise VidkgError(f"{min(unknown)!r} is no facet; choose from {', '.join(FACETS)}")
        found = self._flags(positions)
        allowed = {name: self._having(name, values) for name, values in narrowing.items() if values}
        facets = {}
        for name, (values, owners, codes) in self._facets.items():
            others = np.all([found, *(each for by, each in allowed.items() if by != name)], axis=0)
            counts = np.bincount(codes[others[owners]], minlength=len(values)).tolist()
            listed = [
                FacetValue(value, _label(name, value, name_of), count)
                for value, count in zip(values, counts, strict=True)
                if count or value in narrowing.get(name, ())
            ]
            facets[name] = sorted(listed, key=lambda each: 0 if name in _IN_ORDER else -each.count)
        kept = np.append(np.all([found, *allowed.values()], axis=0), False)
        return Narrowed(kept[positions], facets)

    def _fitting(
        self, store: Store, pattern: str, partner: str | None
    ) -> tuple[Flags, dict[str, str]]:
        if colour := _COLOUR.fullmatch(pattern):  # the table has these already
            chosen = [VK[colour[1]].value] if colour[1] else self._facets["colour"].values
            return self._having("colour", chosen), {}
        rows = _select(store, f"{HIT} {partner or ''}", pattern)
        flags = self._flags(self.positions([row[0] for row in rows], np.empty(0, np.intp)))
        return flags, {row[0]: row[1] for row in rows if partner}

    def _flags(self, positions: Rows) -> Flags:
        flags = np.zeros(len(self.iris), bool)
        flags[positions[positions >= 0]] = True
        return flags

    def _having(self, name: str, chosen: Sequence[str]) -> Flags:
        values, owners, codes = self._facets[name]
        return self._flags(owners[np.array([each in chosen for each in values], bool)[codes]])

    def _facet(self, pairs: Iterable[tuple[str, str]]) -> _Facet:
        known = [(self._positions[iri], value) for iri, value in pairs if iri in self._positions]
        values = sorted({value for _, value in known})
        code_of = {value: code for code, value in enumerate(values)}
        joined = np.array([at * len(values) + code_of[value] for at, value in known], np.intp)
        return _Facet(values, *np.divmod(np.unique(joined), max(len(values), 1)))


class _Timed(NamedTuple):
    posix_s: float
    video_id: str
    start_s: float
    iri: str
    duration_s: float
    kind: str
    camera: str
    hour: str  # local, as "2026-03-14 08"; empty if it is not known


def _timed(store: Store, videos: Mapping[str, Video]) -> Iterator[_Timed]:
    by_iri = {iris.video(video.id).value: video for video in videos.values()}
    starts = {iri: video.started_at for iri, video in by_iri.items()}

    @cache
    def hour(camera_zone: tzinfo, minute: float) -> str:
        return f"{datetime.fromtimestamp(minute * 60, camera_zone):%Y-%m-%d %H}"

    zones = {iri: video.camera.zone for iri, video in by_iri.items()}
    for kind in ("Object", "Event", "Shot"):
        pattern = f"?hit a vk:{kind} ; vk:video ?video ; vk:start ?start ; vk:duration ?length"
        for iri, home, start, length in _select(store, "?hit ?video ?start ?length", pattern):
            if video := by_iri.get(home):
                origin = starts[home]
                at = origin.timestamp() + float(start) if origin else np.inf
                local = hour(zones[home], at // 60) if origin else ""
                order = at, video.id, float(start), iri
                yield _Timed(*order, float(length), kind, video.camera.name, local)


def _terms(store: Store) -> dict[str, list[tuple[str, str]]]:
    """An event has its participants' classes and colours, and an object its events' classes."""
    casts, events = defaultdict(list), defaultdict(list)
    for event, member in _select(store, "?e ?o", "?e a vk:Event ; vk:participant ?o"):
        casts[event].append(member)
        events[member].append(event)

    def shared(pattern: str, others: Mapping[str, list[str]]) -> list[tuple[str, str]]:
        found = _select(store, "?hit ?value", pattern)
        return [(each, value) for iri, value in found for each in (iri, *others.get(iri, ()))]

    return {
        "class": shared("?hit a vk:Object ; vk:class ?value", events),
        "colour": shared("?hit vk:colour ?value", events),
        "event": shared(f"?hit a vk:Event, ?value FILTER (?value != {VK.Event})", casts),
    }


def _select(store: Store, variables: str, pattern: str) -> list[list[str]]:
    return text_rows(store, f"SELECT {variables} {{ {pattern} }}")


def _label(facet: str, value: str, name_of: NameOf) -> str:
    if facet in _TERMS:
        return name_of(NamedNode(value))
    return f"{value}:00" if facet == "hour" else value
