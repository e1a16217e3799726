"""What the detectors report, and their thresholds under the names that users give them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from math import isfinite
from typing import Any, TypeVar

from vidkg.core.records import Floats
from vidkg.errors import VidkgError

Role = tuple[str, int]  # a property under vk:participant, and the index of a track

RELATIONS = {  # the property that goes with each class
    "Nearness": "near",
    "Following": "follows",
    "Overtaking": "overtakes",
    "Riding": "rides",
    "Carrying": "carries",
}

Group = TypeVar("Group")

MAX_VALUE = 1e6


@dataclass(eq=False, slots=True)  # frozen ones take three times as long to make
class Event:
    """An event, or a timed relation between an agent and a target."""

    kind: str  # the local name of its class in vk:
    start_s: float
    end_s: float
    roles: tuple[Role, ...] = ()
    points_xy: Floats | None = None  # (n, 2): where on the ground, in fractions of the view
    places: Mapping[str, str] = field(default_factory=dict)  # property -> a line's or zone's name
    facts: Mapping[str, float | str] = field(default_factory=dict)  # property -> value
    zones: tuple[str, ...] = ()  # those that it touches in other files

    @property
    def tracks(self) -> tuple[int, ...]:
        return tuple(track for _, track in self.roles)

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    def overlap_s(self, other: "Event") -> float:
        """Negative when there is a pause between the two."""
        return min(self.end_s, other.end_s) - max(self.start_s, other.start_s)


@dataclass(frozen=True)
class NotAssessed:
    """Footage in which some kinds of event could not be looked for."""

    kinds: tuple[str, ...]
    start_s: float
    end_s: float
    reason: str


def participants(*tracks: int) -> tuple[Role, ...]:
    return tuple([("participant", int(track)) for track in tracks])


@dataclass(frozen=True)
class Thresholds:
    groups: Mapping[str, Any]  # each detector's dataclass, by the detector's name

    def __getitem__(self, kind: type[Group]) -> Group:
        return next(group for group in self.groups.values() if isinstance(group, kind))

    def by_name(self) -> dict[str, float]:
        groups = self.groups.items()
        return {f"{group}.{name}": at for group, own in groups for name, at in vars(own).items()}

    def changed(self, values: Mapping[str, float]) -> "Thresholds":
        known, groups = self.by_name(), dict(self.groups)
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
            groups[group] = replace(groups[group], **{member: int(value) if whole else value})
        return Thresholds(groups)
