"""What a user asks to have counted, and the rows that come back."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from vidkg.errors import VidkgError


@dataclass(frozen=True)
class CountRequest:
    """Names a line, a zone, or an origin and a destination, which may be lines or zones."""

    line: str | None = None
    zone: str | None = None
    origin: str | None = None
    destination: str | None = None
    camera: str | None = None  # by default, every camera that has those names
    every: str | timedelta | None = None
    since: str | datetime | None = None  # in the camera's local time, unless it has a zone
    until: str | datetime | None = None
    classes: tuple[str, ...] = ()

    def places(self) -> list[tuple[str, str]]:
        """The kind and name of each."""
        given = {"line": self.line, "zone": self.zone, "from": self.origin, "to": self.destination}
        names = {option: name for option, name in given.items() if name is not None}
        if list(names) not in (["line"], ["zone"], ["from", "to"]):
            raise VidkgError("say what to count: --line NAME, --zone NAME, or --from A --to B")
        if len(names) == 2 and len({name.casefold() for name in names.values()}) == 1:
            raise VidkgError("--from and --to name the same place; count it with --line or --zone")
        return [(kind if len(names) == 1 else "line or zone", name) for kind, name in names.items()]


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


# The fields of a Count, by the headings under which they are written.
COLUMNS = {"class" if each.name == "concept" else each.name: each.name for each in fields(Count)}
