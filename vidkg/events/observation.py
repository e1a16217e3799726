"""One video as the detectors see it. Each table is made once, when a detector first needs it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vidkg.core.places import Layout, Line, Zone
from vidkg.core.records import Flags, StillBlob
from vidkg.core.times import Interval
from vidkg.events import passages
from vidkg.events.event import Event, Thresholds, participants
from vidkg.events.flow import Flow, Survey, survey
from vidkg.events.motion import Motion
from vidkg.events.paths import Paths, TrackedVideo
from vidkg.events.riders import Riders
from vidkg.events.speeds import GroundMotion


@dataclass(frozen=True, eq=False)
class Observation:
    video: TrackedVideo
    limits: Thresholds
    layout: Layout
    still_blobs: Sequence[StillBlob]
    flow: Callable[[], Flow]  # which the view's other videos help to tell
    queues: Callable[[], Sequence[Event]]  # congestion, followed into later files
    _passages: dict[Line | Zone, list[Event]] = field(default_factory=dict, init=False)

    @cached_property
    def paths(self) -> Paths:
        return Paths.within(self.video)

    @cached_property
    def motion(self) -> Motion:
        return Motion.sample(self.paths)

    @cached_property
    def riders(self) -> Riders:
        return Riders.of(self.paths)

    @cached_property
    def on_foot(self) -> Flags:
        riding = self.riders.riding(self.motion, "Vehicle", "Animal")
        return self.motion.are("Person") & ~riding & ~self.motion.are("Cyclist", "Motorcyclist")

    @cached_property
    def cycling(self) -> Flags:
        alone = np.isin(self.motion.track, [*self._lone_bicycles])
        return self.riders.riding(self.motion, "Bicycle") | alone

    def class_of(self, track: int) -> str:
        """Returns the class under which a track is stated and counted."""
        return "Cyclist" if track in self._lone_bicycles else self.riders.class_of(track)

    @cached_property
    def _lone_bicycles(self) -> set[int]:
        """Those that travel, and so have a rider, though no track is the rider's."""
        if not self.video.are("Bicycle").any():
            return set()
        moving = self.motion.track[self.motion.are("Bicycle") & self.motion.travels]
        ridden = {ride.tracks[1] for ride in self.riders.rides}
        return set(moving.tolist()) - ridden - self.riders.pushed

    @cached_property
    def ground(self) -> GroundMotion:
        assert self.layout.calibration
        return GroundMotion.of(self.motion, self.layout.calibration)

    def survey(self, counted: Interval) -> Survey:
        return survey(self.motion, self.on_foot, self.cycling, counted)

    def speeds_kmh(self) -> dict[int, float]:
        return self.ground.typical_speeds_kmh() if self.layout.calibration else {}

    def passages(self, place: Line | Zone) -> list[Event]:
        """The crossings of a line or the visits to a zone, with each road user once."""
        if place not in self._passages:
            limits = self.limits[passages.PassageThresholds]
            if isinstance(place, Line):
                found = passages.find_crossings(self.paths, place, limits)
            else:
                found = passages.find_visits(self.paths, place, limits)
            for gap in self.video.visibility.out_of_sight(place):
                found = [event for event in found if not gap.start_s <= event.start_s < gap.end_s]
            self._passages[place] = self.riders.once_each(found)
        return self._passages[place]

    def zones_of(self, events: Sequence[Event]) -> list[list[str]]:
        """Returns the names of the zones that each event touches."""
        found = [list(event.zones) for event in events]
        if self.layout.zones and events:
            spots = [np.empty((0, 2)) if e.points_xy is None else e.points_xy for e in events]
            owners = np.repeat(np.arange(len(events)), [len(each) for each in spots])
            points_xy = np.concatenate(spots)
            for zone in self.layout.zones:
                for owner in np.unique(owners[zone.contains(points_xy)]):
                    found[owner] += [zone.name] * (zone.name not in found[owner])
        return found

    def with_riders(self, events: Sequence[Event]) -> list[Event]:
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
