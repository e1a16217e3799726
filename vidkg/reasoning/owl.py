"""Reads axioms from the triples of an OWL ontology, and names those that it leaves alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import product

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.graph.terms import OWL, RDF, RDFS, VK, Namespace
from vidkg.reasoning import values
from vidkg.reasoning.expressions import (
    Axioms,
    Expression,
    Has,
    One,
    Role,
    all_of,
    any_of,
    describe,
    some,
)
from vidkg.reasoning.values import Values

MAX_NESTING = 32
MAX_TERMS = 200_000  # in all expressions, a shared one counted at each use

SWRL = Namespace("http://www.w3.org/2003/11/swrl#")
_CLASS_AXIOMS = (RDFS.subClassOf, OWL.equivalentClass, OWL.disjointWith, OWL.disjointUnionOf)
_SKIPPED_PREDICATES = {
    OWL[name]
    for name in ("propertyChainAxiom", "propertyDisjointWith", "hasKey", "sameAs", "differentFrom")
}
_SKIPPED_TYPES = {
    *(OWL[f"{trait}Property"] for trait in ("Transitive", "Functional", "InverseFunctional")),
    *(OWL[f"{trait}Property"] for trait in ("Reflexive", "Irreflexive", "Asymmetric")),
    *(OWL.AllDifferent, OWL.AllDisjointProperties, OWL.NegativePropertyAssertion, SWRL.Imp),
}


class _Unsupported(Exception):
    """Valid OWL that is not reasoned over. The argument is the construct."""


@cache
def built_in_axioms() -> Axioms:
    return _Reader(ontology.triples(), ()).read()


def read_axioms(triples: Sequence[Triple], others: Iterable[Triple] = ()) -> Axioms:
    """`others` are the triples of other users' files, which may declare terms used here."""
    return _Reader(triples, (*ontology.triples(), *others)).read() - built_in_axioms()


