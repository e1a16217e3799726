"""The classes that are recognised by their looks: those marked vk:visual in any ontology."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode, Triple

from vidkg.graph import ontology
from vidkg.graph.terms import RDFS, SKOS, VK, XSD, local_name, spelt_out
from vidkg.reasoning.documents import documents_of


@dataclass(frozen=True)
class VisualConcept:
    iri: str
    phrases: tuple[str, ...]  # their logits are averaged
    lineage: tuple[str, ...]  # the built-in classes at and above it, nearest first
    family: str  # built-in scenes of one family exclude each other
    built_in: bool

    @property
    def is_scene(self) -> bool:
        return "Scene" in self.lineage

    @property
    def is_object(self) -> bool:
        return "Object" in self.lineage


def visual_concepts(ontologies: Mapping[str, str]) -> tuple[VisualConcept, ...]:
    """The built-in ones, and those of the user's ontologies, given as N-Triples by name."""
    users = (triple for document in documents_of(ontologies) for triple in document.triples)
    said = _Statements([*ontology.triples(), *users])
    found = (said.concept(term) for term in said.marked)
    return tuple(sorted(filter(None, found), key=lambda concept: concept.iri))


class _Statements:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self._values: defaultdict[tuple[object, NamedNode], list[object]] = defaultdict(list)
        for subject, predicate, value in triples:
            self._values[subject, predicate].append(value)
        self.marked = [s for s, p in self._values if p == VK.visual and isinstance(s, NamedNode)]

    def concept(self, term: NamedNode) -> VisualConcept | None:
        marks = self._texts(term, VK.visual)
        if any(mark.value.lower() in ("false", "0") for mark in marks):
            return None
        given = [mark for mark in marks if mark.datatype != XSD.boolean and mark.value != "true"]
        labels = self._texts(term, RDFS.label) or self._texts(term, SKOS.prefLabel)
        described = self._texts(term, SKOS.definition) or self._texts(term, RDFS.comment)
        phrases = [each.value for each in given or labels[:1] or described[:1]]
        return VisualConcept(
            iri=term.value,
            phrases=tuple(phrases or [spelt_out(local_name(term))]),
            lineage=self._lineage(term),
            family=next((each.value for each in self._texts(term, VK.family)), ""),
            built_in=_is_built_in(term),
        )

    def _lineage(self, term: NamedNode) -> tuple[str, ...]:
        found = [term]
        for each in found:
            parents = self._values.get((each, RDFS.subClassOf), ())
            found += [up for up in parents if isinstance(up, NamedNode) and up not in found]
        return tuple(local_name(each) for each in found if _is_built_in(each))

    def _texts(self, term: NamedNode, predicate: NamedNode) -> list[Literal]:
        """English first."""
        texts = {v for v in self._values.get((term, predicate), ()) if isinstance(v, Literal)}
        return sorted(texts, key=lambda text: (text.language not in (None, "en"), text.value))


def _is_built_in(term: NamedNode) -> bool:
    return term in VK and local_name(term) in ontology.classes()
