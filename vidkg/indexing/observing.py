"""Showing the detectors each video with what lies around it, so that no event hangs on a cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Protocol

import numpy as np

from vidkg.core.boxes import travel
from vidkg.core.places import Layout
from vidkg.core.records import Floats, Signals, Track
from vidkg.core.times import Interval
from vidkg.events.event import Event, Thresholds, participants
from vidkg.events.flow import Flow
from vidkg.events.motion import Motion
from vidkg.events.observation import Observation
from vidkg.events.paths import HISTORY_S, Paths, TrackedVideo
from vidkg.events.perspective import TRACKS_FITTED, size_samples
from vidkg.events.registry import Scope, detect
from vidkg.events.stops import SAME_PLACE_SIZES, CongestionThresholds
from vidkg.events.visibility import CameraThresholds, assess_visibility
from vidkg.graph.ontology import superclasses
from vidkg.indexing.corrected_events import Review, some_points
from vidkg.indexing.footage import CONTEXT_S, Footage, Neighbour, SeenObject
from vidkg.indexing.lone_riders import MACHINES, as_machines
from vidkg.storage.files import fingerprint


class ViewKnowledge(Protocol):
    """What the other videos of a view tell about one of them."""

    def layout(self, footage: Footage) -> Layout: ...
    def horizon_y(self, footage: Footage) -> float: ...
    def flow(self, footage: Footage) -> Flow: ...


@dataclass(eq=False)
class LastingEvent:
    """An event that may run through many files, or its piece in one."""

    kind: str
    is_crowd: bool
    start_s: float
    end_s: float
    members: dict[str, float]  # each object's confidence, by its name
    zones: list[str]
    points_xy: list[list[float]]
    began_earlier: bool = False
    latest: list["LastingEvent"] = field(default_factory=list, repr=False)  # pieces that may go on

    def leads_to(self, piece: "LastingEvent") -> bool:
        shared = not self.is_crowd or not self.members.keys().isdisjoint(piece.members)
        return self.kind == piece.kind and shared

    def absorb(self, other: "LastingEvent") -> None:
        self.start_s, self.end_s = min(self.start_s, other.start_s), max(self.end_s, other.end_s)
        self.members = self.members | other.members
        self.zones = sorted({*self.zones, *other.zones})
        self.began_earlier |= other.began_earlier
        self.latest += other.latest


@dataclass(frozen=True, eq=False)
class Observed:
    """One video under observation. An event's roles are indices into `names`."""

    footage: Footage
    objects: list[SeenObject]  # its own, which come first among the tracks
    observation: Observation
    names: list[str]
    confidences: list[float]

    @classmethod
    def of(
        cls, footage: Footage, own: list[SeenObject], objects: list[SeenObject], seen: Observation
    ) -> "Observed":
        """`objects` has one for each track."""
        tracks = zip(objects, seen.video.tracks, strict=True)
        confidences = [1.0 if each.certain else track.confidence for each, track in tracks]
        return cls(footage, own, seen, [each.name for each in objects], confidences)

    def own(self, events: Sequence[Event]) -> list[Event]:
        """Returns those that start in this video, less those that someone has judged."""
        from_s, until_s = self.footage.counted
        own = [event for event in events if from_s <= round(event.start_s, 3) < until_s]
        return self.review.unjudged(own)

    @cached_property
    def review(self) -> Review:
        return Review(self.footage.video, [seen.track for seen in self.objects])

    def class_of(self, track: int) -> str:
        seen = self.objects[track]
        is_settled = seen.corrected or seen.concept == "Cyclist"  # whether or not it moves
        return seen.concept if is_settled else self.observation.class_of(track)

    def event_of(self, lasting: LastingEvent) -> Event:
        """Members that only later files show are added to `names`."""
        numbers = {name: number for number, name in reversed([*enumerate(self.names)])}
        for name in [name for name in lasting.members if name not in numbers]:
            numbers[name] = len(self.names)
            self.names.append(name)
            self.confidences.append(lasting.members[name])
        roles = participants(*(numbers[name] for name in lasting.members))
        points_xy, zones = np.reshape(lasting.points_xy, (-1, 2)), tuple(lasting.zones)
        return Event(lasting.kind, lasting.start_s, lasting.end_s, roles, points_xy, zones=zones)


