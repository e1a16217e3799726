"""Dates and times of day in a search text, in English and Chinese.

They are wall-clock times, and come to mean an instant only in a camera's time zone.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from vidkg.core.times import parse_time
from vidkg.errors import VidkgError
from vidkg.search.language.quantities import CHINESE_NUMBER, NUMBER, SECONDS, number, unit_size

DAY_MIN = 24 * 60
EARLIEST, LATEST = date(1800, 1, 1), date(2200, 1, 1)
LONGEST_RECENT_S = 100 * 365 * 86400.0

Days = tuple[date, date]  # the first, and the one after the last
Minutes = tuple[int, int]  # from midnight; the end may lie in the next day


@dataclass(frozen=True)
class TimePhrase:
    days: Callable[[date], Days] | None = None  # from the camera's today
    minutes: Minutes | None = None  # on each of those days
    recent_s: float | None = None
    open_side: str = ""  # "before" or "after", if it has only one end

    def window(self, now: datetime, zone: tzinfo) -> tuple[datetime, datetime] | None:
        """The whole stretch in which it lies; None for a time of any day."""
        if self.recent_s is not None:
            return now.astimezone(UTC) - timedelta(seconds=self.recent_s), now.astimezone(UTC)
        if self.days is None:
            return None
        first, stop = (datetime.combine(d, time()) for d in self.days(now.astimezone(zone).date()))
        if self.minutes:
            first += timedelta(minutes=self.minutes[0])
            stop += timedelta(minutes=self.minutes[1] - DAY_MIN)
        if self.open_side == "before":
            first, stop = datetime.combine(EARLIEST, time()), first
        elif self.open_side:
            begins = stop if self.open_side == "after" and not self.minutes else first
            first, stop = begins, datetime.combine(LATEST, time())
        return first.replace(tzinfo=zone), stop.replace(tzinfo=zone)

    def daily(self, today: date) -> Minutes | None:
        """The time of day, unless `window` already says it."""
        if self.days and (self.open_side or (span := self.days(today))[1] - span[0] == _days(1)):
            return None
        return self.minutes

    def describe(self, now: datetime, zone: tzinfo) -> str:
        parts = []
        if window := self.window(now, zone):
            first, stop = (each.astimezone(zone) for each in window)
            parts += [f"from {first:%Y-%m-%d %H:%M}"] * (first.year > EARLIEST.year)
            parts += [f"until {stop:%Y-%m-%d %H:%M}"] * (stop.year < LATEST.year)
        if minutes := self.daily(now.astimezone(zone).date()):
            clock = ("{:02}:{:02}".format(*divmod(each % DAY_MIN, 60)) for each in minutes)
            parts.append("each day from {} until {}".format(*clock))
        return " ".join(parts) + ", camera time"


_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_AGO = {"the day before yesterday": 2, "yesterday": 1, "today": 0, "前天": 2, "昨天": 1}
_DAYS_AGO |= {"今天": 0, "昨日": 1, "今日": 0}
_WEEKS_AGO = {"this week": 0, "last week": 1, "本周": 0, "这周": 0, "上周": 1}
_MONTHS_AGO = {"this month": 0, "last month": 1, "本月": 0, "这个月": 0, "上个月": 1}
_PARTS_OF_DAY = {
    "morning|早上|早晨|上午": (6, 12),
    "afternoon|下午": (12, 18),
    "evening|傍晚": (18, 24),
    "night|晚上|夜里": (18, 30),
    "凌晨": (0, 6),
    "中午": (11, 14),
}
_DAY_AND_PART = {"last night|昨晚|昨夜": (1, "night"), "tonight|今晚": (0, "night")}
_DAY_AND_PART |= {f"this {part}": (0, part) for part in ("morning", "afternoon", "evening")}

_SMALL = f"(?:[0-9]{{1,2}}|{CHINESE_NUMBER})"
_NTH = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "(?:,? [0-9]{4})?"
_DATE = (
    "(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    f"|(?:the )?{_NTH} (?:of )?{_MONTH}{_YEAR}|{_MONTH} {_NTH}(?![0-9:]){_YEAR}|{_MONTH} [0-9]{{4}}"
    f"|(?:[0-9]{{4}}年)?{_SMALL}月(?:{_SMALL}[日号])?|{NUMBER} ?(?:days? ago|天前)"
    f"|(?:last )?(?:{'|'.join(_WEEKDAYS)})|上?(?:周|星期)[一二三四五六日天]"
    f"|{'|'.join([*_DAYS_AGO, *_WEEKS_AGO, *_MONTHS_AGO])})"
)
_PART = "|".join(_PARTS_OF_DAY)
_HALF = r" ?[ap]\.?m\b\.?"
_SURE_CLOCK = (
    f"(?:[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}})?(?:{_HALF})?|[0-9]{{1,2}}\\.[0-9]{{2}}(?:{_HALF})?"
    f"|[0-9]{{1,2}}(?:{_HALF}| o'clock)|noon|midday|midnight"
    f"|(?:{_PART})?{_SMALL}[点时]钟?(?:半|{_SMALL}分?)?)"
)
_CLOCK = f"(?:{_SURE_CLOCK}|[0-9]{{1,2}})"
_TO = " ?(?:to|until|till|-|\u2013|~|到|至) ?"
_SIDE = "before|after|since|until|till|from"
_END = "(?![0-9a-z])"

_RECENT = re.compile(
    rf"(?:(?:in |over |during )?(?:the )?(?:last|past) |最近|过去)(?!week|day\b)({NUMBER})? ?"
    rf"({'|'.join(SECONDS)}){_END}内?"
)
_DATES = re.compile(
    f"(?:(?:between |from |从)?(?P<first>{_DATE})(?:{_TO}| and )(?P<last>{_DATE})(?:之间)?"
    f"|(?:(?P<side>{_SIDE}) |on )?(?P<only>{_DATE})(?P<post>[之以][前后])?)"
    f"(?:{_END}|(?=t[0-9])|(?<![ -~]))"
)
_CLOCKS = re.compile(
    f"(?:(?:between |from |从)(?P<a>{_CLOCK})(?:{_TO}| and )(?P<b>{_CLOCK})"
    f"|(?P<c>{_CLOCK}){_TO}(?P<d>{_SURE_CLOCK})"
    f"|(?P<side>{_SIDE}|at|around|about) (?P<e>{_CLOCK})|(?P<f>{_SURE_CLOCK}))"
    f"{_END}(?P<post>[之以][前后]|左右|之间)?"
)
_PART_ALONE = re.compile(f"(?:in the |at )?({_PART})(?![a-z])")
_SHORTHAND = re.compile(f"({'|'.join(_DAY_AND_PART)})(?![a-z])")
_GAP = re.compile("(?:t(?=[0-9])|[ ,]*)")


def read_period(text: str, start: int) -> tuple[TimePhrase, int] | None:
    """A date, a part of the day and a time, in any order; and where they end."""
    if recent := _RECENT.match(text, start):
        length_s = number(recent[1] or "1") * unit_size(recent[2], SECONDS)
        return TimePhrase(recent_s=min(length_s, LONGEST_RECENT_S)), recent.end()
    days: Callable[[date], Days] | None = None
    clocks, part, side, end, at = None, "", "", start, start
    while True:
        if not days and (found := _SHORTHAND.match(text, at)):
            ago, part = next(v for k, v in _DAY_AND_PART.items() if re.fullmatch(k, found[1]))
            days = _day_of(f"{ago} days ago")
        elif not days and (found := _DATES.match(text, at)):
            days, side = _days_of(found), _side(found)
        elif not clocks and (found := _CLOCKS.match(text, at)):
            clocks = found
        elif not part and (found := _PART_ALONE.match(text, at)):
            part = found[1]
        else:
            break
        end = found.end()
        at = _GAP.match(text, end).end()  # type: ignore[union-attr]
    if not days and not clocks and part in ("", "night", "晚上", "夜里"):  # night is a scene
        return None
    minutes = _minutes_of(clocks, part) if clocks else _part_of_day(part)
    return TimePhrase(days, minutes, open_side=side), end


def _side(found: re.Match[str]) -> str:
    word = found["side"] or (found["post"] or " ")[-1]
    sides = {"before": "before", "until": "before", "till": "before", "前": "before"}
    return (sides | {"after": "after", "后": "after", "since": "since"}).get(word, "")


def _days(count: float) -> timedelta:
    return timedelta(days=count)


def _days_of(found: re.Match[str]) -> Callable[[date], Days]:
    first, last = (_day_of(found[name] or found["only"]) for name in ("first", "last"))

    def days(today: date) -> Days:
        ends = (*first(today), *last(today))
        return min(ends), max(ends)

    days(date.today())  # refuses a date that does not exist
    return days


def _day_of(text: str) -> Callable[[date], Days]:
    def days(today: date) -> Days:
        if text in _WEEKS_AGO:
            monday = today - _days(today.weekday() + 7 * _WEEKS_AGO[text])
            return monday, monday + _days(7)
        if text in _MONTHS_AGO:
            first = today.replace(day=1)
            return _month_of(first - _days(_MONTHS_AGO[text]))
        ago = _days_ago(text, today)
        if ago is None:
            return _calendar_days(text, today)
        return today - _days(ago), today - _days(ago - 1)

    return days


def _days_ago(text: str, today: date) -> int | None:
    if counted := re.fullmatch(f"({NUMBER}) ?(?:days? ago|天前)", text):
        return int(min(number(counted[1]), LONGEST_RECENT_S / 86400))
    if "周" in text or "星期" in text:
        weekday = min("一二三四五六日天".index(text[-1]), 6)
        ago = today.weekday() - weekday
        return ago + 7 if text[0] == "上" else ago % 7
    if (name := text.removeprefix("last ")) in _WEEKDAYS:
        ago = (today.weekday() - _WEEKDAYS.index(name)) % 7
        return ago or 7 * (name != text)
    return _DAYS_AGO.get(text)


def _calendar_days(text: str, today: date) -> Days:
    """Without a year, the latest such date that has come."""
    if re.fullmatch("[-/.0-9]+", text):
        day = parse_time(text, date_alone=True).date()
        return day, day + _days(1)
    year = re.search("[0-9]{4}", text)
    numbers = [int(number(each)) for each in re.findall(_SMALL, re.sub("[0-9]{4}", "", text))]
    if name := re.search(_MONTH, text):
        numbers.insert(0, _MONTHS.index(name[0][:3]) + 1)
    for years_ago in range(9):  # far enough to reach a leap day
        try:
            day = date(int(year[0]) if year else today.year - years_ago, *[*numbers, 1][:2])
        except ValueError:
            continue
        if EARLIEST < day < LATEST and (year or day <= today):
            return (day, day + _days(1)) if numbers[1:] else _month_of(day)
    raise VidkgError(f"{text!r} is not a date; write it like 2026-03-14")


def _month_of(day: date) -> Days:
    first = day.replace(day=1)
    return first, (first + _days(31)).replace(day=1)


def _part_of_day(text: str) -> Minutes | None:
    hours = (hours for names, hours in _PARTS_OF_DAY.items() if re.search(names, text))
    return next(((60 * first, 60 * last) for first, last in hours), None)


def _minutes_of(found: re.Match[str], part: str) -> Minutes:
    if first := found["a"] or found["c"]:
        last = found["b"] or found["d"]
        begins, ends = _clock(first, part), _clock(last, part or first)
        if "p" in last and not re.search(_HALF, first) and begins + 720 < ends:  # "2 to 4 pm"
            begins += 720
        if ends <= begins < ends + 720 and begins < 780 and not re.search(_HALF, last):
            ends += 720  # "11 to 1"
        return begins, ends if ends > begins else ends + DAY_MIN
    text = found["e"] or found["f"]
    minute, side = _clock(text, part), _side(found)
    if side == "before":
        return 0, minute or DAY_MIN
    if side or found["side"] == "from":
        return minute, max(DAY_MIN, (_part_of_day(text + part) or (0, 0))[1])
    if found["side"] in ("around", "about") or found["post"] == "左右":
        return minute - 15, minute + 15
    return minute, minute + (1 if re.search("[:.][0-9]|[点时].*[^钟]", text) else 60)


def _clock(text: str, part: str) -> int:
    """Hours run from 0 to 24 unless "pm" or a part of the day says otherwise."""
    if text in ("noon", "midday", "midnight"):
        return 0 if text == "midnight" else 720
    hour, minute, *_ = (*map(number, re.findall(_SMALL, text)), 30 * ("半" in text))
    if hour > 24 or minute > 59:
        raise VidkgError(f"{text!r} is not a time of day; write it like 8:30 or 20:30")
    within = _part_of_day(text) or _part_of_day(part)
    if half := re.search(r"([ap])\.?m", text):
        hour = hour % 12 + 12 * (half[1] == "p")
    elif within and within[0] <= 60 * (hour + 12) <= within[1] and hour <= 12:
        hour += 12
    if within and 60 * (hour + 24) <= within[1]:  # the small hours belong to the night before
        hour += 24
    return int(60 * hour + minute)
