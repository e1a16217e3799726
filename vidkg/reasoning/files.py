"""Reads a user's file: an ontology in Turtle, RDF/XML or OWL/XML, or one SPARQL rule."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, parse

from vidkg.errors import VidkgError
from vidkg.graph.terms import OWL, RDF, RDFS, VK
from vidkg.reasoning.documents import Document, graph_name
from vidkg.reasoning.rules import check_rule, with_prefixes
from vidkg.reasoning.xml_files import read_xml
from vidkg.storage.catalogue import checked_name

MAX_BYTES = 10_000_000
MAX_TRIPLES = 100_000
MAX_QUOTED = 500  # Oxigraph recurses over nested << >>, so they are counted before it sees them

_XML = re.compile(r"\s*<(\?xml|!|[\w.-]+(:[\w.-]+)?\s)")  # an IRI, which opens Turtle, has no space
_OTHER_SYNTAX = re.compile(r"^\s*(Prefix\s*\(|Ontology\s*\(|Prefix: |Ontology: |\[?\s*\{)", re.M)
_SAVE_AS = "save it as Turtle, RDF/XML or OWL/XML"
_NO_QUOTING = "quoted triples (<< >>) are not part of OWL; annotate with owl:Axiom instead"


@dataclass(frozen=True)
class OntologyFile:
    document: Document
    dropped: tuple[str, ...] = ()  # axioms that have no RDF form here


def read_file(path: Path) -> OntologyFile:
    """Raises VidkgError, without the file's name, for whatever is wrong with it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise VidkgError(f"it cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise VidkgError(f"it is larger than {MAX_BYTES:,} bytes; keep only the terms you need")
    name = checked_name(path.stem)
    base_iri = graph_name(name).value
    dropped: list[str] = []
    try:
        text = data.decode("utf-8-sig")
        if path.suffix.lower() in (".rq", ".sparql"):
            triples = _lone_rule(text, NamedNode(base_iri), name)
        elif _XML.match(text):  # .owl is used for every syntax, so the content decides
            triples, dropped = read_xml(text.lstrip(), base_iri)
        else:
            triples = _read_turtle(text, base_iri)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise VidkgError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except (SyntaxError, ValueError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise VidkgError(" ".join(cause.split())[:300]) from None
    if not triples:
        raise VidkgError("it holds no statements")
    if any(isinstance(triple.object, Triple) for triple in triples):
        raise VidkgError(_NO_QUOTING)
    if len(triples) > MAX_TRIPLES:
        raise VidkgError(f"it holds over {MAX_TRIPLES:,} triples; keep only the terms you need")
    return OntologyFile(Document.of(name, triples), tuple(dropped))


def _lone_rule(text: str, iri: NamedNode, name: str) -> list[Triple]:
    check_rule(text)
    return [
        Triple(iri, RDF.type, OWL.Ontology),
        Triple(iri, RDFS.label, Literal(name)),
        Triple(iri, VK.rule, Literal(text)),
    ]


def _read_turtle(text: str, base_iri: str) -> list[Triple]:
    if text.count("<<") > MAX_QUOTED:
        raise ValueError(_NO_QUOTING)
    parser = parse(text, RdfFormat.TURTLE, base_iri=base_iri)
    try:
        triples = [quad.triple for quad in islice(parser, MAX_TRIPLES + 1)]
    except SyntaxError:
        if _OTHER_SYNTAX.search(text[:2000]):
            raise ValueError(f"its syntax is not read; {_SAVE_AS}") from None
        raise
    return [
        Triple(t.subject, t.predicate, Literal(with_prefixes(t.object.value, parser.prefixes)))
        if t.predicate == VK.rule and isinstance(t.object, Literal)
        else t
        for t in triples
    ]
