"""The costly step: from one span of a file to its tracklets, shots and signals."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise

import cv2
import numpy as np

from vidkg.media import Span, VideoInfo
from vidkg.models import ModelChoice, load_detector, load_encoder
from vidkg.models.runtime import core_count
from vidkg.perception import tracklets
from vidkg.perception.anchors import Anchor, AnchorPlanner
from vidkg.perception.keyframes import KeyframePicker
from vidkg.perception.motion import MotionStage
from vidkg.perception.naming import Namer
from vidkg.perception.samples import Sample
from vidkg.perception.sightings import Sighting, Spotter
from vidkg.perception.signals import SignalLog
from vidkg.perception.tracker import Tracker, Trail
from vidkg.perception.windows import SpanReader, Window
from vidkg.records import Analysis, Floats, Image, Shot, SpanResult, Tracklet, Vocabulary

VERSION = 1


@dataclass(frozen=True)
class Effort:
    sample_interval_s: float
    anchor_interval_s: float  # while something moves; halved where that is not enough
    detector_pixels: int  # for the whole picture


EFFORTS = {
    "fast": Effort(0.11, 2.0, 280_000),
    "standard": Effort(0.06, 1.0, 420_000),
    "thorough": Effort(0.06, 0.4, 700_000),
}


@dataclass(frozen=True)
class Settings:
    models: ModelChoice = field(default_factory=ModelChoice)
    effort: str = "standard"


@dataclass(frozen=True, eq=False)
class _Planned:
    window: Window
    samples: list[Sample]  # the window's, after the last one of the window before in its shot
    anchors: list[Anchor]
    background: Image | None


def analyse_span(
    info: VideoInfo,
    span: Span,
    settings: Settings,
    vocabulary: Vocabulary,
    progress: Callable[[float], None] | None = None,
) -> SpanResult:
    cv2.setNumThreads(1)  # our own threads fill the cores
    pool = ThreadPoolExecutor(core_count())
    try:
        return _SpanJob(info, span, settings, vocabulary, pool).run(progress or (lambda _: None))
    finally:
        pool.shutdown(cancel_futures=True)


class _SpanJob:
    def __init__(
        self,
        info: VideoInfo,
        span: Span,
        settings: Settings,
        vocabulary: Vocabulary,
        pool: ThreadPoolExecutor,
    ) -> None:
        effort = EFFORTS[settings.effort]
        self._span, self._vocabulary, self._pool = span, vocabulary, pool
        self._reader = SpanReader(info, span, effort.sample_interval_s)
        self._spotter = Spotter(load_detector(settings.models), vocabulary, effort.detector_pixels)
        self._namer = Namer(load_encoder(settings.models), vocabulary)
        self._planner = AnchorPlanner(self._spot, effort.anchor_interval_s)
        self._motion, self._tracker = MotionStage(), Tracker()
        self._signals, self._keyframes = SignalLog(), KeyframePicker()
        self._shots: list[Shot] = []
        self._finished: list[Future[tuple[Tracklet, bytes] | None]] = []
        self._costs_s: list[tuple[str, float]] = []

    def run(self, progress: Callable[[float], None]) -> SpanResult:
        """The detector works on one window while the next is decoded and the last is tracked."""
        windows, planned, done_s = iter(self._reader), None, self._span.start_s
        while True:
            with self._timed("decode"):
                window = next(windows, None)
            upcoming = self._plan(window, planned) if window else None
            if planned:
                self._track(planned)
                progress(planned.window.end_s - done_s)
                done_s = planned.window.end_s
            if upcoming is None:
                progress(self._span.end_s - done_s)
                return self._result()
            with self._timed("track"):
                anchors = self._planner.refined(
                    upcoming.samples, upcoming.anchors, self._tracker.boxes
                )
            planned = replace(upcoming, anchors=anchors)

    def _plan(self, window: Window, before: _Planned | None) -> _Planned:
        before = None if window.opening else before
        tracked = self._tracker.boxes if before else np.empty((0, 4))
        with self._timed("motion"):
            if window.opening:
                self._motion.end_background(window.start_s)
            fixed = self._motion.analyse(window.samples, tracked)
            background = self._motion.background
            self._signals.add(window.samples)
            self._keyframes.consider(window.samples, before is None, background)
        self._shots.append(Shot(window.start_s, window.end_s, not fixed, window.opening or "start"))
        samples = before.samples[-1:] + window.samples if before else window.samples
        first = before.anchors[-1] if before else None
        anchors = self._planner.regular(samples, first, window.closes, tracked)
        return _Planned(window, samples, anchors, background)

    def _track(self, planned: _Planned) -> None:
        samples, anchors = planned.samples, planned.anchors
        with self._timed("track"):
            if planned.window.opening:
                self._tracker.advance(samples[:1], anchors[0], planned.background)
            for start, end in pairwise(anchors):
                self._tracker.advance(samples[start.index : end.index + 1], end, planned.background)
            if planned.window.closes:
                self._tracker.end_all()
        for trail in self._tracker.take_ended():
            self._finished.append(self._pool.submit(self._finish, trail))

    def _spot(self, sample: Sample, region: Floats) -> Future[list[Sighting]]:
        def spot() -> list[Sighting]:
            with self._timed("detect"):
                return self._spotter(sample, region)

        return self._pool.submit(spot)

    def _finish(self, trail: Trail) -> tuple[Tracklet, bytes] | None:
        with self._timed("name"):
            tracklet = tracklets.finish(trail, self._vocabulary, self._namer)
        assert trail.best
        return (tracklet, trail.best.thumbnail()) if tracklet else None

    def _result(self) -> SpanResult:
        self._motion.end_background(self._span.end_s)
        finished = {done[0].key: done for future in self._finished if (done := future.result())}
        if self._reader.next_opening:
            self._shots.append(
                Shot(self._span.end_s, self._span.end_s, False, self._reader.next_opening)
            )
        analysis = Analysis(
            frame_times_s=np.array(self._reader.frame_times_s),
            shots=tuple(self._shots),
            gaps=tuple(self._reader.gaps),
            tracklets=tuple(
                sorted((t for t, _ in finished.values()), key=lambda t: (t.times_s[0], t.key))
            ),
            keyframes=tuple(self._keyframes.keyframes),
            backgrounds=tuple(self._motion.backgrounds),
            still_blobs=tuple(self._motion.still.finished),
            signals=self._signals.signals(),
        )
        thumbnails = self._keyframes.thumbnails | {key: jpeg for key, (_, jpeg) in finished.items()}
        cost_s: Counter[str] = Counter()
        for stage, seconds in self._costs_s:
            cost_s.update({stage: seconds})
        return SpanResult(analysis, thumbnails, cost_s=dict(cost_s))

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started_s = time.thread_time()
        yield
        self._costs_s.append((stage, time.thread_time() - started_s))
