"""Where traffic goes in a view, and which way, learned from a day's tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from vidkg.core.arrays import Rows, blocks, dot, runs, sums, unit
from vidkg.core.places import Zone
from vidkg.core.records import Flags, Floats
from vidkg.core.times import Interval
from vidkg.events.motion import TICK_S, Motion
from vidkg.events.people import walking_paces

GRID = 32  # cells along each side of the view
CELLS = GRID * GRID
ALONG = 0.7  # the cosine within which a heading lies along a cell's axis
MOVING_SPEED = 0.5  # sizes a second
MIN_WALKERS = 6  # to know what is usual for people
ANGLE_STEP = np.pi / 8

# A survey has a row for each run of motor vehicles that go through a cell one way (the value is
# their angle), for each cell that people tread, and for each walker (the value is their pace).
DRIVING, WALKING, PACE = range(3)
SURVEY = np.dtype(
    {
        "names": ["kind", "cell", "count", "value", "start_s", "end_s"],
        "formats": ["u1", "i2", "i4", "f2", "f4", "f4"],
    }
)
Survey = NDArray[np.void]


@dataclass(frozen=True)
class FlowThresholds:
    min_vehicles: int = 6  # through a spot in a day, before it is known as a carriageway
    contraflow_min_vehicles: int = 5
    contraflow_min_s: float = 30.0
    crossing_share: float = 0.1  # with this many people for each vehicle, people belong there


def survey(motion: Motion, on_foot: Flags, cycling: Flags, counted: Interval) -> Survey:
    """What the traffic of one video, within the time that it counts, tells about its view."""
    here = (motion.times_s >= counted.start_s) & (motion.times_s < counted.end_s)
    rows, cells = _passes(motion, driving(motion, "MotorVehicle"))
    order = np.flatnonzero(here[rows])
    order = order[np.lexsort([motion.times_s[rows[order]], cells[order]])]
    heading, cells, times_s = motion.heading[rows[order]], cells[order], motion.times_s[rows[order]]
    turns = np.cumsum(dot(heading, np.roll(heading, 1, 0)) < ALONG)
    first, last = blocks(turns * CELLS + cells)
    right, down = sums(heading, first, last).T
    traffic = cells[first], last - first + 1, np.arctan2(down, right), times_s[first], times_s[last]

    placed = np.isfinite(motion.view_xy[:, 0])
    rows, cells = _passes(motion, on_foot & motion.legible & placed)
    walkers = np.bincount(cells[here[rows]], minlength=CELLS)
    trodden = np.union1d(cells, cell_of(motion.view_xy[(on_foot | cycling) & placed]))
    first = blocks(motion.track)[0]
    begins_here = np.isin(motion.track, motion.track[first[here[first]]])
    paces = walking_paces(motion, on_foot & begins_here)
    parts = (
        (DRIVING, *traffic),
        (WALKING, trodden, walkers[trodden], 0, 0, 0),
        (PACE, 0, 0, paces, 0, 0),
    )
    return np.concatenate([np.rec.fromarrays(np.broadcast_arrays(*each), SURVEY) for each in parts])


@dataclass(frozen=True, eq=False)
class Flow:
    """What is usual in each cell of a view. These are verdicts, which seldom change."""

    carriageway: Flags
    crossing: Flags  # people often walk there too
    angle: Floats  # of the usual heading
    one_way: Flags
    usual_pace: float  # of people, in heights a second; 0 if too few were seen
    reversals: Floats  # (n, 3): the cell, start and end of each sustained reversal
    has_carriageway: bool
    has_direction: bool

    @classmethod
    def learn(
        cls,
        rows: Survey,
        starts_s: Floats,
        zones: Sequence[Zone],
        aspect: float,
        limits: FlowThresholds,
    ) -> "Flow":
        """From surveys end to end, with the start of each row's video on any one clock."""
        order = np.flatnonzero(rows["kind"] == DRIVING)
        order = order[np.argsort(rows["cell"][order], stable=True)]  # the videos come in order
        cell, count, heading = rows["cell"][order], rows["count"][order], rows["value"][order]
        heading = _heading(heading)
        declared = declared_flow(zones, _centres(), aspect)
        is_declared = np.asarray(declared.any(1))
        usual = np.where(is_declared[:, None], declared, _prevailing(cell, count, heading))
        vehicles = np.bincount(cell, count, CELLS)

        agreement = dot(heading, usual[cell])
        along = np.abs(agreement) > ALONG
        order, lane, count, against = order[along], cell[along], count[along], agreement[along] < 0
        # On a two-way road the directions keep taking turns; a reversal is one unbroken run.
        first, last = runs(against, lane)
        conforming = np.bincount(lane, count * ~against, CELLS)
        exceptions = np.bincount(lane[first], minlength=CELLS)
        one_way = (conforming >= limits.min_vehicles) & (exceptions <= 1 + np.sqrt(conforming) / 4)
        one_way |= is_declared
        from_s = starts_s[order[first]] + rows["start_s"][order[first]]
        until_s = starts_s[order[last]] + rows["end_s"][order[last]]
        sustained = one_way[lane[first]] & (until_s - from_s >= limits.contraflow_min_s)
        sustained &= sums(count, first, last) >= limits.contraflow_min_vehicles

        paces, walking = rows["value"][rows["kind"] == PACE], rows[rows["kind"] == WALKING]
        walkers = np.bincount(walking["cell"], walking["count"], CELLS)
        carriageway = vehicles >= limits.min_vehicles
        angle = np.round(np.arctan2(usual[:, 1], usual[:, 0]) / ANGLE_STEP) * ANGLE_STEP
        return cls(
            carriageway=carriageway,
            crossing=walkers >= np.maximum(MIN_WALKERS, limits.crossing_share * vehicles),
            angle=np.where(carriageway | one_way, angle, 0.0),
            one_way=one_way,
            usual_pace=round(float(np.median(paces)), 1) if len(paces) >= MIN_WALKERS else 0.0,
            reversals=np.stack([lane[first], from_s, until_s], -1)[sustained],
            has_carriageway=bool(carriageway.any()),
            has_direction=bool(carriageway.any() or one_way.any()),
        )

    @property
    def heading_xy(self) -> Floats:
        return _heading(self.angle)

    def concerning(self, own: Survey, start_s: float, around: Interval) -> "Flow":
        """What bears on the video of this survey, on its clock. Its events depend on no more.

        Args:
            own: The video's survey.
            start_s: Its start, on the clock by which the flow was learned.
            around: The time in which its events may lie, on its own clock.
        """
        driving, trodden = own[own["kind"] == DRIVING], np.zeros(CELLS, bool)
        trodden[own["cell"][own["kind"] == WALKING]] = True
        against = np.cos(driving["value"] - self.angle[driving["cell"]]) < 0
        is_suspect = bool((against & self.one_way[driving["cell"]]).any())
        reversals = self.reversals.copy()
        reversals[:, 1:] = (reversals[:, 1:] - start_s).clip(*around).round(3)
        return replace(
            self,
            carriageway=self.carriageway & (trodden | is_suspect),
            crossing=self.crossing & trodden,
            angle=np.where(is_suspect, self.angle, 0.0),
            one_way=self.one_way & is_suspect,
            usual_pace=self.usual_pace if trodden.any() else 0.0,
            reversals=reversals[reversals[:, 2] > reversals[:, 1]],
        )

    def digest(self) -> str:
        content = b"".join(np.asarray(each).tobytes() for each in vars(self).values())
        return sha256(content).hexdigest()


