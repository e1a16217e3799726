"""What a recorder's file and folder names say about the camera and the time."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from vidkg.storage.catalogue import MAX_NAME_LENGTH
from vidkg.storage.files import printable

# Only year-first dates are read. Whether 01-02-2026 is in January cannot be known.
_DATE = r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<d>[-_./]?)(?P<month>[01]\d)(?P=d)(?P<day>[0-3]\d)"
_TIME = r"""
    (?P<hour>[0-2]\d | \d(?=[-_.:h]\d\d[-_.:m]\d\d\s?[ap]m))
    (?: (?P<t>[-_.:h]?) (?P<minute>[0-5]\d) (?: (?:(?P=t)|m) (?P<second>[0-5]\d) s? )? )
    (?(second) (?: [.,]?(?P<fraction>\d{3}) )? ) (?!\d)
    (?: \s?(?P<half>[ap]m)(?![a-z]) )?
    (?: (?P<zone> Z(?![a-z]) | [ _]?UTC(?![-+a-z]) | \+[01]\d:?[0-5]\d(?!\d) ) )?
"""
_FLAGS = re.VERBOSE | re.IGNORECASE
_DATE_AND_TIME = re.compile(rf"{_DATE} (?P<joint>T|[-_.\ ]{{0,3}}|\ at\ ) {_TIME}", _FLAGS)
_TIME_FIRST = re.compile(_TIME, _FLAGS)
_WEST_OF_UTC = re.compile(r"-[01]\d:?[03]0$")
_FRIGATE = re.compile(r"/(\d{4}-\d\d)[-/](\d\d)/(\d\d)/[^/]+/(\d\d)\.(\d\d)$")
_FRIGATE_EVENT = re.compile(r"(.+)-(1\d{9}\.\d+)-[a-z0-9]{6}")  # camera, POSIX time, id
_DAHUA_CHANNEL = re.compile(r"/(\d{3})/dav(?:/|$)")
_STREAM_FOLDER = re.compile(r"(?:main|sub|extra)[-_ ]?(?:stream)?\d?", re.IGNORECASE)
_DEVICE_AND_CHANNEL = re.compile(r"(.*)_(\d\d)_\d{14}")  # Reolink, and Hikvision's downloads
_DATE_FOLDER = re.compile(
    r"""(?:19|20)\d\d (?:[-_.]?[01]?\d (?:[-_.]?[0-3]?\d (?:[-_.T\ ]?[\d_.:-]*)? )? )?
    | \d\d?[-_.]\d\d?[-_.](?:19|20)?\d\d | \d{4}年\d\d?月(?:\d\d?日)?""",
    re.VERBOSE,
)
_CHANNELS = (
    re.compile(
        r"""(?<![a-z]) (?:ch|chn|channel|cam|camera)
        (?: [-_\ ] (?!\d\d[-.]\d\d[-.]\d\d) )?  # in cam_08-30-05 the digits are a time
        (0?\d{1,3}) (?!\d)""",
        _FLAGS,
    ),
    re.compile(r"^[AD](\d\d)_\d{14}"),  # Hikvision
)


def time_in(path: Path) -> datetime | None:
    """When the recording starts. A date alone is not a time, and gives None."""
    name = (
        path.stem if not path.suffix[1:].isdigit() or path.suffix in (".264", ".265") else path.name
    )
    if frigate := _FRIGATE.search(f"{path.parent.as_posix()}/{name}"):
        with suppress(ValueError):
            return datetime.fromisoformat("{}-{}T{}:{}:{}Z".format(*frigate.groups()))
    if event := _FRIGATE_EVENT.fullmatch(name):
        return datetime.fromtimestamp(round(float(event[2]), 3), UTC)
    for found in _DATE_AND_TIME.finditer(name):
        # Four bare digits after a date are as likely a serial number as a time.
        if found["second"] or found["t"] or found["joint"] == "T":
            west = found["joint"] == "T" and _WEST_OF_UTC.match(name[found.end() :])
            if time := _assembled(found.groupdict() | ({"zone": west[0]} if west else {})):
                return time
    dates = list(re.finditer(rf"{_DATE}(?=/|$)", path.parent.as_posix()))
    clock = _TIME_FIRST.match(name)
    # Under a date's folder, 000001.mp4 is a serial number; 00.00.01 is a time.
    if dates and clock and clock["second"] and (clock["t"] or re.match(r"\d{6}-\d{6}", name)):
        return _assembled(dates[-1].groupdict() | clock.groupdict())
    return None


def camera_in(path: Path, channel: int | None = None) -> str:
    """The nearest folder that is not a date, and the device and channel that the path names."""
    named, under_date = [], False
    for part in path.parent.parts[1:]:
        is_date = bool(_DATE_FOLDER.fullmatch(part))
        under_date |= is_date
        filing = _STREAM_FOLDER.fullmatch(part) or (under_date and re.fullmatch(r"\d\d?|dav", part))
        if not is_date and not filing:
            named.append(part)
    device = ""
    if channel is None:
        device, channel = _device_and_channel(path)
    if (dahua := _DAHUA_CHANNEL.search(path.parent.as_posix())) and named[-1] == dahua[1]:
        channel = int(named.pop())
    parts = dict.fromkeys([named[-1] if named else "camera", device])
    name = camera_name("-".join(filter(None, parts)))
    return name if channel is None else f"{name}-ch{channel}"


def camera_name(text: str) -> str:
    shown = "".join(filter(str.isprintable, printable(text)))
    return shown[: MAX_NAME_LENGTH - 10].strip() or "camera"


def _device_and_channel(path: Path) -> tuple[str, int | None]:
    for pattern in _CHANNELS:
        if found := pattern.search(path.stem):
            return "", int(found[1])
    if found := _DEVICE_AND_CHANNEL.match(path.stem):
        return found[1], int(found[2])
    event = _FRIGATE_EVENT.fullmatch(path.stem)
    return event[1] if event else "", None


def _assembled(parts: dict[str, str | None]) -> datetime | None:
    names = "year", "month", "day", "hour", "minute", "second", "fraction"
    year, month, day, hour, minute, second, millisecond = (int(parts[name] or 0) for name in names)
    if half := parts["half"]:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    try:
        time = datetime(year, month, day, hour, minute, second, 1000 * millisecond)
        if (zone := parts["zone"]) and zone[0] in "+-":
            return time.replace(tzinfo=datetime.strptime(zone, "%z").tzinfo)
    except ValueError:
        return None
    return time.replace(tzinfo=UTC) if zone else time
