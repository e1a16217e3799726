"""Times, stretches of time and time zones, and how people type them."""

import re
import unicodedata
import warnings
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from math import inf
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from vidkg.errors import VidkgError

YEARS = range(1800, 2200)
DAY_S = 86_400
MAX_AGE_S = 100 * 366 * DAY_S
_UNITS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), DAY_S),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY_S),
}
_MONTHS = {
    **dict.fromkeys(("mo", "mos", "month", "months"), 1),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 12),
}
_DURATION_PART = r"(\d{1,9}(?:\.\d{1,9})?)?\s*([a-z]+)\s*"
_EXAMPLE = "write it like '2026-03-14 08:30:00'"

Time = str | datetime | None  # in each camera's local time, unless it has a zone


class Interval(NamedTuple):
    """A stretch of time in seconds, on a video's clock or in POSIX time. By default, all time."""

    start_s: float = -inf
    end_s: float = inf  # not itself included

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s < self.end_s

    def overlaps(self, start_s: float, end_s: float) -> bool:
        """Whether something that lasts so long, or only an instant, lies partly within it."""
        return start_s < self.end_s and (end_s > self.start_s or start_s >= self.start_s)

    def within(self, other: "Interval") -> "Interval":
        """The time that both share, which has no duration if they do not meet."""
        start_s = max(self.start_s, other.start_s)
        return Interval(start_s, max(min(self.end_s, other.end_s), start_s))

    def hull(self, *others: "Interval") -> "Interval":
        starts_s, ends_s = zip(self, *others, strict=True)
        return Interval(min(starts_s), max(ends_s))

    def widened(self, by_s: float) -> "Interval":
        return Interval(self.start_s - by_s, self.end_s + by_s)

    def shifted(self, by_s: float) -> "Interval":
        return Interval(self.start_s + by_s, self.end_s + by_s)


ALWAYS = Interval()


class Gap(NamedTuple):
    """A stretch of a video that could not be analysed."""

    start_s: float
    end_s: float
    reason: str


@cache
def zone_named(name: str) -> tzinfo:
    if name.startswith(("+", "-")):
        return datetime.strptime(name, "%z").tzinfo or UTC
    return ZoneInfo(name)


def in_zone(clock: datetime, zone: str, second_pass: bool = False) -> datetime:
    return clock if clock.tzinfo else clock.replace(tzinfo=zone_named(zone), fold=second_pass)


def local_time(posix: float, zone: str) -> datetime:
    """With a fixed offset, so that differences are durations and a repeated hour is told apart."""
    local = datetime.fromtimestamp(posix, zone_named(zone))
    return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()), fold=0)


def time_range(since: Time, until: Time, zone: str) -> Interval:
    """The POSIX time that `--since` and `--until` mean for a camera in this zone."""
    limits = (parse_time_or_age(at) if isinstance(at, str) else at for at in (since, until))
    start, end = (None if at is None else in_zone(at, zone).timestamp() for at in limits)
    return Interval(-inf if start is None else start, inf if end is None else end)


def parse_time(text: str, date_alone: bool = False) -> datetime:
    """Without a zone unless the text has one. With `date_alone`, a date means its midnight."""
    from dateutil.parser import parse

    # dateutil reads "UTC+8" the POSIX way, as eight hours behind.
    cleaned = re.sub(r"(?i)(?:UTC|GMT)\s*(?=[-+]\d)", "", text.strip().replace("_", " "))
    cleaned = re.sub(r"(?<=[ T]\d\d)[-.](\d\d)[-.](?=\d\d(?![-.]\d\d\b))", r":\1:", cleaned)
    year_first = bool(re.match(r"\d{4}", cleaned))
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3, 0 if date_alone else 1)
    try:
        with warnings.catch_warnings(action="error"):  # about a zone's unknown abbreviation
            first, second = (parse(cleaned, default=default) for default in defaults)
            swapped = parse(cleaned, default=defaults[0], dayfirst=not year_first)
    except (ValueError, OverflowError, Warning):
        raise VidkgError(f"{text!r} is not a time; {_EXAMPLE}") from None
    if first != second:
        raise VidkgError(f"{text!r} lacks part of the date or the time of day; {_EXAMPLE}")
    if first != swapped or not re.search(r"\d{4}", cleaned):
        raise VidkgError(f"{text!r} could be read as more than one date; {_EXAMPLE}")
    if first.year not in YEARS:
        raise VidkgError(f"{text!r} lies in the year {first.year}; {_EXAMPLE}")
    return first


