"""The columns of a sheet of examples, as people head them. A time is read or refused by name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from vidkg.core.times import parse_offset
from vidkg.errors import VidkgError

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
    times_s = {
        column.name: _seconds(column, cell)
        for column, cell in zip(columns, cells, strict=True)
        if column.name in _needed(columns) and cell
    }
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