def driving(motion: Motion, vehicle_class: str) -> Flags:
    moving = motion.legible & motion.travels & (motion.speed > MOVING_SPEED) & ~motion.still
    return motion.are(vehicle_class) & moving & np.isfinite(motion.view_xy[:, 0])


def cell_of(points_xy: Floats) -> Rows:
    column, row = np.clip(np.nan_to_num(points_xy) * GRID, 0, GRID - 1).astype(np.intp).T
    return np.asarray(row * GRID + column)


def declared_flow(zones: Sequence[Zone], points_xy: Floats, aspect: float) -> Floats:
    """The heading that a zone prescribes at each point, or zero."""
    found = np.zeros((len(points_xy), 2))
    for zone in zones:
        if zone.flow:
            start, end = np.multiply(zone.flow, (aspect, 1))
            found[zone.contains(points_xy)] = unit(end - start)
    return found


def _heading(angle: Floats) -> Floats:
    angle = angle.astype(np.float32)
    return np.stack([np.cos(angle), np.sin(angle)], -1)


def _centres() -> Floats:
    rows, columns = np.divmod(np.arange(CELLS), GRID)
    return np.asarray((np.stack([columns, rows], -1) + 0.5) / GRID)


def _passes(motion: Motion, flags: Flags) -> tuple[Rows, Rows]:
    """A row and a cell for each cell that each track's wheels or feet go through."""
    rows = np.flatnonzero(flags)
    following = motion.reach(TICK_S)[rows]
    following = np.where(flags[following], following, rows)
    here, step = motion.view_xy[rows], motion.view_xy[following] - motion.view_xy[rows]
    width = (motion.boxes_xyxy[rows, 2] - motion.boxes_xyxy[rows, 0])[:, None] * (1, 0)
    # Near the camera a vehicle is several cells wide, and skips several between two ticks.
    # And a low camera cannot tell lanes apart by less than a box's lower side wavers.
    wavering = motion.size[rows, None] * (0, 0.2)
    # A vehicle that backs up goes through its cells anew.
    backs = dot(motion.heading[rows], np.roll(motion.heading[rows], 1, 0)) < 0
    leg = np.cumsum(np.diff(motion.track[rows], prepend=-1) | backs & motion.are("Vehicle")[rows])
    keys, sources = [], []
    for aside in (0, -0.3 * width, 0.3 * width, -wavering, wavering):
        for onward in (0.0, 1 / 3, 2 / 3):
            key = leg * CELLS + cell_of(here + aside + onward * step)
            fresh = blocks(key)[0]
            keys.append(key[fresh])
            sources.append(rows[fresh])
    unique, index = np.unique(np.concatenate(keys), return_index=True)
    return np.concatenate(sources)[index], unique % CELLS


def _prevailing(cell: Rows, count: Rows, heading_xy: Floats) -> Floats:
    """The main axis of travel in each cell, pointing the way of the majority."""
    doubled = 2 * np.arctan2(heading_xy[:, 1], heading_xy[:, 0])
    sine, cosine = (np.bincount(cell, count * f(doubled), CELLS) for f in (np.sin, np.cos))
    axis = _heading(np.arctan2(sine, cosine) / 2)
    # A tie goes to those who came first.
    votes = count * np.sign(dot(heading_xy, axis[cell])) * np.linspace(1.001, 1, len(cell))
    return np.asarray(axis * np.where(np.bincount(cell, votes, CELLS) < 0, -1, 1)[:, None])
