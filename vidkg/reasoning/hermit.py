"""Runs HermiT, the complete OWL 2 DL reasoner that owlready2 ships, where Java is installed.

It is started directly: owlready2's own wrapper has no time limit, and loading a file into
owlready2 fetches its imports and runs any Python module that it names.
"""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, serialize

from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.graph.terms import OWL, RDF, RDFS, SKOS, VK, XSD
from vidkg.reasoning import values
from vidkg.reasoning.documents import with_stable_blanks

TIME_LIMIT_S = 120.0

_LEFT_OUT = {OWL.imports, RDFS.label, RDFS.comment, SKOS.altLabel, SKOS.definition, VK.rule}
_ANSWER = re.compile(r"^(SubClassOf|EquivalentClasses|Type)\( (.*) \)$", re.MULTILINE)


class HermitFailed(VidkgError):
    """It gave no answer, which says nothing about the ontology's consistency."""


@dataclass(frozen=True)
class Classification:
    consistent: bool
    parents: dict[NamedNode, set[NamedNode]]  # direct superclasses, equivalents and types

    def classes_of(self, term: NamedNode) -> set[NamedNode]:
        found, frontier = set[NamedNode](), {term}
        while frontier := {up for low in frontier for up in self.parents.get(low, ())} - found:
            found |= frontier
        return found

    @property
    def impossible(self) -> set[NamedNode]:
        return self.parents.get(OWL.Nothing, set()) - {OWL.Nothing}


def java_is_installed() -> bool:
    return shutil.which("java") is not None


def run_hermit(triples: Iterable[Triple], time_limit_s: float = TIME_LIMIT_S) -> Classification:
    """Reasons over these triples together with the built-in ontology."""
    spec = find_spec("owlready2")
    assert spec and spec.origin
    home = Path(spec.origin).with_name("hermit")
    command = ["java", "-Xmx2g", "-cp", f"{home}{os.pathsep}{home / 'HermiT.jar'}"]
    command += [
        "org.semanticweb.HermiT.cli.CommandLine",
        "-c",
        "-I",
        "--ignoreUnsupportedDatatypes",
    ]
    everything = [*with_stable_blanks("", ontology.triples()), *triples]
    with TemporaryDirectory() as folder:
        file = Path(folder) / "ontology.nt"
        serialize(_prepared(everything), file, RdfFormat.N_TRIPLES)
        try:
            done = subprocess.run(
                [*command, file.as_uri()], capture_output=True, timeout=time_limit_s, check=False
            )
        except subprocess.TimeoutExpired:
            raise HermitFailed(f"HermiT gave no answer in {time_limit_s:.0f} s") from None
    answer, complaint = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    if "Inconsistent ontology" in complaint:
        return Classification(False, {})
    if done.returncode or "SubClassOf" not in answer:
        first_line = (complaint or answer).strip().partition("\n")[0]
        raise HermitFailed(f"HermiT could not read the ontology: {first_line[:300]}")
    return Classification(True, _parents(answer))


def _prepared(triples: Iterable[Triple]) -> Iterator[Triple]:
    """Without imports, so that nothing is fetched, and with all numbers in one datatype."""
    for triple in triples:
        predicate, value = triple.predicate, triple.object
        if predicate in _LEFT_OUT or (predicate == RDF.type and value == OWL.Ontology):
            continue
        if "ardinality" not in predicate.value:
            value = _as_decimal(value) or value
        yield Triple(triple.subject, predicate, value)


def _as_decimal(term: object) -> NamedNode | Literal | None:
    """So that HermiT compares numbers by value, as vidkg does."""
    if isinstance(term, NamedNode) and values.of_datatype(term) == values.Values(values.NUMBER):
        return XSD.decimal
    if isinstance(term, Literal) and (number := values.number(term)) is not None:
        return Literal(f"{Decimal(repr(number)):f}", datatype=XSD.decimal)
    return None


def _parents(answer: str) -> dict[NamedNode, set[NamedNode]]:
    parents = defaultdict(set)
    for relation, arguments in _ANSWER.findall(answer.replace("\r", "")):
        terms = [NamedNode(iri) for iri in re.findall(r"<([^>]+)>", arguments)]
        if relation == "EquivalentClasses":
            for term in terms:
                parents[term].update(terms)
        elif len(terms) == 2:
            parents[terms[0]].add(terms[1])
    return dict(parents)
