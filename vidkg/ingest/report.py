"""What an ingest tells its caller, while it runs and afterwards."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from vidkg.storage.entries import Video


class Progress:
    """Does nothing; override what you need. Work is measured in bytes of video.

    `advance` is called from the threads that do the work.
    """

    def expect(self, size_bytes: float) -> None:
        """The work ahead grows, or with a negative size shrinks, by this much."""

    def analysing(self, path: Path) -> None: ...

    def advance(self, size_bytes: float) -> None: ...

    def failed(self, message: str) -> None: ...


@dataclass
class IngestReport:
    indexed: list[Video] = field(default_factory=list)
    updated: list[Video] = field(default_factory=list)  # a new camera, time or path; same analysis
    unchanged: list[Video] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)  # one line each, which names the file
    passed_over: list[Path] = field(default_factory=list)  # in folders: pictures, text, proxies
    too_old: list[Path] = field(default_factory=list)  # left out by `since`
    removed_before: list[Path] = field(default_factory=list)  # left out until they are named
    # Files whose pictures sent them to another camera, each with the one that its path suggested
    redirected: dict[Path, str] = field(default_factory=dict)
    worker_cpu_s: float = 0.0  # spent in another process of this machine
    cost_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # by stage

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began_s = time.perf_counter()
        try:
            yield
        finally:
            self.cost_s[stage] += time.perf_counter() - began_s
