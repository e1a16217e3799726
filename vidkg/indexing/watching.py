"""Feeding a camera's stored footage to the event detectors."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import TypeVar

import numpy as np

from vidkg.core.boxes import travel
from vidkg.core.records import Track
from vidkg.events.event import Event
from vidkg.events.flow import Flow, Survey
from vidkg.events.observation import Observation
from vidkg.events.paths import CONTEXT_S, TrackedVideo
from vidkg.events.visibility import assess_visibility
from vidkg.graph.ontology import superclasses
from vidkg.indexing.corrected_events import Review
from vidkg.indexing.footage import Footage, SeenObject
from vidkg.indexing.layout import Layout, Setup, by_view, layout_of
from vidkg.storage.files import fingerprint

Record = TypeVar("Record", Flow, Survey)

SETTLED_SIZES = 0.5
UNDATED_PAUSE_S = 3600.0  # undated videos share a clock, but nothing runs from one into the next


@dataclass(frozen=True, eq=False)
class Watched:
    """One video under observation. Tracks and objects share their indices."""

    footage: Footage
    objects: list[SeenObject]
    observation: Observation

    @property
    def from_s(self) -> float:
        """What comes earlier is in another file too, and is told there."""
        return self.footage.share.from_s

    def own(self, events: Sequence[Event]) -> list[Event]:
        """Each event belongs to the video in which it starts.

        Those that someone has judged are left out: the confirmed ones are in `review`.
        """
        until_s = min(self.footage.share.until_s, self.footage.video.duration_s)
        return self.review.unjudged([e for e in events if self.from_s <= e.start_s < until_s])

    @cached_property
    def review(self) -> Review:
        return Review(self.footage.video, [seen.track for seen in self.objects])

    def class_of(self, track: int) -> str:
        seen = self.objects[track]
        return seen.concept if seen.corrected else self.observation.riders.class_of(track)


class CameraWatch:
    """Keeps one video in memory at a time."""

    def __init__(self, footage: Sequence[Footage], setup: Setup) -> None:
        self.setup = setup
        self.thresholds_stamp = fingerprint(setup.thresholds)  # slow to write out for each video
        self.watched = lru_cache(1)(self._watched)
        views = by_view(footage)
        self._layouts = {name: layout_of(view, setup) for name, view in views.items()}
        self._days: defaultdict[tuple[str, date | None], list[Footage]] = defaultdict(list)
        for each in footage:
            self._days[_day(each)].append(each)
        self._flows: dict[tuple[str, date | None], tuple[Flow, dict[str, float]]] = {}
        self._inputs: dict[str, str] = {}

    def layout(self, footage: Footage) -> Layout:
        return self._layouts[footage.view]

    def inputs(self, footage: Footage) -> str:
        """Changes whenever the tracks that the detectors get for this video do."""
        key = footage.video.id
        if key not in self._inputs:
            settled = self._settled(footage)
            visitors = sorted((k, s) for k, s in footage.visitors().items() if k not in settled)
            limits = self.setup.thresholds.camera
            self._inputs[key] = fingerprint(footage.inputs, visitors, limits)
        return self._inputs[key]

    def flow(self, footage: Footage) -> Flow:
        """What its view's day teaches, on this video's clock."""
        day = _day(footage)
        if day not in self._flows:
            self._flows[day] = self._learn(self._days[day])
        flow, starts_s = self._flows[day]
        flow = flow.from_time(starts_s[footage.video.id])
        return flow if footage.video.time_trusted else _within(flow, footage.video.duration_s)

    def _watched(self, footage: Footage) -> Watched:
        video, analysis, limits = footage.video, footage.analysis(), self.setup.thresholds
        objects, settled = footage.objects(), self._settled(footage)
        cast = TrackedVideo(
            [_since_before(o.track) if o.track.key in settled else o.whole for o in objects],
            [superclasses(each.concept) for each in objects],
            assess_visibility(analysis, video.duration_s, limits.camera),
            video.width / video.height,
        )
        layout = self.layout(footage)
        observation = Observation(
            cast, limits, layout.zones, layout.calibration, analysis.still_blobs
        )
        return Watched(footage, objects, observation)

    def _settled(self, footage: Footage) -> set[str]:
        """The objects from earlier files that have stood still for a while and do so throughout.

        Nothing of theirs starts here, so this file need not be derived again as their tracks grow.
        """
        if not footage.visitors():
            return set()

        def find() -> list[str]:
            return [
                key
                for key in footage.visitors()
                if travel(np.vstack([t.boxes_xyxy for t in footage.lead_up(key, CONTEXT_S)]))
                < SETTLED_SIZES
            ]

        return set(footage.remembered("settled", footage.lead_up_stamp(CONTEXT_S), find))

    def _learn(self, day: list[Footage]) -> tuple[Flow, dict[str, float]]:
        first, limits = day[0], self.setup.thresholds.flow
        starts_s, clock_s = {}, 0.0
        for each in day:
            start, origin = each.video.started_at, first.video.started_at
            dated = each.video.time_trusted and start and origin
            starts_s[each.video.id] = (
                (start - origin).total_seconds() if dated and start and origin else clock_s
            )
            clock_s += each.video.duration_s + UNDATED_PAUSE_S
        zones = [zone for zone in self.layout(first).zones if zone.flow]

        def learn() -> Flow:
            surveys = [(starts_s[each.video.id], self._survey(each)) for each in day]
            return Flow.learn(surveys, zones, first.video.width / first.video.height, limits)

        # By what the surveys hold, which most corrections leave as it was.
        stamps = [(starts_s[each.video.id], self._survey_stamp(each)) for each in day]
        inputs = stamps, zones, limits
        return _remembered(first, Flow, inputs, learn), starts_s

    def _survey_stamp(self, footage: Footage) -> object:
        def digest() -> str:
            arrays = map(np.asarray, vars(self._survey(footage)).values())
            return fingerprint([sha256(each.tobytes()).hexdigest() for each in arrays])

        return footage.remembered("survey stamp", self.inputs(footage), digest)

    def _survey(self, footage: Footage) -> Survey:
        def survey() -> Survey:
            return self.watched(footage).observation.survey()

        return _remembered(footage, Survey, self.inputs(footage), survey)


def flow_stamp(flow: Flow) -> str:
    return fingerprint([np.asarray(value).tolist() for value in vars(flow).values()])


def _day(footage: Footage) -> tuple[str, date | None]:
    start = footage.video.started_at if footage.video.time_trusted else None
    return footage.view, start and start.date()


def _within(flow: Flow, duration_s: float) -> Flow:
    reversals = flow.reversals.copy()
    reversals[:, 1:] = reversals[:, 1:].clip(0, duration_s)
    return replace(flow, reversals=reversals[reversals[:, 2] > reversals[:, 1]])


def _since_before(track: Track) -> Track:
    times_s = np.r_[-CONTEXT_S, track.times_s]
    return replace(
        track, times_s=times_s, boxes_xyxy=np.vstack([track.boxes_xyxy[:1], track.boxes_xyxy])
    )


def _remembered(
    footage: Footage, kind: type[Record], inputs: object, make: Callable[[], Record]
) -> Record:
    """A record of arrays, through the cache."""

    def packed() -> str:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **vars(make()))
        return base64.b64encode(buffer.getvalue()).decode()

    arrays = np.load(
        io.BytesIO(base64.b64decode(footage.remembered(kind.__name__, inputs, packed)))
    )
    return kind(**{each.name: arrays[each.name][()] for each in fields(kind)})
