"""Road users who go against the flow, or are where they do not belong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.core.arrays import Rows, dot, unit
from vidkg.core.places import Zone
from vidkg.core.records import Flags
from vidkg.events.event import Event, participants
from vidkg.events.flow import ALONG, Flow, cell_of, declared_flow, driving
from vidkg.events.motion import TICK_S, Motion

REVERSAL_SLACK_S = 5.0


@dataclass(frozen=True)
class WrongWayThresholds:
    min_s: float = 0.8
    min_travel_sizes: float = 3.0  # more than backing out of a space
    min_share: float = 0.6  # of its travel that way: overtaking or cutting a corner is less


@dataclass(frozen=True)
class CarriagewayThresholds:
    min_s: float = 1.0


def find_wrong_way(
    motion: Motion, flow: Flow, zones: Sequence[Zone], limits: WrongWayThresholds
) -> list[Event]:
    """A WrongWay for each vehicle, or one Contraflow for all those in a sustained reversal."""
    cells = cell_of(motion.view_xy)
    declared = declared_flow(zones, motion.view_xy, motion.video.aspect)
    is_declared = declared.any(1) & driving(motion, "Vehicle")
    learned = flow.one_way[cells] & driving(motion, "MotorVehicle")
    lawful = np.where(is_declared[:, None], declared, flow.heading_xy[cells])
    agreement = dot(motion.heading, lawful)
    against = (is_declared | learned) & (agreement < -ALONG)
    # Where others go its way too, or both ways, a vehicle is in its right.
    lawful = flow.carriageway[cells] & ~against & (np.abs(agreement) > ALONG)
    periods = _contraflow_periods(flow)
    members: list[list[Event]] = [[] for _ in periods]
    found = []
    for rows in motion.spells(against, limits.min_s, max_pause_s=3.0):
        if (motion.speed[rows] * against[rows]).sum() * TICK_S < limits.min_travel_sizes:
            continue
        leg = _leg(motion, rows)
        share = against[leg].sum() / (against[leg] | lawful[leg]).sum()
        if share < limits.min_share and not is_declared[rows].any():
            continue
        event = motion.event("WrongWay", rows)
        if _in_reversal(flow, cells[rows], event):
            overlaps = [min(end, event.end_s) - max(start, event.start_s) for start, end in periods]
            members[int(np.argmax(overlaps))].append(event)
        else:
            found.append(event)
    for (start_s, end_s), events in zip(periods, members, strict=True):
        roles = participants(*sorted({event.tracks[0] for event in events}))
        points = [np.empty((0, 2)), *(e.points_xy for e in events if e.points_xy is not None)]
        found.append(Event("Contraflow", start_s, end_s, roles, np.vstack(points)))
    return found


def find_on_carriageway(
    motion: Motion,
    on_foot: Flags,
    cycling: Flags,
    flow: Flow,
    zones: Sequence[Zone],
    limits: CarriagewayThresholds,
) -> list[Event]:
    def within(*kinds: str) -> Flags:
        inside = [zone.contains(motion.view_xy) for zone in zones if zone.is_a(*kinds)]
        return np.asarray(np.any([np.zeros(len(on_foot), bool), *inside], 0))

    declared = within("Carriageway")
    exempt = within("CrossingZone", "Footway", "CycleLane", "ParkingZone")
    cells = cell_of(motion.view_xy)
    seen = motion.legible & motion.travels & np.isfinite(motion.view_xy[:, 0]) & ~exempt
    road, crossing = flow.carriageway[cells], flow.crossing[cells]
    kinds = {
        "PersonOnCarriageway": on_foot & (declared | (road & ~crossing)),
        "CyclistOnCarriageway": cycling & (declared | road),
    }
    return [
        motion.event(kind, rows)
        for kind, flags in kinds.items()
        for rows in motion.spells(seen & flags, limits.min_s, max_pause_s=5.0)
    ]


def _leg(motion: Motion, rows: slice) -> slice:
    """The rows widened for as long as the vehicle keeps going roughly that way."""
    whole = motion.rows_of(int(motion.track[rows.start]))
    onward = dot(motion.heading[whole], unit(motion.heading[rows].sum(0))) > 0
    turns = np.flatnonzero(~onward) + whole.start
    start = turns[turns < rows.start].max(initial=whole.start - 1) + 1
    return slice(start, turns[turns >= rows.stop].min(initial=whole.stop))


def _in_reversal(flow: Flow, cells: Rows, event: Event) -> bool:
    cell, start_s, end_s = flow.reversals.T
    during = start_s - REVERSAL_SLACK_S <= event.end_s
    during &= event.start_s <= end_s + REVERSAL_SLACK_S
    return bool(np.isin(cells, cell[during]).any())


def _contraflow_periods(flow: Flow) -> list[tuple[float, float]]:
    periods: list[tuple[float, float]] = []
    for start_s, end_s in sorted(flow.reversals[:, 1:].tolist()):
        if periods and start_s <= periods[-1][1]:
            periods[-1] = periods[-1][0], max(periods[-1][1], end_s)
        else:
            periods.append((start_s, end_s))
    return periods
