"""Sets of literal values: the data ranges of OWL.

Numbers compare by value whatever their datatype. In strict OWL, `xsd:integer[> 60]` would miss a
duration of 61.5 and `xsd:double[> 60]` would miss every duration, which nobody means.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf, isfinite

from pyoxigraph import Literal, NamedNode

from vidkg.graph.terms import OWL, RDF, RDFS, XSD

NUMBER, TIME, TEXT = "a number", "a time", "text"


@dataclass(frozen=True)
class Values:
    """An interval of numbers or times, one other value, or all the values of a kind."""

    kind: str | None = None  # None: any literal
    # A bound is (value, side). Side 1 lies just above the value and -1 just below it, so plain
    # comparison orders open and closed bounds.
    low: tuple[float, int] = (-inf, 0)
    high: tuple[float, int] = (inf, 0)
    text: str | None = None
    only: Literal | None = field(default=None, compare=False)  # when made from one literal

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    def __and__(self, other: "Values") -> "Values":
        kinds, texts = {self.kind, other.kind} - {None}, {self.text, other.text} - {None}
        if len(kinds) > 1 or len(texts) > 1:
            return Values(low=(inf, 0), high=(-inf, 0))
        low, high = max(self.low, other.low), min(self.high, other.high)
        kind, text = next(iter(kinds), None), next(iter(texts), None)
        return Values(kind, low, high, text, self.only or other.only)

    def __le__(self, other: "Values") -> bool:
        is_alike = other.kind in (None, self.kind) and other.text in (None, self.text)
        return is_alike and other.low <= self.low and self.high <= other.high

    def __str__(self) -> str:
        if self.only is not None:
            return repr(self.only.value) if self.kind == TEXT else self.only.value
        bounds = []
        for sign, (value, side) in (">", self.low), ("<", self.high):
            if abs(value) < inf:
                time = self.kind == TIME and datetime.fromtimestamp(value, UTC).isoformat()
                bounds.append(f"{sign}{'' if side else '='} {time or format(value, 'g')}")
        return " and ".join(bounds) or self.kind or "a value"


_SIGNED = ("decimal", "double", "float", "integer", "long", "int", "short", "byte")
_UNSIGNED = ("nonNegativeInteger", "unsignedLong", "unsignedInt", "unsignedShort", "unsignedByte")
_DATATYPES = {
    **{XSD[name]: Values(NUMBER) for name in _SIGNED},
    **{XSD[name]: Values(NUMBER, low=(0, 0)) for name in _UNSIGNED},
    XSD.positiveInteger: Values(NUMBER, low=(0, 1)),
    XSD.negativeInteger: Values(NUMBER, high=(0, -1)),
    XSD.nonPositiveInteger: Values(NUMBER, high=(0, 0)),
    OWL.real: Values(NUMBER),
    OWL.rational: Values(NUMBER),
    XSD.dateTime: Values(TIME),
    XSD.dateTimeStamp: Values(TIME),
    XSD.string: Values(TEXT),
    RDF.langString: Values(TEXT),
    RDF.PlainLiteral: Values(TEXT),
    RDFS.Literal: Values(),
}
FACETS = (XSD.minInclusive, XSD.minExclusive, XSD.maxInclusive, XSD.maxExclusive)


def is_datatype(term: object) -> bool:
    return term in _DATATYPES or term in XSD


def of_datatype(datatype: NamedNode) -> Values:
    return _DATATYPES.get(datatype) or Values(datatype.value)


def of_literal(literal: Literal) -> Values:
    """Raises ValueError when the text is no value of its datatype."""
    kind = of_datatype(literal.datatype).kind
    if kind in (NUMBER, TIME):
        point = (_magnitude(literal.value, kind), 0)
        return Values(kind, point, point, only=literal)
    return Values(kind, text=literal.value, only=literal)


def of_facet(kind: str, facet: NamedNode, bound: Literal) -> Values:
    value = _magnitude(bound.value, kind)
    if facet in (XSD.minInclusive, XSD.minExclusive):
        return Values(kind, low=(value, int(facet == XSD.minExclusive)))
    return Values(kind, high=(value, -int(facet == XSD.maxExclusive)))


def _magnitude(text: str, kind: str) -> float:
    if kind == NUMBER:
        return float(text)
    time = datetime.fromisoformat(text)
    if time.tzinfo is None:
        raise ValueError(f"{text} needs a time zone, such as Z or +01:00")
    return time.timestamp()


def same(literal: Literal, other: object) -> bool:
    try:
        return isinstance(other, Literal) and of_literal(literal) == of_literal(other)
    except ValueError:
        return literal == other


def number(term: object) -> float | None:
    """None for all but a finite number."""
    if isinstance(term, Literal) and of_datatype(term.datatype).kind == NUMBER:
        with suppress(ValueError):
            return value if isfinite(value := float(term.value)) else None
    return None
