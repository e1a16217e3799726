"""What an ontology says, in the forms that the reasoner knows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields

from pyoxigraph import NamedNode

from vidkg.reasoning.expressions import Expression, Role, walk
from vidkg.reasoning.values import Values


@dataclass
class Axioms:
    # (narrower, broader). A statement about an individual x is one about the class One(x).
    inclusions: set[tuple[Expression, Expression]] = field(default_factory=set)
    disjoint: set[frozenset[Expression]] = field(default_factory=set)
    subroles: set[tuple[Role, Role]] = field(default_factory=set)
    # A range is the domain of the inverse role.
    domains: set[tuple[Role, Expression]] = field(default_factory=set)
    value_ranges: set[tuple[NamedNode, Values]] = field(default_factory=set)
    functional: set[NamedNode] = field(default_factory=set)  # data properties only
    classes: set[NamedNode] = field(default_factory=set)
    rules: set[tuple[NamedNode, str]] = field(default_factory=set)  # (its owner, SPARQL)
    skipped: set[str] = field(default_factory=set)  # descriptions of what is not reasoned over

    def __or__(self, other: "Axioms") -> "Axioms":
        return Axioms(*(getattr(self, f.name) | getattr(other, f.name) for f in fields(self)))

    def __sub__(self, other: "Axioms") -> "Axioms":
        return Axioms(*(getattr(self, f.name) - getattr(other, f.name) for f in fields(self)))

    def conditions(self) -> Iterator[Expression]:
        """The expressions whose members must be recognised, and their parts."""
        for narrower, _ in self.inclusions:
            yield from walk(narrower)
        for group in self.disjoint:
            for member in group:
                yield from walk(member)

    def expressions(self) -> Iterator[Expression]:
        yield from self.conditions()
        for _, conclusion in (*self.inclusions, *self.domains):
            yield from walk(conclusion)
