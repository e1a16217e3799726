"""Reasoning about classes: everything that follows from being in some of them.

The answer for a set of classes is a Kind. Millions of individuals come in a handful of kinds, so
the hard reasoning is done a handful of times. The method is saturation, after the
consequence-based reasoners for Horn description logics: `p some C` is followed into the kind of
the neighbour that it promises, and a union into the kind of each of its cases.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from math import prod

from pyoxigraph import Literal, NamedNode

from vidkg.errors import VidkgError
from vidkg.reasoning.expressions import (
    NOTHING,
    THING,
    And,
    Axioms,
    Expression,
    Has,
    Lacks,
    One,
    Only,
    Or,
    Role,
    Some,
    describe,
)
from vidkg.reasoning.values import Values

MAX_CASES = 256  # combinations of one kind's undecided unions; past it they stay undecided
MAX_STEPS = 2_000_000


class Kind:
    """All that is known of an individual apart from its links. Complete when handed out."""

    def __init__(self) -> None:
        self.facts: set[Expression] = set()
        self.contradiction: str | None = None  # why nothing can be of this kind
        self.dependants: set[Kind] = set()
        self.member_of_group: dict[int, Expression] = {}
        self.value_sets: dict[NamedNode, list[Values]] = defaultdict(list)  # that hold a value

    @cached_property
    def classes(self) -> frozenset[NamedNode]:
        return frozenset(fact for fact in self.facts if isinstance(fact, NamedNode)) - {THING}

    @cached_property
    def news(self) -> dict[Role, frozenset[Expression]]:
        """What its neighbours learn from it, by the role that leads to them."""
        news = defaultdict(set)
        for fact in self.facts:
            if isinstance(fact, Only):
                news[fact.role].add(fact.filler)
        return {role: frozenset(fillers) for role, fillers in news.items()}

    @cached_property
    def promised_values(self) -> list[tuple[Role, NamedNode | Literal]]:
        """The property values that `p value x` gives to every member."""
        promised: list[tuple[Role, NamedNode | Literal]] = []
        for fact in self.facts:
            match fact:
                case Some(role, One(individual)):
                    promised.append((role, individual))
                case Has(property, Values(only=Literal() as literal)):
                    promised.append((Role(property), literal))
        return promised

    def undecided(self) -> list[Or]:
        unions = (fact for fact in self.facts if isinstance(fact, Or))
        return [union for union in unions if self.facts.isdisjoint(union.parts)]


class Terminology:
    def __init__(self, axioms: Axioms) -> None:
        self.news_roles: set[Role] = set()
        self.individuals: set[NamedNode] = set()
        self.value_tests: dict[NamedNode, set[Values]] = defaultdict(set)
        self.functional = axioms.functional
        self._implied: dict[Expression, set[Expression]] = defaultdict(set)
        self._intersections: dict[Expression, set[And]] = defaultdict(set)
        self._groups: dict[Expression, list[int]] = defaultdict(list)
        self._parents: dict[Role, set[Role]] = defaultdict(set)
        self._domains: dict[Role, set[Expression]] = defaultdict(set)
        self._value_ranges: dict[NamedNode, Values] = defaultdict(Values)
        self._superroles: dict[Role, frozenset[Role]] = {}
        self._kinds: dict[frozenset[Expression], Kind] = {}
        self._unfinished: dict[Kind, None] = {}  # an ordered set
        self._steps = 0
        self._compile(axioms)

    def _compile(self, axioms: Axioms) -> None:
        for narrower, broader in axioms.inclusions:
            self._implied[narrower].add(broader)
        for narrower_role, broader_role in axioms.subroles:
            self._parents[narrower_role].add(broader_role)
            self._parents[narrower_role.inverse()].add(broader_role.inverse())
        for role, domain in axioms.domains:
            self._domains[role].add(domain)
        for property, allowed in axioms.value_ranges:
            self._value_ranges[property] &= allowed
        for number, group in enumerate(axioms.disjoint):
            for member in group:
                self._groups[member].append(number)
        for condition in axioms.conditions():
            self._recognise(condition)
        for expression in axioms.expressions():
            if isinstance(expression, One):
                self.individuals.add(expression.individual)
            elif isinstance(expression, Has) and expression.property in axioms.functional:
                self.value_tests[expression.property].add(expression.values)

    def _recognise(self, condition: Expression) -> None:
        match condition:
            case And(parts):
                for part in parts:
                    self._intersections[part].add(condition)
            case Or(parts):
                for part in parts:
                    self._implied[part].add(condition)
            case Some(role, filler):
                self._implied[filler].add(Only(role.inverse(), condition))
                self.news_roles.add(role.inverse())
            case Has(property, values):
                self.value_tests[property].add(values)

    def superroles(self, role: Role) -> frozenset[Role]:
        """The role itself and all above it."""
        if role not in self._superroles:
            found, frontier = {role}, {role}
            while frontier := {up for low in frontier for up in self._parents[low]} - found:
                found |= frontier
            self._spend(len(found))
            self._superroles[role] = frozenset(found)
        return self._superroles[role]

    def domains(self, role: Role) -> frozenset[Expression]:
        return frozenset(domain for up in self.superroles(role) for domain in self._domains[up])

    def value_range(self, property: NamedNode) -> Values:
        return self._value_ranges[property]

    def kind(self, facts: Iterable[Expression]) -> Kind:
        return self.kinds([facts])[0]

    def kinds(self, descriptions: Iterable[Iterable[Expression]]) -> list[Kind]:
        """Raises TooIntricate when they take more than MAX_STEPS together."""
        self._steps = 0
        kinds = [self._begin(frozenset(facts)) for facts in descriptions]
        while self._unfinished:
            self._develop(self._unfinished.popitem()[0])
        return kinds

    def _begin(self, facts: frozenset[Expression], dependant: Kind | None = None) -> Kind:
        kind = self._kinds.get(facts)
        if kind is None:
            kind = self._kinds[facts] = Kind()
            self._extend(kind, (THING, *facts))
            self._unfinished[kind] = None
        if dependant is not None:
            kind.dependants.add(dependant)
        return kind

    def _develop(self, kind: Kind) -> None:
        if kind.contradiction:
            return
        self._spend(len(kind.facts))
        learned = {*self._from_neighbours(kind), *self._from_cases(kind)} - kind.facts
        if learned or kind.contradiction:
            self._extend(kind, learned)
            self._unfinished |= dict.fromkeys((kind, *kind.dependants))

    def _from_neighbours(self, kind: Kind) -> Iterator[Expression]:
        for promise in [fact for fact in kind.facts if isinstance(fact, Some)]:
            role = promise.role
            known = {promise.filler, *self.domains(role.inverse()), *self._told(kind, role)}
            neighbour = self._begin(frozenset(known), kind)
            if neighbour.contradiction:
                kind.contradiction = f"as to its {describe(role)}, {neighbour.contradiction}"
                return
            yield from self._told(neighbour, role.inverse())

    def _told(self, kind: Kind, role: Role) -> list[Expression]:
        roles = self.superroles(role)
        return [fact.filler for fact in kind.facts if isinstance(fact, Only) and fact.role in roles]

    def _from_cases(self, kind: Kind) -> set[Expression]:
        unions = kind.undecided()
        if not unions or (len(unions) > 1 and prod(len(u.parts) for u in unions) > MAX_CASES):
            return set()
        union = min(unions, key=describe)
        cases = [self._begin(frozenset({*kind.facts, part}), kind) for part in union.parts]
        possible = [case.facts for case in cases if not case.contradiction]
        if not possible:
            reason = min(case.contradiction or "" for case in cases)
            kind.contradiction = f"it can be none of {describe(union)}; in one case {reason}"
            return set()
        return set.intersection(*possible)

    def _extend(self, kind: Kind, facts: Iterable[Expression]) -> None:
        pending = list(facts)
        while pending and not kind.contradiction:
            fact = pending.pop()
            if fact not in kind.facts:
                self._spend(1)
                kind.facts.add(fact)
                kind.contradiction = self._conflict(kind, fact)
                pending += self._consequences(kind, fact)

    def _consequences(self, kind: Kind, fact: Expression) -> Iterator[Expression]:
        yield from self._implied.get(fact, ())
        yield from (both for both in self._intersections.get(fact, ()) if both.parts <= kind.facts)
        match fact:
            case And(parts):
                yield from parts
            case Some(role):
                yield from self.domains(role)
            case Has(property, values):
                yield from self.domains(Role(property))
                yield from (Has(up.property, values) for up in self.superroles(Role(property)))
                yield from self._wider_sets(kind, property, values)

    def _wider_sets(self, kind: Kind, property: NamedNode, values: Values) -> Iterator[Has]:
        narrowed = values & self._limit(kind, property)
        if any(known <= narrowed for known in kind.value_sets[property]):
            return
        kind.value_sets[property].append(narrowed)
        yield from (Has(property, test) for test in self.value_tests[property] if narrowed <= test)

    def _limit(self, kind: Kind, property: NamedNode) -> Values:
        """Where any value must lie. The one value of a functional property is in every set."""
        known = kind.value_sets[property]
        return known[-1] if known and property in self.functional else self._value_ranges[property]

    def _conflict(self, kind: Kind, fact: Expression) -> str | None:
        if fact == NOTHING:
            return "it would be in owl:Nothing"
        for group in self._groups.get(fact, ()):
            other = kind.member_of_group.setdefault(group, fact)
            if other != fact:
                first, second = sorted((describe(fact), describe(other)))
                return f"it would be both {first} and {second}, which are disjoint"
        if not isinstance(fact, Has | Lacks):
            return None
        name, values = describe(fact.property), fact.values
        if values.is_empty:
            return f"its {name} would have to be {values}, which no value is"
        if {Has(fact.property, values), Lacks(fact.property, values)} <= kind.facts:
            return f"its {name} would have to be {values}, and is not"
        limit = self._limit(kind, fact.property)
        if isinstance(fact, Has) and (values & limit).is_empty:
            first, second = sorted((str(values), str(limit)))
            return f"its {name} would have to be both {first} and {second}"
        return None

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooIntricate(
                f"reasoning over the classes takes more than {MAX_STEPS:,} steps; "
                "use fewer unions or a shallower hierarchy"
            )


class TooIntricate(VidkgError):
    """An ontology past the limit of effort."""
