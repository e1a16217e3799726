"""What a user may say about an ingest."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self, TypedDict

from vidkg.core.times import parse_time, parse_time_or_age, parse_timezone
from vidkg.errors import VidkgError
from vidkg.ingest.patterns import name_pattern
from vidkg.storage.catalogue import checked_name

EFFORTS = ("fast", "standard", "thorough")
FPS_RANGE = (0.001, 1000.0)
AUTO = "auto"
DAMAGED = {"skip": 0, "analyse": 1}


class IngestKeywords(TypedDict, total=False):
    """The fields of `IngestOptions`, as keyword arguments."""

    camera: str | None
    start: datetime | str | None
    timezone: str | None
    effort: str | None
    detector: str | None
    encoder: str | None
    device: str
    jobs: int | None
    fps: float | None
    rotate: int | str | None
    damaged: str | None
    name_pattern: str | None
    since: datetime | str | None
    cluster: str | None


@dataclass(frozen=True)
class IngestOptions:
    """None means: as before for a video that the library knows, and the default for a new one."""

    camera: str | None = None
    start: datetime | str | None = None
    timezone: str | None = None
    effort: str | None = None
    detector: str | None = None
    encoder: str | None = None
    device: str = "cpu"
    jobs: int | None = None
    fps: float | None = None  # in place of the file's own timing; 0 goes back to that
    rotate: int | str | None = None  # degrees clockwise, in place of its flag; or "auto"
    damaged: str | None = None  # "analyse" or "skip" the frames that depend on lost data
    name_pattern: str | None = None
    since: datetime | str | None = None  # new files whose names are earlier are left out
    cluster: str | None = None  # the address of a Dask scheduler

    def checked(self) -> Self:
        effort = self.effort and self.effort.lower()
        damaged = self.damaged and self.damaged.lower().replace("yze", "yse")
        if effort not in (None, *EFFORTS):
            raise VidkgError(f"{self.effort!r} is not an effort; use {', '.join(EFFORTS)}")
        if self.jobs is not None and self.jobs < 1:
            raise VidkgError("--jobs must be 1 or more")
        if self.fps and not FPS_RANGE[0] <= self.fps <= FPS_RANGE[1]:
            raise VidkgError("--fps must lie between {:g} and {:g}".format(*FPS_RANGE))
        if damaged not in (None, *DAMAGED):
            raise VidkgError(f"--damaged cannot be {self.damaged!r}; give {' or '.join(DAMAGED)}")
        if self.name_pattern is not None:
            name_pattern(self.name_pattern)
        return replace(
            self,
            effort=effort,
            damaged=damaged,
            rotate=None if self.rotate is None else _rotation(self.rotate),
            since=parse_time_or_age(self.since) if isinstance(self.since, str) else self.since,
            camera=None if self.camera is None else checked_name(self.camera),
            start=parse_time(self.start) if isinstance(self.start, str) else self.start,
            timezone=None if self.timezone is None else parse_timezone(self.timezone),
        )


def _rotation(given: int | str) -> int | str:
    text = str(given).strip().lower().removesuffix("°")
    if text == AUTO:
        return AUTO
    if text.removeprefix("-") not in ("0", "90", "180", "270"):
        raise VidkgError(f"--rotate cannot be {text[:20]!r}; give 0, 90, 180, 270 or auto")
    return int(text) % 360
