"""Training's progress on stderr: a bar on a terminal, and a line for each step in a log."""

from vidkg.cli.output import tell
from vidkg.cli.progress import Bar
from vidkg.learning.progress import Steps


class StepsBar(Bar, Steps):
    def begin(self, step: str, total: float) -> None:
        self._bar.reset(self._task, description=step, total=total)
        self._bar.start()
        if self._bar.disable:
            tell(step)

    def advance(self, amount: float) -> None:
        self._bar.advance(self._task, amount)
