"""`vidkg search`."""

import sys
from enum import StrEnum
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.options import FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, counted, print_rows, say, tell

if TYPE_CHECKING:
    from vidkg.search.results import Hit, Results

app = typer.Typer()

_TABLE = ["#", "score", "label", "camera", "video", "start", "end", "started_at", "iri"]
_ALL = ["iri", "label", "video", "start", "end", "score", "thumbnail"]
_ALL += ["kind", "time", "started_at", "camera", "video_id", "link", "doubtful"]


class Order(StrEnum):
    score = "score"
    time = "time"


@app.command()
def search(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="English or Chinese.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="IMAGE|IRI", help="Find what looks like this.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show how each word was read, and the SPARQL.")
    ] = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="The most hits to list.")] = 20,
    order: Annotated[Order, typer.Option(case_sensitive=False, help="Of the hits.")] = Order.score,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Also write a contact sheet.")
    ] = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Search in plain words or by example.

    Such as "red car", "people at the gate yesterday between 8 and 9" or "how many
    trucks crossed north". What may not be real is left out; "doubtful cars" lists that.
    """
    text = " ".join(words or ())
    results = open_library(library).search(text, like, order=order, limit=limit, sheet=sheet)
    is_table = format == Format.table
    if explain:
        print(_explanation(results), end="\n\n", file=sys.stdout if is_table else sys.stderr)
    if results.counting and is_table:
        say(str(results.total))
    elif results.hits or not is_table:
        print_rows(starmap(_row, enumerate(results.hits, 1)), _TABLE if is_table else _ALL, format)
    if not (results.counting and is_table):
        tell(_summary(results))
    if results.doubtful:
        tell(f"{results.doubtful:,} doubtful left out; add the word 'doubtful' to see them.")
    for caveat in results.caveats:
        tell(f"note: {caveat}")


def _row(number: int, hit: "Hit") -> dict[str, object]:
    times = {"start": hit.start_s, "end": hit.end_s, "time": hit.time_s}
    return vars(hit) | times | {"#": number}  # as on the contact sheet


def _summary(results: "Results") -> str:
    if not results.total:
        return "Nothing matches."
    rest = f"{results.left_out:,} left out; raise --limit" if results.left_out else "none left out"
    return f"{counted(results.total, 'hit')}, {rest}."


def _explanation(results: "Results") -> str:
    """The readings are comments, so the whole of it is a query."""
    readings = (f"# {each.text!r}: {each.role}, {each.meaning!r}" for each in results.readings)
    return "\n".join([*readings, results.sparql]).strip()
