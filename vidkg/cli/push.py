"""`vidkg push`."""

import time
from typing import Annotated

import typer

from vidkg.cli.options import LibraryOption, MediaBaseOption, open_library
from vidkg.cli.output import counted, say, tell

app = typer.Typer()

TELL_EVERY_S = 10.0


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
