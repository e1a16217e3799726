"""`vidkg export`."""

import sys
from typing import Annotated

import typer

from vidkg.cli.options import LibraryOption, open_library
from vidkg.cli.output import tell

app = typer.Typer()


@app.command()
def export(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - for stdout.")
    ],
    format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="F", help="ttl, nt, nq, trig, jsonld, rdf or mot. [default: FILE's]"
        ),
    ] = None,
    video: Annotated[
        str | None,
        typer.Option("--video", metavar="VIDEO", help="Only this one, by path, file name or id."),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="CLASS", help="For mot: only this class. May be repeated."),
    ] = None,
    library: LibraryOption = None,
) -> None:
    """Write the graph as RDF, or one video's tracks as MOTChallenge rows."""
    destination = sys.stdout.buffer if output == "-" else output
    open_library(library).export(destination, format, video, classes or ())
    if output != "-":
        tell(f"Wrote {output}")
