"""Every event detector, with what it needs and its thresholds. A new one is added here alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import Any

from vidkg.events import (
    flow,
    left_objects,
    passages,
    people,
    relations,
    road_use,
    speeds,
    stops,
    turns,
    visibility,
)
from vidkg.events.event import Event, NotAssessed, Thresholds
from vidkg.events.observation import Observation


class Need(Flag):
    """Where one is not met, the detector's classes are stated as not assessed."""

    NOTHING = 0
    STEADY_CAMERA = auto()
    VIEW = auto()  # it is known where in the view the picture lies
    DIRECTION = auto()  # of the usual traffic
    CARRIAGEWAY = auto()
    CALIBRATION = auto()
    SPEED_LIMIT = auto()


class Scope(Enum):
    """What a detector's events are about, which decides when they have to be found again."""

    CONDUCT = auto()  # what some objects do
    UNUSUAL = auto()  # that, measured against the day's flow
    RELATION = auto()
    PASSAGE = auto()
    # These last, and are joined from file to file.
    CROWD = auto()  # while some members stay
    TRAFFIC = auto()  # while the day's flow says so, if any object takes part
    CAMERA = auto()


@dataclass(frozen=True)
class Detector:
    name: str  # of its group of thresholds
    limits: object  # their defaults
    kinds: tuple[str, ...]  # the classes, with those below them, that its needs bear on
    scope: Scope
    find: Callable[[Observation, Any], Sequence[Event]]
    needs: Need = Need.STEADY_CAMERA


def _meetings(seen: Observation, limits: people.MeetingThresholds) -> list[Event]:
    of_crowds = seen.limits[people.GatheringThresholds]
    crowds = people.find_gatherings(seen.motion, seen.on_foot, of_crowds)
    return people.find_meetings(seen.motion, seen.on_foot, crowds, limits)


def _relations(seen: Observation, limits: relations.RelationThresholds) -> list[Event]:
    bound = [*seen.riders.rides, *relations.find_carrying(seen.motion, limits)]
    return [
        *bound,
        *relations.find_nearness(seen.motion, bound, limits),
        *relations.find_following(seen.motion, seen.on_foot, limits),
        *relations.find_overtaking(seen.motion, limits),
    ]


def _against_the_flow(seen: Observation, kind: str) -> list[Event]:
    limits = seen.limits[road_use.WrongWayThresholds]
    found = road_use.find_wrong_way(seen.motion, seen.flow(), seen.layout.zones, limits)
    return [event for event in found if event.kind == kind]


def _movements(seen: Observation, _: object) -> list[Event]:
    """Crossings and visits come from `Observation.passages`, so that each place is found alone."""
    return passages.find_movements(e for place in seen.layout.places for e in seen.passages(place))


_IN_VIEW = Need.STEADY_CAMERA | Need.VIEW

