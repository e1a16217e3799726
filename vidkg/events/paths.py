"""All the tracks of one video as one table, a row for each sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vidkg.core.arrays import Rows, blocks, join_runs, project, runs
from vidkg.core.boxes import feet
from vidkg.core.records import Flags, Floats, Track
from vidkg.core.times import ALWAYS, Interval
from vidkg.core.track_table import TrackTable
from vidkg.events.event import Event, participants
from vidkg.events.visibility import Visibility

EDGE = 0.004  # a box this close to the picture's edge is cut off by it
HISTORY_S = 300.0  # how far before and after a video its objects are followed in full detail


@dataclass(frozen=True, eq=False)
class TrackedVideo:
    """The objects in and around one video, on its clock, with their time in other files."""

    tracks: Sequence[Track]
    lineages: Sequence[tuple[str, ...]]  # for each track, its class and all classes above it
    visibility: Visibility
    aspect: float  # the picture's width over its height
    recorded: Interval = ALWAYS  # by this video and the files around it
    horizon_y: float | None = None  # of the view, if other videos help to tell it

    def are(self, *classes: str) -> Flags:
        """For each track, whether it belongs to one of the classes."""
        kinds, kind_of_track = self._kinds
        return np.array([any(c in kind for c in classes) for kind in kinds], bool)[kind_of_track]

    @cached_property
    def mobile(self) -> Flags:
        return self.are("Person", "Vehicle", "Animal", "UnknownObject")

    @cached_property
    def _kinds(self) -> tuple[list[tuple[str, ...]], Rows]:
        numbers: dict[tuple[str, ...], int] = {}
        found = [numbers.setdefault(lineage, len(numbers)) for lineage in self.lineages]
        return list(numbers), np.array(found, np.intp)


@dataclass(frozen=True, eq=False)
class Paths(TrackTable):
    """Lengths are in picture heights. The camera's sway and drift are taken out of the boxes."""

    video: TrackedVideo

    @classmethod
    def within(cls, video: TrackedVideo) -> "Paths":
        table = TrackTable.of(video.tracks)
        kept = table.times_s >= -HISTORY_S
        rows = slice(None) if kept.all() else kept
        times_s, boxes_xyxy = table.times_s[rows], table.boxes_xyxy[rows]
        if not video.visibility.path.rests:  # a side that is the picture's edge stays there
            sway = np.tile(video.visibility.sway_at(times_s), 2)
            boxes_xyxy = np.where(_cut_sides(boxes_xyxy), boxes_xyxy, boxes_xyxy - sway)
        return cls(table.track[rows], times_s, boxes_xyxy, video)

    def are(self, *classes: str) -> Flags:
        return self.video.are(*classes)[self.track]

    @cached_property
    def period(self) -> Rows:
        """The steady period of the camera that each row lies in, or -1."""
        return self.video.visibility.period_at(self.times_s)

    @cached_property
    def steady(self) -> Flags:
        return self.period >= 0

    @cached_property
    def piece(self) -> Rows:
        """Numbers the stretches of one track within one period."""
        opens = np.ones(len(self.track), bool)
        opens[1:] = (np.diff(self.track) != 0) | (np.diff(self.period) != 0)
        return np.asarray(np.cumsum(opens) - 1)

    @cached_property
    def feet_xy(self) -> Floats:
        return feet(self.boxes_xyxy)

    @cached_property
    def view_xy(self) -> Floats:
        """The feet, where the view was before any knock; NaN where that is not known."""
        found = self.feet_xy.copy()
        found[~self.steady] = np.nan
        for index, period in enumerate(self.video.visibility.periods):
            if period.to_view is None:
                found[self.period == index] = np.nan
            elif not np.array_equal(period.to_view, np.eye(3)):
                rows = self.period == index
                found[rows] = project(period.to_view, found[rows])
        return found

    @cached_property
    def size(self) -> Floats:
        """A person's height, or the side of a square as large as any other object's box."""
        left, top, right, bottom = self.boxes_xyxy.T
        square = np.sqrt(np.abs((right - left) * (bottom - top)) * self.video.aspect)
        return np.asarray(np.maximum(np.where(self.are("Person"), bottom - top, square), 1e-3))

    @cached_property
    def cut_sides(self) -> Flags:
        """(n, 4): which sides of the box are the picture's edge rather than the object's."""
        return _cut_sides(self.boxes_xyxy)

    @cached_property
    def whole(self) -> Flags:
        return np.asarray(~self.cut_sides.any(1))

    def reach(self, seconds: float) -> Rows:
        """For each row, the row this much later (or earlier), within its piece."""
        first, last = self._piece_ends
        found = np.searchsorted(self._order, self._order + seconds - 1e-3)
        return np.asarray(np.clip(found, first, last))

    def spells(self, flags: Flags, min_s: float, max_pause_s: float = 0.0) -> list[slice]:
        """The rows over which the flags stay true for long enough, short pauses aside."""
        first, last = runs(flags, self.piece)
        pause_s = self.times_s[first[1:]] - self.times_s[last[:-1]]
        same_piece = self.piece[first[1:]] == self.piece[last[:-1]]
        first, last = join_runs(first, last, same_piece & (pause_s <= max_pause_s))
        lasting = self.times_s[last] - self.times_s[first] >= min_s - 1e-6
        return [slice(a, b + 1) for a, b in zip(first[lasting], last[lasting], strict=True)]

    def event(self, kind: str, rows: slice, **facts: float | str) -> Event:
        """Something that one object does over these rows."""
        start_s, end_s = float(self.times_s[rows.start]), float(self.times_s[rows.stop - 1])
        roles = participants(self.track[rows.start])
        return Event(kind, start_s, end_s, roles, self.view_xy[rows], facts=facts)

    def rows_of(self, track: int) -> slice:
        return slice(*np.searchsorted(self.track, [track, track + 1]))

    def during(self, spells: Iterable[tuple[int, float, float]]) -> Flags:
        """Marks the rows of each (track, start_s, end_s)."""
        flags = np.zeros(len(self.track), bool)
        for track, start_s, end_s in spells:
            rows = self.rows_of(track)
            flags[rows] |= (self.times_s[rows] >= start_s) & (self.times_s[rows] <= end_s)
        return flags

    @cached_property
    def _piece_ends(self) -> tuple[Rows, Rows]:
        first, last = blocks(self.piece)
        return first[self.piece], last[self.piece]

    @cached_property
    def _order(self) -> Floats:
        """Rises through the table, by a second for each second of a piece."""
        steps = np.diff(self.times_s, prepend=self.times_s[:1])
        return np.cumsum(np.where(np.diff(self.piece, prepend=0) > 0, 1.0, steps))


def _cut_sides(boxes_xyxy: Floats) -> Flags:
    return np.hstack([boxes_xyxy[:, :2] < EDGE, boxes_xyxy[:, 2:] > 1 - EDGE])
