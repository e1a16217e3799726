"""What a recorder's file and folder names say about the camera and the time."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from vidkg.storage.catalogue import MAX_NAME_LENGTH
from vidkg.storage.files import printable

_FLAGS = re.VERBOSE | re.IGNORECASE

# Whether 01-02-2026 is in January cannot be known, so dates begin with the year.
_DATE = r"""(?<!\d) (?P<year>(?:19|20)\d\d) (?P<d>[-_./]?) (?P<month>[01]\d)
    (?: (?P=d) | (?<=_\d\d) ) (?P<day>[0-3]\d)  # Viofo has 2026_0314
"""
_TIME = r"""
    (?P<hour>[0-2]\d | \d(?=[-_.:h]\d\d[-_.:m]\d\d\s?[ap]m))
    (?: (?P<t>[-_.:h]?) (?P<minute>[0-5]\d) (?: (?:(?P=t)|m) (?P<second>[0-5]\d) s? )? )
    (?(second) (?: [.,]?(?P<fraction>\d{3}) )? ) (?!\d)
    (?: \s?(?P<half>[ap]m)(?![a-z]) )?
    (?: (?P<zone> Z(?![a-z]) | [ _]?UTC(?![-+a-z]) | \+[01]\d[:_-]?[0-5]\d(?!\d) ) )?
"""
_DATE_AND_TIME = re.compile(rf"{_DATE} (?P<joint>T|[-_.\ ]{{0,3}}|\ at\ ) {_TIME}", _FLAGS)
_DATE_OF_FOLDER = re.compile(rf"{_DATE} (?:[ap]m)? (?=/|$)", _FLAGS)
_TIME_FIRST = re.compile(_TIME, _FLAGS)
_WEST_OF_UTC = re.compile(r"-(?:0\d|1[0-2]):?[03]0$")

_YMD = r"(?P<year>\d\d)/?(?P<month>\d\d)/?(?P<day>\d\d)"
_HMS = r"(?P<hour>\d\d)/?(?P<minute>\d\d)/?(?P<second>\d\d)"
_FRIGATE = re.compile(
    r"/(?P<year>\d{4})-(?P<month>\d\d)[-/](?P<day>\d\d)/(?P<hour>\d\d)/(?P<camera>[^/]+)"
    r"/(?P<minute>\d\d)\.(?P<second>\d\d)$"
)
_FRIGATE_EVENT = re.compile(r"(.+)-(1\d{9}\.\d+)-[a-z0-9]{6}")  # camera, POSIX time, id
_UNIFI = re.compile(
    r"""(?<!\d) (?P<month>1?\d)-(?P<day>[1-3]?\d)-(?P<year>20\d\d),\s
    (?P<hour>\d\d?)\.(?P<minute>\d\d)\.(?P<second>\d\d)
    (?=\s?(?:[ap]m|GMT)) \s?(?P<half>[ap]m)? (?:\s?GMT(?P<zone>[-+]\d\d?(?:[:.]\d\d)?))?""",
    _FLAGS,
)
_OWN_FORMS = (  # whose whole shape tells the recorder, and so the order of the numbers
    _UNIFI,
    re.compile(rf"/{_YMD}_{_HMS}_\d{{3}}(?:_[A-Z]{{1,2}})?$"),  # Nextbase
    re.compile(rf"/[AP]{_YMD}_{_HMS}_\d{{6}}$"),  # cameras that write HXVS files
    re.compile(rf"/{_YMD}/{_HMS}/\d+-video$"),  # ZoneMinder's deep storage
    re.compile(  # Wyze
        r"/(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)/(?P<hour>\d\d)/(?P<minute>\d\d)$"
    ),
)

_ZONEMINDER = re.compile(
    r"(?P<root>.*?)/(?P<monitor>[^/]+)"
    r"/(?:\d{4}-\d\d-\d\d/\d+|\d\d(?:/\d\d){5}|(?P<event>\d+)(?=/(?P=event)-))/\d+-video$"
)
_AXIS_RECORDING = re.compile(r"\d{8}_\d{6}_[0-9A-F]{4}(?:_(?P<serial>[0-9A-F]{12}))?")
_DAHUA_CHANNEL = re.compile(r"(?:video_)?(\d{3})")
_STREAM_FOLDER = re.compile(r"(?:main|sub|extra)[-_ ]?(?:stream)?\d?", re.IGNORECASE)
_DEVICE_AND_CHANNEL = re.compile(r"(.*)_(\d\d)_\d{14}")  # Reolink, and Hikvision's downloads
_DATE_FOLDER = re.compile(
    r"""(?:19|20)\d\d (?:[-_.]?[01]?\d (?:[-_.]?[0-3]?\d (?:[-_.T\ ]?[\d_.:-]*(?:[AP]M)?)? )? )?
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
_SEPARATORS = "-_. "
# What recorders and people put before the time, and that tells no camera from another
_FILLER = re.compile(
    r"""(?<![^-_.\ ]) (?:
        (?: vid|video|mov|movie|img|pxl|dji|file|rec[ms]?|record|recording|clip|export|backup|part
          | seg|segment|trip|day|motion|alarm|alert|event|evt|manual|normal|parking|continuous
          | main|sub|extra|stream|mainstream|substream ) [-_\ ]?\d*
        | cam|camera|nvr|dvr|copy(?:\ of)?|proxy|preview|hd|sd|(?:hi|high|lo|low)(?:res)?
        | fr\d+|\d{3,4}p|\d{4,}
    ) (?![^-_.\ ])""",
    _FLAGS,
)
_SHARED_FOLDERS = ("new", "stored", "alerts", "exports", "downloads")  # of all a recorder's cameras
_LENSES = (  # of dashcams, after the time
    re.compile(r"[-_](front|back|rear|interior|(?:left|right)(?:_repeater|_pillar)?)$", re.I),
    re.compile(r"\d_[NEPM]?([FRI])[HL]?$"),  # BlackVue, Thinkware and Nextbase
    re.compile(r"^[\d_]+_\d+[EP]?([FRI])$"),  # Viofo
)
_LENS_NAMES = {"F": "front", "R": "rear", "I": "interior"}


