"""All the detectors, run over one video. Each intermediate table is made once, when needed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations

import numpy as np

from vidkg.core.places import Calibration, Line, Zone
from vidkg.core.records import Flags, Gap, StillBlob
from vidkg.events import passages, people, relations, road_use, speeds, stops
from vidkg.events.event import Event, NotAssessed, participants
from vidkg.events.flow import Flow, Survey
from vidkg.events.left_objects import find_left_objects
from vidkg.events.motion import Motion
from vidkg.events.paths import Paths, TrackedVideo
from vidkg.events.riders import Riders
from vidkg.events.thresholds import Thresholds
from vidkg.events.turns import find_turns

NEED_THE_VIEW = (
    *("WrongWay", "Contraflow", "OnCarriageway", "Speeding", "NearMiss"),
    *("LineCrossing", "ZoneVisit", "Movement"),
)
NEED_A_STEADY_CAMERA = (
    *("Stop", "Congestion", "Turn", "Loitering", "Running", "Meeting", "Gathering", "LeftObject"),
    *("Following", "Overtaking", *NEED_THE_VIEW),
)


@dataclass(frozen=True, eq=False)
class Observation:
    video: TrackedVideo
    limits: Thresholds = field(default_factory=Thresholds)
    zones: Sequence[Zone] = ()
    calibration: Calibration | None = None
    still_blobs: Sequence[StillBlob] = ()

    @cached_property
    def paths(self) -> Paths:
        return Paths.of(self.video)

    @cached_property
    def riders(self) -> Riders:
        return Riders.of(self.paths)

    def survey(self) -> Survey:
        return Survey.of(self._motion, self._on_foot)

    def conduct(self) -> list[Event]:
        """The events that this video alone decides."""
        motion, on_foot, limits = self._motion, self._on_foot, self.limits
        queues = stops.find_congestion(motion, limits.congestion)
        gatherings = people.find_gatherings(motion, on_foot, limits.gathering)
        found = [
            *self.video.visibility.events,
            *queues,
            *stops.find_stops(motion, queues, limits.stop),
            *find_turns(motion, limits.turn),
            *people.find_loitering(motion, on_foot, limits.loitering),
            *gatherings,
            *people.find_meetings(motion, on_foot, gatherings, limits.meeting),
            *find_left_objects(motion, self.still_blobs, limits.left_object),
        ]
        if self._ground:
            users = self._on_foot | motion.are("Vehicle")
            found += speeds.find_speeding(self._ground, self._speed_limits_kmh(), limits.speeding)
            found += speeds.find_near_misses(self._ground, users, limits.near_miss)
        return self._with_riders(found)

    def against_the_usual(self, flow: Flow) -> list[Event]:
        """The events that are judged by what the view's other tracks do."""
        motion, on_foot, limits = self._motion, self._on_foot, self.limits
        cycling = self.riders.riding(motion, "Bicycle")
        found = [
            *people.find_running(motion, on_foot, flow.usual_pace, limits.running),
            *road_use.find_wrong_way(motion, flow, self.zones, limits.wrong_way),
            *road_use.find_on_carriageway(
                motion, on_foot, cycling, flow, self.zones, limits.carriageway
            ),
        ]
        return self._with_riders(found)

    def relations(self) -> list[Event]:
        motion, limits = self._motion, self.limits.relation
        bound = [*self.riders.rides, *relations.find_carrying(motion, limits)]
        return [
            *bound,
            *relations.find_nearness(motion, bound, limits),
            *relations.find_following(motion, self._on_foot, limits),
            *relations.find_overtaking(motion, limits),
        ]

    def speeds_kmh(self) -> dict[int, float]:
        return self._ground.typical_speeds_kmh() if self._ground else {}

    def passages(self, shape: Line | Zone) -> list[Event]:
        """The crossings of a line or the visits to a zone, with each road user once."""
        if isinstance(shape, Line):
            found = passages.find_crossings(self.paths, shape, self.limits.passage)
        else:
            found = passages.find_visits(self.paths, shape, self.limits.passage)
        for gap in self.video.visibility.out_of_sight(shape):
            found = [event for event in found if not gap.start_s <= event.start_s < gap.end_s]
        return self.riders.once_each(found)

    def visits_and_movements(self) -> list[Event]:
        visits = [self.passages(zone) for zone in self.zones]
        movements = [passages.find_movements(*pair) for pair in permutations(visits, 2)]
        return [event for events in (*visits, *movements) for event in events]

    def not_assessed(self, flow: Flow) -> Iterator[NotAssessed]:
        visibility = self.video.visibility
        whole = Gap(0.0, visibility.duration_s, "")
        for gap in visibility.lapses:
            yield NotAssessed(NEED_A_STEADY_CAMERA, gap.start_s, gap.end_s, gap.reason)
        for gap in visibility.out_of_sight():
            yield NotAssessed(NEED_THE_VIEW, gap.start_s, gap.end_s, gap.reason)
        if not visibility.periods:
            return
        unjudged: defaultdict[str, list[str]] = defaultdict(list)
        if not flow.carriageway.any() and not flow.one_way.any():
            unjudged["too few vehicles to learn the flow"] += ["WrongWay", "Contraflow"]
        if not flow.carriageway.any() and not any(zone.is_a("Carriageway") for zone in self.zones):
            unjudged["too few vehicles to learn the flow"].append("OnCarriageway")
        if not self.calibration:
            unjudged["the view is not calibrated"] += ["Speeding", "NearMiss"]
        elif not self.limits.speeding.limit_kmh and not any(z.speed_limit_kmh for z in self.zones):
            unjudged["no speed limit is set"].append("Speeding")
        for reason, kinds in unjudged.items():
            yield NotAssessed(tuple(kinds), whole.start_s, whole.end_s, reason)

    @cached_property
    def _motion(self) -> Motion:
        return Motion.sample(self.paths)

    @cached_property
    def _on_foot(self) -> Flags:
        return self._motion.are("Person") & ~self.riders.riding(self._motion, "Vehicle", "Animal")

    @cached_property
    def _ground(self) -> speeds.GroundMotion | None:
        return speeds.GroundMotion.of(self._motion, self.calibration) if self.calibration else None

    def _speed_limits_kmh(self) -> np.ndarray:
        """A zone's limit replaces the view's. Where zones overlap, the lowest holds."""
        points_xy = self._motion.view_xy
        zoned = np.full(len(points_xy), np.inf)
        for zone in self.zones:
            if zone.speed_limit_kmh:
                zoned = np.minimum(
                    zoned, np.where(zone.contains(points_xy), zone.speed_limit_kmh, np.inf)
                )
        return np.where(np.isfinite(zoned), zoned, self.limits.speeding.limit_kmh or np.inf)

    def _with_riders(self, events: list[Event]) -> list[Event]:
        """Whoever rides a vehicle takes part in what it does."""
        rides_on = defaultdict(list)
        for ride in self.riders.rides:
            rides_on[ride.tracks[1]].append(ride)
        found = []
        for event in events:
            rides = (ride for track in event.tracks for ride in rides_on.get(track, ()))
            riders = sorted({ride.tracks[0] for ride in rides if ride.overlap_s(event) >= 0})
            found.append(replace(event, roles=(*event.roles, *participants(*riders))))
        return found
