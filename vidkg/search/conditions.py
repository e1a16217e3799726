"""What a hit must meet. Each condition tests the facts, and prints as SPARQL that tests the same.

Nothing that the user typed is printed but the phrases for the encoder, which hold only letters,
digits and spaces and go through `Literal`. All else is a term from the library or a number.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from itertools import count
from typing import Literal as OneOf
from typing import Protocol

import numpy as np
from pyoxigraph import Literal

from vidkg.attributes.zero_shot import ABSENT, PRESENT
from vidkg.core.records import Flags
from vidkg.facts.rows import listed
from vidkg.graph import iris
from vidkg.graph.ontology import object_properties
from vidkg.search.language.periods import DAY_MIN
from vidkg.search.language.quantities import Bounds
from vidkg.search.likeness import chances_of
from vidkg.search.table import Ids, Pairs, Table, joined, looked_up

Path = tuple[str, ...]  # properties, one after another; "^" turns one round


class Pattern:
    """The lines of a SPARQL group. What takes solutions away goes last, as MINUS needs."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self.joins: list[str] = []
        self.filters: list[str] = []
        self._numbers = numbers or count(1)

    def variable(self, name: str) -> str:
        return f"?{name}{next(self._numbers)}"

    def add(self, node: str, conditions: Iterable["Condition"]) -> "Pattern":
        for condition in conditions:
            condition.write(self, node)
        return self

    def group(self, node: str, conditions: Iterable["Condition"]) -> str:
        return f"{{ {' '.join(Pattern(self._numbers).add(node, conditions).lines)} }}"

    @property
    def lines(self) -> list[str]:
        return self.joins + self.filters


class Condition(Protocol):
    def holds(self, table: Table, ids: Ids) -> Flags: ...
    def write(self, pattern: Pattern, node: str) -> None: ...


def meeting(table: Table, ids: Ids, conditions: Sequence[Condition]) -> Flags:
    """Returns which of the things meet all the conditions."""
    met = np.ones(len(ids), bool)
    for condition in conditions:
        met[met] = condition.holds(table, ids[met]) if met.any() else False
    return met


@dataclass(frozen=True)
class HasValue:
    """It has one of these values of a property; with None, any value."""

    name: str
    values: tuple[str, ...] | None = None

    def holds(self, table: Table, ids: Ids) -> Flags:
        if self.name not in ("video", "camera"):
            return np.isin(ids, table.having(self.name, self.values))
        names = (v.graph if self.name == "video" else v.camera_graph for v in table.videos)
        wanted, times = set(self.values or ()), table.times
        chosen = np.array([*(name in wanted for name in names), False])
        return np.isin(ids, times.ids[chosen[times.homes]])

    def write(self, pattern: Pattern, node: str) -> None:
        is_iri = self.name == "type" or self.name in object_properties()
        terms = [_term(each) if is_iri else str(Literal(each)) for each in self.values or ()]
        value = "[]" if self.values is None else terms[0] if len(terms) == 1 else None
        if value is None:
            value = pattern.variable("any")
            pattern.joins.append(f"VALUES {value} {{ {' '.join(terms)} }}")
        predicate = "a" if self.name == "type" else f"vk:{self.name}"
        pattern.joins.append(f"{node} {predicate} {value} .")


@dataclass(frozen=True)
class Measures:
    """A number of it lies within all these bounds."""

    name: str
    bounds: tuple[Bounds, ...]

    def holds(self, table: Table, ids: Ids) -> Flags:
        subjects, values = table.numbers(self.name)
        return np.isin(ids, subjects[np.all([each.hold(values) for each in self.bounds], axis=0)])

    def write(self, pattern: Pattern, node: str) -> None:
        value = pattern.variable(self.name)
        pattern.joins.append(f"{node} vk:{self.name} {value} .")
        pattern.filters.append(f"FILTER ({' && '.join(each.test(value) for each in self.bounds)})")


