"""`vidkg count`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.options import FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, print_rows
from vidkg.counting.request import COLUMNS

app = typer.Typer()


def _text(metavar: str, help: str, *flags: str) -> object:
    return typer.Option(*flags, metavar=metavar, help=help)


@app.command()
def count(
    line: Annotated[str | None, _text("NAME", "Count the crossings of this line.")] = None,
    zone: Annotated[str | None, _text("NAME", "Count the visits to this zone.")] = None,
    origin: Annotated[
        str | None, _text("A", "Count movements from this zone or line.", "--from")
    ] = None,
    destination: Annotated[str | None, _text("B", "Where they go.", "--to")] = None,
    camera: Annotated[str | None, _text("NAME", "[default: all that have the place]")] = None,
    every: Annotated[
        str | None, _text("LENGTH", "Such as 15m, 1h or 1d. [default: one total]")
    ] = None,
    since: Annotated[str | None, _text("TIME", "In the camera's local time.")] = None,
    until: Annotated[str | None, _text("TIME", "Not itself included.")] = None,
    classes: Annotated[
        list[str] | None,
        _text("CLASS", "Only this class and those below it; repeatable.", "--class"),
    ] = None,
    plot: Annotated[Path | None, _text("FILE.png", "Also draw a chart.")] = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Count by class, direction and interval.

    Rows are disjoint, so they add up. Coverage is the share of the interval in which the place was
    seen; where it is 0 the count is left empty.
    """
    counts = open_library(library).count(
        line=line,
        zone=zone,
        origin=origin,
        destination=destination,
        camera=camera,
        every=every,
        since=since,
        until=until,
        classes=classes or (),
        plot=plot,
    )
    columns = [
        c for c in COLUMNS if c != "video" or format != Format.table or any(r.video for r in counts)
    ]
    rows = ({c: getattr(row, COLUMNS[c]) for c in columns} for row in counts)
    print_rows(rows, columns, format)