# fmt: off
DETECTORS = (
    Detector("stop", stops.StopThresholds(), ("Stop",), Scope.CONDUCT,
        lambda seen, limits: stops.find_stops(seen.motion, seen.queues(), limits)),
    Detector("congestion", stops.CongestionThresholds(), ("Congestion",), Scope.CROWD,
        lambda seen, limits: stops.find_congestion(seen.motion, limits)),
    Detector("turn", turns.TurnThresholds(), ("Turn",), Scope.CONDUCT,
        lambda seen, limits: turns.find_turns(seen.motion, limits)),
    Detector("loitering", people.LoiteringThresholds(), ("Loitering",), Scope.CONDUCT,
        lambda seen, limits: people.find_loitering(seen.motion, seen.on_foot, limits)),
    Detector("running", people.RunningThresholds(), ("Running",), Scope.UNUSUAL,
        lambda seen, limits: people.find_running(
            seen.motion, seen.on_foot, seen.flow().usual_pace, limits)),
    Detector("meeting", people.MeetingThresholds(), ("Meeting",), Scope.CONDUCT, _meetings),
    Detector("gathering", people.GatheringThresholds(), ("Gathering",), Scope.CROWD,
        lambda seen, limits: people.find_gatherings(seen.motion, seen.on_foot, limits)),
    Detector("left_object", left_objects.LeftObjectThresholds(), ("LeftObject",), Scope.CONDUCT,
        lambda seen, limits: left_objects.find_left_objects(seen.motion, seen.still_blobs, limits)),
    Detector("relation", relations.RelationThresholds(), ("Following", "Overtaking"),
        Scope.RELATION, _relations),
    Detector("wrong_way", road_use.WrongWayThresholds(), ("WrongWay",), Scope.UNUSUAL,
        lambda seen, _: _against_the_flow(seen, "WrongWay"), _IN_VIEW | Need.DIRECTION),
    Detector("flow", flow.FlowThresholds(), ("Contraflow",), Scope.TRAFFIC,
        lambda seen, _: _against_the_flow(seen, "Contraflow"), _IN_VIEW | Need.DIRECTION),
    Detector("carriageway", road_use.CarriagewayThresholds(), ("OnCarriageway",), Scope.UNUSUAL,
        lambda seen, limits: road_use.find_on_carriageway(
            seen.motion, seen.on_foot, seen.cycling, seen.flow(), seen.layout.zones, limits),
        _IN_VIEW | Need.CARRIAGEWAY),
    Detector("speeding", speeds.SpeedingThresholds(), ("Speeding",), Scope.CONDUCT,
        lambda seen, limits: speeds.find_speeding(seen.ground, seen.layout.zones, limits),
        _IN_VIEW | Need.CALIBRATION | Need.SPEED_LIMIT),
    Detector("near_miss", speeds.NearMissThresholds(), ("NearMiss",), Scope.CONDUCT,
        lambda seen, limits: speeds.find_near_misses(
            seen.ground, seen.on_foot | seen.motion.are("Vehicle"), limits),
        _IN_VIEW | Need.CALIBRATION),
    Detector("passage", passages.PassageThresholds(), ("LineCrossing", "ZoneVisit", "Movement"),
        Scope.PASSAGE, _movements, _IN_VIEW),
    Detector("camera", visibility.CameraThresholds(), (), Scope.CAMERA,
        lambda seen, _: seen.video.visibility.events, Need.NOTHING),
)
# fmt: on
DEFAULT_THRESHOLDS = Thresholds({detector.name: detector.limits for detector in DETECTORS})


def detect(seen: Observation, *scopes: Scope) -> list[Event]:
    """Runs the detectors of these scopes over a video and its surroundings."""
    found: list[Event] = []
    for detector in DETECTORS:
        can_measure = seen.layout.calibration or Need.CALIBRATION not in detector.needs
        if detector.scope in scopes and can_measure:
            events = detector.find(seen, seen.limits.groups[detector.name])
            is_plain = detector.scope in (Scope.RELATION, Scope.PASSAGE)
            found += events if is_plain else seen.with_riders(events)
    return found


def not_assessed(seen: Observation) -> Iterator[NotAssessed]:
    """Yields the stretches of a video in which the needs of some detectors are not met."""
    sight, zones = seen.video.visibility, seen.layout.zones
    for need, gaps in (Need.STEADY_CAMERA, sight.lapses), (Need.VIEW, sight.out_of_sight()):
        kinds = tuple(kind for each in DETECTORS if need in each.needs for kind in each.kinds)
        yield from (NotAssessed(kinds, *gap) for gap in gaps)
    has_road = seen.flow().has_carriageway or any(zone.is_a("Carriageway") for zone in zones)
    limits_kmh = (
        seen.limits[speeds.SpeedingThresholds].limit_kmh,
        *(z.speed_limit_kmh for z in zones),
    )
    checks = (
        (Need.DIRECTION, seen.flow().has_direction, "too few vehicles to learn the flow"),
        (Need.CARRIAGEWAY, has_road, "too few vehicles to learn the flow"),
        (Need.CALIBRATION, seen.layout.calibration, "the view is not calibrated"),
        (Need.SPEED_LIMIT, any(limits_kmh), "no speed limit is set"),
    )
    by_reason = defaultdict[str, tuple[str, ...]](tuple)
    for detector in DETECTORS if sight.periods else ():
        for reason in [why for need, met, why in checks if need in detector.needs and not met][:1]:
            by_reason[reason] += detector.kinds
    yield from (NotAssessed(kinds, 0.0, sight.duration_s, why) for why, kinds in by_reason.items())
