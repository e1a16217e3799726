"""Where and when a video was recorded, from the user's words, the library and the file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timezone
from pathlib import Path
from typing import NamedTuple

from vidkg.core.times import in_zone, local_time, machine_timezone
from vidkg.ingest.naming import time_in
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.patterns import NameMatch, name_pattern
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, TimeSource, Video

UNSAVED = 0  # the id of a camera that is not yet in the catalogue

WRITTEN_WITHIN_S = 900.0  # of the recording, for a file's time to be evidence
SEAM_S = 5.0
NEARBY_S = 7200.0


@dataclass(frozen=True)
class Placement:
    """The fields of a `Video` that say where and when."""

    camera: Camera
    timezone: str | None
    clock: datetime | None = None
    time_source: TimeSource | None = None
    clock_offset_s: float = 0.0
    second_pass: bool = False

    @property
    def started_at(self) -> datetime | None:
        zone = self.timezone or self.camera.timezone
        start = self.clock and in_zone(self.clock, zone, self.second_pass)
        return start and local_time(start.timestamp() + self.clock_offset_s, self.camera.timezone)

    def is_before(self, time: datetime | str | None) -> bool:
        start = self.started_at
        if start is None or not isinstance(time, datetime):
            return False
        return start < in_zone(time, self.camera.timezone)


def place(
    path: Path,
    created_at: datetime | None,
    known: Video | None,
    options: IngestOptions,
    catalogue: Catalogue | None,
    suggested: str,
) -> Placement:
    """What the library knows of a video stays, unless the user says otherwise or renames its file.

    `suggested` names the camera of a new video, if the user does not.
    """
    read = _name_match(path, options)
    name = given_camera(path, options) or (known.camera.name if known else suggested)
    camera = _camera(name, known.camera if known else None, options.timezone, catalogue)
    placed = Placement(camera, options.timezone or (known.zone_on(camera) if known else None))
    if isinstance(options.start, datetime):
        return replace(placed, clock=with_fixed_offset(options.start), time_source="option")
    named = read.time or (time_in(path) if _name_counts(path, known) else None)
    if known and named in (None, known.clock):
        kept = known.clock, known.time_source, known.clock_offset_s, known.second_pass
        return Placement(camera, placed.timezone, *kept)
    source: TimeSource | None = "name" if named else "container" if created_at else None
    return Placement(camera, placed.timezone, named or created_at, source, camera.clock_offset_s)


def given_camera(path: Path, options: IngestOptions) -> str | None:
    return options.camera or _name_match(path, options).camera


def _name_match(path: Path, options: IngestOptions) -> NameMatch:
    return name_pattern(options.name_pattern).read(path) if options.name_pattern else NameMatch()


def _name_counts(path: Path, known: Video | None) -> bool:
    """A file that was renamed to another time corrects the time that its old name gave."""
    if known is None or not known.time_trusted:
        return True
    return known.time_source == "name" and time_in(path) != time_in(known.path)


def with_fixed_offset(clock: datetime) -> datetime:
    """As the catalogue will hand it back."""
    offset = clock.utcoffset()
    return clock if offset is None else clock.replace(tzinfo=timezone(offset))


def _camera(
    name: str, former: Camera | None, zone: str | None, catalogue: Catalogue | None
) -> Camera:
    camera = catalogue.camera_once_named(name) if catalogue else None
    if camera is None and former:
        camera = replace(former, id=UNSAVED, name=name)
    elif camera is None:
        camera = Camera(UNSAVED, name, zone or machine_timezone(), timezone_assumed=True)
    return replace(camera, timezone=zone, timezone_assumed=False) if zone else camera


class _Reading(NamedTuple):
    second_pass: bool
    start_s: float  # POSIX
    end_s: float
    video: Video


def near_repeated_hour(video: Video) -> bool:
    """Or near any other change of its zone's offset."""
    times = video.time_at(-NEARBY_S), video.time_at(video.duration_s + NEARBY_S)
    return video.in_repeated_hour or len({time and time.utcoffset() for time in times}) > 1


def settle_repeated_hours(catalogue: Catalogue, camera: Camera) -> None:
    """Decides in which pass of the hour that a clock change repeats each video lies.

    A name such as 02:30:00 does not say. When the file was last written does, if that is known.
    Otherwise a video goes where it continues another, and never where the camera was recording.
    """
    videos = [video for video in catalogue.videos(camera) if video.time_trusted]
    nights: defaultdict[date, list[Video]] = defaultdict(list)
    for video in videos:
        if video.clock and video.in_repeated_hour:
            nights[video.clock.date()].append(video)
    sure = [_reading(each, False) for each in videos if nights and not each.in_repeated_hour]
    for doubtful in nights.values():
        middle_s = _reading(doubtful[0], True).start_s
        nearby = [each for each in sure if abs(each.end_s - middle_s) < 2 * NEARBY_S]
        written_s = {video.id: catalogue.first_written_s(video) for video in doubtful}
        for chosen in _choose(doubtful, nearby, written_s):
            if chosen.second_pass != chosen.video.second_pass:
                catalogue.put_video(replace(chosen.video, second_pass=chosen.second_pass))


def _choose(
    doubtful: Sequence[Video], sure: Sequence[_Reading], written_s: Mapping[str, float]
) -> list[_Reading]:
    in_order = sorted(doubtful, key=lambda video: (written_s[video.id], video.name, video.id))
    waiting = [_reading(video, later) for video in in_order for later in (False, True)]
    fallbacks, chosen, unfollowed = waiting[::2], {}, list(sure)

    def take(reading: _Reading) -> None:
        if reading.video.id not in chosen:
            chosen[reading.video.id] = reading
            unfollowed.insert(0, reading)  # so that each run of files is followed to its end
            others = (each for each in waiting if each.video is not reading.video)
            waiting[:] = [each for each in others if not _clash(each, reading)]

    for reading in [each for each in waiting if _written_then(each, written_s[each.video.id])]:
        take(reading)
    while waiting:
        if not unfollowed:
            take(waiting[0])
            continue
        placed = unfollowed.pop(0)
        for reading in [each for each in waiting if _abut(each, placed)]:
            if any(reading is each for each in waiting):
                take(reading)
    return [chosen.get(each.video.id, each) for each in fallbacks]


def _reading(video: Video, second_pass: bool) -> _Reading:
    start = replace(video, second_pass=second_pass).started_at
    assert start
    return _Reading(second_pass, start.timestamp(), start.timestamp() + video.duration_s, video)


def _written_then(reading: _Reading, written_s: float) -> bool:
    return abs(written_s - reading.end_s) < WRITTEN_WITHIN_S


def _abut(first: _Reading, second: _Reading) -> bool:
    return min(abs(first.end_s - second.start_s), abs(second.end_s - first.start_s)) <= SEAM_S


def _clash(first: _Reading, second: _Reading) -> bool:
    """One stream cannot record the same time twice, though a sub-stream or an excerpt can."""
    one, other = first.video, second.video
    shared_s = min(first.end_s, second.end_s) - max(first.start_s, second.start_s)
    alike = (one.width, one.height) == (other.width, other.height)
    return alike and shared_s > max(one.duration_s, other.duration_s) / 2
