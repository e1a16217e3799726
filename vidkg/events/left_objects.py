"""Things that are put down and left behind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.core.arrays import Rows, length
from vidkg.core.boxes import feet, share_inside
from vidkg.core.records import Floats, StillBlob
from vidkg.events.event import Event, Role
from vidkg.events.motion import TICK_S, Motion
from vidkg.events.stops import standstills

# Whoever left it was beside it around when it was first seen, which may be once they had gone.
BEFORE_S, AFTER_S = 10.0, 3.0
SMALLEST_SIZES, LARGEST_SIZES = 0.08, 1.0  # of whoever left it


@dataclass(frozen=True)
class LeftObjectThresholds:
    unattended_s: float = 15.0
    attended_sizes: float = 1.5  # its owner is nearer than this, in the owner's sizes
    min_area: float = 0.0004  # of the picture
    max_area: float = 0.1


def find_left_objects(
    motion: Motion, blobs: Sequence[StillBlob], limits: LeftObjectThresholds
) -> list[Event]:
    """Bags that the detector knows, and any other shape that joins the background."""
    candidates: list[tuple[StillBlob, tuple[Role, ...]]] = []
    for rows in standstills(motion, motion.are("Bag")):
        left, top, right, bottom = np.median(motion.boxes_xyxy[rows], 0).tolist()
        start_s, end_s = motion.times_s[rows][[0, -1]].tolist()
        seen_s = motion.video.tracks[motion.track[rows.start]].start_s
        if seen_s > motion.video.recorded.start_s + 1 or motion.travels[rows.start]:
            bag = StillBlob(start_s, end_s, (left, top, right, bottom), added=True)
            candidates.append((bag, (("item", int(motion.track[rows.start])),)))
    candidates += [(blob, ()) for blob in blobs if blob.added]
    movers = np.flatnonzero(motion.are("Person", "Vehicle", "Animal") & motion.steady)
    movers = movers[np.argsort(motion.times_s[movers], stable=True)] if candidates else movers
    movers_s = motion.times_s[movers]
    found: list[tuple[Floats, Event]] = []
    for thing, item in candidates:
        box = np.array(thing.box_xyxy)
        if not limits.min_area <= np.prod(box[2:] - box[:2]) <= limits.max_area:
            continue
        if thing.end_s - thing.start_s < limits.unattended_s:
            continue
        first, stop = np.searchsorted(movers_s, [thing.start_s - BEFORE_S, thing.end_s])
        event = _abandonment(motion, movers[first:stop], thing, item, limits)
        if event and not any(
            event.overlap_s(other) > 0 and share_inside(box, at) + share_inside(at, box) > 0.7
            for at, other in found
        ):
            found.append((box, event))
    return [event for _, event in found]


def _abandonment(
    motion: Motion,
    rows: Rows,
    thing: StillBlob,
    item: tuple[Role, ...],
    limits: LeftObjectThresholds,
) -> Event | None:
    """`rows` are those of everyone in view while it lies there, in order of time."""
    box = np.array(thing.box_xyxy)
    foot = feet(box[None])
    times_s = motion.times_s[rows]
    covering = (share_inside(box, motion.boxes_xyxy[rows]) > 0.5) & (times_s >= thing.start_s)
    covered_s = len(np.unique(motion.tick[rows[covering]])) * TICK_S
    if thing.end_s - thing.start_s - covered_s < limits.unattended_s:
        return None  # it is someone standing there, or a parked car
    steps = motion.perspective.on_ground(motion.feet_xy[rows] - foot, foot)
    distance = length(steps) / motion.size[rows]
    brought = (distance < limits.attended_sizes) & (times_s <= thing.start_s + AFTER_S)
    size = np.sqrt(np.prod(box[2:] - box[:2]) * motion.video.aspect) / motion.size[rows]
    brought &= (size > SMALLEST_SIZES) & (size < LARGEST_SIZES)
    stays = np.isin(motion.track[rows], motion.track[rows[times_s > thing.end_s - 1]])
    brought &= motion.travels[rows] | ~stays  # not the car that is parked beside it
    if not brought.any():
        return None  # a patch of light or a puddle comes with nobody
    owner = motion.track[rows[brought][distance[brought].argmin()]]
    attended_s = times_s[(motion.track[rows] == owner) & (distance < limits.attended_sizes)]
    visits_s = np.r_[thing.start_s, attended_s[attended_s > thing.start_s], thing.end_s]
    away = int(np.diff(visits_s).argmax())
    start_s, end_s = visits_s[away : away + 2].tolist()
    if end_s - start_s < limits.unattended_s:
        return None
    at = rows[brought][:1]
    spot = foot + motion.view_xy[at] - motion.feet_xy[at]
    return Event("LeftObject", start_s, end_s, (("leftBy", int(owner)), *item), spot)
