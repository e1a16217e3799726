"""How objects stand to each other: near, follows, overtakes and carries.

Each object keeps only its few most telling relations, so their number is linear in the objects.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.core.arrays import blocks, cross, dot, length, unit
from vidkg.core.boxes import iou, share_inside
from vidkg.core.records import Flags, Track
from vidkg.events.event import Event
from vidkg.events.motion import Motion
from vidkg.events.pairs import Pairs

PORTABLE = (
    *("Bag", "Umbrella", "SportsEquipment", "Tableware", "Food"),
    *("CellPhone", "Laptop", "Book", "TeddyBear", "Scissors"),
)
LINE_SAMPLES = 9
BEHIND_BY_HEIGHTS = 0.1
MOVING_SPEED = 0.5  # sizes a second
DRAGGED_S = 3.0
SURE_CONFIDENCE = 0.8
SAME_WAY = 0.85  # the cosine between two headings
FULL_STRETCH = 15.0  # order along a road needs true perspective, even far away


@dataclass(frozen=True)
class RelationThresholds:
    near_sizes: float = 1.5
    near_min_s: float = 1.0
    near_per_object: int = 4
    follows_min_s: float = 1.5
    follows_on_foot_min_s: float = 4.0
    follows_max_headway_s: float = 3.0
    overtakes_by_sizes: float = 1.0  # from this far behind to this far ahead
    overtakes_max_side_sizes: float = 4.0
    carries_min_s: float = 0.6


def find_nearness(
    motion: Motion, bound: Iterable[Event], limits: RelationThresholds
) -> list[Event]:
    """`bound` are relations, such as riding, that already say more than that two are near."""
    said = {frozenset(relation.tracks) for relation in bound}
    seen = motion.size >= 0.02
    # What stands looks about only once a second, or a car park would outweigh all the traffic.
    seekers = seen & motion.video.mobile[motion.track] & (~motion.still | (motion.tick % 5 == 0))
    pairs = Pairs.nearest(motion, seekers, seen & ~motion.are("Accessory"), count=4)
    # Two cars in traffic are always near; that they follow or overtake is what can be said.
    driving = motion.are("MotorVehicle") & ~motion.still
    kind = np.unique([lineage[0] for lineage in motion.video.lineages], return_inverse=True)[1]
    alike = kind[motion.track[pairs.a]] == kind[motion.track[pairs.b]]
    pairs = pairs.where(~(alike & driving[pairs.a] & driving[pairs.b])).within(limits.near_sizes)
    by_seeker: defaultdict[int, list[Pairs]] = defaultdict(list)
    for spell in pairs.spells(limits.near_min_s, max_pause_s=2.0):
        if frozenset(spell.tracks) not in said:
            by_seeker[spell.tracks[0]].append(spell)
    found: dict[frozenset[int], list[Event]] = defaultdict(list)
    for spells in by_seeker.values():
        # For each class of neighbour: the one that it stays with longest, and the first.
        of_kind = defaultdict(list)
        for spell in sorted(spells, key=lambda spell: spell.a[0] - spell.a[-1]):
            of_kind[kind[spell.tracks[1]]].append(spell)
        longest = [group[0] for group in of_kind.values()]
        first = [min(group, key=lambda spell: spell.a[0]) for group in of_kind.values()]
        for spell in list(dict.fromkeys([*longest, *first]))[: limits.near_per_object]:
            near, known = spell.event("Nearness"), found[frozenset(spell.tracks)]
            if all(near.overlap_s(other) < 0 for other in known):
                known.append(near)
    return [near for known in found.values() for near in known]


def farther_in_line(near: Event, tracks: Sequence[Track]) -> int | None:
    """Which of two near objects, 0 or 1, the camera sees behind the other, if either."""
    times_s = np.linspace(near.start_s, near.end_s, LINE_SAMPLES)
    first, second = (tracks[index].boxes_at(times_s) for index in near.tracks)
    in_line = (first[:, 0] < second[:, 2]) & (second[:, 0] < first[:, 2])
    heights = np.minimum(first[:, 3] - first[:, 1], second[:, 3] - second[:, 1])
    nearer_by = ((first[:, 3] - second[:, 3]) / heights.clip(1e-6))[in_line]  # ground is lower
    if in_line.any() and abs(middle := np.median(nearer_by)) > BEHIND_BY_HEIGHTS:
        return int(middle > 0)
    return None


def find_following(motion: Motion, on_foot: Flags, limits: RelationThresholds) -> list[Event]:
    longest: dict[int, Pairs] = {}
    groups = (motion.are("Vehicle"), limits.follows_min_s), (on_foot, limits.follows_on_foot_min_s)
    for members, min_s in groups:
        for spell in _leaders(_going_the_same_way(motion, members), limits).spells(min_s):
            follower = spell.tracks[0]
            if follower not in longest or len(spell.a) > len(longest[follower].a):
                longest[follower] = spell
    return [spell.event("Following") for spell in longest.values()]


def find_overtaking(motion: Motion, limits: RelationThresholds) -> list[Event]:
    pairs = _going_the_same_way(motion, motion.are("Vehicle") & motion.whole)
    a, b = pairs.a, pairs.b
    ahead = motion.perspective.on_ground(motion.velocity_xy, motion.feet_xy, FULL_STRETCH)
    ahead = unit(unit(ahead)[a] + unit(ahead)[b])
    offset = motion.offset(b, a, FULL_STRETCH)
    lead, side = dot(ahead, offset), np.abs(cross(ahead, offset))
    first, last = blocks(motion.track[a] * len(motion.video.tracks) + motion.track[b])
    margin = limits.overtakes_by_sizes
    passing = (lead[first] < -margin) & (lead[last] > margin)
    found = []
    for start, stop in zip(first[passing], last[passing] + 1, strict=True):
        behind = start + np.flatnonzero(lead[start:stop] < -margin)[-1]
        past = behind + np.flatnonzero(lead[behind:stop] > margin)[0]
        beside = np.median(side[behind : past + 1])
        under_way = length(motion.offset(b[[behind]], b[[past]], FULL_STRETCH))[0] > margin
        if under_way and 0.5 < beside <= limits.overtakes_max_side_sizes and past - behind >= 2:
            rows = slice(behind, past + 1)
            found.append(Pairs(motion, a[rows], b[rows]).event("Overtaking"))
    return found


def find_carrying(motion: Motion, limits: RelationThresholds) -> list[Event]:
    items = motion.are(*PORTABLE) & (motion.travels | ~motion.steady)
    pairs = Pairs.nearest(motion, items, motion.are("Person"), count=6)
    item, person = motion.boxes_xyxy[pairs.a], motion.boxes_xyxy[pairs.b]
    arm = motion.size[pairs.b, None] * np.array([-0.15, -0.3, 0.15, 0.05])
    reach = person + arm / (motion.video.aspect, 1, motion.video.aspect, 1)
    slip = length(motion.velocity_xy[pairs.a] - motion.velocity_xy[pairs.b]) / motion.size[pairs.b]
    held = (share_inside(item, reach) > 0.5) & (slip < 0.35)
    held &= motion.size[pairs.a] < 0.8 * motion.size[pairs.b]

    def grip(spell: Pairs) -> float:
        """Of two companions, it is the one whose body the item overlaps more."""
        return float((0.5 + share_inside(*motion.boxes_xyxy[[spell.a, spell.b]])).sum())

    found = []
    by_track: defaultdict[int, list[Pairs]] = defaultdict(list)
    for spell in sorted(pairs.where(held).spells(limits.carries_min_s), key=grip, reverse=True):
        carrying, own = Pairs(motion, spell.b, spell.a).event("Carrying"), spell.tracks
        thing = motion.video.tracks[own[0]]
        seen_s = thing.end_s - thing.start_s
        if seen_s < DRAGGED_S and thing.confidence < SURE_CONFIDENCE:
            continue  # a doubtful glimpse on someone's outline is a sleeve or a shadow
        # A passer-by drags the box of a thing that stands along for a moment.
        if carrying.duration_s < min(DRAGGED_S, seen_s / 3) or motion.still[spell.a].all():
            continue
        if not any(_same_thing(spell, other) for track in own for other in by_track[track]):
            found.append(carrying)
            for track in own:
                by_track[track].append(spell)
    return found


def _same_thing(spell: Pairs, other: Pairs) -> bool:
    """Whether the two carry one item at once, even under two names."""
    tick, boxes = spell.motion.tick, spell.motion.boxes_xyxy
    _, ours, theirs = np.intersect1d(tick[spell.a], tick[other.a], return_indices=True)
    return bool(len(ours) and iou(boxes[spell.a[ours]], boxes[other.a[theirs]]).mean() > 0.3)


def _going_the_same_way(motion: Motion, members: Flags) -> Pairs:
    moving = members & motion.legible & (motion.speed > MOVING_SPEED)
    pairs = Pairs.nearest(motion, moving, moving, count=5)
    # In the picture, lanes converge, so headings are compared on the ground.
    ahead = unit(motion.perspective.on_ground(motion.velocity_xy, motion.feet_xy, FULL_STRETCH))
    return pairs.where(dot(ahead[pairs.a], ahead[pairs.b]) > SAME_WAY)


def _leaders(pairs: Pairs, limits: RelationThresholds) -> Pairs:
    """For each row, the next object along its own path. Perspective keeps paths straight."""
    motion, a, b = pairs.motion, pairs.a, pairs.b
    scale = (motion.video.aspect, 1)
    between = (motion.feet_xy[b] - motion.feet_xy[a]) * scale
    speeds = length(motion.velocity_xy * scale)
    # Under perspective the geometric mean of two speeds gives the true time between two places.
    headway_s = dot(motion.heading[a], between) / np.sqrt(speeds[a] * speeds[b])
    near_end = np.where(motion.size[a] > motion.size[b], a, b)
    off_path = np.abs(cross(motion.heading[near_end], between))
    in_lane = off_path < 0.4 * np.minimum(motion.size[a], motion.size[b])
    behind = length(motion.offset(a, b)) > 1.0
    fits = in_lane & behind & (headway_s > 0) & (headway_s <= limits.follows_max_headway_s)
    least_s = np.full(len(speeds), np.inf)
    np.minimum.at(least_s, a[fits], headway_s[fits])
    return pairs.where(fits & (headway_s == least_s[a]))
