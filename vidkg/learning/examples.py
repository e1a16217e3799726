"""The user's examples, given in Python or read from a spreadsheet's CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from vidkg.core.times import parse_offset
from vidkg.errors import VidkgError, blaming

RELEVANCES = "positive", "related", "negative"
MAX_BYTES = 20_000_000
TITLE_LINES = 50  # that may come before the header
SEPARATORS = ",;\t|"

Stretch = tuple[float | None, float | None]  # start and end, in seconds

_PLAIN = {
    "file": "file files filename filepath path video image iri",
    "labels": "labels label tags tag",
    "relevance": "relevance",
    "group": "group",
}
_TIMED = {
    "start": "start begin from in onset",
    "end": "end stop to out until finish",
    "duration": "duration dur length len",
}
_UNITS_S = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds", "mmss", "hhmmss", "hmmss"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
_TIME_WORD = "timestamp|timecode|time|offset|tc|t"
_TIMED_HEADING = re.compile(
    rf"""(?:clip|event|segment)? (?P<before>{_TIME_WORD})?
    (?P<role>{"|".join(" ".join(_TIMED.values()).split())})? (?P<after>point|{_TIME_WORD})? (?:in)?
    (?P<unit>{"|".join(_UNITS_S)}|frames?(?:no|number|index)?)""",
    re.VERBOSE,
)
_LIKE_A_TIME = re.compile(
    r"start|begin|(?<![a-z])end|time|frame|sec|minut|durat|zeit|时间|开始|结束"
)
_NAME_OF = {word: name for name, words in (_PLAIN | _TIMED).items() for word in words.split()}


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


def _header(text: str, needed: str, path: Path) -> tuple[str, int, "list[Column]"]:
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


class Column(NamedTuple):
    heading: str
    name: str = ""  # none for a column that is not read
    unit: str = ""


def columns_of(headings: Sequence[str]) -> list[Column]:
    """Case, spaces and punctuation do not matter, nor a remark in brackets, but for a unit."""
    columns = [_column(heading.strip()) for heading in headings]
    while columns and not columns[-1].heading:
        columns.pop()
    if any(each.heading.casefold().startswith("onset") for each in columns):
        is_end = [each.heading.casefold().startswith("offset") for each in columns]
        return [
            c._replace(name="end") if end else c for c, end in zip(columns, is_end, strict=True)
        ]
    return columns


def _column(heading: str) -> Column:
    text, _, remark = re.sub(r"[\[{]", "(", normalize("NFKC", heading).casefold()).partition("(")
    word, remark = re.sub(r"[\W_]", "", text), re.sub(r"^in\s|[\W_]", "", remark)
    if _NAME_OF.get(word) in _PLAIN:
        return Column(heading, _NAME_OF[word])
    found = _TIMED_HEADING.fullmatch(word)
    if found and (found["role"] or found["before"]):
        return Column(heading, _NAME_OF.get(found["role"], "start"), remark or found["unit"])
    return Column(heading)


def stretch_in(columns: Sequence[Column], cells: Sequence[str]) -> Stretch:
    needed, filled = _needed(columns), zip(columns, cells, strict=True)
    times_s = {at.name: _seconds(at, cell) for at, cell in filled if at.name in needed and cell}
    start_s, end_s, duration_s = map(times_s.get, _TIMED)
    return start_s, end_s if duration_s is None else (start_s or 0.0) + duration_s


def _needed(columns: Sequence[Column]) -> set[str]:
    """A duration beside an end, or with no start, only describes the clip."""
    names = {column.name for column in columns}
    return {"start", "duration" if "start" in names and "end" not in names else "end"}


def _seconds(column: Column, cell: str) -> float:
    unit_s = _UNITS_S.get(column.unit)
    if unit_s is None or (unit_s != 1 and not re.fullmatch(r"[\d.,\s]+", cell)):
        raise VidkgError(
            f"{cell[:20]!r} in the column {column.heading!r} cannot be read as a time; give "
            f"seconds or 1:23.5, under the heading {column.name!r}"
        )
    return parse_offset(cell) * unit_s


def refuse_unread_times(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> None:
    """Refuses a column that looks like times. Without them an example is its whole video."""
    names = {column.name for column in columns}
    if not rows or names >= _needed(columns):
        return
    cells = dict(enumerate(zip(*rows, strict=True)))
    times_s = {at: _times(cells[at]) for at, column in enumerate(columns) if not column.name}
    times_s = {at: each for at, each in times_s.items() if each}
    likely = [
        at
        for at in times_s
        if _LIKE_A_TIME.search(columns[at].heading.casefold())
        or any(":" in cell for cell in cells[at])
        or (columns[at - 1].name == "start" and "labels" not in names)
    ]
    for first, second in pairwise(times_s) if "start" not in names else ():
        pairs = zip(times_s[first], times_s[second], strict=False)
        likely += [first] if second == first + 1 and all(a < b for a, b in pairs) else []
    if likely:
        raise VidkgError(
            f"the column {columns[min(likely)].heading!r} looks like times, and is not understood; "
            "head the times start and end, in seconds, or delete the column"
        )


def _times(cells: Sequence[str]) -> list[float]:
    with suppress(VidkgError):
        return [parse_offset(cell) for cell in cells if cell]
    return []
