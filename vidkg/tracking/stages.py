"""The stages of perception, run over one span a window at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vidkg.core.records import (
    Analysis,
    Embedding,
    Image,
    Shot,
    SpanResult,
    Tracklet,
    Vocabulary,
)
from vidkg.media import Span, VideoInfo, encode_jpeg
from vidkg.models import load_detector, load_encoder
from vidkg.tracking import tracklets
from vidkg.tracking.best_view import BestView
from vidkg.tracking.costs import Costs
from vidkg.tracking.detections import Detection, DetectorPass, Request
from vidkg.tracking.embedding import scene_look
from vidkg.tracking.naming import SecondOpinion
from vidkg.tracking.portraits import Portrait, portray, sketch
from vidkg.tracking.schedule import DetectorFrame, DetectorSchedule, InView
from vidkg.tracking.settings import EFFORTS, Settings
from vidkg.tracking.stitching import likely_objects
from vidkg.tracking.tracker import FlowTracker, OpenTrack, Tracker
from vidkg.vision.motion import MotionStage
from vidkg.vision.samples import Sample
from vidkg.vision.shots import KeyframePicker
from vidkg.vision.signals import SignalLog
from vidkg.vision.windows import SpanReader, Window


@dataclass(frozen=True, eq=False)
class _Planned:
    window: Window
    samples: list[Sample]  # the window's, after the last one of the window before in its shot
    anchors: list[DetectorFrame]
    background: Image | None


class SpanJob:
    def __init__(
        self,
        info: VideoInfo,
        span: Span,
        settings: Settings,
        vocabulary: Vocabulary,
        pool: ThreadPoolExecutor,
        tracker: Tracker | None = None,
    ) -> None:
        effort = EFFORTS[settings.effort]
        self._span, self._vocabulary, self._pool = span, vocabulary, pool
        self._reader = SpanReader(info, span, effort.sample_interval_s)
        detector = load_detector(settings.models)
        self._detector_pass = DetectorPass(detector, vocabulary)
        self._encoder, self._duration_s = load_encoder(settings.models), info.duration_s
        self._namer = SecondOpinion(self._encoder, vocabulary)
        self._planner = DetectorSchedule(self._detect, effort, 1 / info.fps)
        self._motion, self._tracker = MotionStage(), tracker or FlowTracker()
        self._signals, self._keyframes = SignalLog(), KeyframePicker()
        self._shots: list[Shot] = []
        self._finished: list[Future[tuple[Tracklet, BestView] | None]] = []
        self._scenes: dict[str, Future[tuple[bytes, Embedding]]] = {}
        self._costs = Costs()

    def run(self, progress: Callable[[float], None]) -> SpanResult:
        """The detector works on one window while the next is decoded and the last is tracked."""
        windows, planned, done_s = iter(self._reader), None, self._span.start_s
        window = self._decode(windows)
        while True:
            upcoming = self._plan(window, planned) if window else None
            if planned:
                self._track(planned)
                progress(planned.window.end_s - done_s)
                done_s = planned.window.end_s
            if upcoming is None:
                progress(self._span.end_s - done_s)
                return self._result()
            planned, coming = upcoming, self._pool.submit(self._decode, windows)
            with self._costs.of("track"):
                anchors = self._planner.refined(planned.samples, planned.anchors)
            planned = replace(planned, anchors=anchors)
            for index in set(range(len(planned.samples))) - {anchor.index for anchor in anchors}:
                planned.samples[index].let_frame_go()
            window = coming.result()

    def _decode(self, windows: Iterator[Window]) -> Window | None:
        with self._costs.of("decode"):
            return next(windows, None)

    def _plan(self, window: Window, before: _Planned | None) -> _Planned:
        before = None if window.opening else before
        tracked = self._tracker.tracked if before else InView()
        with self._costs.of("motion"):
            if window.opening:
                self._motion.end_background(window.start_s)
            fixed = self._motion.analyse(window.samples, tracked.boxes)
            background = self._motion.background
            self._signals.add(window.samples)
            if keyframe := self._keyframes.consider(window.samples, before is None, background):
                self._scenes[keyframe[0]] = self._pool.submit(self._portray_scene, keyframe[1])
        self._shots.append(Shot(window.start_s, window.end_s, not fixed, window.opening or "start"))
        samples = before.samples[-1:] + window.samples if before else window.samples
        first = before.anchors[-1] if before else None
        anchors = self._planner.regular(samples, first, window.closes, tracked)
        return _Planned(window, samples, anchors, background)

    def _track(self, planned: _Planned) -> None:
        samples, anchors = planned.samples, planned.anchors
        with self._costs.of("track"):
            if planned.window.opening:
                self._tracker.advance(samples[:1], anchors[0], planned.background)
            for start, end in pairwise(anchors):
                self._tracker.advance(samples[start.index : end.index + 1], end, planned.background)
            if planned.window.closes:
                self._tracker.end_all()
        for track in self._tracker.take_ended():
            self._finished.append(self._pool.submit(self._finish, track))

    def _detect(self, sample: Sample, request: Request) -> Future[list[Detection]]:
        def detect() -> list[Detection]:
            with self._costs.of("detect"):
                return self._detector_pass(sample, request)

        return self._pool.submit(detect)

    def _finish(self, track: OpenTrack) -> tuple[Tracklet, BestView] | None:
        with self._costs.of("track"):
            tracklet = tracklets.finish(track, self._detector_pass.concepts)
        return (tracklet, track.best) if tracklet and track.best else None

    def _portraits(self) -> list[Portrait]:
        finished = [done for future in self._finished if (done := future.result())]
        found = {tracklet.key: tracklet for tracklet, _ in finished}
        views = {tracklet.key: view for tracklet, view in finished}
        edges_s = (self._span.start_s, self._span.end_s)
        seams_s = [edge_s for edge_s in edges_s if 0 < edge_s < self._duration_s]
        with self._costs.of("track"):
            objects = likely_objects(list(found.values()), self._shots, seams_s, self._vocabulary)
        painted = self._pool.map(
            lambda track: portray(track, views, self._encoder, self._namer, self._costs), objects
        )
        portraits = {portrait.tracklet.key: portrait for some in painted for portrait in some}
        return [portraits.get(key) or sketch(found[key], views[key]) for key in found]

    def _portray_scene(self, picture: Image) -> tuple[bytes, Embedding]:
        with self._costs.of("embed"):
            return encode_jpeg(picture), scene_look(self._encoder, picture)

    def _result(self) -> SpanResult:
        end_s = self._span.end_s
        scenes = {key: future.result() for key, future in self._scenes.items()}
        portraits = {portrait.tracklet.key: portrait for portrait in self._portraits()}
        self._motion.end_background(end_s)
        if self._reader.next_opening:
            self._shots.append(Shot(end_s, end_s, False, self._reader.next_opening))
        analysis = Analysis(
            frame_times_s=np.array(self._reader.frame_times_s),
            shots=tuple(self._shots),
            gaps=tuple(self._reader.gaps),
            tracklets=tuple(portrait.tracklet for portrait in portraits.values()),
            keyframes=tuple(self._keyframes.keyframes),
            backgrounds=tuple(self._motion.backgrounds),
            still_blobs=tuple(self._motion.still.finished),
            signals=self._signals.signals(),
        )
        return SpanResult(
            analysis,
            thumbnails={key: jpeg for key, (jpeg, _) in scenes.items()}
            | {key: portrait.thumbnail for key, portrait in portraits.items()},
            masks={key: portrait.mask for key, portrait in portraits.items() if portrait.mask},
            looks={key: look for key, (_, look) in scenes.items()}
            | {key: portrait.look for key, portrait in portraits.items() if portrait.look},
            cost_s=self._costs.totals_s(),
        )