def parse_offset(text: str) -> float:
    """Seconds into a video, from 83.5, 1:23.5 or 0:01:23.5, with a decimal point or comma."""
    plain = unicodedata.normalize("NFKC", text).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", plain):
        readings = plain.replace(",", ""), plain.replace(",", ".")
        raise VidkgError(
            "{!r} could be {} or {} seconds; write one of those".format(text, *readings)
        )
    number = r"(?:\d{1,7}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]0?\d)?"
    found = re.fullmatch(rf"((?:\d{{1,4}}:){{0,2}})({number})\s*s?", plain)
    if found:
        parts = [*map(float, found[1].split(":")[:-1]), float(found[2].replace(",", "."))]
        if all(part < 60 for part in parts[1:]):
            return float(sum(part * 60**power for power, part in enumerate(reversed(parts))))
    raise VidkgError(f"{text[:40]!r} is not a time in a video; write it like 83.5 or 1:23.5")


def duration_in(text: str) -> float | None:
    """Seconds, from text such as "15m", "1h 30min" or "day"; None for any other text."""
    text = text.strip().lower()[:60]
    parts = re.findall(_DURATION_PART, text)
    if re.sub(_DURATION_PART, "", text) or not parts or any(u not in _UNITS_S for _, u in parts):
        return None
    return round(sum(float(number or 1) * _UNITS_S[unit] for number, unit in parts), 6)


def parse_shift(text: str) -> float:
    """Seconds with a sign, from +90, -1:30 or -1h5m."""
    signed = text.strip().replace("\N{MINUS SIGN}", "-")
    rest = signed[1:] if signed.startswith(("+", "-")) else signed
    try:
        size_s = duration_in(rest) or parse_offset(rest)
    except VidkgError:
        raise VidkgError(f"{text[:40]!r} is not a shift; write it like +90s or -1h5m") from None
    return -size_s if signed.startswith("-") else size_s


def parse_time_or_age(text: str) -> datetime:
    """A date, a time, or with an age such as "30d" or "6 months" the moment that long ago."""
    from dateutil.relativedelta import relativedelta

    age = text.strip().lower().removesuffix("ago")[:60]
    parts = re.findall(_DURATION_PART, age)
    units = {unit for _, unit in parts}
    if not age[:1].isdigit() or re.sub(_DURATION_PART, "", age) or units - {*_UNITS_S, *_MONTHS}:
        return parse_time(text, date_alone=True)
    if "m" in units and not any(_UNITS_S.get(unit) in (1, 3600) for unit in units):
        number = next(number for number, unit in parts if unit == "m")
        raise VidkgError(
            f"{text!r} could mean minutes or months; write {number}min or {number}months"
        )
    months = sum(float(number or 1) * _MONTHS.get(unit, 0) for number, unit in parts)
    age_s = sum(float(number or 1) * _UNITS_S.get(unit, 0) for number, unit in parts)
    if months % 1 or age_s + months * 30 * DAY_S > MAX_AGE_S:
        raise VidkgError(f"{text!r} is not an age; give whole months, and at most 100 years")
    return datetime.now(UTC) - relativedelta(months=int(months), seconds=round(age_s))


def parse_timezone(text: str) -> str:
    """An IANA name, or an offset such as "+08:00"."""
    wanted = text.strip().replace(" ", "_").casefold()
    if offset := re.fullmatch(r"(?:utc|gmt)?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", wanted):
        return f"{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
    names = {name.casefold(): name for name in available_timezones()} | {"z": "UTC"}
    if wanted in names:
        return names[wanted]
    by_city = {key.rpartition("/")[2]: name for key, name in sorted(names.items())} | names
    close = get_close_matches(wanted, by_city, n=1, cutoff=0.8)
    hint = (
        f"did you mean {by_city[close[0]]}?" if close else "write it like Asia/Shanghai or +08:00"
    )
    raise VidkgError(f"{text!r} is not a time zone; {hint}")


def machine_timezone() -> str:
    from tzlocal import get_localzone_name

    try:
        return parse_timezone(get_localzone_name() or "")
    except (VidkgError, LookupError, ValueError):  # it is set by a rule that has no name
        return parse_timezone(datetime.now().astimezone().strftime("%z"))
