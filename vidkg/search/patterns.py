"""Takes a plan's pattern apart, into conditions on the hit that can be answered one by one."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from vidkg.search.plans import HIT, OBJECT

_VARIABLE = re.compile(r"\?\w+")
_MINUS = re.compile(r"MINUS \{ (.*) \}")
_ONE_TRIPLE = re.compile(r"(?:VALUES \S+ \{ [^{}]* \} )?\?hit (?:a|vk:\w+) \S+ \.")
_WINDOW = re.compile(
    r"\?hit vk:startedAt (\?\w+) \. \?hit vk:endedAt (\?\w+) \. "
    r'FILTER \(\1 < "([^"]+)"\^\^xsd:dateTime && \2 >= "([^"]+)"\^\^xsd:dateTime\)'
)


class Fact(NamedTuple):
    pattern: str
    negated: bool = False

    @property
    def is_one_triple(self) -> bool:
        """Then no solution spans two graphs."""
        return bool(_ONE_TRIPLE.fullmatch(self.pattern))


class Window(NamedTuple):
    """In POSIX time. The hit ends at or after `first` and starts before `stop`."""

    first: float
    stop: float


def conditions_of(pattern: Sequence[str]) -> list[Fact | Window] | None:
    """None if some part would be slow, or mean something else, on its own."""
    conditions: list[Fact | Window] = []
    for lines in _independent_parts(pattern):
        text = " ".join(lines)
        if HIT not in _VARIABLE.findall(text):
            return None
        if window := _WINDOW.fullmatch(text):
            stop, first = (datetime.fromisoformat(at).timestamp() for at in window.groups()[2:])
            conditions.append(Window(first, stop))
        elif len(lines) == 1 and (minus := _MINUS.fullmatch(text)):
            conditions.append(Fact(minus[1], negated=True))
        elif any(word in text for word in ("FILTER", "BIND", "MINUS")):
            return None
        else:
            conditions.append(Fact(text))
    return conditions


def split_off_object(pattern: Sequence[str]) -> tuple[list[Fact], list[str]]:
    """The plain facts of an event's participant, as if it were the hit; and the other lines."""
    facts = {
        line: Fact(line.replace(OBJECT, HIT, 1))
        for line in pattern
        if _VARIABLE.findall(line) == [OBJECT] and line.startswith(OBJECT)
    }
    return list(facts.values()), [line for line in pattern if line not in facts]


def _independent_parts(pattern: Sequence[str]) -> list[list[str]]:
    """Parts that share no variable but the hit, each with its lines in their order."""
    variables = [set(_VARIABLE.findall(line)) - {HIT} for line in pattern]
    parts: list[list[int]] = []
    for index, own in enumerate(variables):
        joined = [part for part in parts if any(own & variables[other] for other in part)]
        parts = [part for part in parts if part not in joined]
        parts.append(sorted([index, *(other for part in joined for other in part)]))
    return [[pattern[index] for index in part] for part in parts]
