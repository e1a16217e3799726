"""The user's examples, given in Python or read from a spreadsheet's CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from vidkg.errors import VidkgError, blaming
from vidkg.learning.columns import Column, Stretch, columns_of, refuse_unread_times, stretch_in

RELEVANCES = "positive", "related", "negative"
MAX_BYTES = 20_000_000
TITLE_LINES = 50  # that may come before the header
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Example:
    """A stretch of video. `source` is a file, a library video, or the IRI of anything timed."""

    source: str | Path
    relevance: str
    start_s: float | None = None
    end_s: float | None = None
    group: str | None = None  # shared by clips that were cut from one video
    row: str = field(default="", compare=False)  # where it was written, for messages


@dataclass(frozen=True)
class Labelled:
    """A picture, or a moment of a video. With no labels it shows what to leave untagged."""

    source: str | Path
    labels: Sequence[str]
    time_s: float | None = None
    group: str | None = None
    row: str = field(default="", compare=False)


def read_examples(path: Path) -> list[Example]:
    return [
        Example(cells["file"], cells["relevance"], *times_s, cells.get("group"), row)
        for row, cells, times_s in _rows(path, "relevance")
    ]


def read_labelled(path: Path) -> list[Labelled]:
    found = []
    for row, cells, ends_s in _rows(path, "labels"):
        times_s = [time_s for time_s in ends_s if time_s is not None]
        middle_s = sum(times_s) / len(times_s) if times_s else None
        labels = [label.strip() for label in re.split(r"[;,|\n；，、]", cells["labels"])]  # noqa: RUF001
        found.append(
            Labelled(cells["file"], [*filter(None, labels)], middle_s, cells.get("group"), row)
        )
    return found


def _rows(path: Path, needed: str) -> Iterator[tuple[str, dict[str, str], Stretch]]:
    """Each row that is not empty: its name, its cells by column, and its start and end."""
    text = _text(path)
    try:
        separator, skipped, columns = _header(text, needed, path)
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise VidkgError(f"{path} cannot be read as CSV ({error}); check its quotes") from None
    names, table = [column.name for column in columns], {}
    for number, cells in islice(enumerate(rows, 1), skipped, None):
        row, cells = f"{path}, row {number}", [cell.strip() for cell in cells]
        if not any(cells) or [column.name for column in columns_of(cells)] == names:
            continue
        if names[-1] == "labels":  # labels that were typed with the file's own separator
            cells[len(names) - 1 :] = [";".join(cells[len(names) - 1 :])]
        if any(cells[len(names) :]):
            raise VidkgError(
                f"{row} has more cells than the header; quote any cell that holds {separator!r}"
            )
        table[row] = (cells + [""] * len(names))[: len(names)]
    with blaming(str(path)):
        refuse_unread_times(columns, list(table.values()))
    for row, cells in table.items():
        named = dict(zip(names, cells, strict=True))
        if not named["file"]:
            raise VidkgError(f"{row} names no file; fill it in, or delete the row")
        with blaming(row):
            stretch = stretch_in(columns, cells)
        yield row, named, stretch


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise VidkgError(f"{path} is over {MAX_BYTES // 10**6} MB; is it the list of examples?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise VidkgError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None


def _header(text: str, needed: str, path: Path) -> tuple[str, int, list[Column]]:
    """The separator, how many rows there are up to the header's end, and its columns."""
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for number, cells in enumerate(islice(reader, TITLE_LINES), 1):
            names = [column.name for column in columns_of(cells)]
            if {"file", needed} <= set(names):
                if twice := [each for each in names if each and names.count(each) > 1]:
                    raise VidkgError(f"{path} has two columns that mean {twice[0]}; delete one")
                return separator, number, columns_of(cells)
    raise VidkgError(f"{path} has no header row with the columns file and {needed}; add one")