class _Reader:
    def __init__(self, triples: Sequence[Triple], context: Iterable[Triple]) -> None:
        self._triples = triples
        self._axioms = Axioms()
        self._terms_read = 0
        self._about: dict[object, dict[NamedNode, object]] = defaultdict(dict)
        for triple in triples:
            self._about[triple.subject].setdefault(triple.predicate, triple.object)
        self._typed: dict[object, set[object]] = defaultdict(set)
        self._properties: set[object] = set()
        for triple in (*triples, *context):
            if triple.predicate == RDF.type:
                self._typed[triple.object].add(triple.subject)
            elif triple.predicate == OWL.onProperty:
                self._properties.add(triple.object)
            elif triple.predicate in (RDFS.subPropertyOf, RDFS.domain, RDFS.range, OWL.inverseOf):
                self._properties.add(triple.subject)
        self._properties |= self._typed[OWL.ObjectProperty] | self._typed[OWL.DatatypeProperty]
        self._properties -= self._typed[OWL.AnnotationProperty]

    def read(self) -> Axioms:
        for triple in self._triples:
            try:
                self._statement(triple.subject, triple.predicate, triple.object)
            except _Unsupported as error:
                construct = error.args[0]
                uses = "" if construct in (triple.predicate, triple.object) else " with {}"
                self._axioms.skipped.add(_summary(triple) + uses.format(describe(construct)))
            except ValueError as error:
                raise VidkgError(f"{_summary(triple)}: {error}") from error
        named = (part for part in self._axioms.expressions() if isinstance(part, NamedNode))
        self._axioms.classes |= {part for part in named if part not in OWL}
        return self._axioms

    def _statement(self, subject: object, predicate: NamedNode, value: object) -> None:
        axioms = self._axioms
        if predicate == RDF.type:
            self._type_statement(subject, value)
        elif predicate in _CLASS_AXIOMS:
            self._class_axiom(subject, predicate, value)
        elif predicate in _SKIPPED_PREDICATES:
            raise _Unsupported(predicate)
        elif predicate in (OWL.intersectionOf, OWL.unionOf, OWL.oneOf, OWL.complementOf):
            if isinstance(subject, NamedNode):  # OWL 1 defines a named class this way
                self._equivalent(subject, self._anonymous_class(subject, 0))
        elif predicate == VK.rule:
            if not (isinstance(subject, NamedNode) and isinstance(value, Literal)):
                raise ValueError("a rule is the text of a query, given to a named class or rule")
            axioms.rules.add((subject, value.value))
        elif predicate in RDFS or predicate in OWL:
            if subject not in self._typed[OWL.AnnotationProperty]:
                self._property_axiom(subject, predicate, value)
        elif predicate in self._properties and subject not in self._typed[OWL.Ontology]:
            axioms.inclusions.add((_one(subject), self._has_value(Role(predicate), value)))

    def _type_statement(self, subject: object, kind: object) -> None:
        axioms = self._axioms
        if kind in (OWL.Class, RDFS.Class):
            if isinstance(subject, NamedNode) and subject not in OWL:
                axioms.classes.add(subject)
        elif kind == OWL.AllDisjointClasses:
            members = self._list(self._about[subject].get(OWL.members))
            axioms.disjoint.add(frozenset(map(self._class, members)))
        elif kind == OWL.SymmetricProperty:
            role = self._role(subject)
            axioms.subroles.add((role, role.inverse()))
        elif kind == OWL.FunctionalProperty and subject in self._typed[OWL.DatatypeProperty]:
            axioms.functional.add(self._role(subject).property)
        elif kind in _SKIPPED_TYPES:
            raise _Unsupported(kind)
        elif not any(kind in namespace for namespace in (OWL, RDF, RDFS, SWRL)):
            axioms.inclusions.add((_one(subject), self._class(kind)))

    def _class_axiom(self, subject: object, predicate: NamedNode, value: object) -> None:
        if subject in self._typed[RDFS.Datatype]:
            return  # a named data range, read where it is used
        left = self._class(subject)
        if predicate == OWL.disjointUnionOf:
            parts = frozenset(map(self._class, self._list(value)))
            self._axioms.disjoint.add(parts)
            self._equivalent(left, any_of(parts))
        elif predicate == OWL.equivalentClass:
            self._equivalent(left, self._class(value))
        elif predicate == RDFS.subClassOf:
            self._axioms.inclusions.add((left, self._class(value)))
        elif (right := self._class(value)) == left:
            self._axioms.inclusions.add((left, OWL.Nothing))
        else:
            self._axioms.disjoint.add(frozenset({left, right}))

    def _equivalent(self, left: Expression, right: Expression) -> None:
        self._axioms.inclusions |= {(left, right), (right, left)}

    def _property_axiom(self, subject: object, predicate: NamedNode, value: object) -> None:
        axioms = self._axioms
        if predicate == RDFS.subPropertyOf and value not in OWL:  # all are under the top property
            axioms.subroles.add((self._role(subject), self._role(value)))
        elif predicate in (OWL.equivalentProperty, OWL.inverseOf) and isinstance(
            subject, NamedNode
        ):
            left, right = Role(subject), self._role(value)
            right = right.inverse() if predicate == OWL.inverseOf else right
            axioms.subroles |= {(left, right), (right, left)}
        elif predicate == RDFS.domain:
            axioms.domains.add((self._role(subject), self._class(value)))
        elif predicate == RDFS.range and self._is_data_range(value):
            allowed, *more = self._data_range(value, 0)
            if more:
                raise _Unsupported(OWL.unionOf)
            axioms.value_ranges.add((self._data_property(self._role(subject)), allowed))
        elif predicate == RDFS.range:
            axioms.domains.add((self._link(self._role(subject)).inverse(), self._class(value)))

    def _class(self, node: object, depth: int = 0) -> Expression:
        self._count(depth)
        if isinstance(node, BlankNode):
            return self._anonymous_class(node, depth + 1)
        if not isinstance(node, NamedNode) or values.is_datatype(node):
            raise ValueError(f"{node} stands where a class is needed")
        return node

    def _anonymous_class(self, node: object, depth: int) -> Expression:
        about = self._about[node]
        for predicate, combine in ((OWL.intersectionOf, all_of), (OWL.unionOf, any_of)):
            if predicate in about:
                return combine(self._class(part, depth) for part in self._list(about[predicate]))
        if OWL.oneOf in about:
            return any_of(map(_one, self._list(about[OWL.oneOf])))
        if OWL.complementOf in about:
            raise _Unsupported(OWL.complementOf)
        constraints = sorted(about.keys() - {RDF.type, OWL.onProperty}, key=str)
        constraints = [predicate for predicate in constraints if predicate in OWL]
        if OWL.onProperty not in about or not constraints:
            raise ValueError("a restriction needs owl:onProperty and, say, owl:someValuesFrom")
        role = self._role(about[OWL.onProperty])
        if OWL.hasValue in about:
            return self._has_value(role, about[OWL.hasValue])
        if OWL.someValuesFrom not in about:
            raise _Unsupported(constraints[0])
        filler = about[OWL.someValuesFrom]
        if self._is_data_range(filler):
            options = self._data_range(filler, depth)
            return any_of(Has(self._data_property(role), option) for option in options)
        return some(self._link(role), self._class(filler, depth))

    def _has_value(self, role: Role, value: object) -> Expression:
        if isinstance(value, Literal):
            return Has(self._data_property(role), values.of_literal(value))
        return some(self._link(role), _one(value))

    def _is_data_range(self, node: object) -> bool:
        is_declared = node in self._typed[RDFS.Datatype] or OWL.onDatatype in self._about[node]
        return values.is_datatype(node) or is_declared or self._lists_data(node)

    def _lists_data(self, node: object) -> bool:
        """owlready2 calls a union or an intersection of data ranges a class."""
        about = self._about[node]
        head = about.get(OWL.unionOf) or about.get(OWL.intersectionOf) or about.get(OWL.oneOf)
        first = self._about[head].get(RDF.first)
        return isinstance(first, Literal) or first in self._typed[RDFS.Datatype]

    def _data_range(self, node: object, depth: int) -> list[Values]:
        """The sets whose union it is."""
        self._count(depth)
        about = self._about[node]
        if OWL.equivalentClass in about:
            return self._data_range(about[OWL.equivalentClass], depth + 1)
        if isinstance(node, NamedNode):
            return [values.of_datatype(node)]
        if OWL.oneOf in about:
            return [values.of_literal(_literal(item)) for item in self._list(about[OWL.oneOf])]
        if OWL.unionOf in about:
            parts = self._list(about[OWL.unionOf])
            return [option for part in parts for option in self._data_range(part, depth + 1)]
        if OWL.intersectionOf in about:
            ranges = (self._data_range(p, depth + 1) for p in self._list(about[OWL.intersectionOf]))
            return reduce(self._intersect, ranges, [Values()])
        if OWL.onDatatype not in about:
            raise _Unsupported(OWL.datatypeComplementOf)
        options = self._data_range(about[OWL.onDatatype], depth + 1)
        for restriction in self._list(about.get(OWL.withRestrictions)):
            for facet, bound in self._about[restriction].items():
                kind = options[0].kind
                if facet not in values.FACETS or kind not in (values.NUMBER, values.TIME):
                    raise _Unsupported(facet)
                options = self._intersect(options, [values.of_facet(kind, facet, _literal(bound))])
        return options

    def _intersect(self, first: list[Values], second: list[Values]) -> list[Values]:
        self._count(0, len(first) * len(second))
        return [left & right for left, right in product(first, second)]

    def _role(self, node: object) -> Role:
        named = node if isinstance(node, NamedNode) else self._about[node].get(OWL.inverseOf)
        if not isinstance(named, NamedNode):
            raise ValueError(f"{node} stands where a property is needed")
        if named in self._typed[OWL.Class]:
            raise ValueError(f"{describe(named)} is a class, and a property is needed")
        return Role(named, backwards=named != node)

    def _link(self, role: Role) -> Role:
        if role.property in self._typed[OWL.DatatypeProperty]:
            raise ValueError(f"{describe(role)} takes numbers or text, not individuals")
        return role

    def _data_property(self, role: Role) -> NamedNode:
        if role.backwards or role.property in self._typed[OWL.ObjectProperty]:
            raise ValueError(f"{describe(role)} takes individuals, not numbers or text")
        return role.property

    def _list(self, head: object) -> list[object]:
        items = []
        while head != RDF.nil:
            self._count(0)
            cell = self._about[head]
            if RDF.first not in cell:
                raise ValueError("a list is needed here, written ( a b ... )")
            items.append(cell[RDF.first])
            head = cell.get(RDF.rest)
        if not items:
            raise ValueError("the list is empty")
        return items

    def _count(self, depth: int, terms: int = 1) -> None:
        self._terms_read += terms
        if depth > MAX_NESTING:
            raise ValueError(f"it nests deeper than {MAX_NESTING} levels; name some of its parts")
        if self._terms_read > MAX_TERMS:
            raise ValueError(f"the expressions hold over {MAX_TERMS:,} terms; name repeated parts")


def _one(node: object) -> One:
    if not isinstance(node, NamedNode):
        raise _Unsupported(OWL.AnonymousIndividual)
    return One(node)


def _literal(node: object) -> Literal:
    if not isinstance(node, Literal):
        raise ValueError(f"{node} stands where a number or text is needed")
    return node


def _summary(triple: Triple) -> str:
    terms = (triple.subject, triple.predicate, triple.object)
    return " ".join(describe(term) if isinstance(term, NamedNode) else "[...]" for term in terms)