@dataclass(frozen=True)
class Linked:
    """One of the paths leads to something that meets the conditions."""

    paths: tuple[Path, ...]
    conditions: tuple[Condition, ...]
    relation: tuple[Condition, ...] = ()  # on a timed relation that the two must also have
    variable: str = ""  # by which the query knows the other

    def pairs(self, table: Table, ids: Ids) -> Pairs:
        """Returns each of the things with each other that fits."""
        found = [
            reduce(joined, map(table.pairs, rest), _from(table.pairs(first), ids))
            for first, *rest in self.paths
        ]
        things, others = (np.concatenate(side) for side in zip(*found, strict=True))
        fits = meeting(table, others, self.conditions)
        if self.relation:
            nodes, agents = table.pairs("agent")
            kept = meeting(table, nodes, self.relation)
            one, other = joined((agents[kept], nodes[kept]), table.pairs("target"))
            fits &= np.isin(things << 32 | others, [one << 32 | other, other << 32 | one])
        return things[fits], others[fits]

    def holds(self, table: Table, ids: Ids) -> Flags:
        return np.isin(ids, self.pairs(table, ids)[0])

    def write(self, pattern: Pattern, node: str) -> None:
        other = self.variable or pattern.variable("other")
        steps = (
            [f"{step.rpartition('^')[1]}vk:{step.lstrip('^')}" for step in p] for p in self.paths
        )
        pattern.joins.append(f"{node} {'|'.join(map('/'.join, steps))} {other} .")
        if self.relation:
            relation = pattern.variable("relation")
            pattern.joins.append(f"{relation} vk:participant {node}, {other} .")
            pattern.add(relation, self.relation)
        pattern.add(other, self.conditions)


@dataclass(frozen=True)
class Not:
    """It does not meet all of these."""

    conditions: tuple[Condition, ...]

    def holds(self, table: Table, ids: Ids) -> Flags:
        return ~meeting(table, ids, self.conditions)

    def write(self, pattern: Pattern, node: str) -> None:
        pattern.filters.append(f"MINUS {pattern.group(node, self.conditions)}")


@dataclass(frozen=True)
class AnyOf:
    options: tuple[Condition, ...]

    def holds(self, table: Table, ids: Ids) -> Flags:
        return np.asarray(np.any([each.holds(table, ids) for each in self.options], axis=0))

    def write(self, pattern: Pattern, node: str) -> None:
        pattern.joins.append(" UNION ".join(pattern.group(node, [each]) for each in self.options))


@dataclass(frozen=True)
class During:
    """Its time is known, and overlaps the window and the time of day; or, negated, does not."""

    windows: tuple[tuple[str, datetime, datetime], ...]  # for each of the cameras' time zones
    minutes: tuple[int, int] | None
    negated: bool

    def holds(self, table: Table, ids: Ids) -> Flags:
        times = table.times
        fits, lengths_s = np.ones(len(times.ids), bool), (times.ends_s - times.starts_s).round(3)
        zones = np.array([video.timezone for video in table.videos] + [""])
        for zone, first, stop in self.windows:
            ends = (times.starts + lengths_s).round(3)
            within = (times.starts < stop.timestamp()) & (ends >= first.timestamp())
            fits &= within | (zones != zone)[times.homes]
        if self.minutes:
            minute = np.nan_to_num(table.local_starts, posinf=0) % (60 * DAY_MIN) / 60
            daily = [
                (minute < stop) & (minute + lengths_s / 60 >= first)
                for first, stop in self._daily()
            ]
            fits &= np.any(daily, axis=0)
        holds = (fits != self.negated) & np.isfinite(times.starts)
        return np.append(holds, False)[looked_up(times.places, ids)]

    def write(self, pattern: Pattern, node: str) -> None:
        start, lines, tests = pattern.variable("start"), pattern.joins, []
        lines.append(f"{node} vk:startedAt {start} .")
        if limits := {name: tuple(map(_time, ends)) for name, *ends in self.windows}:
            end, (first, stop) = pattern.variable("end"), next(iter(limits.values()))
            lines.append(f"{node} vk:endedAt {end} .")
            if len(set(limits.values())) > 1:
                zone, first, stop = map(pattern.variable, ("zone", "from", "until"))
                rows = " ".join(
                    f"({Literal(str(name))} {a} {b})" for name, (a, b) in limits.items()
                )
                lines.append(f"{node} vk:camera/vk:timeZone {zone} .")
                lines.append(f"VALUES ({zone} {first} {stop}) {{ {rows} }}")
            tests.append(f"{start} < {stop} && {end} >= {first}")
        if self.minutes:
            minute, seconds = pattern.variable("minute"), pattern.variable("seconds")
            of_day = f"60e0 * HOURS({start}) + MINUTES({start}) + SECONDS({start}) / 60e0"
            lines += [f"{node} vk:duration {seconds} .", f"BIND ({of_day} AS {minute})"]
            last = f"{minute} + {seconds} / 60e0"
            overlaps = (f"{minute} < {b} && {last} >= {a}" for a, b in self._daily())
            tests.append(f"({' || '.join(overlaps)})")
        test = " && ".join(tests) or "true"
        pattern.filters.append(f"FILTER (!({test}))" if self.negated else f"FILTER ({test})")

    def _daily(self) -> list[tuple[int, int]]:
        first, stop = self.minutes or (0, 0)
        shifts = (-DAY_MIN, 0, DAY_MIN) if stop > DAY_MIN else (0, DAY_MIN)
        return [(first + by, stop + by) for by in shifts]


