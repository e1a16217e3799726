"""Counting and narrowing a search's matches by class, colour, event, camera, day and hour."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vidkg.core.arrays import Rows
from vidkg.core.records import Flags
from vidkg.core.times import DAY_S
from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.ontology import superclasses
from vidkg.search.results import FacetValue, Narrowing
from vidkg.search.table import Ids, Pairs, Table, distinct, joined

_OF_TERMS = ("class", "colour", "event")
_IN_ORDER = ("day", "hour")  # the others list their commonest values first


class _Facet(NamedTuple):
    values: list[str]
    holders: Ids
    held: Rows  # which value each holder has


def facets_of(table: Table) -> dict[str, _Facet]:
    return table.once("facets", lambda: dict(_read(table)))


def allowed_by(table: Table, ids: Ids, narrowing: Narrowing) -> dict[str, Flags]:
    """Returns, for each facet that is narrowed, which of the hits it keeps."""
    facets, allowed = facets_of(table), {}
    if unknown := narrowing.keys() - facets.keys():
        raise VidkgError(f"{min(unknown)!r} is no facet; choose from {', '.join(facets)}")
    for name, chosen in narrowing.items():
        values, holders, held = facets[name]
        is_chosen = np.array([each in chosen for each in values], bool)
        allowed[name] = np.isin(ids, holders[is_chosen[held]]) | (not chosen)
    return allowed


def narrowed(
    table: Table, ids: Ids, narrowing: Narrowing, name_of: Callable[[str], str]
) -> tuple[Flags, dict[str, list[FacetValue]]]:
    """Returns which of the hits are kept, and the counts.

    A facet is counted under the choices in the others, so that its own can be widened.
    """
    allowed, counts = allowed_by(table, ids, narrowing), {}
    for name, (values, holders, held) in facets_of(table).items():
        others = np.all([ids >= 0, *(each for by, each in allowed.items() if by != name)], axis=0)
        numbers = np.bincount(held[np.isin(holders, ids[others])], minlength=len(values)).tolist()
        labels = (name_of(iris.short(each)) if name in _OF_TERMS else each for each in values)
        labels = (each + ":00" * (name == "hour") for each in labels)
        named = map(FacetValue, values, labels, numbers)
        listed = [each for each in named if each.count or each.value in narrowing.get(name, ())]
        counts[name] = sorted(listed, key=lambda each: 0 if name in _IN_ORDER else -each.count)
    return np.asarray(np.all([ids >= 0, *allowed.values()], axis=0)), counts


def _read(table: Table) -> Iterator[tuple[str, _Facet]]:
    """An event has its participants' classes and colours, and an object its events' classes."""
    query = """SELECT part, iri, concept FROM objects
        UNION ALL SELECT part, iri, likely_class FROM doubtful_objects"""
    _, objects, classes = table.read(query, str, str)
    query = """SELECT part, iri, concept FROM events UNION ALL SELECT part, iri, value
        FROM attributes WHERE name = 'type' AND iri NOT GLOB '*/object/*'"""
    _, events, kinds = table.read(query, str, str)
    above = [
        (k, up) for k in table.names(distinct(kinds)) for up in superclasses(k) if up != "Event"
    ]
    is_event = np.isin(events, table.having("type", ["Event"]))
    lineages = table.ids(kind for kind, _ in above), table.ids(up for _, up in above)
    happenings = joined((events[is_event], kinds[is_event]), lineages)
    own = (objects, classes), table.pairs("colour"), happenings
    links = "participant", "participant", "^participant"
    for name, pairs, link in zip(_OF_TERMS, own, links, strict=True):
        holders, terms = _distinct_pairs(pairs, joined(table.pairs(link), pairs))
        yield name, _facet(holders, terms, lambda ids: [*map(iris.full, table.names(ids))])
    times, local = table.times, table.local_starts
    known, dated = times.homes >= 0, np.isfinite(local)
    cameras = lambda homes: [table.videos[home].camera for home in homes]  # noqa: E731
    yield "camera", _facet(times.ids[known], times.homes[known], cameras)
    days, hours = (each.astype(np.intp) for each in divmod(local[dated] // 3600, DAY_S // 3600))
    yield "day", _facet(times.ids[dated], days, lambda days: [*map(str, days.astype("M8[D]"))])
    yield "hour", _facet(times.ids[dated], hours, lambda hours: [f"{hour:02}" for hour in hours])


def _distinct_pairs(*parts: Pairs) -> Pairs:
    keys = np.sort(np.concatenate([subjects << 32 | values for subjects, values in parts]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return keys >> 32, keys & 0xFFFFFFFF


def _facet(holders: Ids, codes: Rows, texts_of: Callable[[Rows], Sequence[str]]) -> _Facet:
    known, which = np.unique(codes, return_inverse=True)
    values, numbers = np.unique(np.array(texts_of(known), str), return_inverse=True)
    return _Facet(values.tolist(), holders, numbers[which])
