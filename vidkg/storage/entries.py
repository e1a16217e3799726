"""What the catalogue holds, as frozen records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal

from vidkg.core.times import ALWAYS, Gap, Interval, in_zone, local_time, zone_named
from vidkg.storage.corrections import Correction

ANALYSIS = "analysis"  # the stage that finds shots and objects
OVERRIDES = ("fps", "rotate", "damaged")  # among the settings of an analysis

TimeSource = Literal["option", "name", "container"]
TRUSTED = ("option", "name")


@dataclass(frozen=True)
class Camera:
    id: int  # stays when the camera is renamed; other tables refer to it
    name: str
    timezone: str  # an IANA name, or an offset such as "+08:00"
    timezone_assumed: bool
    clock_offset_s: float = 0.0  # what must be added to its recorder's times

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone)


@dataclass(frozen=True)
class Layer:
    """One stage's results for one video."""

    video_id: str
    stage: str
    key: str
    settings: Mapping[str, str]
    provenance: Mapping[str, str]
    sha256: str


@dataclass(frozen=True)
class Video:
    id: str
    sha256: str
    name: str
    path: Path
    size_bytes: int
    camera: Camera
    width: int
    height: int
    duration_s: float
    frame_count: int
    codec: str
    times_estimated: bool
    clock: datetime | None  # the start as it was written, which may lack a time zone
    time_source: TimeSource | None
    gaps: tuple[Gap, ...]
    layers: Mapping[str, Layer]  # by stage
    timezone: str | None = None  # given with this video; it goes before the camera's
    second_pass: bool = False  # the clock lies in the hour that a clock change repeats, the later
    clock_offset_s: float = 0.0
    opening: str = ""  # a digest of its coded pictures, by which it is known when it has grown
    file_pace: float = 1.0  # seconds by the file's own timing for each of ours
    other_streams: int = 0  # picture streams of its file that were not analysed
    corrections: tuple[Correction, ...] = field(default=(), compare=False, repr=False)

    @property
    def started_at(self) -> datetime | None:
        return self.time_at(0.0)

    @property
    def start_posix(self) -> float | None:
        return start.timestamp() if (start := self.started_at) else None

    @property
    def time_trusted(self) -> bool:
        """A container's time is often that of the export, so it alone never relates two files."""
        return self.time_source in TRUSTED

    @property
    def recorded(self) -> Interval:
        """In POSIX time. Without a trusted time it may have been at any."""
        start = self.start_posix if self.time_trusted else None
        return ALWAYS if start is None else Interval(start, start + self.duration_s)

    @property
    def coverage(self) -> float:
        """The share of the video that was analysed."""
        return max(0.0, 1 - sum(gap.end_s - gap.start_s for gap in self.gaps) / self.duration_s)

    @property
    def encoder(self) -> str | None:
        """The name of the model that made its embeddings."""
        return self.layers[ANALYSIS].settings.get("encoder") if ANALYSIS in self.layers else None

    @property
    def overrides(self) -> dict[str, float]:
        """What the user said about reading the file, as arguments of `media.probe`."""
        settings = self.layers[ANALYSIS].settings if ANALYSIS in self.layers else {}
        return {name: float(settings[name]) for name in OVERRIDES if name in settings}

    @property
    def in_repeated_hour(self) -> bool:
        """Whether its clock showed that time twice, because the clocks went back."""
        if self.clock is None or self.clock.tzinfo:
            return False
        first, second = (in_zone(self.clock, self._zone_name, later) for later in (False, True))
        return first.timestamp() < second.timestamp()

    def time_at(self, time_s: float) -> datetime | None:
        start = self.clock and in_zone(self.clock, self._zone_name, self.second_pass)
        after_s = round(self.clock_offset_s + time_s, 3)
        return start and local_time(start.timestamp() + after_s, self.camera.timezone)

    def zone_on(self, camera: Camera) -> str | None:
        """Its own zone once it has moved to that camera: one that the user gave goes with it."""
        differs = camera.id != self.camera.id and camera.timezone != self.camera.timezone
        taken = self.camera.timezone if differs and not self.camera.timezone_assumed else None
        return self.timezone or taken

    @property
    def _zone_name(self) -> str:
        return self.timezone or self.camera.timezone


VideoName = str | Path | Video  # a path, a file name, an id or the record itself
