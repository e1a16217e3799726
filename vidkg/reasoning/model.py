"""Reasoning about individuals: each has a Kind, and news travels along links until none is left."""

from collections import defaultdict
from dataclasses import dataclass, field

from pyoxigraph import Literal, NamedNode, Triple

from vidkg.graph.terms import RDF
from vidkg.reasoning import values
from vidkg.reasoning.expressions import Expression, Has, Lacks, One, Role
from vidkg.reasoning.program import built_in_terminology
from vidkg.reasoning.terminology import Kind, Terminology

Facts = frozenset[Expression]


@dataclass
class _Effects:
    """What one triple with a given property brings about."""

    on_subject: Facts
    on_value: Facts
    implied_roles: frozenset[Role]  # further triples between the same two
    news_roles: list[Role]  # from subject to value
    news_roles_back: list[Role]
    by_literal: dict[Literal, Facts] = field(default_factory=dict)


class Interpretation:
    """Triples are `observed` when the store already holds what the built-in ontology implies."""

    def __init__(self, terminology: Terminology) -> None:
        self.kinds: dict[NamedNode, Kind] = {}
        self.implied: list[Triple] = []  # property values; the store may hold some already
        self._terminology = terminology
        self._anything = terminology.kind(())
        self._neighbours: dict[Role, dict[NamedNode, list[NamedNode]]] = {
            role: defaultdict(list) for role in terminology.news_roles
        }
        self._effects: dict[tuple[NamedNode, bool], _Effects] = {}
        self._transitions: dict[tuple[Kind, Facts], Kind] = {}
        self._promised: set[Triple] = set()
        self._pending: list[tuple[NamedNode, Facts]] = [
            (individual, frozenset({One(individual)})) for individual in terminology.individuals
        ]
        self._settle()

    def add(self, subject: NamedNode, property: NamedNode, value: object, observed: bool) -> None:
        if property == RDF.type and isinstance(value, NamedNode):
            self._pending.append((subject, frozenset({value})))
        elif isinstance(value, NamedNode | Literal):
            self._add_value(subject, property, value, observed)
        self._settle()

    def _add_value(
        self, subject: NamedNode, property: NamedNode, value: NamedNode | Literal, observed: bool
    ) -> None:
        effects = self._effects.get((property, observed))
        if effects is None:
            effects = self._effects[property, observed] = self._effects_of(property, observed)
        self._pending.append((subject, effects.on_subject))
        for role in effects.implied_roles:
            if triple := _triple(subject, role, value):
                self.implied.append(triple)
        if isinstance(value, Literal):
            if value not in effects.by_literal:
                effects.by_literal[value] = self._tests(property, value)
            self._pending.append((subject, effects.by_literal[value]))
            return
        self._pending.append((value, effects.on_value))
        for role in effects.news_roles:
            self._link(subject, role, value)
        for role in effects.news_roles_back:
            self._link(value, role, subject)

    def _effects_of(self, property: NamedNode, observed: bool) -> _Effects:
        ours, built_in = self._terminology, built_in_terminology()
        role, back = Role(property), Role(property, backwards=True)
        effects = _Effects(
            ours.domains(role),
            ours.domains(back),
            ours.superroles(role) - {role},
            list(ours.superroles(role) & ours.news_roles),
            list(ours.superroles(back) & ours.news_roles),
        )
        if observed:
            effects.on_subject -= built_in.domains(role)
            effects.on_value -= built_in.domains(back)
            effects.implied_roles -= built_in.superroles(role)
        return effects

    def _tests(self, property: NamedNode, literal: Literal) -> Facts:
        """The sets that it lies in. The value itself is left out, to keep the kinds few."""
        try:
            value = values.of_literal(literal)
        except ValueError:
            return frozenset()  # a malformed number or time passes no test
        terminology = self._terminology
        facts: set[Expression] = set()
        for up, _ in terminology.superroles(Role(property)):
            if not value <= terminology.value_range(up):
                facts.add(Has(up, value))  # which the terminology finds contradictory
            for test in terminology.value_tests[up]:
                if value <= test:
                    facts.add(Has(up, test))
                elif up in terminology.functional:
                    facts.add(Lacks(up, test))
        return frozenset(facts)

    def _link(self, source: NamedNode, role: Role, target: NamedNode) -> None:
        self._neighbours[role][source].append(target)
        if news := self.kinds.get(source, self._anything).news.get(role):
            self._pending.append((target, news))

    def _settle(self) -> None:
        while self._pending:
            individual, facts = self._pending.pop()
            if not facts:
                continue
            old = self.kinds.get(individual, self._anything)
            new = self._transitions.get((old, facts))
            if new is None:
                known = old.contradiction or facts <= old.facts
                new = old if known else self._terminology.kind(old.facts | facts)
                self._transitions[old, facts] = new
            self.kinds[individual] = new
            if new is not old and not new.contradiction:
                self._announce(individual, old, new)

    def _announce(self, individual: NamedNode, old: Kind, new: Kind) -> None:
        for role, news in new.news.items():
            if news != old.news.get(role):
                self._pending += ((to, news) for to in self._neighbours[role].get(individual, ()))
        for role, value in new.promised_values:
            triple = _triple(individual, role, value)
            if triple and triple not in self._promised:
                self._promised.add(triple)
                self.implied.append(triple)
                subject, target = (value, individual) if role.backwards else (individual, value)
                if isinstance(subject, NamedNode) and isinstance(target, NamedNode):
                    self._add_value(subject, role.property, target, observed=False)


def _triple(subject: NamedNode, role: Role, value: NamedNode | Literal) -> Triple | None:
    if not role.backwards:
        return Triple(subject, role.property, value)
    return Triple(value, role.property, subject) if isinstance(value, NamedNode) else None
