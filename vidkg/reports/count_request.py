"""What a user asks to have counted, and the rows that come back."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from vidkg.errors import VidkgError

Place = tuple[str, str]  # its kind and name


@dataclass(frozen=True)
class CountRequest:
    places: Sequence[Place]  # a line, a zone, or an origin and a destination
    camera: str | None = None  # by default, every camera that has those names
    every: str | timedelta | None = None
    since: str | datetime | None = None  # in the camera's local time, unless it has a zone
    until: str | datetime | None = None
    classes: tuple[str, ...] = ()


def places_in(
    line: str | Sequence[str] | None,
    zone: str | Sequence[str] | None,
    origin: str | None,
    destination: str | None,
) -> list[list[Place]]:
    """Returns the places of each count that these arguments ask for."""
    wanted = [
        [(kind, name)]
        for kind, names in (("line", line), ("zone", zone))
        for name in dict.fromkeys([names] if isinstance(names, str) else names or ())
    ]
    if (origin is None) != (destination is None) or bool(wanted) == (origin is not None):
        raise VidkgError("say what to count: --line NAME, --zone NAME, or --from A --to B")
    if origin is None or destination is None:
        return wanted
    if origin.casefold() == destination.casefold():
        raise VidkgError("--from and --to name the same place; count it with --line or --zone")
    return [[("line or zone", origin), ("line or zone", destination)]]


@dataclass(frozen=True, slots=True)
class Unseen:
    """For how long, and why, footage did not show a place."""

    reason: str
    duration_s: float


@dataclass(frozen=True, slots=True)
class Count:
    """Those of one class that went one way in one interval. No object is in two rows at once."""

    camera: str
    place: str
    video: str | None  # set only for a video whose time of day is not known
    start: datetime | float  # local time, or else seconds from that video's start
    end: datetime | float
    direction: str
    concept: str
    count: int | None  # None where nothing was seen, which is not zero
    coverage: float  # the share of the interval in which the place was seen
    doubtful: int | None  # the passages of doubtful objects, which `count` leaves out
    unseen: tuple[Unseen, ...] = ()  # in the interval, so the same in all its rows


# The fields of a Count that fit in a cell, by the headings under which they are written.
COLUMNS = {
    "class" if each.name == "concept" else each.name: each.name
    for each in fields(Count)
    if each.name != "unseen"
}
