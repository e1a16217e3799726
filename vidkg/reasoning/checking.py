"""Whether ontologies can be taken in, judged without the footage."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pyoxigraph import Literal, NamedNode, RdfFormat, Store, Triple, serialize

from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.graph.sparql import check_term
from vidkg.graph.syntax import vk_names
from vidkg.graph.terms import ONTOLOGY, OWL, RDF, RDFS, SKOS, VK, XSD, local_name
from vidkg.reasoning import values
from vidkg.reasoning.documents import Document, with_stable_blanks
from vidkg.reasoning.expressions import describe, walk
from vidkg.reasoning.inference import write_ontologies
from vidkg.reasoning.program import Program
from vidkg.reasoning.rules import check_rule

TIME_LIMIT_S = 120.0

_LEFT_OUT = {OWL.imports, RDFS.label, RDFS.comment, SKOS.altLabel, SKOS.definition, VK.rule}
_ANSWER = re.compile(r"^(SubClassOf|EquivalentClasses|Type)\( (.*) \)$", re.MULTILINE)


@dataclass(frozen=True)
class Checked:
    """Ontologies in which no contradiction was found."""

    names: tuple[str, ...]
    not_reasoned: tuple[str, ...]  # axioms that are kept, but add nothing to the graph
    hermit: str  # "consistent", or why HermiT gave no verdict


def checked_program(documents: Sequence[Document], newcomer: Document | None) -> Program:
    """Raises VidkgError for a malformed axiom or rule, a misspelt term or a contradiction."""
    program = Program(documents)
    if newcomer:
        _check_terms(program, newcomer)
    if reasons := program.impossible():
        more = f" ({len(reasons) - 1:,} more are affected)" if len(reasons) > 1 else ""
        raise VidkgError(f"it is contradictory: {reasons[0]}{more}; loosen that axiom")
    return program


def _check_terms(program: Program, document: Document) -> None:
    terms = {term for triple in document.triples for term in triple if isinstance(term, NamedNode)}
    names = {term.value.removeprefix(str(VK)) for term in terms if term in VK} - {""}
    for term in sorted(terms, key=str):
        mistyped = "w3id.org/vidkg/ontology" in term.value and term not in VK
        if mistyped and local_name(term).removeprefix("ontology") in ontology.known_terms():
            raise VidkgError(f"{term} is not a vk: term; the namespace is <{VK}>")
        _check_standard_term(term)
    for owner, text in program.axioms_by_name[document.name].rules:
        try:
            check_rule(text)
        except VidkgError as error:
            raise VidkgError(f"in the rule of {describe(owner)}: {error}") from None
        names.update(vk_names(text))
    store = Store()
    write_ontologies(store, program.documents)
    for name in sorted(names):
        check_term(store, name)


def _check_standard_term(term: NamedNode) -> None:
    """A misspelt rdfs:subClassOf would be taken for an annotation, and do nothing."""
    from rdflib import namespace  # slow to import

    name = local_name(term)
    for ours, standard in ((OWL, namespace.OWL), (RDFS, namespace.RDFS)):
        if name and term in ours and name not in standard:
            close = get_close_matches(name, map(local_name, map(NamedNode, dir(standard))), n=1)
            hint = f"did you mean {describe(ours[close[0]])}?" if close else "check its spelling"
            raise VidkgError(f"there is no {describe(term)}; {hint}")


def not_reasoned(program: Program, document: Document) -> Iterator[str]:
    yield from sorted(program.axioms_by_name[document.name].skipped)
    present = {
        ONTOLOGY.value,
        *(other.iri.rstrip("#/") for other in program.documents if other.iri),
    }
    for triple in document.triples:
        target = triple.object
        is_import = triple.predicate == OWL.imports and isinstance(target, NamedNode)
        if is_import and str(target).strip("<>").rstrip("#/") not in present:
            yield f"the import of {target}, which is not fetched; add its file too"


def unreachable(program: Program) -> set[str]:
    """Classes with conditions but no definition, as when SubClass Of is used for Equivalent To."""
    axioms = program.users
    concluded = {part for _, right in (*axioms.inclusions, *axioms.domains) for part in walk(right)}
    return {
        left.value
        for left, right in axioms.inclusions
        if isinstance(left, NamedNode) and not isinstance(right, NamedNode)
        if left not in concluded and not axioms.rules
    }


def ask_hermit(documents: Sequence[Document], time_limit_s: float) -> str:
    """Raises VidkgError if HermiT finds a contradiction."""
    if not java_is_installed():
        return "not run, since Java is not installed"
    try:
        verdict = run_hermit((t for each in documents for t in each.triples), time_limit_s)
    except HermitFailed as error:
        return str(error)
    if not verdict.consistent:
        raise VidkgError(
            "it is contradictory: HermiT finds that its axioms and individuals cannot all hold; "
            "look at the axioms that only HermiT reasons over"
        )
    if verdict.impossible:
        names = ", ".join(sorted(map(describe, verdict.impossible))[:5])
        raise VidkgError(
            f"it is contradictory: HermiT finds that nothing can be a {names}; loosen its axioms"
        )
    return "consistent"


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
    """Reasons over these triples together with the built-in ontology.

    It is started directly: owlready2's own wrapper has no time limit, and loading a file into
    owlready2 fetches its imports and runs any Python module that it names.
    """
    spec = find_spec("owlready2")
    assert spec and spec.origin
    home = Path(spec.origin).with_name("hermit")
    command = ["java", "-Xmx2g", "-cp", f"{home}{os.pathsep}{home / 'HermiT.jar'}"]
    command += ["org.semanticweb.HermiT.cli.CommandLine", "-c", "-I"]
    command += ["--ignoreUnsupportedDatatypes"]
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
