"""`vidkg clip`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.options import LibraryOption, open_library
from vidkg.cli.output import length, say

app = typer.Typer()


@app.command()
def clip(
    iri: Annotated[str, typer.Argument(metavar="IRI", help="An object, an event, or a vk:link.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.mp4", help="The clip.")],
    pad: Annotated[float, typer.Option(metavar="SECONDS", help="Added before and after.")] = 2.0,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Draw boxes, geometry and the time.")
    ] = False,
    library: LibraryOption = None,
) -> None:
    """Cut a moment out as an MP4. FILE.mp4.json notes its sources."""
    excerpts = open_library(library).clip(iri, output, pad_s=pad, overlay=overlay)
    say(f"Wrote {output} ({length(sum(each.end_s - each.start_s for each in excerpts))}) from")
    for each in excerpts:
        say(f"  {each.file}  {each.start_s:.3f} to {each.end_s:.3f} s  SHA-256 {each.sha256}")
