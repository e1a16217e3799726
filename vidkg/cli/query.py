"""`vidkg query`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from vidkg.cli.options import (
    CameraOption,
    FormatOption,
    LibraryOption,
    SinceOption,
    UntilOption,
    VideoOption,
    open_library,
)
from vidkg.cli.output import Format, print_rows
from vidkg.errors import VidkgError
from vidkg.graph.resources import named_queries, query_description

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
    from vidkg.cli.results import print_results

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
