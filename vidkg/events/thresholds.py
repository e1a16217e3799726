"""Every detector's thresholds together, and their names for users, such as "stop.min_s"."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from math import isfinite

from vidkg.errors import VidkgError
from vidkg.events.flow import FlowThresholds
from vidkg.events.left_objects import LeftObjectThresholds
from vidkg.events.passages import PassageThresholds
from vidkg.events.people import (
    GatheringThresholds,
    LoiteringThresholds,
    MeetingThresholds,
    RunningThresholds,
)
from vidkg.events.relations import RelationThresholds
from vidkg.events.road_use import CarriagewayThresholds, WrongWayThresholds
from vidkg.events.speeds import NearMissThresholds, SpeedingThresholds
from vidkg.events.stops import CongestionThresholds, StopThresholds
from vidkg.events.turns import TurnThresholds
from vidkg.events.visibility import CameraThresholds

MAX_VALUE = 1e6


@dataclass(frozen=True)
class Thresholds:
    stop: StopThresholds = field(default_factory=StopThresholds)
    congestion: CongestionThresholds = field(default_factory=CongestionThresholds)
    turn: TurnThresholds = field(default_factory=TurnThresholds)
    flow: FlowThresholds = field(default_factory=FlowThresholds)
    wrong_way: WrongWayThresholds = field(default_factory=WrongWayThresholds)
    carriageway: CarriagewayThresholds = field(default_factory=CarriagewayThresholds)
    loitering: LoiteringThresholds = field(default_factory=LoiteringThresholds)
    running: RunningThresholds = field(default_factory=RunningThresholds)
    meeting: MeetingThresholds = field(default_factory=MeetingThresholds)
    gathering: GatheringThresholds = field(default_factory=GatheringThresholds)
    left_object: LeftObjectThresholds = field(default_factory=LeftObjectThresholds)
    camera: CameraThresholds = field(default_factory=CameraThresholds)
    passage: PassageThresholds = field(default_factory=PassageThresholds)
    speeding: SpeedingThresholds = field(default_factory=SpeedingThresholds)
    near_miss: NearMissThresholds = field(default_factory=NearMissThresholds)
    relation: RelationThresholds = field(default_factory=RelationThresholds)

    def by_name(self) -> dict[str, float]:
        return {
            f"{group}.{name}": value
            for group, values in asdict(self).items()
            for name, value in values.items()
        }

    def changed(self, values: Mapping[str, float]) -> "Thresholds":
        known, result = self.by_name(), self
        for name, value in values.items():
            if name not in known:
                close = get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]}?" if close else "`vidkg camera show` lists them"
                raise VidkgError(f"there is no threshold {name!r}; {hint}")
            whole = isinstance(known[name], int)
            if not (isfinite(value) and whole <= value <= MAX_VALUE) or (whole and value % 1):
                wanted = "a whole number from 1" if whole else "a number from 0"
                raise VidkgError(f"{name} cannot be {value:g}; give {wanted} to {MAX_VALUE:,.0f}")
            group, _, member = name.partition(".")
            limits = replace(getattr(result, group), **{member: int(value) if whole else value})
            result = replace(result, **{group: limits})
        return result
