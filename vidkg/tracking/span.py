"""The costly step: from one span of a file to its tracklets, shots and signals."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

import cv2
from threadpoolctl import threadpool_limits

from vidkg.core.records import SpanResult, Vocabulary
from vidkg.media import Span, VideoInfo
from vidkg.models import load_detector
from vidkg.models.runtime import core_count
from vidkg.tracking.settings import Settings

if TYPE_CHECKING:
    from vidkg.tracking.tracker import Tracker


def analyse_span(
    info: VideoInfo,
    span: Span,
    settings: Settings,
    vocabulary: Vocabulary,
    progress: Callable[[float], None] | None = None,
    tracker: "Tracker | None" = None,
) -> SpanResult:
    """`progress` is told the seconds done since its last call, and may raise to abandon it."""
    _keep_libraries_to_one_thread()
    pool = ThreadPoolExecutor(core_count())
    try:
        pool.submit(load_detector(settings.models).load)
        # Slow to import, so it loads beside the model, and never in a process that only delegates.
        from vidkg.tracking.stages import SpanJob

        job = SpanJob(info, span, settings, vocabulary, pool, tracker)
        return job.run(progress or (lambda _: None))
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _keep_libraries_to_one_thread() -> None:
    """Our own threads fill the cores, and those of BLAS would spin beside them."""
    cv2.setNumThreads(1)
    threadpool_limits(1, "blas")
