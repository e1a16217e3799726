"""Results go to stdout, as a table, CSV or JSON. Everything else goes to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import chain, islice

from vidkg.export.csv_text import cell_text, write_csv
from vidkg.storage.files import printable

ROWS_MEASURED = 2000  # a table's columns fit these, and the rest stream through

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"-?[\d.]+(?:[eE][-+]?\d+)?%?|")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def say(result: str) -> None:
    print(_one_line(result), flush=True)


def tell(message: str) -> None:
    print(_one_line(message), file=sys.stderr)


def print_rows(
    rows: Iterable[Mapping[str, object]], columns: Sequence[str], format: Format
) -> None:
    cells = ([row[column] for column in columns] for row in rows)
    if format == Format.json:
        records = [dict(zip(columns, row, strict=True)) for row in cells]
        print(json.dumps(records, indent=2, default=cell_text, ensure_ascii=False))
    elif format == Format.csv:
        print_csv(columns, cells)
    else:
        print_table(columns, cells)


def print_csv(header: Sequence[str], rows: Iterable[Iterable[object]], newline: str = "\n") -> None:
    write_csv(sys.stdout, header, rows, newline)


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Nothing is cut or wrapped, so that an IRI can be copied and a line found with grep."""
    from rich.cells import cell_len

    lines = ([_one_line(cell_text(cell)) for cell in row] for row in rows)
    measured = list(islice(lines, ROWS_MEASURED))
    columns = list(zip(header, *measured, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
    for line in chain([header, ["-" * width for width in widths]], measured, lines):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        padded = zip(line, gaps, numeric, strict=True)
        cells = (gap + cell if right else cell + gap for cell, gap, right in padded)
        print("  ".join(cells).rstrip())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _one_line(text: str) -> str:
    """Also keeps a file's name from sending commands to the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], printable(text))
