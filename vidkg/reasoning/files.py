"""Reads a user's file: an ontology in Turtle, RDF/XML or OWL/XML, or one SPARQL rule."""

import re
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse

from vidkg.errors import VidkgError
from vidkg.graph.terms import OWL, RDF, RDFS, VK
from vidkg.reasoning.documents import Document, graph_name
from vidkg.reasoning.rules import check_rule, with_prefixes
from vidkg.storage.catalogue import checked_name

MAX_BYTES = 10_000_000
MAX_TRIPLES = 100_000
MAX_QUOTED = 500  # Oxigraph recurses over nested << >>, so they are counted before it sees them

_XML = re.compile(r"\s*<(\?xml|!|[\w.-]+(:[\w.-]+)?\s)")  # an IRI, which opens Turtle, has no space
_OTHER_SYNTAX = re.compile(r"^\s*(Prefix\s*\(|Ontology\s*\(|Prefix: |Ontology: |\[?\s*\{)", re.M)
_SAVE_AS = "save it as Turtle, RDF/XML or OWL/XML"
_NO_QUOTING = "quoted triples (<< >>) are not part of OWL; annotate with owl:Axiom instead"

MAX_DEPTH = 200
MAX_EXPANDED_BYTES = 50_000_000  # with entities written out

_OWL = f"{{{OWL}}}"
_BINARY_IN_OWLREADY = {
    _OWL + name
    for name in ("EquivalentClasses", "EquivalentObjectProperties", "EquivalentDataProperties")
}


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
    texts = Triple(iri, RDFS.label, Literal(name)), Triple(iri, VK.rule, Literal(text))
    return [Triple(iri, RDF.type, OWL.Ontology), *texts]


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


def read_xml(text: str, base_iri: str) -> tuple[list[Triple], list[str]]:
    """The triples, and what had to be dropped. Raises SyntaxError or ValueError.

    Expat reads the file first: it fetches no external entity and stops runaway internal ones.
    """
    root = ElementTree.fromstring(text)
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise ValueError(f"its elements nest deeper than {MAX_DEPTH} levels")
    if root.tag == _OWL + "Ontology" and f"{{{RDF}}}about" not in root.attrib:
        root.attrib.setdefault("ontologyIRI", base_iri)
        return _read_owl_xml(root)
    if root.tag != f"{{{RDF}}}RDF":
        raise ValueError("it is XML, but neither RDF/XML nor OWL/XML")
    quads = parse(_serialised(root), RdfFormat.RDF_XML, base_iri=base_iri)
    return [quad.triple for quad in quads], []


def _serialised(root: ElementTree.Element) -> bytes:
    data: bytes = ElementTree.tostring(root, encoding="utf-8")
    if len(data) > MAX_EXPANDED_BYTES:
        raise ValueError(f"its entities expand to more than {MAX_EXPANDED_BYTES:,} bytes")
    return data


def _read_owl_xml(root: ElementTree.Element) -> tuple[list[Triple], list[str]]:
    from owlready2.owlxml_2_ntriples import parse as parse_owl_xml

    dropped = _prepare_for_owlready(root)
    triples = []

    def on_link(subject: str, predicate: str, value: str) -> None:
        triples.append(Triple(_node(subject), NamedNode(predicate), _node(value)))

    def on_value(subject: str, predicate: str, value: object, datatype: str) -> None:
        triples.append(Triple(_node(subject), NamedNode(predicate), _literal(str(value), datatype)))

    try:
        parse_owl_xml(BytesIO(_serialised(root)), on_link, on_value)
    except Exception as error:  # it wraps every fault of the file in a class of its own
        raise ValueError(f"{error} ({error.__cause__})") from error
    return triples, dropped


def _prepare_for_owlready(root: ElementTree.Element) -> list[str]:
    """Rewrites or drops, and names, the axioms that owlready2 would misread in silence."""
    axioms, dropped = [], []
    for axiom in root:
        name = axiom.tag.removeprefix(_OWL)
        if name in ("DLSafeRule", "HasKey", "DatatypeDefinition") or name.startswith("Negative"):
            dropped.append(f"{name} (save as Turtle or RDF/XML to keep it)")
        elif axiom.tag in _BINARY_IN_OWLREADY:
            first, *others = (part for part in axiom if part.tag != _OWL + "Annotation")
            for other in others:
                axioms.append(ElementTree.Element(axiom.tag))
                axioms[-1].extend((*axiom.findall(_OWL + "Annotation"), first, other))
        else:
            axioms.append(axiom)
    root[:] = axioms
    return dropped


def _node(name: str) -> NamedNode | BlankNode:
    return BlankNode("n" + name[2:]) if name.startswith("_:") else NamedNode(name)


def _literal(text: str, datatype: str) -> Literal:
    if datatype.startswith("@"):
        return Literal(text, language=datatype[1:])
    plain = datatype in ("", RDF.PlainLiteral.value)
    return Literal(text) if plain else Literal(text, datatype=NamedNode(datatype))
