"""Vehicles that stand: stops, parking and congestion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidkg.core.arrays import Rows, join_runs, runs
from vidkg.core.boxes import STILL_WINDOW_S, share_inside
from vidkg.core.records import Flags
from vidkg.events.event import Event
from vidkg.events.motion import TICK_S, Motion
from vidkg.events.pairs import crowds

SAME_PLACE_SIZES = 0.4
DOUBLE_BOX_SHARE, DOUBLE_TIME_SHARE = 0.55, 0.3
SLIP_S = 6.0  # a box may slip onto a neighbour for this long, and come back


@dataclass(frozen=True)
class StopThresholds:
    min_s: float = 5.0
    parking_s: float = 120.0
    unmoved_parking_s: float = 30.0  # for a vehicle that is never seen to move


@dataclass(frozen=True)
class CongestionThresholds:
    min_vehicles: int = 4
    min_s: float = 10.0
    max_speed: float = 0.7  # sizes a second: about walking pace for a car
    max_spacing_sizes: float = 4.0
    longest_wait_s: float = 300.0  # a vehicle that stands longer is parked, not queueing


def find_stops(motion: Motion, queues: Sequence[Event], limits: StopThresholds) -> list[Event]:
    queues_of = defaultdict(list)
    for queue in queues:
        for track in queue.tracks:
            queues_of[track].append(queue)
    found = []
    spells = standstills(motion, motion.are("Vehicle") & motion.legible)
    for rows in _without_doubles(motion, spells):
        stop = motion.event("Stop", rows)
        moved = motion.travels[rows.start]
        queued_s = sum(max(queue.overlap_s(stop), 0) for queue in queues_of[stop.tracks[0]])
        unseen_s = np.count_nonzero(~motion.steady[rows]) * TICK_S
        if stop.duration_s - unseen_s < limits.min_s:
            continue
        if queued_s > stop.duration_s / 2:
            continue
        parked = stop.duration_s >= (limits.parking_s if moved else limits.unmoved_parking_s)
        # Vehicles do not vanish on the spot; the detector's attention does.
        still_there = abs(stop.end_s - motion.video.recorded.end_s) < 2
        if not (moved or parked or still_there):
            continue
        spot = np.median(motion.view_xy[rows], 0, keepdims=True)
        found.append(replace(stop, kind="Parking" if parked else "Stop", points_xy=spot))
    return found


def find_congestion(motion: Motion, limits: CongestionThresholds) -> list[Event]:
    traffic = motion.are("MotorVehicle") & motion.legible & motion.travels
    slow = traffic & (motion.still | (motion.speed < limits.max_speed))
    for rows in standstills(motion, traffic):
        if np.ptp(motion.times_s[rows]) > limits.longest_wait_s:
            slow[rows] = False
    return crowds(
        motion, "Congestion", slow, limits.max_spacing_sizes, limits.min_vehicles, limits.min_s
    )


def standstills(motion: Motion, among: Flags) -> list[slice]:
    """The rows over which an object keeps its place, whatever passes in front of it meanwhile."""
    first, last = _joined(motion, *runs(among & motion.still, motion.piece))
    lasting = motion.times_s[last] - motion.times_s[first] >= STILL_WINDOW_S
    first, last = _joined(motion, first[lasting], last[lasting])
    spans = _widened(motion, first, -1), _widened(motion, last, 1)
    return [slice(a, b + 1) for a, b in zip(*spans, strict=True)]


def _without_doubles(motion: Motion, spells: list[slice]) -> list[slice]:
    """Two vehicles do not stand in one place: the shorter spell is of a piece of the other."""
    places = np.reshape([np.median(motion.boxes_xyxy[rows], 0) for rows in spells], (-1, 4))
    start_s, end_s = np.reshape([motion.times_s[rows][[0, -1]] for rows in spells], (-1, 2)).T
    rank = np.argsort(np.argsort(end_s - start_s, stable=True))

    def is_double(own: int) -> bool:
        shared_s = np.minimum(end_s, end_s[own]) - np.maximum(start_s, start_s[own])
        longer = (rank > rank[own]) & (shared_s > DOUBLE_TIME_SHARE * (end_s - start_s)[own])
        return bool((share_inside(places[own], places[longer]) > DOUBLE_BOX_SHARE).any())

    return [rows for own, rows in enumerate(spells) if not is_double(own)]


def _joined(motion: Motion, first: Rows, last: Rows) -> tuple[Rows, Rows]:
    same_track = motion.track[first[1:]] == motion.track[last[:-1]]
    same_place = motion.shift(last[:-1], first[1:]) < SAME_PLACE_SIZES
    joins = same_track & same_place
    absent = motion.times_s[first[1:]] - motion.times_s[last[:-1]] > SLIP_S
    for index in np.flatnonzero(joins & absent):  # unless it went away and came back
        between = np.arange(last[index], first[index + 1] + 1)
        between = between[motion.steady[between]]
        away = motion.shift(np.full(len(between), last[index]), between)
        joins[index] = np.median(away) < 2 * SAME_PLACE_SIZES
    return join_runs(first, last, joins)


def _widened(motion: Motion, rows: Rows, step: int) -> Rows:
    """Stillness is judged over a window, which hides the first and the last moments of it."""
    limit, found = motion.reach(step * STILL_WINDOW_S / 2)[rows], rows
    for _ in range(round(STILL_WINDOW_S / 2 / TICK_S)):
        further = np.where(found == limit, found, found + step)
        found = np.where(motion.shift(rows, further) < SAME_PLACE_SIZES / 4, further, found)
    return found