@dataclass(frozen=True)
class Unassessed:
    """At some time while it was in view, events of one of these classes could not be looked for."""

    classes: tuple[str, ...]

    def holds(self, table: Table, ids: Ids) -> Flags:
        lapses = f"""SELECT part, start_s, end_s FROM coverage, json_each(event_class) AS class
            WHERE class.value IN (SELECT value FROM json_each('{listed(self.classes)}'))"""
        parts, from_s, until_s = table.read(lapses, float, float)
        stays = "SELECT part, object, start_s, end_s FROM appearances"
        own, objects, starts_s, ends_s = table.read(stays, str, float, float)
        rows = np.arange(len(own)), table.homes(own)
        stay, lapse = joined(rows, (table.homes(parts), np.arange(len(parts))))
        overlap = (from_s[lapse] < ends_s[stay]) & (starts_s[stay] < until_s[lapse])
        return np.isin(ids, objects[stay[overlap]])

    def write(self, pattern: Pattern, node: str) -> None:
        lapse, seen = pattern.variable("unassessed"), pattern.variable("seen")
        timed = f"vk:video {lapse}Video ; vk:start {{0}}Start ; vk:end {{0}}End"
        pattern.add(lapse, [HasValue("eventClass", self.classes)])
        pattern.joins += [
            f"{lapse} {timed.format(lapse)} .",
            f"{{ {node} {timed.format(seen)} MINUS {{ {node} vk:appearance [] }} }}",
            f"UNION {{ {node} vk:appearance [ {timed.format(seen)} ] }}",
        ]
        pattern.filters.append(f"FILTER ({lapse}Start < {seen}End && {seen}Start < {lapse}End)")


@dataclass(frozen=True)
class Resembles:
    """Its picture shows the phrase, or does not; or the phrase only ranks it."""

    phrase: str
    use: OneOf["rank", "require", "forbid"]
    plain: str = ""  # what it would be without the words in question

    def holds(self, table: Table, ids: Ids) -> Flags:
        if self.use == "rank":
            return np.ones(len(ids), bool)
        chances = chances_of(table, self.phrase, self.plain).best(ids)[0]
        return chances >= PRESENT if self.use == "require" else chances < ABSENT

    def write(self, pattern: Pattern, node: str) -> None:
        if self.use != "rank":
            test = f">= {PRESENT}" if self.use == "require" else f"< {ABSENT}"
            pattern.filters.append(f"FILTER ({self.call(node)} {test})")

    def call(self, node: str) -> str:
        phrases = (str(Literal(phrase)) for phrase in (self.phrase, self.plain) if phrase)
        return f"vk:similarity({node}, {', '.join(phrases)})"


def _from(pairs: Pairs, ids: Ids) -> Pairs:
    kept = np.isin(pairs[0], ids)
    return pairs[0][kept], pairs[1][kept]


def _term(name: str) -> str:
    return f"vk:{name}" if name.isalnum() else f"<{iris.full(name)}>"


def _time(time: datetime) -> str:
    return f'"{time.isoformat(timespec="milliseconds")}"^^xsd:dateTime'
