"""Crossings of lines, visits to zones, and movements from one place to another."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vidkg.core.arrays import blocks, cross, dot, length, runs, sums
from vidkg.core.places import Line, Zone
from vidkg.core.records import Flags
from vidkg.events.event import Event, participants
from vidkg.events.paths import Paths


@dataclass(frozen=True)
class PassageThresholds:
    hysteresis_sizes: float = 0.15  # how far past a border an object must get to have passed it


def find_crossings(paths: Paths, line: Line, limits: PassageThresholds) -> list[Event]:
    rows = np.flatnonzero(_countable(paths))
    scale = np.array([paths.video.aspect, 1])
    start, along = line.start * scale, np.subtract(line.end, line.start) * scale
    relative = paths.view_xy[rows] * scale - start
    side = cross(along, relative) / length(along)
    piece, times_s = paths.piece[rows], paths.times_s[rows]

    # Every step over the segment itself, jitter included, signed by its direction.
    steps = np.flatnonzero(((side[1:] > 0) != (side[:-1] > 0)) & (piece[1:] == piece[:-1]))
    share = side[steps] / (side[steps] - side[steps + 1])
    spots = relative[steps] + share[:, None] * (relative[steps + 1] - relative[steps])
    position = dot(spots, along) / (along @ along)
    on_segment = (position >= -1e-6) & (position <= 1 + 1e-6)
    steps, share, spots = steps[on_segment], share[on_segment], spots[on_segment]
    if not len(steps):
        return []
    signs = np.where(side[steps + 1] > 0, 1, -1)

    # Between two moments well clear of the line, only the net number of steps counts. The ends of
    # a track that was ever clear count as such moments, since a line may run near the edge.
    clear = np.abs(side) > limits.hysteresis_sizes * paths.size[rows]
    first, last = blocks(piece)
    ever_clear = sums(clear, first, last) > 0
    clear[first] = True
    first, last = blocks(np.cumsum(clear)[steps])
    net = sums(signs, first, last)
    counted = (net != 0) & ever_clear[np.searchsorted(np.unique(piece), piece[steps[first]])]
    at = first[counted]
    at_s = times_s[steps[at]] + share[at] * (times_s[steps[at] + 1] - times_s[steps[at]])
    crossed = rows[steps[at]]
    places = {"line": line.name}
    facts = {True: {"crossingDirection": line.forward}, False: {"crossingDirection": line.backward}}
    in_view = (spots[at] + start) / scale
    columns = paths.track[crossed].tolist(), at_s.tolist(), in_view[:, None], (net[counted] > 0)
    return [
        Event("LineCrossing", time_s, time_s, participants(track), spot, places, facts[forward])
        for track, time_s, spot, forward in zip(*columns, strict=True)
    ]


def find_visits(paths: Paths, zone: Zone, limits: PassageThresholds) -> list[Event]:
    """A visit ends only when the object gets well clear of the zone."""
    countable = _countable(paths)
    inside = countable & zone.contains(paths.view_xy)
    unsure = np.flatnonzero(countable & ~inside & np.isin(paths.track, paths.track[inside]))
    distance = zone.distance_to_outline(paths.view_xy[unsure], paths.video.aspect)
    close = inside.copy()
    close[unsure] = distance <= limits.hysteresis_sizes * paths.size[unsure]
    close |= ~countable  # what the camera did not see ends no visit
    opens = np.zeros(len(close), bool)
    opens[runs(close, paths.track)[0]] = True
    rows = np.flatnonzero(inside)
    first, last = blocks(np.cumsum(opens)[rows])
    places = {"visited": zone.name}
    columns = (
        paths.times_s[rows[first]].tolist(),
        paths.times_s[rows[last]].tolist(),
        paths.track[rows[first]].tolist(),
        paths.view_xy[rows[(first + last) // 2], None],
    )
    return [
        Event("ZoneVisit", start_s, end_s, participants(track), spot, places)
        for start_s, end_s, track, spot in zip(*columns, strict=True)
    ]


def find_movements(passages: Iterable[Event]) -> list[Event]:
    """From an object's last visit or crossing of one place to its next of each other."""
    origins: defaultdict[int, dict[str, tuple[Event, set[str]]]] = defaultdict(dict)
    found = []
    for passage in sorted(passages, key=lambda each: each.start_s):
        (target,), passed = passage.places.values(), origins[passage.tracks[0]]
        for source, (origin, reached) in passed.items():
            if target not in reached and _leads_to(origin, passage):
                reached.add(target)
                times_s = min(origin.end_s, passage.start_s), passage.start_s
                places = {"origin": source, "destination": target}
                found.append(Event("Movement", *times_s, origin.roles, None, places))
        passed[target] = passage, {target}
    return found


def _leads_to(origin: Event, destination: Event) -> bool:
    """Places may overlap, but one that lies inside another is not a journey from it."""
    return origin.start_s < destination.start_s and origin.end_s < destination.end_s


def _countable(paths: Paths) -> Flags:
    return paths.video.mobile[paths.track] & np.isfinite(paths.view_xy[:, 0])
