"""Training's progress on stderr: a bar on a terminal, and a line for each step in a log."""

from typing import Self

from rich import progress as widgets
from rich.console import Console

from vidkg.cli.output import tell
from vidkg.learning.progress import Steps


class StepsBar(Steps):
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = widgets.Progress(
            widgets.TextColumn("{task.description}", markup=False),
            widgets.BarColumn(),
            widgets.TaskProgressColumn(),
            widgets.TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not console.is_interactive,
        )
        self._task = self._bar.add_task("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, step: str, total: float) -> None:
        self._bar.reset(self._task, description=step, total=total)
        self._bar.start()
        if self._bar.disable:
            tell(step)

    def advance(self, amount: float) -> None:
        self._bar.advance(self._task, amount)
