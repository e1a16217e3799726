import pytest

from vidkg import VidkgError
from vidkg.core.times import parse_time, parse_timezone


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2026-03-04 08:30:05", "2026-03-04T08:30:05"),
        (" 2026-03-04T08:30 ", "2026-03-04T08:30:00"),
        ("2026/3/4 8:30 pm", "2026-03-04T20:30:00"),
        ("2026-03-04_08-30-05", "2026-03-04T08:30:05"),
        ("20260304083005", "2026-03-04T08:30:05"),
        ("4 March 2026 08:30", "2026-03-04T08:30:00"),
        ("14.03.2026 08:30", "2026-03-14T08:30:00"),
        ("2026-03-04T08:30:05.25Z", "2026-03-04T08:30:05.250000+00:00"),
        ("2026-03-04 08:30-05:00", "2026-03-04T08:30:00-05:00"),
        ("2026-03-04 08:30 UTC+8", "2026-03-04T08:30:00+08:00"),
    ],
)
def test_times_as_people_type_them(text, time):
    assert parse_time(text).isoformat() == time


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2026 08:30", "more than one date"),
        ("26-03-14 08:30", "more than one date"),
        ("2026-03-04", "lacks"),
        ("08:30", "lacks"),
        ("2026-03-04 08:30 XYZ", "not a time"),
        ("2026-02-30 08:30", "not a time"),
        ("9999-12-31 23:59", "year 9999"),
        ("", "not a time"),
    ],
)
def test_a_time_is_never_guessed(text, cause):
    with pytest.raises(VidkgError, match=cause):
        parse_time(text)


def test_a_date_may_stand_for_its_midnight():
    assert parse_time("2026-03-04", date_alone=True).isoformat() == "2026-03-04T00:00:00"


def test_time_zones_as_people_type_them():
    typed = ["america/new york", "utc", "UTC+8", "-0330", "+05:45"]
    assert [*map(parse_timezone, typed)] == [
        "America/New_York",
        "UTC",
        "+08:00",
        "-03:30",
        "+05:45",
    ]
    with pytest.raises(VidkgError, match="did you mean Asia/Shanghai"):
        parse_timezone("Shanghai")