class PathSource(NamedTuple):
    """Where a file comes from, as far as its path tells."""

    folder: Path  # the nearest one that is not named for a date or a stream
    place: str  # the camera's name by that folder and the channel
    name: str  # its name by the device that the file's name has, or else `place`

    @property
    def is_shared_folder(self) -> bool:
        return self.folder.name.lower() in _SHARED_FOLDERS


def time_in(path: Path) -> datetime | None:
    """When the recording starts. A date alone is not a time, and gives None."""
    name = _stem(path)
    whole = f"{path.parent.as_posix()}/{name}"
    if frigate := _FRIGATE.search(whole):
        return _assembled(frigate.groupdict() | {"zone": "Z"})
    if event := _FRIGATE_EVENT.fullmatch(name):
        return datetime.fromtimestamp(round(float(event[2]), 3), UTC)
    for found in _DATE_AND_TIME.finditer(name):
        # Four bare digits after a date and a separator are as likely a serial number as a time.
        if found["second"] or found["t"] or found["joint"] in ("T", ""):
            may_have_zone = found["joint"] == "T" or found["t"] in (".", ":")
            west = may_have_zone and _WEST_OF_UTC.match(name[found.end() :])
            if time := _assembled(found.groupdict() | ({"zone": west[0]} if west else {})):
                return time
    for form in _OWN_FORMS:
        if (own := form.search(whole)) and (time := _assembled(own.groupdict())):
            return time
    dates = list(_DATE_OF_FOLDER.finditer(path.parent.as_posix()))
    clock = _TIME_FIRST.match(name)
    # Under a date's folder, 000001.mp4 is a serial number; 00.00.01 is a time.
    if dates and clock and clock["second"] and (clock["t"] or re.match(r"\d{6}-\d{6}", name)):
        return _assembled(dates[-1].groupdict() | clock.groupdict())
    return None


