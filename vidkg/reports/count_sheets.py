"""Counts as files for a spreadsheet."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from io import TextIOWrapper
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from vidkg.errors import VidkgError
from vidkg.export.csv_text import write_csv
from vidkg.export.output import writing_csv, writing_to
from vidkg.reports.count_request import COLUMNS, Count

MAX_ROWS = 1_048_575  # of a worksheet, below its headings
WIDE_COLUMNS = ("camera", "place", "video", "start", "end", "direction")


def write_counts(rows: Sequence[Count], path: str | Path) -> None:
    write = {".xlsx": _write_workbook, ".csv": _write_csv}.get(Path(path).suffix.lower())
    if write is None:
        raise VidkgError(f"{path} does not name a spreadsheet; end it in .xlsx or .csv")
    with (writing_csv if write is _write_csv else writing_to)(path) as file:
        write(rows, file)


def _write_csv(rows: Sequence[Count], file: BinaryIO) -> None:
    text = TextIOWrapper(file, "utf-8", newline="")
    write_csv(text, list(COLUMNS), map(attrgetter(*COLUMNS.values()), rows))
    text.detach()


def _write_workbook(rows: Sequence[Count], file: BinaryIO) -> None:
    """A row for each interval and direction, and a column for each class, as surveys have it."""
    where = [name for name in WIDE_COLUMNS if name != "video" or any(row.video for row in rows)]
    concepts = sorted({row.concept for row in rows})
    lines = list(_lines(rows, where, concepts))
    headings = [*where, *concepts, "total", "coverage", "doubtful"]
    starts = [line[where.index("start")] for line in lines]
    offsets = [at.isoformat()[-6:] if isinstance(at, datetime) else None for at in starts]
    if len(set(offsets) - {None}) > 1:  # or the two passes of a repeated hour would look alike
        headings.insert(-1, "utc_offset")
        for line, offset in zip(lines, offsets, strict=True):
            line.insert(-1, offset)
    book = Workbook(write_only=True)
    _add_sheet(book, "Counts", headings, lines, len(where))
    place = [name for name in where if name != "direction"]
    intervals = groupby(rows, attrgetter(*place, "unseen"))
    unseen = [[*at, why.reason, why.duration_s] for (*at, own), _ in intervals for why in own]
    if unseen:
        _add_sheet(book, "Not seen", [*place, "reason", "seconds"], unseen, len(place) + 1)
    book.save(file)


def _add_sheet(
    book: Workbook, title: str, headings: list[str], lines: list[list[object]], wide_columns: int
) -> None:
    if len(lines) > MAX_ROWS:
        raise VidkgError(f"a worksheet cannot hold {len(lines):,} rows; use a longer --every")
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    for number in range(1, wide_columns + 1):
        sheet.column_dimensions[get_column_letter(number)].width = 20

    def cell(value: object, font: Font | None = None) -> object:
        if isinstance(value, datetime):  # a spreadsheet has no time zones
            return value.replace(tzinfo=None)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # or a name that begins with = would be a formula
        if font:
            text.font = font
        return text

    sheet.append([cell(name, Font(bold=True)) for name in headings])
    for line in lines:
        sheet.append(list(map(cell, line)))


def _lines(rows: Sequence[Count], where: list[str], concepts: list[str]) -> Iterator[list[object]]:
    for place, group in groupby(rows, attrgetter(*where)):
        own = list(group)
        by_class, seen = {row.concept: row.count or 0 for row in own}, own[0].coverage
        counts = [*(by_class.get(concept, 0) for concept in concepts), sum(by_class.values())]
        doubtful = sum(row.doubtful or 0 for row in own) if seen else None
        yield [*place, *(count if seen else None for count in counts), seen, doubtful]
