"""Durations and speeds as people write them, in English and Chinese."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from vidkg.core.records import Flags, Floats

ROUGHLY = 0.2  # "for 30 seconds" allows this share either way

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
_ONES += "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: float(value) for value, word in enumerate(_ONES.split())}
_WORDS |= {word: 10.0 * value for value, word in enumerate(_TENS.split(), 2)}
_WORDS |= {"a": 1, "an": 1, "half a": 0.5, "half an": 0.5, "半": 0.5}
_DIGITS = dict(zip("零一二三四五六七八九两", (*range(10), 2), strict=True))
_PLACES = {"十": 10, "百": 100}

CHINESE_NUMBER = "[零一二三四五六七八九两十百]{1,6}"
NUMBER = (
    rf"(?:[0-9]{{1,9}}(?:[.,][0-9]{{1,2}})?|{CHINESE_NUMBER}|半"
    rf"|(?:{'|'.join(_TENS.split())})[- ](?:{'|'.join(_ONES.split()[1:10])})\b"
    rf"|(?:{'|'.join(sorted(_WORDS, key=len, reverse=True))})\b)"
)
SECONDS = {
    "seconds?|secs?|s|秒钟?": 1.0,
    "minutes?|mins?|分钟": 60.0,
    "hours?|hrs?|h|个?小时": 3600.0,
    "days?|天": 86400.0,
    "weeks?|周": 604800.0,
}
_KMH = {
    "km ?/ ?h|kmh|kph|km per hour|kilomet(?:re|er)s (?:per|an) hour|公里[/每]小时|公里": 1.0,
    "mph|miles (?:per|an) hour": 1.609344,
    "m/s": 3.6,
}
_MORE = "more than|longer than|faster than|greater than|over|above|exceeding|>|超过|大于|多于|高于"
_LESS = "less than|shorter than|slower than|under|below|<|少于|小于|低于|不到|不足"
_AT_LEAST = "at least|no less than|>=|≥|至少|不少于"
_AT_MOST = "at most|up to|no more than|<=|≤|最多|不超过"
_QUANTITY = re.compile(
    rf"(?:(?P<least>{_AT_LEAST})|(?P<most>{_AT_MOST})|(?P<more>{_MORE})|(?P<less>{_LESS})"
    rf"|(?:between |from )?(?P<low>{NUMBER}) ?(?:and|to|-(?![a-z])|到|至)|about|around|大?约)? ?"
    rf"(?P<value>{NUMBER})[ -]?(?P<unit>{'|'.join([*_KMH, *SECONDS])})(?![a-z])"
    r"(?P<up> or (?:more|longer|faster)|以上)?(?P<down> or (?:less|shorter|slower)|以[下内])?"
)


@dataclass(frozen=True)
class Bounds:
    low: float = -math.inf
    high: float = math.inf
    strict: bool = False
    negated: bool = False

    def hold(self, values: Floats) -> Flags:
        low, high = round(self.low, 3), round(self.high, 3)
        inside = (
            (low < values) & (values < high) if self.strict else (low <= values) & (values <= high)
        )
        return inside ^ self.negated

    def test(self, variable: str) -> str:
        """As a SPARQL expression."""
        equal = "" if self.strict else "="
        sides = ((f">{equal}", self.low), (f"<{equal}", self.high))
        parts = [f"{variable} {sign} {round(at, 3)}" for sign, at in sides if math.isfinite(at)]
        return f"!({' && '.join(parts)})" if self.negated else " && ".join(parts)


class Quantity(NamedTuple):
    role: str  # "duration" in seconds, or "speed" in km/h
    bounds: Bounds
    end: int


def read_quantity(text: str, start: int) -> Quantity | None:
    found = _QUANTITY.match(text, start)
    if not found:
        return None
    speed_unit = unit_size(found["unit"], _KMH)
    size = speed_unit or unit_size(found["unit"], SECONDS)
    value = number(found["value"]) * size
    if found["low"]:
        bounds = Bounds(*sorted((number(found["low"]) * size, value)))  # type: ignore[arg-type]
    elif found["more"] or found["least"] or found["up"]:
        bounds = Bounds(low=value, strict=bool(found["more"]))
    elif found["less"] or found["most"] or found["down"]:
        bounds = Bounds(high=value, strict=bool(found["less"]))
    elif found["value"] in ("a", "an") and size != 60 and size != 3600:  # "a second car", "a day"
        return None
    else:
        bounds = Bounds(value * (1 - ROUGHLY), value * (1 + ROUGHLY))
    return Quantity("speed" if speed_unit else "duration", bounds, found.end())


def unit_size(unit: str, units: dict[str, float]) -> float:
    return next((size for names, size in units.items() if re.fullmatch(names, unit)), 0.0)


def number(text: str) -> float:
    """Of a text that NUMBER matches."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0].isascii():
        words = re.split("[- ]", text)
        return sum(map(number, words)) if words[1:] else float(text.replace(",", "."))
    total = digit = 0
    for character in text:
        if character in _PLACES:
            total, digit = total + (digit or 1) * _PLACES[character], 0
        else:
            digit = _DIGITS[character]
    return total + digit
