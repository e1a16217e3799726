"""The user's ontologies in a library: `Library.ontology`, and `vidkg ontology`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vidkg.errors import VidkgError, blaming
from vidkg.graph.terms import VK
from vidkg.indexing.index import Index
from vidkg.reasoning.checking import Checked, ask_hermit, checked_program, not_reasoned, unreachable
from vidkg.reasoning.documents import Document, documents_of
from vidkg.reasoning.files import read_file
from vidkg.reasoning.glossary import Glossary, Term
from vidkg.reasoning.program import Program
from vidkg.storage.files import printable

HERMIT_WHEN_ADDING_S = 15.0
HERMIT_WHEN_CHECKING_S = 300.0


@dataclass(frozen=True)
class Added:
    name: str
    replaced: tuple[str, ...]
    terms: tuple[Term, ...]  # its classes and properties, counted over all footage
    rules: int
    not_reasoned: tuple[str, ...]  # axioms that are kept, but add nothing to the graph
    unreachable: tuple[str, ...]  # classes that look defined, but that nothing can come to be in


class Ontologies:
    """The user's own concepts, which apply to all footage, present and future.

    Example:
        added = library.ontology.add("depot.ttl")
        print({term.name: term.count for term in added.terms})
    """

    def __init__(self, index: Index) -> None:
        self._folder = index.folder
        self._index = index

    def documents(self) -> list[Document]:
        """Returns the user's ontologies, in order of name."""
        if not self._folder.exists():
            return []
        with self._folder.reading() as catalogue:
            return documents_of(catalogue.ontologies())

    def add(self, file: str | os.PathLike[str]) -> Added:
        """Adds an ontology, in place of any with its file name or IRI. A refusal changes nothing.

        Args:
            file: Turtle, RDF/XML or OWL/XML, or a CONSTRUCT rule in a .rq file.
        """
        with blaming(printable(os.fspath(file))):
            read = read_file(Path(file))
            new = read.document
            program = checked_program(_with(new, self.documents()), new)
            if program.users.skipped:  # only HermiT can tell whether those are contradictory
                ask_hermit(program.documents, HERMIT_WHEN_ADDING_S)
        self._folder.create()
        self._index.refresh(with_graph=True)  # only a complete graph can refuse a new ontology
        with blaming(printable(os.fspath(file))), self._index.editing() as catalogue:
            stored = documents_of(catalogue.ontologies())
            if _with(new, stored) != program.documents:  # another process came between
                program = checked_program(_with(new, stored), new)
            replaced = tuple(old.name for old in stored if _replaces(new, old))
            for name in replaced:
                catalogue.delete_ontology(name)
            catalogue.put_ontology(new.name, new.ntriples)
        with self._index.graph() as store:
            terms = Glossary(store, program).terms(source=new.name)
        empty = unreachable(program)
        return Added(
            new.name,
            replaced,
            tuple(term for term in terms if term.kind != "individual"),
            len(program.axioms_by_name[new.name].rules),
            (*not_reasoned(program, new), *read.dropped),
            tuple(t.name for t in terms if t.iri in empty and not t.count),
        )

    def remove(self, name: str | os.PathLike[str]) -> str:
        """Retracts an ontology, given by name, file or IRI, and all that followed from it."""
        text = os.fspath(name)
        with self._index.editing() as catalogue:
            stored = documents_of(catalogue.ontologies())
            found = [each.name for each in stored if text in (each.name, each.iri)] or [
                each.name for each in stored if each.name == Path(text).stem
            ]
            if not found:
                held = ", ".join(each.name for each in stored) or "none of yours"
                raise VidkgError(f"no ontology is named {text!r}; the library holds {held}")
            catalogue.delete_ontology(found[0])
        return found[0]

    def check(self, file: str | os.PathLike[str] | None = None) -> Checked:
        """Checks the library's ontologies, with this file as if it were added. Changes nothing.

        Raises VidkgError for a contradiction. HermiT has its say too, where Java is installed.
        """
        with blaming(printable(os.fspath(file or "the ontology"))):
            read = read_file(Path(file)) if file else None
            documents = _with(read.document, self.documents()) if read else self.documents()
            program = checked_program(documents, read.document if read else None)
            hermit = ask_hermit(documents, HERMIT_WHEN_CHECKING_S)
        skipped = [note for document in documents for note in not_reasoned(program, document)]
        skipped += read.dropped if read else ()
        return Checked(tuple(document.name for document in documents), tuple(skipped), hermit)

    def show(self, term: str | None = None) -> list[Term]:
        """Returns the terms with this name, label or synonym; else all, with their counts."""
        with self._glossary() as glossary:
            return glossary.terms() if term is None else glossary.find(term)

    def subclass(self, parent: str, word: str) -> str:
        """Returns the IRI of the class under vk:`parent` that has this name, label or synonym."""
        return Glossary.uncounted(self.documents()).subclass(VK[parent], word).value

    def kinds(self, parent: str) -> dict[str, str]:
        """Returns the labels of vk:`parent` and of the classes under it, by IRI."""
        glossary = Glossary.uncounted(self.documents())
        return {term.value: glossary.label(term) for term in glossary.under(VK[parent])}

    @contextmanager
    def _glossary(self) -> Iterator[Glossary]:
        if self._folder.exists():
            with self._index.graph() as store:
                yield Glossary(store, Program(self.documents()))
        else:
            yield Glossary.uncounted([])


def _replaces(new: Document, old: Document) -> bool:
    return new.name == old.name or (new.iri is not None and new.iri == old.iri)


def _with(new: Document, stored: list[Document]) -> list[Document]:
    kept = (old for old in stored if not _replaces(new, old))
    return sorted((*kept, new), key=lambda document: document.name)
