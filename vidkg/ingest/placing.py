"""Where and when a video was recorded, from the user's words, the library and the file."""

from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from vidkg.core.times import in_zone, local_time, machine_timezone
from vidkg.ingest.naming import time_in
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.patterns import NameMatch, name_pattern
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, TimeSource, Video

UNSAVED = 0  # the id of a camera that is not yet in the catalogue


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
    read = _reading(path, options)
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
    return options.camera or _reading(path, options).camera


def _reading(path: Path, options: IngestOptions) -> NameMatch:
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
