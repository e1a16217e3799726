"""Who rides what, so that a road user is counted once."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vidkg.core.arrays import length
from vidkg.core.boxes import share_inside
from vidkg.core.records import Flags
from vidkg.events.event import Event, participants
from vidkg.events.motion import TICK_S, Motion
from vidkg.events.pairs import Pairs
from vidkg.events.paths import Paths, TrackedVideo

MOUNTS = ("Bicycle", "Motorcycle", "Horse")
RIDERS = {"Bicycle": "Cyclist", "Motorcycle": "Motorcyclist"}  # by machine
MIN_SHARE = 0.5  # of the time in which both are seen
MIN_TRAVEL_SIZES = 1.0
PUSHING_SPEED = 1.2  # heights a second; someone slower, with feet on the ground, walks beside it
SLACK_S = 2.0  # rider and machine are tracked apart, so their tracks and events never quite align


@dataclass(frozen=True, eq=False)
class Riders:
    video: TrackedVideo
    rides: list[Event]
    pushes: list[Event]  # a pedestrian with a bicycle, as if it were a ride

    @classmethod
    def of(cls, paths: Paths) -> "Riders":
        video = paths.video
        if not video.are("Person").any():
            return cls(video, [], [])
        motion = Motion.sample(paths, video.are("Person", "MotorVehicle", *MOUNTS))
        astride, beside = _with_mounts(motion)
        rides = _best_for_each_moment([*astride, *_inside(motion)])
        return cls(video, rides, [each for each in beside if _is_push(video, each, rides)])

    @cached_property
    def pushed(self) -> set[int]:
        """The bicycles that a pedestrian takes along."""
        return {push.tracks[1] for push in self.pushes}

    def class_of(self, track: int) -> str:
        """Returns the track's class. A machine that is seen says best what kind of rider it has."""
        return self._mounted.get(track) or self.video.lineages[track][0]

    def riding(self, paths: Paths, *mounts: str) -> Flags:
        """The rows of people while they ride. Most of a track stands for the whole of it.

        A cyclist or a motorcyclist rides throughout, whether or not the machine is seen.
        """
        wanted = self.video.are(*mounts)
        seen = paths.during(
            (ride.tracks[0], *self._extent_s(ride)) for ride in self.rides if wanted[ride.tracks[1]]
        )
        kinds = [kind for machine, kind in RIDERS.items() if {machine, "Vehicle"} & set(mounts)]
        riders = self.video.are(*kinds)
        riders[[track for track, kind in self._mounted.items() if kind not in kinds]] = False
        return np.asarray(seen | riders[paths.track])

    @cached_property
    def _mounted(self) -> dict[int, str]:
        return {
            ride.tracks[0]: kind
            for ride in sorted(self.rides, key=lambda ride: ride.duration_s)
            for machine, kind in RIDERS.items()
            if machine in self.video.lineages[ride.tracks[1]]
        }

    def once_each(self, events: list[Event]) -> list[Event]:
        """Whoever rides or pushes a bicycle stands for it, and any other machine for its riders."""
        if not self.rides and not self.pushes:
            return events
        by_track = defaultdict(list)
        for event in events:
            by_track[event.tracks[0]].append(event)
        bicycle = self.video.are("Bicycle")
        for ride in (*self.rides, *self.pushes):
            rider, mount = ride.tracks
            kept, dropped = (rider, mount) if bicycle[mount] else (mount, rider)
            start_s, end_s = self._extent_s(ride, dropped)
            shared = [e for e in by_track[dropped] if e.start_s <= end_s and e.end_s >= start_s]
            for event in shared:
                by_track[dropped].remove(event)
                if not any(_same(event, other) for other in by_track[kept]):
                    by_track[kept].append(replace(event, roles=participants(kept)))
        return [event for own in by_track.values() for event in own]

    def _extent_s(self, ride: Event, track: int | None = None) -> tuple[float, float]:
        """A person who never clearly walks was riding also where the machine was not tracked."""
        own = self.video.tracks[ride.tracks[0] if track is None else track]
        slack_s = max(SLACK_S, 2 * ride.duration_s)
        start_s = own.start_s if ride.start_s - own.start_s <= slack_s else ride.start_s
        end_s = own.end_s if own.end_s - ride.end_s <= slack_s else ride.end_s
        return start_s - TICK_S, end_s + TICK_S


