"""`vidkg merge`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.options import LibraryOption, open_library
from vidkg.cli.output import counted, say, tell

app = typer.Typer()


@app.command()
def merge(
    other: Annotated[
        Path, typer.Argument(metavar="OTHER_LIBRARY", help="Its folder. It is only read.")
    ],
    library: LibraryOption = None,
) -> None:
    """Bring in all that another library holds.

    Nothing is analysed again. Where the two disagree, this library's version stays.
    """
    report = open_library(library).merge(other)
    for conflict in report.conflicts:
        tell(f"warning: {conflict}")
    if report.removed_before:
        videos = counted(report.removed_before, "video")
        tell(f"Left out {videos} that had been removed here; `ingest` a file to have it back.")
    say(
        f"Merged {counted(len(report.videos), 'video')} and "
        f"{counted(report.corrections, 'correction')}; {report.already_here:,} already here"
    )
