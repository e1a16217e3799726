"""Namespaces, and the prefixes that every query may use without declaring them."""

import re

from pyoxigraph import NamedNode

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Namespace:
    """Makes terms: `VK.Car`, or `VK["class"]` for a keyword or a name held in a variable."""

    def __init__(self, iri: str) -> None:
        self._iri = iri

    def __str__(self) -> str:
        return self._iri

    def __getitem__(self, name: str) -> NamedNode:
        return NamedNode(self._iri + name)

    def __getattr__(self, name: str) -> NamedNode:
        if name.startswith("_"):
            raise AttributeError(name)
        term = self.__dict__[name] = self[name]  # kept, since triples are made in tight loops
        return term

    def __contains__(self, term: object) -> bool:
        return isinstance(term, NamedNode) and term.value.startswith(self._iri)


PREFIXES = {
    "vk": "https://w3id.org/vidkg/ontology#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "prov": "http://www.w3.org/ns/prov#",
    "dcterms": "http://purl.org/dc/terms/",
    "ma": "http://www.w3.org/ns/ma-ont#",
    "oa": "http://www.w3.org/ns/oa#",
    "schema": "https://schema.org/",
}

VK = Namespace(PREFIXES["vk"])
RDF = Namespace(PREFIXES["rdf"])
RDFS = Namespace(PREFIXES["rdfs"])
OWL = Namespace(PREFIXES["owl"])
XSD = Namespace(PREFIXES["xsd"])
SKOS = Namespace(PREFIXES["skos"])
PROV = Namespace(PREFIXES["prov"])

ONTOLOGY = NamedNode("https://w3id.org/vidkg/ontology")  # also names the graph that holds it


def local_name(term: NamedNode) -> str:
    """`Car` for vk:Car."""
    return term.value.replace("#", "/").rpartition("/")[2]


def spelt_out(name: str) -> str:
    """With a space before each inner capital."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)


def fit_for_xml(words: str) -> str:
    """XML cannot hold control characters, even escaped. Word's line break becomes a plain one."""
    return _NOT_IN_XML.sub(lambda found: repr(found[0])[1:-1], re.sub("[\v\f]", "\n", words))
