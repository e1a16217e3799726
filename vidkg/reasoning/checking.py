"""Whether ontologies can be taken in, judged without the footage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from pyoxigraph import NamedNode, Store

from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.graph.sparql import check_term
from vidkg.graph.syntax import vk_names
from vidkg.graph.terms import ONTOLOGY, OWL, RDFS, VK, local_name
from vidkg.reasoning.documents import Document
from vidkg.reasoning.expressions import describe, walk
from vidkg.reasoning.hermit import HermitFailed, java_is_installed, run_hermit
from vidkg.reasoning.inference import write_ontologies
from vidkg.reasoning.program import Program
from vidkg.reasoning.rules import check_rule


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
