"""`vidkg export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.options import (
    CameraOption,
    ClassesOption,
    LibraryOption,
    MediaBaseOption,
    SinceOption,
    UntilOption,
    VideoOption,
    open_library,
)
from vidkg.cli.output import tell

app = typer.Typer()

_FORMATS = "ttl, trig, nt, nq, jsonld, rdf, csv, parquet, vtt, annotations, coco or mot"


@app.command()
def export(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - for stdout.")
    ],
    format: Annotated[
        str | None, typer.Option("--format", metavar="F", help=f"{_FORMATS}. [default: FILE's]")
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For csv and parquet: objects, events or trajectories. "
            "[default: the one in FILE's name, else objects]",
        ),
    ] = None,
    video: VideoOption = None,
    camera: CameraOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    classes: ClassesOption = None,
    media_base: MediaBaseOption = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For coco: also save the frames here.")
    ] = None,
    library: LibraryOption = None,
) -> None:
    """Write the graph as RDF, or in a format for other tools."""
    open_library(library).export(
        sys.stdout.buffer if output == "-" else output,
        format,
        video,
        classes or (),
        camera=camera,
        since=since,
        until=until,
        table=table,
        media_base=media_base,
        images=images,
    )
    if output != "-":
        tell(f"Wrote {output}")
