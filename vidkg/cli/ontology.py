"""`vidkg ontology ...`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.options import FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, counted, print_rows, print_table, say, tell

if TYPE_CHECKING:
    from vidkg.reasoning.glossary import Term

app = typer.Typer(name="ontology", help="Define your own concepts, and browse the built-in ones.")

_COLUMNS = ["name", "kind", "count", "source", "parents", "labels", "definition", "equivalent_to"]
_FILE_HELP = "An ontology in Turtle, RDF/XML or OWL/XML, or a CONSTRUCT rule in a .rq file."


@app.command()
def add(
    file: Annotated[Path, typer.Argument(help=_FILE_HELP)], library: LibraryOption = None
) -> None:
    """Apply your concepts to all footage. Adding again replaces them."""
    added = open_library(library).ontology.add(file)
    contents = f"{counted(len(added.terms), 'term')}, {counted(added.rules, 'rule')}"
    replaced = f", in place of {', '.join(added.replaced)}" if added.replaced else ""
    say(f"Added {added.name} ({contents}){replaced}")
    if added.terms:
        rows = ((term.name, term.kind, term.count, f"<{term.iri}>") for term in added.terms)
        print_table(["term", "kind", "count", "in queries"], rows)
    _tell_not_reasoned(added.not_reasoned)
    for name in added.unreachable:
        tell(
            f"note: nothing makes anything a {name}, since it is only a subclass of its "
            "conditions; to find its members, define it with owl:equivalentClass (Equivalent To)"
        )


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="Its name, file or IRI.")],
    library: LibraryOption = None,
) -> None:
    """Retract an ontology of yours and all that followed from it."""
    say(f"Removed {open_library(library).ontology.remove(name)}")


@app.command("list")
def list_ontologies(format: FormatOption = Format.table, library: LibraryOption = None) -> None:
    """List the ontologies that you have added."""
    rows = (
        {"name": each.name, "iri": each.iri, "triples": len(each.triples)}
        for each in open_library(library).ontology.documents()
    )
    print_rows(rows, ["name", "iri", "triples"], format)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help=f"{_FILE_HELP} It is not added.")] = None,
    library: LibraryOption = None,
) -> None:
    """Look for contradictions. HermiT is run too where Java is installed."""
    checked = open_library(library).ontology.check(file)
    say(f"No contradiction in {', '.join(('the built-in ontology', *checked.names))}")
    say(f"HermiT: {checked.hermit}")
    _tell_not_reasoned(checked.not_reasoned)


@app.command()
def show(
    term: Annotated[str | None, typer.Argument(help="A name, label or synonym.")] = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Show the terms with their counts, or one of them in full."""
    terms = open_library(library).ontology.show(term)
    if format != Format.table:
        rows = (asdict(each) if format == Format.json else _flat(each) for each in terms)
        print_rows(rows, [*_COLUMNS, "iri"], format)
    elif term is None:
        print_table(["term", "count", "source", "definition"], _tree(terms))
    else:
        for each in terms:
            for column, text in _flat(each).items():
                if text != "":
                    say(f"{column.replace('_', ' '):<14} {text}")
            print()


def _tell_not_reasoned(axioms: Iterable[str]) -> None:
    for axiom in axioms:
        tell(f"not reasoned over: {axiom}")


def _flat(term: "Term") -> dict[str, object]:
    fields = asdict(term).items()
    return {name: "; ".join(value) if isinstance(value, tuple) else value for name, value in fields}


def _tree(terms: list["Term"]) -> Iterator[tuple[object, ...]]:
    """Each class once, indented under its first parent; then the other terms."""
    children: dict[str | None, list[Term]] = defaultdict(list)
    for term in reversed(terms):
        children[next(iter(term.parents), None)].append(term)
    pending = [(0, term) for term in children[None]]
    while pending:
        depth, term = pending.pop()
        yield "  " * depth + term.name, term.count or "", term.source, term.definition
        pending += ((depth + 1, child) for child in children[term.iri])
