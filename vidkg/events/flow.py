"""Where traffic goes in a view, and which way, learned from a day's tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidkg.core.arrays import Rows, blocks, dot, runs, unit
from vidkg.core.places import Zone
from vidkg.core.records import Flags, Floats
from vidkg.events.motion import TICK_S, Motion
from vidkg.events.people import walking_paces

GRID = 32  # cells along each side of the view
CELLS = GRID * GRID
ALONG = 0.7  # the cosine within which a heading lies along a cell's axis
MOVING_SPEED = 0.5  # sizes a second
MIN_WALKERS = 6  # to know what is usual for people
ANGLE_STEP = np.pi / 8


@dataclass(frozen=True)
class FlowThresholds:
    min_vehicles: int = 6  # through a spot in a day, before it is known as a carriageway
    contraflow_min_vehicles: int = 5
    contraflow_min_s: float = 30.0
    crossing_share: float = 0.1  # with this many people for each vehicle, people belong there


@dataclass(frozen=True, eq=False)
class Survey:
    """One video's evidence. There is a row for each pass of a motor vehicle through a cell."""

    cell: Rows
    time_s: Floats
    angle: Floats  # of its heading
    walkers: Rows  # for each cell, how many people walked through it
    paces: Floats

    @classmethod
    def of(cls, motion: Motion, on_foot: Flags) -> "Survey":
        here = (motion.times_s >= 0) & (motion.times_s <= motion.video.visibility.duration_s)
        rows, cells = _passes(motion, here & driving(motion, "MotorVehicle"))
        walking = here & on_foot & motion.legible & np.isfinite(motion.view_xy[:, 0])
        walkers = np.bincount(_passes(motion, walking)[1], minlength=CELLS)
        paces = walking_paces(motion, on_foot & here)
        angle = np.arctan2(motion.heading[rows, 1], motion.heading[rows, 0]).astype(np.float16)
        time_s = motion.times_s[rows].astype(np.float32)
        return cls(cells.astype(np.int16), time_s, angle, walkers, paces)


@dataclass(frozen=True, eq=False)
class Flow:
    """What is usual in each cell of a view. These are verdicts, which seldom change."""

    carriageway: Flags
    crossing: Flags  # people often walk there too
    angle: Floats  # of the usual heading
    one_way: Flags
    usual_pace: float  # of people, in heights a second; 0 if too few were seen
    reversals: Floats  # (n, 3): the cell, start and end of each sustained reversal

    @classmethod
    def learn(
        cls,
        surveys: Sequence[tuple[float, Survey]],
        zones: Sequence[Zone],
        aspect: float,
        limits: FlowThresholds,
    ) -> "Flow":
        """Each survey comes with its video's start, on any one clock."""
        cell = np.concatenate([survey.cell for _, survey in surveys]).astype(np.intp)
        time_s = np.concatenate(
            [survey.time_s.astype(float) + start_s for start_s, survey in surveys]
        )
        order = np.lexsort([time_s, cell])
        cell, time_s = cell[order], time_s[order]
        heading = _heading(np.concatenate([survey.angle for _, survey in surveys])[order])
        declared = declared_flow(zones, _centres(), aspect)
        is_declared = np.asarray(declared.any(1))
        usual = np.where(is_declared[:, None], declared, _prevailing(cell, heading))

        agreement = dot(heading, usual[cell])
        along = np.abs(agreement) > ALONG
        lane, lane_s, against = cell[along], time_s[along], agreement[along] < 0
        # On a two-way road the directions keep taking turns; a reversal is one unbroken run.
        first, last = runs(against, lane)
        conforming = np.bincount(lane[~against], minlength=CELLS)
        exceptions = np.bincount(lane[first], minlength=CELLS)
        one_way = (conforming >= limits.min_vehicles) & (exceptions <= 1 + np.sqrt(conforming) / 4)
        one_way |= is_declared
        sustained = one_way[lane[first]] & (last - first + 1 >= limits.contraflow_min_vehicles)
        sustained &= lane_s[last] - lane_s[first] >= limits.contraflow_min_s

        paces = np.concatenate([survey.paces for _, survey in surveys])
        vehicles = np.bincount(cell, minlength=CELLS)
        walkers = np.sum([survey.walkers for _, survey in surveys], 0)
        carriageway = vehicles >= limits.min_vehicles
        angle = np.round(np.arctan2(usual[:, 1], usual[:, 0]) / ANGLE_STEP) * ANGLE_STEP
        return cls(
            carriageway=carriageway,
            crossing=walkers >= np.maximum(MIN_WALKERS, limits.crossing_share * vehicles),
            angle=np.where(carriageway | one_way, angle, 0.0),
            one_way=one_way,
            usual_pace=round(float(np.median(paces)), 1) if len(paces) >= MIN_WALKERS else 0.0,
            reversals=np.stack([lane[first], lane_s[first], lane_s[last]], -1)[sustained],
        )

    @property
    def heading_xy(self) -> Floats:
        return _heading(self.angle)

    def from_time(self, start_s: float) -> "Flow":
        """On the clock of a video that starts then."""
        return replace(self, reversals=self.reversals - (0, start_s, start_s))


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
    keys, sources = [], []
    for aside in (0, -0.3 * width, 0.3 * width, -wavering, wavering):
        for onward in (0.0, 1 / 3, 2 / 3):
            key = motion.track[rows] * CELLS + cell_of(here + aside + onward * step)
            fresh = blocks(key)[0]
            keys.append(key[fresh])
            sources.append(rows[fresh])
    unique, index = np.unique(np.concatenate(keys), return_index=True)
    return np.concatenate(sources)[index], unique % CELLS


def _prevailing(cell: Rows, heading_xy: Floats) -> Floats:
    """The main axis of travel in each cell, pointing the way of the majority."""
    doubled = 2 * np.arctan2(heading_xy[:, 1], heading_xy[:, 0])
    sine, cosine = (np.bincount(cell, part(doubled), CELLS) for part in (np.sin, np.cos))
    axis = _heading(np.arctan2(sine, cosine) / 2)
    # A tie goes to those who came first.
    votes = np.sign(dot(heading_xy, axis[cell])) * np.linspace(1.001, 1, len(cell))
    return np.asarray(axis * np.where(np.bincount(cell, votes, CELLS) < 0, -1, 1)[:, None])
