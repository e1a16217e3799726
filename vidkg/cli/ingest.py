"""`vidkg ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.demo import remove_sample
from vidkg.cli.options import FormatOption, LibraryOption, open_library, option
from vidkg.cli.output import Format

app = typer.Typer()


_MODEL = "by Hugging Face name or local folder"


@app.command()
def ingest(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", readable=False, help="Files and folders.")
    ],
    camera: Annotated[
        str | None, option("NAME", "The camera. [default: from the folder and the channel]")
    ] = None,
    start: Annotated[
        str | None, option("TIME", "When one file's recording began. [default: from its name]")
    ] = None,
    timezone: Annotated[
        str | None,
        option("TZ", "The camera's, as Asia/Shanghai or +08:00. [default: this machine's]"),
    ] = None,
    name_pattern: Annotated[
        str | None, option("PATTERN", "How names hold the time, as {camera}_%d-%m-%Y_%H%M%S.")
    ] = None,
    since: Annotated[
        str | None, option("TIME", "Leave out files named for an earlier time; or an age, as 30d.")
    ] = None,
    fps: Annotated[
        float | None, option("RATE", "Frames a second, where a file has no times or wrong ones.")
    ] = None,
    rotate: Annotated[
        str | None, option("0|90|180|270|auto", "Degrees clockwise, in place of the file's flag.")
    ] = None,
    damaged: Annotated[
        str | None, option("skip|analyse", "Frames that depend on lost data. [default: skip]")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on indexing what a recorder adds, until Ctrl-C.")
    ] = False,
    effort: Annotated[
        str | None, option("fast|standard|thorough", "Speed against accuracy. [default: standard]")
    ] = None,
    jobs: Annotated[int | None, option("N", "Spans of video to analyse at the same time.")] = None,
    cluster: Annotated[
        str | None, option("ADDRESS", "Analyse on this Dask scheduler's workers.")
    ] = None,
    detector: Annotated[str | None, option("MODEL", f"The object detector, {_MODEL}.")] = None,
    encoder: Annotated[str | None, option("MODEL", f"The image-text encoder, {_MODEL}.")] = None,
    device: Annotated[str, option("NAME", "cpu, or a torch device such as cuda.")] = "cpu",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the cameras, times and cost; change nothing.")
    ] = False,
    profile: Annotated[bool, typer.Option("--profile", help="Show each stage's cost.")] = False,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Index video files and folders.

    Content that is already indexed is skipped, and an interrupted run resumes.
    """
    from vidkg.cli.ingest_report import ingest_and_report, print_plan, watch_and_report
    from vidkg.ingest.options import IngestKeywords

    options = {name: context.params[name] for name in IngestKeywords.__annotations__}
    opened = open_library(library)
    if dry_run:
        if not print_plan(opened.plan(*paths, **options), format):
            raise typer.Exit(1)
    elif watch:
        watch_and_report(opened, paths, options, format)
    else:
        report = ingest_and_report(opened, paths, options, profile, format)
        if report.indexed and library is None:
            remove_sample(opened)
        if report.failed:
            raise typer.Exit(1)
