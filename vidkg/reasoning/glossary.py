"""The classes and properties as users browse them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from pyoxigraph import Literal, NamedNode, QuerySolutions, Store

from vidkg.errors import VidkgError
from vidkg.graph.terms import OWL, RDF, RDFS, SKOS, VK, local_name
from vidkg.reasoning.documents import Document
from vidkg.reasoning.expressions import describe
from vidkg.reasoning.inference import write_ontologies
from vidkg.reasoning.owl import built_in_axioms
from vidkg.reasoning.program import Program

BUILT_IN = "built-in"

_KINDS = {
    OWL.ObjectProperty: "property",
    OWL.DatatypeProperty: "property",
    OWL.AnnotationProperty: "property",
    OWL.NamedIndividual: "individual",
}


@dataclass(frozen=True)
class Term:
    name: str  # vk:Car, or the local name of a user's term
    iri: str
    kind: str  # class, property or individual
    source: str  # BUILT_IN, or the name of the user's ontology
    parents: tuple[str, ...]  # the IRIs of the nearest classes above it, stated or inferred
    count: int  # of members, or of triples that use it
    labels: tuple[str, ...]  # English first; synonyms last
    definition: str
    equivalent_to: tuple[str, ...]


class Glossary:
    def __init__(self, store: Store, program: Program) -> None:
        self._store = store
        self._program = program
        self._sources = dict.fromkeys(built_in_axioms().classes, BUILT_IN)
        for name, axioms in program.axioms_by_name.items():
            self._sources = dict.fromkeys(axioms.classes, name) | self._sources
        self._sources = _undeclared_classes(store, program) | self._sources
        self._kinds = dict.fromkeys(self._sources, "class")
        names = {document.graph: document.name for document in program.documents}
        for declaration, kind in _KINDS.items():
            for term, _, _, graph in store.quads_for_pattern(None, RDF.type, declaration):
                if isinstance(term, NamedNode):
                    self._kinds.setdefault(term, kind)
                    self._sources.setdefault(term, names.get(graph, BUILT_IN))
        self._equivalents = defaultdict(list)
        inclusions = program.axioms.inclusions
        for narrower, broader in inclusions:
            if (broader, narrower) in inclusions:
                self._equivalents[narrower].append(describe(broader))

    @classmethod
    def uncounted(cls, documents: Sequence[Document]) -> "Glossary":
        """Of the built-in ontology and these, without any footage."""
        store = Store()
        write_ontologies(store, documents)
        return cls(store, Program(documents))

    def terms(self, kind: str | None = None, source: str | None = None) -> list[Term]:
        of_kind = (term for term in self._listed() if kind in (None, self._kinds[term]))
        chosen = (term for term in of_kind if source in (None, self._sources[term]))
        return sorted(map(self._term, chosen), key=lambda term: (term.kind, term.name.casefold()))

    def find(self, word: str) -> list[Term]:
        by_word = self._by_word(self._listed())
        if found := _matches(by_word, word):
            return [self._term(term) for term in found]
        close = get_close_matches(_key(word), by_word, n=1)
        hint = f"did you mean {describe(by_word[close[0]][0])}?" if close else "omit it to list all"
        raise VidkgError(f"the ontology has no term {word!r}; {hint}")

    def under(self, parent: NamedNode) -> list[NamedNode]:
        kind = self._program.terminology.kind
        return [term for term in self._listed() if parent in kind([term]).classes]

    def label(self, term: NamedNode) -> str:
        return next(iter(self._labels(term)), local_name(term))

    def subclass(self, parent: NamedNode, word: str) -> NamedNode:
        choices = self.under(parent)
        by_word = self._by_word(choices)
        found = _matches(by_word, word) or _matches(by_word, word + local_name(parent))
        if len(found) == 1:
            return found[0]
        if found:
            raise VidkgError(f"{word!r} could be {' or '.join(map(str, found))}; give the IRI")
        close = get_close_matches(_key(word), by_word, n=1, cutoff=0.85)
        names = ", ".join(sorted(map(local_name, choices)))
        hint = (
            f"did you mean {local_name(by_word[close[0]][0])}?" if close else f"choose from {names}"
        )
        raise VidkgError(f"{word!r} is no kind of {describe(parent)}; {hint}")

    def lineage(self, parent: NamedNode, word: str) -> list[NamedNode]:
        """The class that `subclass` finds, then those above it up to `parent`, nearest first."""
        found, under = [self.subclass(parent, word)], set(self.under(parent))
        for term in found:
            above = map(NamedNode, self._parents(term))
            found += [each for each in above if each in under and each not in found]
        return found

    def _by_word(self, terms: Iterable[NamedNode]) -> dict[str, list[NamedNode]]:
        """By IRI, name, label and synonym."""
        by_word = defaultdict(list)
        for term in sorted(terms, key=str):
            for key in set(map(_key, (term.value, local_name(term), *self._labels(term)))):
                by_word[key].append(term)
        return by_word

    def _listed(self) -> list[NamedNode]:
        return list(filter(self._is_listed, self._sources))

    def _is_listed(self, term: NamedNode) -> bool:
        return self._sources.get(term, BUILT_IN) != BUILT_IN or term in VK  # not the borrowed terms

    def _term(self, term: NamedNode) -> Term:
        kind = self._kinds[term]
        patterns = {"class": f"?s a {term}", "property": f"?s {term} ?o"}
        definitions = self._texts(term, (SKOS.definition, RDFS.comment))
        return Term(
            name=describe(term),
            iri=term.value,
            kind=kind,
            source=self._sources[term],
            parents=self._parents(term) if kind == "class" else (),
            count=self._count(patterns[kind]) if kind in patterns else 0,
            labels=self._labels(term),
            definition=definitions[0] if definitions else "",
            equivalent_to=tuple(sorted(self._equivalents[term])),
        )

    def _parents(self, term: NamedNode) -> tuple[str, ...]:
        """The nearest classes that are strictly above it."""
        kind = self._program.terminology.kind
        above = {other: kind([other]).classes for other in kind([term]).classes}
        parents: list[str] = []
        covered: set[NamedNode] = set()
        for other in sorted(above, key=lambda each: (-len(above[each]), each.value)):
            if other not in covered and term not in above[other] and self._is_listed(other):
                parents.append(other.value)
                covered |= above[other]
        return tuple(parents)

    def _count(self, pattern: str) -> int:
        query = f"SELECT (COUNT(*) AS ?n) {{ GRAPH ?g {{ {pattern} }} }}"
        solutions = self._store.query(query)
        assert isinstance(solutions, QuerySolutions)
        return int(next(solutions)[0].value)

    def _labels(self, term: NamedNode) -> tuple[str, ...]:
        return self._texts(term, (RDFS.label, SKOS.prefLabel, SKOS.altLabel))

    def _texts(self, term: NamedNode, predicates: Iterable[NamedNode]) -> tuple[str, ...]:
        texts: list[Literal] = []
        for predicate in predicates:
            found = (quad.object for quad in self._store.quads_for_pattern(term, predicate, None))
            literals = (text for text in found if isinstance(text, Literal))
            texts += sorted(literals, key=lambda text: (text.language != "en", text.value))
        return tuple(text.value for text in texts)


def _undeclared_classes(store: Store, program: Program) -> dict[NamedNode, str]:
    """A rule may give classes that no axiom mentions. Returns the ontology that names each."""
    given = store.query(f"SELECT DISTINCT ?c {{ GRAPH ?g {{ [] {VK.inferredAs} ?c }} }}")
    assert isinstance(given, QuerySolutions)
    return {
        row[0]: name
        for row in given
        for name, axioms in program.axioms_by_name.items()
        if any(local_name(row[0]) in text for _, text in axioms.rules)
    }


def _key(word: str) -> str:
    return re.sub(r"[\s<>_-]", "", word).casefold()


def _matches(by_word: dict[str, list[NamedNode]], word: str) -> list[NamedNode]:
    return by_word.get(_key(word)) or by_word.get(_key(word.rpartition(":")[2]), [])
