"""Where and when a video was recorded, from the user's words, the library and the file."""

from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from vidkg.ingest.naming import camera_in, time_in
from vidkg.ingest.options import IngestOptions
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, TimeSource, Video, zone_named
from vidkg.times import machine_timezone

UNSAVED = 0  # the id of a camera that is not yet in the catalogue


class Placement(NamedTuple):
    camera: Camera
    clock: datetime | None
    time_source: TimeSource | None


def place(
    path: Path,
    created_at: datetime | None,
    known: Video | None,
    options: IngestOptions,
    catalogue: Catalogue | None,
) -> Placement:
    """What the library knows of a video stays, unless the user says otherwise."""
    name = options.camera or (known.camera.name if known else camera_in(path))
    camera = catalogue.camera_once_named(name) if catalogue else None
    if options.timezone or not camera:
        earlier = known and known.camera  # a video that moves to a new camera keeps its time
        zone = options.timezone or (earlier.timezone if earlier else machine_timezone())
        assumed = not options.timezone and (earlier.timezone_assumed if earlier else True)
        camera = Camera(
            camera.id if camera else UNSAVED, camera.name if camera else name, zone, assumed
        )
    clock, source = _clock(path, created_at, known, options)
    if clock and not clock.tzinfo and options.timezone:
        clock = clock.replace(tzinfo=zone_named(options.timezone))
    if clock and (offset := clock.utcoffset()) is not None:
        clock = clock.replace(tzinfo=timezone(offset))  # as the catalogue will hand it back
    return Placement(camera, clock, source)


def _clock(
    path: Path, created_at: datetime | None, known: Video | None, options: IngestOptions
) -> tuple[datetime | None, TimeSource | None]:
    if isinstance(options.start, datetime):
        return options.start, "option"
    named = time_in(path)
    if known and not (named and options.timezone and known.time_source == "name"):
        return known.clock, known.time_source
    if named:
        return named, "name"
    return created_at, "container" if created_at else None