def source_of(path: Path, channel: int | None = None) -> PathSource:
    stem = _stem(path)
    whole = f"{path.parent.as_posix()}/{stem}"
    if frigate := _FRIGATE.search(whole):
        return _plain(Path(whole[: frigate.start()] or "/"), frigate["camera"])
    if event := _ZONEMINDER.fullmatch(whole):
        root, monitor = Path(event["root"] or "/"), event["monitor"]
        return _plain(root, f"{root.name}-ch{monitor}" if monitor.isdecimal() else monitor)
    folder, folder_channel, serial = _naming_folder(path)
    device, own_channel = _device_and_channel(stem) if channel is None else ("", channel)
    channel = own_channel if folder_channel is None else folder_channel
    suffix = "" if channel is None else f"-ch{channel}"
    base = camera_name("-".join(filter(None, dict.fromkeys([folder.name or "camera", device]))))
    if serial is not None:  # the endings of Axis's names are random
        return PathSource(folder, base, base if serial in base else f"axis-{serial}")
    prefix = "" if device else _prefix(stem)
    name = camera_name(prefix) if prefix and prefix.casefold() != base.casefold() else base
    return PathSource(folder, base + suffix, name + suffix + _lens(stem))


def camera_name(text: str) -> str:
    shown = "".join(filter(str.isprintable, printable(text)))
    return shown[: MAX_NAME_LENGTH - 30].strip() or "camera"


def _stem(path: Path) -> str:
    has_suffix = not path.suffix[1:].isdigit() or path.suffix in (".264", ".265")
    return path.stem if has_suffix else path.name


def _plain(folder: Path, name: str) -> PathSource:
    return PathSource(folder, camera_name(name), camera_name(name))


def _naming_folder(path: Path) -> tuple[Path, int | None, str | None]:
    """Also Dahua's channel and Axis's serial number, which the folders below it may hold."""
    folder, channel, serial, under_date = Path(path.anchor), None, None, False
    for each in reversed(path.parents[:-1]):
        part = each.name
        dahua = _DAHUA_CHANNEL.fullmatch(part)
        if recording := _AXIS_RECORDING.fullmatch(part):
            serial = recording["serial"] or ""
        elif _DATE_FOLDER.fullmatch(part):
            under_date = True
        elif dahua and (path.is_relative_to(each / "dav") or (under_date and part != dahua[1])):
            channel = int(dahua[1])
        elif not (
            _STREAM_FOLDER.fullmatch(part) or (under_date and re.fullmatch(r"\d\d?|dav", part))
        ):
            folder = each
    return folder, channel, serial


def _device_and_channel(stem: str) -> tuple[str, int | None]:
    for pattern in _CHANNELS:
        if found := pattern.search(stem):
            return "", int(found[1])
    if found := _DEVICE_AND_CHANNEL.match(stem):
        return found[1], int(found[2])
    event = _FRIGATE_EVENT.fullmatch(stem)
    return event[1] if event else "", None


def _prefix(stem: str) -> str:
    """The words before the time and the channel, if they could name a camera."""
    time = _DATE_AND_TIME.search(stem) or _UNIFI.search(stem)
    channels = filter(None, (pattern.search(stem) for pattern in _CHANNELS))
    end = min(found.start() for found in (time, *channels)) if time else 0
    words = re.sub(rf"([{_SEPARATORS}])[{_SEPARATORS}]+", r"\1", _FILLER.sub("", stem[:end]))
    words = words.strip(_SEPARATORS)
    return words if any(map(str.isalpha, words)) else ""


def _lens(stem: str) -> str:
    found = next(filter(None, (pattern.search(stem) for pattern in _LENSES)), None)
    return f"-{_LENS_NAMES.get(found[1], found[1].lower())}" if found else ""


def _assembled(parts: dict[str, str | None]) -> datetime | None:
    names = "year", "month", "day", "hour", "minute", "second", "fraction"
    year, month, day, hour, minute, second, millisecond = (int(parts.get(n) or 0) for n in names)
    if half := parts.get("half"):
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    with suppress(ValueError):
        year += 2000 * (year < 100)
        time = datetime(year, month, day, hour, minute, second, 1000 * millisecond)
        if offset := re.fullmatch(r"([-+])(\d\d?)\D?(\d\d)?", zone := parts.get("zone") or ""):
            text = f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}"
            return time.replace(tzinfo=datetime.strptime(text, "%z").tzinfo)
        return time.replace(tzinfo=UTC) if zone else time
    return None
