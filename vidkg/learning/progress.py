"""What training tells its caller while it runs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


class Steps:
    """Logs each step. For more, override `begin` and `advance`."""

    def begin(self, step: str, total: float) -> None:
        log.info(step)

    def advance(self, amount: float) -> None: ...

    @contextmanager
    def part(self, size: float) -> Iterator[Callable[[float], None]]:
        """Work that comes to exactly `size`, however much of it is skipped or done twice."""
        left = size

        def advance(amount: float) -> None:
            nonlocal left
            self.advance(min(amount, left))
            left -= min(amount, left)

        try:
            yield advance
        finally:
            advance(size)