def _with_mounts(motion: Motion) -> tuple[list[Event], list[Event]]:
    """The spells in which people travel astride a mount, and those in which they walk by it."""
    pairs = Pairs.nearest(motion, motion.are(*MOUNTS), motion.are("Person"), count=3)
    mount, person = motion.boxes_xyxy[pairs.a], motion.boxes_xyxy[pairs.b]
    width, height = (mount[:, 2:] - mount[:, :2]).T
    over = np.abs(motion.feet_xy[pairs.b, 0] - motion.feet_xy[pairs.a, 0]) < 0.5 * width
    lift = (mount[:, 3] - person[:, 3]) / np.maximum(height, 1e-6)
    tall = (person[:, 3] - person[:, 1]) / np.maximum(height, 1e-6)
    seated = over & (lift > -0.15) & (lift < 0.8) & (person[:, 1] < mount[:, 1] + 0.1 * height)
    astride, beside, riders = list[Event](), list[Event](), motion.video.are(*RIDERS.values())
    for spell in pairs.where(seated & (tall > 0.5) & (tall < 3)).spells(2 * TICK_S):
        ride = Pairs(motion, spell.b, spell.a)
        bottoms = motion.boxes_xyxy[ride.b, 3] - motion.boxes_xyxy[ride.a, 3]
        off_ground = np.median(bottoms / motion.size[ride.a]) > 0.04
        carried = off_ground or np.median(motion.speed[ride.a]) > PUSHING_SPEED
        if _travel_together(ride):
            (astride if carried or riders[ride.tracks[0]] else beside).append(ride.event("Riding"))
    return astride, beside


def _is_push(video: TrackedVideo, walk: Event, rides: list[Event]) -> bool:
    """Whether someone stays beside a bicycle that nobody rides."""
    person, mount = (video.tracks[track] for track in walk.tracks)
    both_seen_s = min(person.end_s, mount.end_s) - max(person.start_s, mount.start_s)
    return (
        "Bicycle" in video.lineages[walk.tracks[1]]
        and mount.concept != RIDERS["Bicycle"]  # one track for both is taken for its bicycle
        and walk.duration_s >= MIN_SHARE * both_seen_s
        and not any({*ride.tracks} & {*walk.tracks} and ride.overlap_s(walk) > 0 for ride in rides)
    )


def _inside(motion: Motion) -> list[Event]:
    """Drivers and passengers, seen through a window for nearly all of their track."""
    vehicles = motion.are("MotorVehicle") & ~motion.are(*MOUNTS)
    pairs = Pairs.nearest(motion, motion.are("Person"), vehicles, count=3)
    person, vehicle = motion.boxes_xyxy[pairs.a], motion.boxes_xyxy[pairs.b]
    within = (share_inside(person, vehicle) > 0.9) & (person[:, 3] < vehicle[:, 3])
    found = []
    for spell in pairs.where(within).spells(2 * TICK_S):
        ride, own = spell.event("Riding"), motion.video.tracks[spell.tracks[0]]
        if ride.duration_s >= 0.7 * (own.end_s - own.start_s) and _travel_together(spell):
            found.append(ride)
    return found


def _travel_together(spell: Pairs) -> bool:
    motion = spell.motion
    if not motion.steady[spell.a].all():  # a camera that follows them hides their motion
        return len(spell.a) * TICK_S >= 1.0
    moves = [motion.feet_xy[rows] - motion.feet_xy[rows[0]] for rows in (spell.a, spell.b)]
    ours, theirs = (move * (motion.video.aspect, 1) for move in moves)
    far = int(length(theirs).argmax())
    travel = float(length(theirs[far]))
    enough = travel >= MIN_TRAVEL_SIZES * motion.size[spell.a].min() / 2
    return bool(enough and length(ours[far] - theirs[far]) < travel / 2)


def _best_for_each_moment(rides: list[Event]) -> list[Event]:
    """Nobody rides two things at once: the longer ride wins."""
    kept: defaultdict[int, list[Event]] = defaultdict(list)
    for ride in sorted(rides, key=lambda ride: -ride.duration_s):
        own = kept[ride.tracks[0]]
        if all(ride.overlap_s(other) < MIN_SHARE * ride.duration_s for other in own):
            own.append(ride)
    return [ride for own in kept.values() for ride in own]


def _same(event: Event, other: Event) -> bool:
    alike = (event.kind, event.places, event.facts) == (other.kind, other.places, other.facts)
    return alike and event.overlap_s(other) > -SLACK_S
