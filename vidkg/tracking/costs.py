"""Processor time by stage, for `ingest --profile`."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from vidkg.models.runtime import network_time_s


def _spent_s() -> float:
    return time.thread_time() + network_time_s()


class Costs:
    def __init__(self) -> None:
        self._entries: list[tuple[str, float]] = []  # appending needs no lock

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started_s = _spent_s()
        yield
        self._entries.append((stage, _spent_s() - started_s))

    def totals_s(self) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for stage, seconds in self._entries:
            totals.update({stage: seconds})
        return dict(totals)
