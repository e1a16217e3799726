"""What needs metres: speed, speeding and near misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from vidkg.core.arrays import Rows, blocks, dot, length, unit
from vidkg.core.places import Calibration, Zone
from vidkg.core.records import Flags, Floats
from vidkg.events.event import Event
from vidkg.events.motion import TICK_S, Motion

KMH = 3.6  # for one metre a second
WINDOW_S = 1.2
BOX_ERROR = 0.003  # of the picture's height
MAX_ERROR_M = 0.75  # further away, a box's jitter hides how far the object went
MOVING_KMH = 1.5
SEARCH_M = 4.0

# Half the length and half the width of what a road user covers, in metres.
FOOTPRINTS_M = {
    "Bus": (5.5, 1.25),
    "Truck": (4.0, 1.2),
    "Motorcycle": (1.0, 0.4),
    "Bicycle": (0.9, 0.3),
    "Person": (0.25, 0.25),
}
CAR_FOOTPRINT_M = (2.2, 0.9)


@dataclass(frozen=True)
class SpeedingThresholds:
    limit_kmh: float = 0.0  # for the whole view; with 0, only zones set limits
    tolerance: float = 0.1  # the share above the limit that is put down to error
    min_s: float = 0.6


@dataclass(frozen=True)
class NearMissThresholds:
    max_post_encroachment_s: float = 1.5
    min_vehicle_kmh: float = 10.0
    min_degrees: float = 30.0  # paths that meet at less are following or merging


@dataclass(frozen=True, eq=False)
class GroundMotion:
    motion: Motion
    position_m: Floats  # NaN where it cannot be measured

    @classmethod
    def of(cls, motion: Motion, calibration: Calibration) -> "GroundMotion":
        points_xy = motion.view_xy
        higher = points_xy - (0, BOX_ERROR)
        on_ground = ~motion.cut_sides[:, [0, 2, 3]].any(1) & calibration.sees(higher)
        rows = np.flatnonzero(on_ground & motion.video.mobile[motion.track])
        position_m = np.full((len(points_xy), 2), np.nan)
        position_m[rows] = calibration.to_ground_m(points_xy[rows])
        error_m = length(calibration.to_ground_m(higher[rows]) - position_m[rows])
        position_m[rows[error_m > MAX_ERROR_M]] = np.nan
        return cls(motion, position_m)

    @cached_property
    def velocity_ms(self) -> Floats:
        motion = self.motion
        known = np.isfinite(self.position_m[:, 0])
        index = np.arange(len(known))
        # The window shrinks to the run of measured rows around each row.
        run_start = np.maximum.accumulate(np.where(known, 0, index + 1))
        run_end = np.minimum.accumulate(np.where(known, len(known), index - 1)[::-1])[::-1]
        before = np.where(known, np.maximum(motion.reach(-WINDOW_S / 2), run_start), index)
        after = np.where(known, np.minimum(motion.reach(WINDOW_S / 2), run_end), index)
        seconds = motion.times_s[after] - motion.times_s[before]
        seconds = np.where(seconds > 1.5 * TICK_S, seconds, np.nan)
        return (self.position_m[after] - self.position_m[before]) / seconds[:, None]

    @cached_property
    def speed_kmh(self) -> Floats:
        return length(self.velocity_ms) * KMH

    def typical_speeds_kmh(self) -> dict[int, float]:
        """For each track, the median of its speed while it moves; 0 if it never does."""
        motion, measured = self.motion, np.isfinite(self.speed_kmh)
        speeds = dict.fromkeys(np.unique(motion.track[measured]).tolist(), 0.0)
        rows = np.flatnonzero(measured & (self.speed_kmh > MOVING_KMH) & motion.travels)
        rows = rows[np.lexsort([self.speed_kmh[rows], motion.track[rows]])]
        first, last = blocks(motion.track[rows])
        middle = rows[(first + last) // 2]
        tracks, speeds_kmh = motion.track[middle].tolist(), self.speed_kmh[middle].tolist()
        return speeds | dict(zip(tracks, speeds_kmh, strict=True))


def find_speeding(
    ground: GroundMotion, zones: Sequence[Zone], limits: SpeedingThresholds
) -> list[Event]:
    """A zone's limit replaces the view's. Where zones overlap, the lowest holds."""
    motion = ground.motion
    limit_kmh = np.full(len(motion.track), limits.limit_kmh or np.inf)
    for zone in sorted(zones, key=lambda zone: -(zone.speed_limit_kmh or 0)):
        if zone.speed_limit_kmh:
            limit_kmh[zone.contains(motion.view_xy)] = zone.speed_limit_kmh
    over = motion.are("Vehicle") & (ground.speed_kmh > limit_kmh * (1 + limits.tolerance))
    return [
        motion.event(
            "Speeding",
            rows,
            speedKmh=float(np.median(ground.speed_kmh[rows][over[rows]])),
            speedLimitKmh=float(limit_kmh[rows][over[rows]].max()),
        )
        for rows in motion.spells(over, limits.min_s, max_pause_s=3.0)
    ]


def find_near_misses(ground: GroundMotion, users: Flags, limits: NearMissThresholds) -> list[Event]:
    """Post-encroachment time: from one road user clearing a spot until another reaches it."""
    found = []
    for a, b in _conflicts(ground, users, limits):
        meeting = _crossing_point(ground, a, b)
        if meeting is None:
            continue
        (first, first_s), (second, second_s) = sorted(meeting, key=lambda each: each[1])
        first_size, second_size = _footprint_m(ground, first), _footprint_m(ground, second)
        clears_s = first_s + (first_size[0] + second_size[1]) * KMH / ground.speed_kmh[first]
        reaches_s = second_s - (second_size[0] + first_size[1]) * KMH / ground.speed_kmh[second]
        if reaches_s - clears_s <= limits.max_post_encroachment_s:
            motion = ground.motion
            roles = (
                ("firstUser", int(motion.track[first])),
                ("secondUser", int(motion.track[second])),
            )
            facts = {"postEncroachmentTime": max(float(reaches_s - clears_s), 0.0)}
            spot = motion.view_xy[[first]]
            found.append(Event("NearMiss", first_s, second_s, roles, spot, facts=facts))
    return found


def _conflicts(
    ground: GroundMotion, users: Flags, limits: NearMissThresholds
) -> list[tuple[int, int]]:
    """For each vehicle and other user whose paths cut, the two rows that are closest in place."""
    from scipy.spatial import KDTree

    motion = ground.motion
    moving = users & motion.travels & (ground.speed_kmh > MOVING_KMH)
    rows = np.flatnonzero(moving)
    window_s = limits.max_post_encroachment_s + 2.5  # the rest is the time that bodies take to pass
    places = np.column_stack([ground.position_m[rows], motion.times_s[rows] * SEARCH_M / window_s])
    a, b = rows[KDTree(places).query_pairs(SEARCH_M, np.inf, output_type="ndarray").T]
    heading = unit(ground.velocity_ms)
    cutting = np.abs(dot(heading[a], heading[b])) < np.cos(np.radians(limits.min_degrees))
    threat = motion.are("Vehicle") & (ground.speed_kmh >= limits.min_vehicle_kmh)
    keep = cutting & (threat[a] | threat[b]) & (motion.track[a] != motion.track[b])
    a, b = a[keep], b[keep]
    pair = motion.track[a] * len(motion.video.tracks) + motion.track[b]
    order = np.lexsort([length(ground.position_m[a] - ground.position_m[b]), pair])
    closest = order[blocks(pair[order])[0]]
    return list(zip(a[closest].tolist(), b[closest].tolist(), strict=True))


def _crossing_point(ground: GroundMotion, *rows: int) -> list[tuple[int, float]] | None:
    """When each of the two passes the point at which their paths cut, near these rows."""
    spans = [_around(ground, row) for row in rows]
    lines = [shapely.LineString(ground.position_m[span]) for span in spans if len(span) > 1]
    points = shapely.get_coordinates(shapely.intersection(*lines)) if len(lines) == 2 else []
    if not len(points):
        return None
    passing = []
    for row, span, line in zip(rows, spans, lines, strict=True):
        along_m = np.r_[0, np.cumsum(length(np.diff(ground.position_m[span], axis=0)))]
        at_m = line.project(shapely.Point(points[0]))
        passing.append((row, float(np.interp(at_m, along_m, ground.motion.times_s[span]))))
    return passing


def _around(ground: GroundMotion, row: int) -> Rows:
    piece = ground.motion.piece
    span = np.arange(max(row - 10, 0), min(row + 11, len(piece)))
    return np.asarray(span[(piece[span] == piece[row]) & np.isfinite(ground.position_m[span, 0])])


def _footprint_m(ground: GroundMotion, row: int) -> tuple[float, float]:
    lineage = ground.motion.video.lineages[ground.motion.track[row]]
    return next((FOOTPRINTS_M[name] for name in lineage if name in FOOTPRINTS_M), CAR_FOOTPRINT_M)
