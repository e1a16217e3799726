"""What an ontology says, in the forms that the reasoner knows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import NamedTuple, TypeAlias

from pyoxigraph import NamedNode

from vidkg.graph.terms import OWL, PREFIXES, local_name
from vidkg.reasoning.values import Values

THING, NOTHING = OWL.Thing, OWL.Nothing


class Role(NamedTuple):
    """A property, read forwards or backwards."""

    property: NamedNode
    backwards: bool = False

    def inverse(self) -> "Role":
        return Role(self.property, not self.backwards)


@dataclass(frozen=True)
class And:
    parts: frozenset["Expression"]


@dataclass(frozen=True)
class Or:
    parts: frozenset["Expression"]


@dataclass(frozen=True)
class Some:
    role: Role
    filler: "Expression"


@dataclass(frozen=True)
class One:
    """The class of a single individual. `p value x` is Some(p, One(x))."""

    individual: NamedNode


@dataclass(frozen=True)
class Has:
    """Has a literal value in this set."""

    property: NamedNode
    values: Values


@dataclass(frozen=True)
class Lacks:
    """Internal: its one value of a functional property lies outside this set."""

    property: NamedNode
    values: Values


@dataclass(frozen=True)
class Only:
    """Internal: all its neighbours by this role are fillers. It carries news along a link."""

    role: Role
    filler: "Expression"


Expression: TypeAlias = NamedNode | And | Or | Some | One | Has | Lacks | Only


def all_of(parts: Iterable[Expression]) -> Expression:
    unique = frozenset(parts) - {THING} or frozenset({THING})
    return And(unique) if len(unique) > 1 else next(iter(unique))


def any_of(parts: Iterable[Expression]) -> Expression:
    unique = frozenset(parts) or frozenset({NOTHING})
    return Or(unique) if len(unique) > 1 else next(iter(unique))


def some(role: Role, filler: Expression) -> Expression:
    """Lifts a union out of the filler, since cases are told apart one individual at a time."""
    if isinstance(filler, Or):
        return any_of(some(role, part) for part in filler.parts)
    return Some(role, filler)


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and everything inside it."""
    yield expression
    if isinstance(expression, And | Or):
        for part in expression.parts:
            yield from walk(part)
    elif isinstance(expression, Some) and expression.filler != THING:
        yield from walk(expression.filler)


def describe(thing: Expression | Role) -> str:
    """In the notation that Protégé shows."""
    match thing:
        case Role(property, backwards):
            return ("inverse " if backwards else "") + describe(property)
        case And(parts) | Or(parts):
            joint = " and " if isinstance(thing, And) else " or "
            return joint.join(
                sorted(map(_bracketed, parts), key=lambda text: (text[0] == "(", text))
            )
        case Some(role, One(individual)):
            return f"{describe(role)} value {describe(individual)}"
        case Some(role, filler) | Only(role, filler):
            word = "some" if isinstance(thing, Some) else "only"
            return f"{describe(role)} {word} {_bracketed(filler)}"
        case One(individual):
            return f"{{{describe(individual)}}}"
        case Has(property, values):
            return f"{describe(property)} {values}"
        case Lacks(property, values):
            return f"{describe(property)} not {values}"
    for prefix, namespace in PREFIXES.items():
        if thing.value.startswith(namespace):
            return f"{prefix}:{thing.value.removeprefix(namespace)}"
    return local_name(thing) or thing.value


def _bracketed(expression: Expression) -> str:
    text = describe(expression)
    return text if isinstance(expression, NamedNode | One) else f"({text})"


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
