"""Where spans are analysed. All else in an ingest is the same on one machine and on a cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from vidkg.graph.ontology import load_vocabulary
from vidkg.ingest.recipe import Recipe
from vidkg.media import Span, VideoInfo
from vidkg.perception.span import analyse_span
from vidkg.records import SpanResult

Advance = Callable[[float], None]  # told the seconds done; it may raise to abandon the span


class Workers(NamedTuple):
    slots: int  # spans that run at the same time
    analyse: Callable[[VideoInfo, Span, Recipe, Advance], Future[SpanResult]]


@contextmanager
def local_workers(slots: int) -> Iterator[Workers]:
    def analyse(
        info: VideoInfo, span: Span, recipe: Recipe, advance: Advance
    ) -> Future[SpanResult]:
        return pool.submit(analyse_span, info, span, recipe.settings, load_vocabulary(), advance)

    with ThreadPoolExecutor(slots) as pool:
        yield Workers(slots, analyse)
