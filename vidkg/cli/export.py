"""`vidkg export`, `clip` and `push`: what leaves a library."""

import sys
import time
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
from vidkg.cli.output import counted, say, tell
from vidkg.reports.lengths import length

app = typer.Typer()

_FORMATS = "ttl, trig, nt, nq, jsonld, rdf, csv, parquet, vtt, annotations, coco or mot"


TELL_EVERY_S = 10.0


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


@app.command()
def push(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The store's Graph Store Protocol address.")
    ],
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Its query address, for counting. [default: from URL]"),
    ] = None,
    media_base: MediaBaseOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change; change nothing.")
    ] = False,
    library: LibraryOption = None,
) -> None:
    """Bring a triple store in step with the library. Only changes are sent.

    Credentials come from VIDKG_STORE_USER and VIDKG_STORE_PASSWORD, or from VIDKG_STORE_TOKEN.
    An interrupted push resumes.
    """
    told_s = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal told_s
        if time.monotonic() - told_s >= TELL_EVERY_S:
            told_s = time.monotonic()
            tell(f"{done:,} of {counted(total, 'graph')} done")

    report = open_library(library).push(
        url, endpoint=endpoint, media_base=media_base, dry_run=dry_run, progress=progress
    )
    for graph in report.left:
        tell(f"Left in the store, since another library or person wrote it too: {graph}")
    for own, there in report.renamed.items():
        if there in report.sent:
            tell(f"Another library has {own} in the store, so this one's is {there}")
    if report.shared:
        videos = counted(len(report.shared), "video")
        tell(f"The store already had {videos} of the same content; this library's version stands")
    sent, removed = ("Would send", "remove") if dry_run else ("Sent", "removed")
    say(
        f"{sent} {counted(len(report.sent), 'graph')} ({counted(report.triples_sent, 'triple')}) "
        f"and {removed} {len(report.removed):,}; {len(report.unchanged):,} unchanged"
    )
