"""`vidkg query`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from pyoxigraph import (
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QueryTriples,
    RdfFormat,
    serialize,
)

from vidkg.cli.options import (
    CameraOption,
    FormatOption,
    LibraryOption,
    SinceOption,
    UntilOption,
    VideoOption,
    open_library,
)
from vidkg.cli.output import Format, print_rows, print_table
from vidkg.errors import VidkgError
from vidkg.export.csv_text import term_text, write_terms
from vidkg.graph.resources import named_queries, query_description
from vidkg.graph.terms import PREFIXES

if TYPE_CHECKING:
    from vidkg.graph.sparql import Results

app = typer.Typer()


@app.command()
def query(
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="TEXT|FILE.rq|NAME",
            help="SPARQL, a file that holds it, a built-in query's name, or - for standard input.",
        ),
    ] = None,
    list_names: Annotated[bool, typer.Option("--list", help="List the built-in queries.")] = False,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Ask this triple store, not the library.")
    ] = None,
    video: VideoOption = None,
    camera: CameraOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Ask the graph in SPARQL 1.1.

    The prefixes vk:, rdf:, rdfs:, xsd: and others are predeclared. Queries are read-only.
    """
    if list_names:
        queries = named_queries().items()
        rows = ({"name": name, "answers": query_description(file)} for name, file in queries)
        print_rows(rows, ["name", "answers"], format)
        return
    if text is None:
        raise VidkgError("give a query, or see the built-in ones with `vidkg query --list`")
    source = sys.stdin.read() if text == "-" else text
    asking = open_library(library).results(
        source, endpoint=endpoint, video=video, camera=camera, since=since, until=until
    )
    with _killed_by_ctrl_c(), asking as results:
        print_results(results, format)


@contextmanager
def _killed_by_ctrl_c() -> Iterator[None]:
    """Python's own handler would wait for Oxigraph to finish. Dying at once loses nothing."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def print_results(results: "Results", format: Format) -> None:
    """JSON and CSV are the W3C result formats. Triples are Turtle, JSON-LD or three columns."""
    sys.stdout.flush()
    if isinstance(results, QueryTriples):
        _print_triples(results, format)
    elif format == Format.json:
        results.serialize(sys.stdout.buffer, QueryResultsFormat.JSON)
        sys.stdout.buffer.write(b"\n")
    elif isinstance(results, QueryBoolean):
        print("true" if results else "false")
    else:
        header = [variable.value for variable in results.variables]
        if format == Format.csv:
            write_terms(sys.stdout, header, results)
        else:
            print_table(header, (map(_short, row) for row in results))


def _print_triples(triples: QueryTriples, format: Format) -> None:
    if format == Format.csv:
        write_terms(sys.stdout, ["subject", "predicate", "object"], triples)
    elif format == Format.json:
        serialize(triples, sys.stdout.buffer, RdfFormat.JSON_LD)
        sys.stdout.buffer.write(b"\n")
    else:
        serialize(triples, sys.stdout.buffer, RdfFormat.TURTLE, prefixes=PREFIXES)


def _short(term: object) -> object:
    if isinstance(term, NamedNode):
        for prefix, iri in PREFIXES.items():
            if term.value.startswith(iri):
                return f"{prefix}:{term.value.removeprefix(iri)}"
    return term_text(term)
