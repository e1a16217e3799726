"""The built-in ontology and the users' ones, compiled together.

The observed triples already hold what the built-in hierarchy implies. So only the active axioms,
which are the users' and the built-in definitions, can add to them, and only the triples that those
mention need to be read.
"""

from collections.abc import Sequence
from functools import cache

from pyoxigraph import NamedNode

from vidkg.graph import iris, ontology
from vidkg.graph.terms import VK, local_name
from vidkg.reasoning.documents import Document
from vidkg.reasoning.expressions import THING, Axioms, Expression, Has, One, Role, Some, describe
from vidkg.reasoning.owl import built_in_axioms, read_axioms
from vidkg.reasoning.terminology import Terminology

_OF_AN_OBJECT = {VK.colour, VK.upperColour, VK.lowerColour, VK.direction, VK.speedKmh}


@cache
def built_in_terminology() -> Terminology:
    return Terminology(built_in_axioms())


class Program:
    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.axioms_by_name = {}
        for document in documents:
            others = [t for other in documents if other is not document for t in other.triples]
            self.axioms_by_name[document.name] = read_axioms(document.triples, others)
        self.users = Axioms()
        for axioms in self.axioms_by_name.values():
            self.users |= axioms
        self.axioms = built_in_axioms() | self.users
        self.terminology = Terminology(self.axioms)
        active = self.users | Axioms(inclusions=_built_in_definitions())
        self.classes_read = _classes_read(active)
        self.properties_read = _properties_read(active)

    def impossible(self) -> list[str]:
        """Why each class that can have no members, and each individual that cannot exist, is so."""
        individuals = map(One, self.terminology.individuals)
        things: list[Expression] = [*self.axioms.classes, *individuals]
        kinds = self.terminology.kinds([thing] for thing in things)
        found = [(t, k) for t, k in zip(things, kinds, strict=True) if k.contradiction]
        culprits = {thing for thing, _ in found}
        # One impossible class spoils all that depend on it, so put first those that stand alone.
        found.sort(
            key=lambda pair: (len(culprits & pair[1].facts), len(pair[1].contradiction or ""))
        )
        return [
            f"{describe(thing.individual)} cannot exist: {kind.contradiction}"
            if isinstance(thing, One)
            else f"nothing can be a {describe(thing)}: {kind.contradiction}"
            for thing, kind in found
        ]

    @property
    def is_local(self) -> bool:
        """Whether what follows about an individual depends only on what its triples lead to."""
        asserted = (part for part, _ in self.users.inclusions if isinstance(part, One))
        return not (
            self.users.rules
            or any(one.individual.value.startswith(iris.BASE) for one in asserted)
            or any(self._informs_its_value(Role(p)) for p in self.properties_read if p in VK)
        )

    @property
    def is_about_objects(self) -> bool:
        """Whether the users' axioms only sort objects and learned events by their own facts."""
        built_in = {local_name(each) for each in _classes_read(self.users) if each in VK}
        others = (built_in & ontology.classes()) - set(ontology.subclasses("Object"))
        return self.is_local and not others and _properties_read(self.users) <= _OF_AN_OBJECT

    def _informs_its_value(self, role: Role) -> bool:
        ours, built_in = self.terminology, built_in_terminology()
        return bool(
            any(up.backwards for up in ours.superroles(role) - built_in.superroles(role))
            or ours.domains(role.inverse()) - built_in.domains(role.inverse())
            or ours.superroles(role) & ours.news_roles
        )


def _built_in_definitions() -> set[tuple[Expression, Expression]]:
    inclusions = built_in_axioms().inclusions
    return {each for each in inclusions if not all(isinstance(s, NamedNode | One) for s in each)}


def _classes_read(active: Axioms) -> set[NamedNode]:
    named = {part for part in active.conditions() if isinstance(part, NamedNode)}
    # The graph does not state owl:Thing or aligned classes such as schema:Vehicle.
    unstated = named & (built_in_axioms().classes | {THING}) - {c for c in named if c in VK}
    tops = (VK[name] for name in ontology.classes() if len(ontology.superclasses(name)) <= 2)
    kind = built_in_terminology().kind
    return named | {top for top in tops if unstated and unstated & kind([top]).facts}


def _properties_read(active: Axioms) -> set[NamedNode]:
    properties = {role.property for pair in active.subroles for role in pair}
    properties |= {role.property for role, _ in active.domains}
    properties |= {property for property, _ in active.value_ranges}
    for expression in active.expressions():
        if isinstance(expression, Some):
            properties.add(expression.role.property)
        elif isinstance(expression, Has):
            properties.add(expression.property)
    return properties
