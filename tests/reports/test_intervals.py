from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidkg import VidkgError
from vidkg.reports.counts import clock_edges, parse_every, seconds_within

quick = settings(max_examples=80, deadline=None, derandomize=True)
BERLIN = ZoneInfo("Europe/Berlin")


def local_edges(start, end, every, zone=BERLIN):
    times = (datetime.fromisoformat(at).replace(tzinfo=zone).timestamp() for at in (start, end))
    return [
        datetime.fromtimestamp(at, zone) for at in clock_edges(*times, parse_every(every), zone)
    ]


@pytest.mark.parametrize(
    "every", ["90m", "1.5H", " 1h 30min ", "5400 seconds", timedelta(hours=1.5)]
)
def test_an_interval_may_be_spelt_in_many_ways(every):
    assert parse_every(every) == 5400


@pytest.mark.parametrize("every", ["15", "", "0m", "-5m", "1month", "0.5s", "36h", "9999d"])
def test_an_unclear_interval_is_refused(every):
    with pytest.raises(VidkgError, match="interval"):
        parse_every(every)


def test_edges_follow_the_local_clock_not_utc():
    edges = local_edges("2026-03-14 08:10", "2026-03-14 09:10", "1h", ZoneInfo("Asia/Kathmandu"))
    assert [f"{edge:%H:%M}" for edge in edges] == ["08:00", "09:00", "10:00"]


def test_the_repeated_hour_comes_twice_and_the_skipped_one_never():
    assert [e.hour for e in local_edges("2026-10-25 01:00", "2026-10-25 04:00", "1h")] == [
        1,
        2,
        2,
        3,
        4,
    ]
    assert [e.hour for e in local_edges("2026-03-29 01:00", "2026-03-29 04:00", "1h")] == [1, 3, 4]


def test_weeks_start_on_monday():
    assert [f"{e:%a %d}" for e in local_edges("2026-03-14", "2026-03-17", "1w")] == [
        "Mon 09",
        "Mon 16",
        "Mon 23",
    ]


def test_too_many_intervals_are_refused_at_once():
    with pytest.raises(VidkgError, match="over the limit"):
        local_edges("2000-01-01", "2026-01-01", "1s")


@quick
@given(
    st.sampled_from([1_774_746_000, 1_792_890_000]),  # the clocks change in Berlin
    st.integers(-100_000, 100_000),
    st.integers(1, 100_000),
    st.sampled_from([60, 420, 900, 3600, 21_600, 86_400]),
)
def test_intervals_cover_the_range_and_no_more(change, offset_s, length_s, every_s):
    start, end = change + offset_s, change + offset_s + length_s
    edges = clock_edges(start, end, every_s, BERLIN)
    assert edges[0] <= start < edges[1] and edges[-2] < end <= edges[-1]
    assert np.diff(edges).max() <= every_s + (0 if 3600 % every_s == 0 else 3600)


@quick
@given(st.lists(st.tuples(st.integers(-5, 45), st.integers(-5, 45)), max_size=6))
def test_covered_seconds_agree_with_counting_them(stretches):
    covered = [any(a <= second < b for a, b in stretches) for second in range(40)]
    found = seconds_within(np.reshape(stretches, (-1, 2)).astype(float), np.arange(0.0, 41, 10))
    assert found == pytest.approx(np.reshape(covered, (4, 10)).sum(1))
