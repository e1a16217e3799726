"""Left turns, right turns and U-turns of vehicles."""

from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core.arrays import Rows, blocks, cross, dot, length, sums, unit
from vidkg.core.records import Floats
from vidkg.events.event import Event
from vidkg.events.motion import Motion

CORNER_SIZES = 0.3  # a path that strays less than this from a straight one has no corner
MAX_STRETCH = 6.0
LEAD_TICKS = 7  # a turn begins a little before its first corner and ends a little after its last
REVERSAL_DEGREES = 120.0  # at one corner: backing up, or a swap with an oncoming vehicle


@dataclass(frozen=True)
class TurnThresholds:
    min_degrees: float = 45.0
    u_turn_degrees: float = 150.0
    min_leg_sizes: float = 1.5  # travelled before and after the turn
    max_radius_sizes: float = 20.0  # a wider curve is a bend in the road


def find_turns(motion: Motion, limits: TurnThresholds) -> list[Event]:
    rows = np.flatnonzero(motion.are("Vehicle") & motion.legible & motion.whole & ~motion.still)
    points = motion.feet_xy[rows] * (motion.video.aspect, 1)
    # A path ends at the picture's edge: what comes back in may be another vehicle.
    first, last = blocks((motion.piece + np.cumsum(~motion.whole))[rows])
    # Most paths are straight, and are set aside here all at once.
    path = np.repeat(np.arange(len(first)), last - first + 1)
    chords = unit(points[last] - points[first])
    off_chord = np.abs(cross(chords[path], points - points[first][path])) / motion.size[rows]
    bent = sums(off_chord > CORNER_SIZES, first, last) >= 3
    return [
        turn
        for start, stop in zip(first[bent], last[bent] + 1, strict=True)
        for turn in _turns_of_path(motion, rows[start:stop], points[start:stop], limits)
    ]


def _turns_of_path(
    motion: Motion, rows: Rows, points: Floats, limits: TurnThresholds
) -> list[Event]:
    corners = rows[_corners(points, CORNER_SIZES * float(np.median(motion.size[rows])))]
    feet = motion.feet_xy[corners]
    # Both legs are put on the ground at their corner, so a straight path stays straight.
    arriving = motion.perspective.on_ground(feet[1:-1] - feet[:-2], feet[1:-1], MAX_STRETCH)
    leaving = motion.perspective.on_ground(feet[2:] - feet[1:-1], feet[1:-1], MAX_STRETCH)
    degrees = np.degrees(np.arctan2(cross(arriving, leaving), dot(arriving, leaving)))
    legs = length(motion.offset(corners[:-1], corners[1:], MAX_STRETCH))
    gentle = legs[1:-1] > limits.max_radius_sizes * np.radians(np.abs(degrees[1:])).clip(max=0.8)
    opens = np.r_[True, (np.diff(np.sign(degrees)) != 0) | gentle][: len(degrees)]
    found = []
    for first, last in zip(*blocks(np.cumsum(opens)), strict=True):
        turned = degrees[first : last + 1]
        total = abs(turned.sum())
        if total < limits.min_degrees or np.abs(turned).max() > REVERSAL_DEGREES:
            continue
        if min(legs[first], legs[last + 1]) < limits.min_leg_sizes:
            continue
        side = "RightTurn" if turned[0] > 0 else "LeftTurn"
        start = max(corners[first], corners[first + 1] - LEAD_TICKS)
        end = min(corners[last + 2], corners[last + 1] + LEAD_TICKS)
        kind = "UTurn" if total >= limits.u_turn_degrees else side
        found.append(motion.event(kind, slice(start, end + 1)))
    return found


def _corners(points: Floats, tolerance: float) -> Rows:
    """The indices that the Douglas-Peucker simplification keeps."""
    curve = points.astype(np.float32)
    kept = cv2.approxPolyDP(curve, tolerance, closed=False)
    return np.unique(length(curve - kept).argmin(1))