class Observer:
    """Observes some videos of one camera, of which it keeps a few in memory."""

    def __init__(self, limits: Thresholds, view: ViewKnowledge, videos_in_memory: int) -> None:
        self.limits, self.view = limits, view
        self.limits_stamp = fingerprint(limits.by_name())  # slow to write out for each video
        self.observed = lru_cache(videos_in_memory)(self._observed)
        self.doubtful = lru_cache(1)(self._doubtful)
        self.inputs, self.lasting = cache(self._inputs), cache(self._lasting)
        self._pieces, self._edges = cache(self._find_pieces), cache(self._find_edges)

    def size_samples(self, footage: Footage) -> Floats:
        """Returns what the objects that begin in a video tell about perspective."""
        first = [seen for seen in footage.objects() if seen.begins_here][:TRACKS_FITTED]
        video = self._tracked(footage, first, [seen.whole for seen in first])
        return size_samples(Motion.sample(Paths.within(video)))

    def recast(self, footage: Footage) -> Any:
        """Returns the class of each rider that is stated as its machine, or the reverse."""

        def find() -> dict[str, str]:
            observed, swaps = self.observed(footage), [set(pair) for pair in MACHINES.items()]
            stated = ((seen, observed.class_of(at)) for at, seen in enumerate(observed.objects))
            return {seen.name: own for seen, own in stated if {seen.concept, own} in swaps}

        return footage.remembered("recast", self.inputs(footage), find)

    def reach(self, footage: Footage) -> Interval:
        """Returns the POSIX time of all the files on which a video's facts depend."""
        earlier = [seam.footage for seam in [footage.previous] if seam]
        used = (n.footage for each in (*earlier, *self.lasting(footage)[1]) for n in each.around)
        return footage.reach.hull(*(each.reach for each in used))

    def _inputs(self, footage: Footage) -> str:
        """Changes whenever what the detectors get for this video does."""
        settled = self._settled(footage)
        visitors = sorted((k, s) for k, s in footage.visitors().items() if k not in settled)
        around = [
            (each.offset_s, each.shares_view, self._edges(each.footage)[each.offset_s < 0])
            for each in footage.around
        ]
        horizon_y = self._edges(footage)[2] and self.view.horizon_y(footage)
        limits = self.limits[CameraThresholds]
        return fingerprint(footage.inputs, visitors, around, limits, horizon_y)

    def _find_edges(self, footage: Footage) -> Any:
        """Stamps of what the files before and after see of a video, and whether it has objects."""

        def stamps() -> object:
            objects = [*footage.objects(), *footage.objects(doubtful=True)]
            stamp = footage.stored.stamp(footage.video.id)
            edges = (Interval(at_s, at_s).widened(CONTEXT_S) for at_s in footage.counted)
            seen = (
                [(o.name, o.concept, o.doubtful, o.certain) for o in _during(objects, edge)]
                for edge in edges
            )
            return [*(fingerprint(stamp, footage.share, each) for each in seen), bool(objects)]

        return footage.remembered("edges", footage.inputs, stamps)

    def _observed(self, footage: Footage) -> Observed:
        own, objects, tracks = self._in_and_around(footage, doubtful=False)
        video = self._tracked(footage, objects, tracks)
        video = as_machines(replace(video, horizon_y=self.view.horizon_y(footage)))
        layout, blobs = self.view.layout(footage), footage.analysis().still_blobs
        flow, queues = partial(self.view.flow, footage), partial(self._queues, footage)
        observation = Observation(video, self.limits, layout, blobs, flow, queues)
        return Observed.of(footage, own, objects, observation)

    def _doubtful(self, footage: Footage) -> Observed:
        """Its doubtful objects by themselves, so that they bear on nothing else."""
        own, objects, tracks = self._in_and_around(footage, doubtful=True)
        sure, lineages = self.observed(footage).observation, _lineages(objects)
        video = as_machines(replace(sure.video, tracks=tracks, lineages=lineages))
        return Observed.of(footage, own, objects, replace(sure, video=video))

    def _in_and_around(
        self, footage: Footage, doubtful: bool
    ) -> tuple[list[SeenObject], list[SeenObject], list[Track]]:
        """Returns a video's objects, then those with the ones of the files beside it, and the
        tracks of all on its clock.
        """
        own, settled = footage.objects(doubtful), self._settled(footage)
        near = Interval(0.0, footage.video.duration_s).widened(CONTEXT_S)
        tracks = [o.part(near) if o.track.key in settled else o.whole for o in own]
        objects, met = list(own), {seen.first_place for seen in own if seen.spans_files}
        for other, offset_s, shares_view in footage.around:
            window = near.shifted(-offset_s)
            is_beside = shares_view and other != footage
            for seen in _during(other.objects(doubtful), window) if is_beside else ():
                if seen.first_place not in met:
                    met.add(seen.first_place)
                    objects.append(seen)
                    track = seen.part(window)
                    tracks.append(replace(track, times_s=track.times_s + offset_s))
        return own, objects, tracks

    def _queues(self, footage: Footage) -> list[Event]:
        queues = (each for each in self.lasting(footage)[0] if each.kind == "Congestion")
        return list(map(self.observed(footage).event_of, queues))

    def _tracked(
        self, footage: Footage, objects: list[SeenObject], tracks: list[Track]
    ) -> TrackedVideo:
        video, around = footage.video, footage.around
        own = footage.analysis()
        beside = (_beside(footage, each) for each in around if each.footage != footage)
        signals = [own.signals, *beside]
        analysis = replace(own, signals=Signals.joined(signals))
        return TrackedVideo(
            tracks,
            _lineages(objects),
            assess_visibility(analysis, video.duration_s, self.limits[CameraThresholds]),
            video.width / video.height,
            Interval(around[0].offset_s, around[-1].offset_s + around[-1].footage.video.duration_s),
        )

    def _settled(self, footage: Footage) -> set[str]:
        """The objects from earlier files that have long stood in one place, and do so throughout.

        Nothing of theirs starts here, so this file need not be derived again as their tracks grow.
        """
        if not footage.visitors():
            return set()

        def find() -> list[str]:
            paths = {key: footage.lead_up(key, HISTORY_S) for key in footage.visitors()}
            return [key for key, boxes in paths.items() if travel(boxes) < SAME_PLACE_SIZES]

        return set(footage.remembered("settled", footage.lead_up_stamp(HISTORY_S), find))

    def pieces(self, footage: Footage, *scopes: Scope) -> list[LastingEvent]:
        """Returns the parts of lasting events that lie in a video."""
        has_reversal = Scope.TRAFFIC in scopes and len(self.view.flow(footage).reversals)
        wanted = (scope for scope in scopes if scope != Scope.TRAFFIC or has_reversal)
        rows = (row for scope in wanted for row in self._pieces(footage, scope))
        return [LastingEvent(*row) for row in rows]

    def _find_pieces(self, footage: Footage, scope: Scope) -> Any:
        def find() -> Iterator[object]:
            observed, counted = self.observed(footage), footage.counted
            for event in detect(observed.observation, scope):
                if counted.overlaps(event.start_s, event.end_s):
                    members = {observed.names[t]: observed.confidences[t] for t in event.tracks}
                    (zones,) = observed.observation.zones_of([event])
                    times_s = counted.within(Interval(event.start_s, event.end_s))
                    points_xy = some_points(event).tolist()
                    yield event.kind, scope == Scope.CROWD, *times_s, members, zones, points_xy

        flow = scope == Scope.TRAFFIC and self.view.flow(footage).digest()
        inputs = self.inputs(footage), self.limits_stamp, self.view.layout(footage).zones, flow
        return footage.remembered(scope.name, inputs, lambda: list(find()))

    def _lasting(self, footage: Footage) -> tuple[list[LastingEvent], list[Footage]]:
        """Joins a video's pieces with later ones, on its clock. Returns the files looked at too.

        It goes on while an event that began here does, or a vehicle of its own may be queueing.
        """
        longest_s = footage.video.duration_s + self.limits[CongestionThresholds].longest_wait_s
        needed_s, own_end_s = min(footage.objects_end_s, longest_s), footage.counted.end_s
        events: list[LastingEvent] = []
        if footage.previous:
            self._join(events, *footage.previous[:2])
            events = [replace(each, began_earlier=True) for each in events if each.latest]
        files, offset_s = [footage], 0.0
        self._join(events, footage, offset_s)
        while seam := files[-1].next:
            own = (each for each in events if not each.began_earlier and each.start_s < own_end_s)
            goes_on = any(each.latest for each in own)
            if (offset_s := offset_s + seam.offset_s) >= needed_s and not goes_on:
                break
            files.append(seam.footage)
            self._join(events, seam.footage, offset_s)
        return [each for each in events if each.members or each.kind != "Contraflow"], files

    def _join(self, events: list[LastingEvent], footage: Footage, offset_s: float) -> None:
        """Adds the pieces in the next file to the events that they continue."""
        ends = [(end, event) for event in events for end in event.latest]
        for event in events:
            event.latest = []
        from_s, until_s = footage.counted
        for piece in self.pieces(footage, Scope.CROWD, Scope.TRAFFIC, Scope.CAMERA):
            times_s = piece.start_s + offset_s, piece.end_s + offset_s
            new = replace(piece, start_s=times_s[0], end_s=times_s[1])
            new.latest = [piece] * (piece.end_s >= until_s)
            continued = [e for end, e in ends if piece.start_s <= from_s and end.leads_to(piece)]
            events.append(new)
            first, *others = [each for each in events if each in continued or each is new]
            for other in others:
                first.absorb(other)
                events.remove(other)
            ends = [(end, first if event in others else event) for end, event in ends]


def _lineages(objects: list[SeenObject]) -> list[tuple[str, ...]]:
    return [superclasses(each.concept) for each in objects]


def _during(objects: list[SeenObject], time: Interval) -> list[SeenObject]:
    return [seen for seen in objects if time.overlaps(seen.track.start_s, seen.track.end_s)]


def _beside(footage: Footage, other: Neighbour) -> Signals:
    """The seconds of a neighbour's signals that lie just before or after a video, on its clock."""
    signals, own = other.footage.analysis().signals, Interval(0.0, footage.video.duration_s)
    times_s = signals.times_s + other.offset_s
    away_s = np.maximum(own.start_s - times_s, times_s - own.end_s)
    kept = ((times_s < own.start_s) | (times_s >= own.end_s)) & (away_s <= CONTEXT_S)
    columns = vars(signals) | {"times_s": times_s}
    return Signals(**{name: each[kept] for name, each in columns.items()})
