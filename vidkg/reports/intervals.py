"""Intervals that are aligned to a camera's local clock."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from math import ceil, floor

import numpy as np

from vidkg.core.records import Floats
from vidkg.core.times import DAY_S, duration_in
from vidkg.errors import VidkgError

MAX_INTERVALS = 200_000  # more than five years of quarter hours
MAX_EVERY_S = 366 * DAY_S


def parse_every(every: str | timedelta) -> int:
    """Seconds, from text such as "15m", "1h 30min" or "day"."""
    seconds = every.total_seconds() if isinstance(every, timedelta) else duration_in(every)
    if seconds is None:
        raise VidkgError(
            f"{str(every)[:40]!r} is not an interval; write it like 30s, 15m, 1h or 1d"
        )
    if not 1 <= seconds <= MAX_EVERY_S or seconds % (DAY_S if seconds > DAY_S else 1):
        raise VidkgError(
            f"an interval of {every} cannot follow the clock; use whole seconds up to a day, or "
            "whole days up to a year"
        )
    return int(seconds)


def clock_edges(start: float, end: float, every_s: int, zone: tzinfo) -> Floats:
    """POSIX times, from the last edge at or before `start` to the first at or after `end`.

    Each day's intervals start at local midnight, so where the clocks change a day is shorter or
    longer, a skipped hour has no intervals and a repeated one has them twice.
    """
    _check_count((end - start) / every_s)
    first, last = (datetime.fromtimestamp(at, zone).toordinal() for at in (start, end))
    days = max(every_s // DAY_S, 1)  # day 1 of the calendar is a Monday, so weeks start on one
    edges: set[float] = set()
    for day in range(first - (first - 1) % days, last + days + 1, days):
        midnight = datetime.combine(datetime.fromordinal(day), time(), zone)
        edges.add(midnight.timestamp())
        # Only the part of the day that is asked for, and an hour for a change of the clocks.
        from_s, to_s = start - midnight.timestamp() - 7200, end - midnight.timestamp() + 7200
        numbers = range(max(floor(from_s / every_s), 1), ceil(min(to_s + every_s, DAY_S) / every_s))
        for number in numbers:
            wall = midnight + timedelta(seconds=number * every_s)
            for reading in (wall, wall.replace(fold=1)):
                if reading.astimezone(UTC).astimezone(zone).time() == wall.time():  # it exists
                    edges.add(reading.timestamp())
    found = np.array(sorted(edges))
    return found[np.searchsorted(found, start, "right") - 1 : np.searchsorted(found, end) + 1]


def plain_edges(duration_s: float, every_s: int) -> Floats:
    """For footage whose time of day is not known: from its own start to its end."""
    _check_count(duration_s / every_s)
    return np.arange(ceil(duration_s / every_s - 1e-6) + 1, dtype=float) * every_s


def seconds_within(stretches: Floats, edges: Floats) -> Floats:
    """How much of each interval the (start, end) stretches cover. Overlaps count once."""
    stretches = stretches[stretches[:, 1] > stretches[:, 0]]
    if not len(stretches):
        return np.zeros(len(edges) - 1)
    starts, ends = stretches[np.argsort(stretches[:, 0])].T
    ends = np.maximum.accumulate(ends)
    starts = np.maximum(starts, np.r_[-np.inf, ends[:-1]])
    total = np.cumsum(ends - starts)
    knots = np.stack([starts, ends], -1).ravel()
    so_far = np.stack([total - (ends - starts), total], -1).ravel()
    return np.asarray(np.diff(np.interp(edges, knots, so_far)))


def _check_count(count: float) -> None:
    if count > MAX_INTERVALS:
        raise VidkgError(
            f"that makes {count:,.0f} intervals, over the limit of {MAX_INTERVALS:,}; use a longer "
            "--every, or --since and --until"
        )
