"""What people on foot do: loitering, running, meeting and gathering."""

from dataclasses import dataclass, replace

import numpy as np

from vidkg.core.arrays import blocks, length, sums
from vidkg.core.records import Flags, Floats
from vidkg.events.event import Event, participants
from vidkg.events.motion import TICK_S, Motion
from vidkg.events.pairs import Pairs, crowds

WALKING_SPEED = 0.4  # heights a second, at the least; it is usually about 0.8
FIRST_SEEN_S = 1.5


@dataclass(frozen=True)
class LoiteringThresholds:
    min_s: float = 20.0
    radius_heights: float = 1.5


@dataclass(frozen=True)
class RunningThresholds:
    min_speed: float = 1.6  # heights a second: about 10 km/h
    max_speed: float = 5.5  # faster than a sprinter: a rider whose machine was not seen
    min_s: float = 1.0
    min_height: float = 0.06  # of the picture; a smaller figure may be riding something unseen
    # Time-lapse footage, or a wrong frame rate, makes everyone fast.
    times_usual_pace: float = 1.7


@dataclass(frozen=True)
class MeetingThresholds:
    min_s: float = 4.0
    together_heights: float = 1.0
    apart_heights: float = 2.0


@dataclass(frozen=True)
class GatheringThresholds:
    min_people: int = 4
    min_s: float = 10.0
    max_spacing_heights: float = 1.5


def find_loitering(motion: Motion, on_foot: Flags, limits: LoiteringThresholds) -> list[Event]:
    # A poster or a mannequin never arrives: it neither travels nor shifts its weight.
    first, last = blocks(motion.piece)
    alive = motion.travels | (sums(~motion.still, first, last) > 2)[motion.piece]
    rows = np.flatnonzero(on_foot & motion.legible & alive)
    ends = motion.reach(limits.min_s)[rows]
    lasting = motion.times_s[ends] - motion.times_s[rows] >= limits.min_s - 1e-3
    rows, ends = rows[lasting], ends[lasting]
    probes = np.rint(np.linspace(rows, ends, 9)).astype(np.intp)
    offsets = np.stack([motion.offset(probes[4], probe) for probe in probes])
    middle = (offsets.max(0) + offsets.min(0)) / 2
    stays = length(offsets - middle).max(0) <= limits.radius_heights
    open_windows = np.zeros(len(on_foot) + 1, np.intp)
    np.add.at(open_windows, rows[stays], 1)
    np.add.at(open_windows, ends[stays] + 1, -1)
    spells = motion.spells(np.cumsum(open_windows)[:-1] > 0, limits.min_s)
    middles = ((spell, np.median(motion.view_xy[spell], 0, keepdims=True)) for spell in spells)
    return [replace(motion.event("Loitering", spell), points_xy=xy) for spell, xy in middles]


def walking_paces(motion: Motion, on_foot: Flags) -> Floats:
    """The mean speed of each person while they walk."""
    rows = np.flatnonzero(on_foot & motion.legible & motion.whole & (motion.speed > WALKING_SPEED))
    first, last = blocks(motion.track[rows])
    return (sums(motion.speed[rows], first, last) / (last - first + 1))[last - first >= 5]


def find_running(
    motion: Motion, on_foot: Flags, usual_pace: float, limits: RunningThresholds
) -> list[Event]:
    threshold = max(limits.min_speed, limits.times_usual_pace * usual_pace)
    fast = on_foot & motion.legible & motion.whole & (motion.speed >= threshold)
    fast &= motion.size >= limits.min_height
    found = []
    for rows in motion.spells(fast, limits.min_s, max_pause_s=1.0):
        # A box that jitters or jumps to a neighbour is fast without getting anywhere steadily.
        steps = np.arange(rows.start, rows.stop - 1)
        moves = motion.offset(steps, steps + 1)
        speeds = length(moves) / np.diff(motion.times_s[rows])
        purposeful = length(moves.sum(0)) >= 0.7 * length(moves).sum() or len(steps) > 15
        if purposeful and threshold <= np.median(speeds) <= limits.max_speed:
            found.append(motion.event("Running", rows))
    return found


def find_gatherings(motion: Motion, on_foot: Flags, limits: GatheringThresholds) -> list[Event]:
    standing = _not_walking(motion, on_foot)
    return crowds(
        motion, "Gathering", standing, limits.max_spacing_heights, limits.min_people, limits.min_s
    )


def find_meetings(
    motion: Motion, on_foot: Flags, gatherings: list[Event], limits: MeetingThresholds
) -> list[Event]:
    gathered = motion.during(
        (track, crowd.start_s - limits.min_s, crowd.end_s)
        for crowd in gatherings
        for track in crowd.tracks
    )
    standing = _not_walking(motion, on_foot) & ~gathered
    pairs = Pairs.nearest(motion, standing, standing, count=2).within(limits.together_heights)
    pairs = pairs.where(pairs.a < pairs.b)
    found = []
    parted_since: dict[tuple[int, int], float] = {}
    for spell in pairs.spells(limits.min_s, max_pause_s=2.0):
        meeting = spell.event("Meeting", ("participant", "participant"))
        since_s = max(parted_since.get(spell.tracks, -np.inf), meeting.start_s - 30)
        if _came_from_apart(motion, spell, since_s, limits.apart_heights):
            found.append(meeting)
        parted_since[spell.tracks] = meeting.end_s
    return _joined(found)


def _joined(meetings: list[Event]) -> list[Event]:
    """Three people who meet are one meeting, and not three pairs."""
    found: list[Event] = []
    latest: dict[int, int] = {}  # each person's last meeting so far
    for meeting in sorted(meetings, key=lambda each: each.start_s):
        earlier = (latest[track] for track in meeting.tracks if track in latest)
        index = next((n for n in earlier if found[n].overlap_s(meeting) > 0), len(found))
        if index == len(found):
            found.append(meeting)
        else:
            first = found[index]
            roles = participants(*sorted({*first.tracks, *meeting.tracks}))
            found[index] = replace(first, end_s=max(first.end_s, meeting.end_s), roles=roles)
        latest |= dict.fromkeys(meeting.tracks, index)
    return found


def _not_walking(motion: Motion, on_foot: Flags) -> Flags:
    return on_foot & motion.legible & (motion.still | (motion.speed < WALKING_SPEED))


def _came_from_apart(motion: Motion, spell: Pairs, since_s: float, apart_heights: float) -> bool:
    """Companions who arrive together and then pause have not met."""
    starts = [motion.rows_of(track).start for track in spell.tracks]
    back = np.arange(max(spell.a[0] - starts[0], spell.b[0] - starts[1]) + 1)
    a, b = np.maximum(spell.a[0] - back, starts[0]), np.maximum(spell.b[0] - back, starts[1])
    # Someone who was first seen standing there is taken to have stood there before.
    both_seen = motion.tick[a] == motion.tick[b]
    known = both_seen | (np.count_nonzero(both_seen) * TICK_S <= FIRST_SEEN_S)
    known &= np.minimum(motion.times_s[a], motion.times_s[b]) >= since_s
    return bool(length(motion.offset(a[known], b[known])).max(initial=0) >= apart_heights)
