"""Reads the two XML syntaxes that Protégé saves: RDF/XML and OWL/XML."""

from io import BytesIO
from xml.etree import ElementTree

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse

from vidkg.graph.terms import OWL, RDF

MAX_DEPTH = 200
MAX_EXPANDED_BYTES = 50_000_000  # with entities written out

_OWL = f"{{{OWL}}}"
_BINARY_IN_OWLREADY = {
    _OWL + name
    for name in ("EquivalentClasses", "EquivalentObjectProperties", "EquivalentDataProperties")
}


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
