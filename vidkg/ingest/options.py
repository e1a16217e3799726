"""What a user may say about an ingest."""

import os
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from vidkg.errors import VidkgError
from vidkg.storage.catalogue import checked_name
from vidkg.times import parse_time, parse_timezone

EFFORTS = ("fast", "standard", "thorough")
MAX_DEFAULT_JOBS = 8  # each span in progress holds its own frames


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
    cluster: str | None = None  # the address of a Dask scheduler

    def checked(self) -> Self:
        if self.effort not in (None, *EFFORTS):
            raise VidkgError(f"{self.effort!r} is not an effort; use {', '.join(EFFORTS)}")
        if self.jobs is not None and self.jobs < 1:
            raise VidkgError("--jobs must be 1 or more")
        return replace(
            self,
            camera=None if self.camera is None else checked_name(self.camera),
            start=parse_time(self.start) if isinstance(self.start, str) else self.start,
            timezone=None if self.timezone is None else parse_timezone(self.timezone),
        )

    @property
    def job_count(self) -> int:
        """A span spreads over several cores by itself, and a second fills its pauses."""
        return self.jobs or min(MAX_DEFAULT_JOBS, max(2, cores() // 2))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
