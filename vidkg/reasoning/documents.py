"""Users' ontologies as the catalogue keeps them: N-Triples by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse, serialize

from vidkg.graph import iris
from vidkg.graph.terms import ONTOLOGY, OWL, RDF, fit_for_xml

GRAPH_PREFIX = f"{iris.BASE}ontology/"


@dataclass(frozen=True)
class Document:
    name: str  # the file's name without its extension
    ntriples: str

    @classmethod
    def of(cls, name: str, triples: Iterable[Triple]) -> "Document":
        text = serialize(with_stable_blanks(name, triples), format=RdfFormat.N_TRIPLES) or b""
        return cls(name, text.decode())

    @cached_property
    def triples(self) -> tuple[Triple, ...]:
        return tuple(
            _fit_for_xml(quad.triple) for quad in parse(self.ntriples, RdfFormat.N_TRIPLES)
        )

    @property
    def graph(self) -> NamedNode:
        return graph_name(self.name)

    @property
    def iri(self) -> str | None:
        """The name that the ontology gives itself, unless it is an edited copy of vk:."""
        for triple in self.triples:
            is_header = triple.predicate == RDF.type and triple.object == OWL.Ontology
            if is_header and isinstance(triple.subject, NamedNode) and triple.subject != ONTOLOGY:
                return triple.subject.value
        return None


def _fit_for_xml(triple: Triple) -> Triple:
    value = triple.object
    if not isinstance(value, Literal) or fit_for_xml(value.value) == value.value:
        return triple
    words, datatype = fit_for_xml(value.value), None if value.language else value.datatype
    return Triple(
        triple.subject, triple.predicate, Literal(words, datatype=datatype, language=value.language)
    )


def graph_name(name: str) -> NamedNode:
    return NamedNode(GRAPH_PREFIX + quote(name, safe=""))


def with_stable_blanks(name: str, triples: Iterable[Triple]) -> list[Triple]:
    """Parsers label blank nodes at random. These labels repeat, and differ between files."""
    prefix = "b" + sha256(name.encode()).hexdigest()[:8]
    labels: dict[BlankNode, BlankNode] = {}

    def stable(node: BlankNode) -> BlankNode:
        return labels.setdefault(node, BlankNode(f"{prefix}n{len(labels)}"))

    terms: Any = ([stable(t) if isinstance(t, BlankNode) else t for t in each] for each in triples)
    return [Triple(*each) for each in terms]


def documents_of(ntriples_by_name: Mapping[str, str]) -> list[Document]:
    return [Document(name, ntriples) for name, ntriples in sorted(ntriples_by_name.items())]
