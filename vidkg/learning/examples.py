"""The user's examples, given in Python or read from a spreadsheet's CSV."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from vidkg.errors import VidkgError
from vidkg.times import parse_offset

RELEVANCES = "positive", "related", "negative"
MAX_BYTES = 20_000_000
TITLE_LINES = 50  # that may come before the header
SEPARATORS = ",;\t|"

_HEADINGS = {
    "file": ("file", "files", "filename", "filepath", "path", "video", "image", "iri"),
    "labels": ("labels", "label", "tags", "tag"),
    "relevance": ("relevance",),
    "start": ("start", "starttime", "starts", "begin", "from", "time"),
    "end": ("end", "endtime", "ends", "stop", "to"),
    "group": ("group",),
}
_COLUMN_OF = {word: column for column, words in _HEADINGS.items() for word in words}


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
        Example(cells["file"], cells["relevance"], *_times(cells, row), cells.get("group"), row)
        for row, cells in _rows(path, "relevance")
    ]


def read_labelled(path: Path) -> list[Labelled]:
    found = []
    for row, cells in _rows(path, "labels"):
        times_s = [time_s for time_s in _times(cells, row) if time_s is not None]
        middle_s = sum(times_s) / len(times_s) if times_s else None
        labels = [label.strip() for label in re.split(r"[;,|\n；，、]", cells["labels"])]  # noqa: RUF001
        found.append(
            Labelled(cells["file"], [*filter(None, labels)], middle_s, cells.get("group"), row)
        )
    return found


def _times(cells: Mapping[str, str], row: str) -> tuple[float | None, float | None]:
    try:
        start_s, end_s = (
            parse_offset(cells[c]) if cells.get(c) else None for c in ("start", "end")
        )
    except VidkgError as error:
        raise VidkgError(f"{row}: {error}") from None
    return start_s, end_s


def _rows(path: Path, needed: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row that is not empty: its name, and its cells by column."""
    text = _text(path)
    try:
        separator, skipped, columns = _header(text, needed, path)
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise VidkgError(f"{path} cannot be read as CSV ({error}); check its quotes") from None
    for number, cells in islice(enumerate(rows, 1), skipped, None):
        row, cells = f"{path}, row {number}", [cell.strip() for cell in cells]
        if not any(cells) or _columns(cells) == columns:
            continue
        if columns[-1] == "labels":  # labels that were typed with the file's own separator
            cells[len(columns) - 1 :] = [";".join(cells[len(columns) - 1 :])]
        if any(cells[len(columns) :]):
            raise VidkgError(
                f"{row} has more cells than the header; quote any cell that holds {separator!r}"
            )
        named = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
        if not named["file"]:
            raise VidkgError(f"{row} names no file; fill it in, or delete the row")
        yield row, named


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise VidkgError(f"{path} is over {MAX_BYTES // 10**6} MB; is it the list of examples?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise VidkgError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None


def _header(text: str, needed: str, path: Path) -> tuple[str, int, list[str]]:
    """The separator, how many rows there are up to the header's end, and its columns."""
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for number, cells in enumerate(islice(reader, TITLE_LINES), 1):
            columns = _columns(cells)
            if {"file", needed} <= set(columns):
                if twice := [each for each in _HEADINGS if columns.count(each) > 1]:
                    raise VidkgError(f"{path} has two columns that mean {twice[0]}; delete one")
                return separator, number, columns
    raise VidkgError(f"{path} has no header row with the columns file and {needed}; add one")


def _columns(cells: Sequence[str]) -> list[str]:
    """Case, spaces and a unit in brackets do not matter. Unknown headings stay as they are."""
    words = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell).casefold() for cell in cells]
    while words and not words[-1]:
        words.pop()
    return [_COLUMN_OF.get(word, word) for word in words]
