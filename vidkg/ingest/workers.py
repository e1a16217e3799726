"""Where spans are analysed. All else in an ingest is the same on one machine and on a cluster."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from vidkg import media
from vidkg.graph.ontology import load_vocabulary
from vidkg.ingest.recipe import Recipe
from vidkg.ingest.worker import borrowed_worker
from vidkg.media import Span, VideoInfo
from vidkg.models.runtime import core_count
from vidkg.perception.span import analyse_span
from vidkg.records import SpanResult

MAX_DEFAULT_JOBS = 8  # each span in progress holds its own frames

Advance = Callable[[float], None]  # told the seconds done; it may raise to abandon the span


class Workers(NamedTuple):
    slots: int  # spans that run at the same time
    analyse: Callable[[VideoInfo, Span, Recipe, Advance], Future[SpanResult]]
    probe: Callable[..., VideoInfo] = media.probe
    cpu_s: Callable[[], float] = float  # spent on this machine, outside this process
    release: Callable[[], None] = lambda: None  # of their memory on this machine


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    """A span spreads over several cores by itself, and a second fills its pauses."""
    slots = jobs or min(MAX_DEFAULT_JOBS, max(2, core_count() // 2))

    def analyse(
        info: VideoInfo, span: Span, recipe: Recipe, advance: Advance
    ) -> Future[SpanResult]:
        given = info, span, recipe.settings, load_vocabulary()
        return pool.submit(lambda: worker.call(analyse_span, *given, tell=advance))

    with ThreadPoolExecutor(slots) as pool, borrowed_worker() as worker:
        probe = partial(worker.call, media.probe)
        yield Workers(
            slots, analyse, probe, partial(worker.call, time.process_time), worker.release
        )
