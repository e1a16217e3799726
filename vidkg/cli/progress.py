"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import time
from pathlib import Path
from typing import Self

from rich import progress as widgets
from rich.console import Console
from rich.table import Column

from vidkg.cli.output import tell
from vidkg.ingest.report import Progress
from vidkg.learning.progress import Steps
from vidkg.reports.lengths import length
from vidkg.storage.files import printable

LOG_EVERY_S = 30.0
SPEED_WINDOW_S = 600.0  # long, since busy and quiet footage take turns


class Bar:
    """It shows only on a terminal, and leaves nothing behind."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        name = Column(max_width=40, no_wrap=True)
        self._bar = widgets.Progress(
            widgets.TextColumn("{task.description}", markup=False, table_column=name),
            widgets.BarColumn(),
            widgets.TaskProgressColumn(),
            widgets.TimeRemainingColumn(),
            widgets.TextColumn("left"),
            console=console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=SPEED_WINDOW_S,
            disable=not console.is_interactive,
        )
        self._task = self._bar.add_task("", total=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()


class IngestBar(Bar, Progress):
    def __init__(self) -> None:
        super().__init__()
        self._total_bytes = 0.0
        self._logged_s = -LOG_EVERY_S

    def expect(self, size_bytes: float) -> None:
        self._total_bytes += size_bytes
        self._bar.tasks[0].total = self._total_bytes  # update() would forget the speed

    def analysing(self, path: Path) -> None:
        name = "".join(filter(str.isprintable, printable(path.name)))
        self._bar.update(self._task, description=name)
        self._bar.start()  # not earlier, when the models may be showing their download
        if self._bar.disable and time.monotonic() - self._logged_s >= LOG_EVERY_S:
            self._logged_s, task = time.monotonic(), self._bar.tasks[0]
            left = f", about {length(task.time_remaining)} left" if task.time_remaining else ""
            tell(f"Analysing {name}: {task.percentage:.0f}% of all done{left}")

    def advance(self, size_bytes: float) -> None:
        self._bar.advance(self._task, size_bytes)

    def failed(self, message: str) -> None:
        tell(f"error: {message}")


class StepsBar(Bar, Steps):
    def begin(self, step: str, total: float) -> None:
        self._bar.reset(self._task, description=step, total=total)
        self._bar.start()
        if self._bar.disable:
            tell(step)

    def advance(self, amount: float) -> None:
        self._bar.advance(self._task, amount)
