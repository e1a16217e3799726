"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TextIO

from pyoxigraph import Literal, NamedNode

from vidkg.storage.files import printable

_FORMULA = re.compile(r"(?![-+][\d.:]+(?:[eE][-+]?\d+)?$)\s*[-+=@]|[\t\r]")


def write_csv(
    output: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]], newline: str = "\n"
) -> None:
    writer = csv.writer(output, lineterminator=newline)
    writer.writerow(header)
    writer.writerows([inert(cell_text(cell)) for cell in row] for row in rows)


def write_terms(output: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """The W3C's CSV format for the results of a query."""
    write_csv(output, header, (map(term_text, row) for row in rows), newline="\r\n")


def term_text(term: object) -> object:
    return term.value if isinstance(term, NamedNode | Literal) else term


def inert(text: str) -> str:
    """Marks text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds" if value.microsecond else "seconds")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Path):
        return printable(value)
    return "" if value is None else str(value)
