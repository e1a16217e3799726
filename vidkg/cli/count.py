"""`vidkg count`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.options import (
    ClassesOption,
    FormatOption,
    LibraryOption,
    SinceOption,
    UntilOption,
    open_library,
    option,
)
from vidkg.cli.output import Format, print_rows, say
from vidkg.reports.count_request import COLUMNS

app = typer.Typer()


@app.command()
def count(
    line: Annotated[
        list[str] | None, option("NAME", "Count this line's crossings; repeatable.")
    ] = None,
    zone: Annotated[
        list[str] | None, option("NAME", "Count this zone's visits; repeatable.")
    ] = None,
    origin: Annotated[
        str | None, option("A", "Count movements from this zone or line.", "--from")
    ] = None,
    destination: Annotated[str | None, option("B", "Where they go.", "--to")] = None,
    camera: Annotated[str | None, option("NAME", "[default: all that have the place]")] = None,
    every: Annotated[
        str | None, option("LENGTH", "Such as 15m, 1h or 1d. [default: one total]")
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    classes: ClassesOption = None,
    output: Annotated[
        Path | None,
        option("FILE.xlsx", "Write a workbook or a CSV file instead.", "--output", "-o"),
    ] = None,
    plot: Annotated[Path | None, option("FILE.png", "Also draw a chart.")] = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Count by class, direction and interval.

    Rows are disjoint, so they add up. Coverage is the share of the interval in which the place was
    seen; where it is 0 the count is left empty. Doubtful is how many passages it leaves out, since
    their objects may not be real; `vidkg search doubtful` lists those.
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
        output=output,
    )
    if output:
        seen = [row.count for row in counts if row.count is not None]
        told = f"{sum(seen):,} counted" if seen else "no footage shows the place"
        if doubtful := sum(row.doubtful or 0 for row in counts):
            told += f", {doubtful:,} doubtful left out"
        say(f"Wrote {output}: {told}")
        return
    has_video = format != Format.table or any(row.video for row in counts)
    columns = [name for name in COLUMNS if name != "video" or has_video]
    rows = ({c: getattr(row, COLUMNS[c]) for c in columns} for row in counts)
    print_rows(rows, columns, format)
