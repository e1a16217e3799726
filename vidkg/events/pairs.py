"""Objects that are close at the same moment, found at a cost that is linear in the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidkg.core.arrays import Rows, blocks, length
from vidkg.core.records import Flags
from vidkg.events.event import Event, participants
from vidkg.events.motion import TICK_S, Motion

TICK_SPACING = 100.0  # keeps moments apart in the index; far more than any picture is wide


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows a and b of the motion table, sorted by a's track, b's track and time."""

    motion: Motion
    a: Rows
    b: Rows

    @classmethod
    def nearest(cls, motion: Motion, seekers: Flags, sought: Flags, count: int) -> "Pairs":
        """Each seeker with the few sought objects closest to it in the picture."""
        a, b = np.flatnonzero(seekers), np.flatnonzero(sought)
        if not len(a) or not len(b):
            return cls(motion, a[:0], b[:0])
        b = b[np.isin(motion.tick[b], motion.tick[a])]

        def places(rows: Rows) -> np.ndarray:
            x, y = motion.feet_xy[rows].T
            return np.stack([x * motion.video.aspect, y, motion.tick[rows] * TICK_SPACING], -1)

        from scipy.spatial import KDTree  # slow to import, and crossings seldom need it

        tree = KDTree(places(b), leafsize=16, balanced_tree=False)
        found = tree.query(places(a), count + 1, distance_upper_bound=TICK_SPACING / 2)[1]
        seeker, rank = np.nonzero(found < len(b))
        a, b = a[seeker], b[found[seeker, rank]]
        a, b = a[a != b], b[a != b]
        pairs = motion.track[a] * len(motion.video.tracks) + motion.track[b]
        order = np.argsort(pairs, stable=True)
        return cls(motion, a[order], b[order])

    def where(self, keep: Flags) -> "Pairs":
        return Pairs(self.motion, self.a[keep], self.b[keep])

    def within(self, sizes: float) -> "Pairs":
        return self.where(length(self.motion.offset(self.a, self.b)) <= sizes)

    def spells(self, min_s: float, max_pause_s: float = 1.0) -> Iterator["Pairs"]:
        """Splits into the stretches in which the same two objects stay paired for long enough."""
        track, times_s = self.motion.track, self.motion.times_s[self.a]
        opens = np.ones(len(self.a), bool)
        opens[1:] = np.diff(track[self.a]) | np.diff(track[self.b])
        opens[1:] |= np.diff(times_s) > max_pause_s + 1.5 * TICK_S
        first, last = blocks(np.cumsum(opens))
        lasting = times_s[last] - times_s[first] >= min_s - 1e-6
        for start, stop in zip(first[lasting], last[lasting] + 1, strict=True):
            yield Pairs(self.motion, self.a[start:stop], self.b[start:stop])

    @property
    def tracks(self) -> tuple[int, int]:
        """The two objects of a spell."""
        return int(self.motion.track[self.a[0]]), int(self.motion.track[self.b[0]])

    def event(self, kind: str, roles: tuple[str, str] = ("agent", "target")) -> Event:
        start_s, end_s = self.motion.times_s[self.a[[0, -1]]].tolist()
        players = tuple(zip(roles, self.tracks, strict=True))
        return Event(kind, start_s, end_s, players, self.motion.view_xy[self.a])


def crowds(
    motion: Motion, kind: str, members: Flags, within_sizes: float, min_count: int, min_s: float
) -> list[Event]:
    """Groups whose members each stand close to another. Members may come and go."""
    pairs = Pairs.nearest(motion, members, members, count=4).within(within_sizes)
    if not len(pairs.a):
        return []
    moments = _components(len(members), pairs.a, pairs.b)
    rows = np.flatnonzero(members & (np.bincount(moments)[moments] >= min_count))
    # A member links the groups that it is in from one moment to the next, over short lapses.
    linked = (np.diff(motion.track[rows]) == 0) & (np.diff(motion.times_s[rows]) <= 2.0)
    groups = _components(len(members), moments[rows[:-1][linked]], moments[rows[1:][linked]])
    rows = rows[np.argsort(groups[moments[rows]], stable=True)]
    found = []
    for first, last in zip(*blocks(groups[moments[rows]]), strict=True):
        group = rows[first : last + 1]
        times_s = motion.times_s[group]
        if np.ptp(times_s) >= min_s:
            start_s, end_s = float(times_s.min()), float(times_s.max())
            roles = participants(*np.unique(motion.track[group]))
            found.append(Event(kind, start_s, end_s, roles, motion.view_xy[group]))
    return found


def _components(count: int, a: Rows, b: Rows) -> Rows:
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(a), bool), (a, b)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.intp)
