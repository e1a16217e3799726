"""What the detectors report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vidkg.core.records import Floats

Role = tuple[str, int]  # a property under vk:participant, and the index of a track

RELATIONS = {  # the property that goes with each class
    "Nearness": "near",
    "Following": "follows",
    "Overtaking": "overtakes",
    "Riding": "rides",
    "Carrying": "carries",
}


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
