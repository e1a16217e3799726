import pytest

from tests.events.scenes import events, kinds, observe, track
from vidkg.core.places import Calibration, Zone
from vidkg.events.registry import DEFAULT_THRESHOLDS

CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))
FIFTY_METRES = Calibration(CORNERS, tuple((50 * x, 50 * y) for x, y in CORNERS))
TOWN = DEFAULT_THRESHOLDS.changed({"speeding.limit_kmh": 50})


def eastwards(kmh, at_middle_s=5):
    half_s = 20 / (kmh / 3.6)
    return track("Car", (at_middle_s - half_s, 0.1, 0.5), (at_middle_s + half_s, 0.9, 0.5))


def test_speed_is_in_kmh_and_only_with_a_calibration():
    tracks = eastwards(36), track("Car", (0, 0.2, 0.2), (9, 0.2, 0.2))
    assert observe(*tracks, calibration=FIFTY_METRES).speeds_kmh() == pytest.approx(
        {0: 36, 1: 0}, rel=0.02
    )
    assert observe(*tracks).speeds_kmh() == {}


def test_speeding_is_clearly_above_the_limit():
    (event,) = events(eastwards(72), calibration=FIFTY_METRES, limits=TOWN)
    assert event.kind == "Speeding"
    assert event.facts == pytest.approx({"speedKmh": 72, "speedLimitKmh": 50}, rel=0.03)
    assert kinds(eastwards(52), calibration=FIFTY_METRES, limits=TOWN) == []
    assert kinds(eastwards(72), limits=TOWN) == []


def test_a_zone_has_its_own_limit():
    school = Zone("school", ((0.3, 0.3), (0.7, 0.3), (0.7, 0.7), (0.3, 0.7)), speed_limit_kmh=30)
    (event,) = events(eastwards(45), calibration=FIFTY_METRES, limits=TOWN, zones=[school])
    assert event.facts["speedLimitKmh"] == 30


def southwards(concept, at_middle_s, metres_a_second):
    half_s = 5 / metres_a_second
    return track(
        concept, (at_middle_s - half_s, 0.5, 0.4), (at_middle_s + half_s, 0.5, 0.6), jitter=0
    )


def test_a_near_miss_has_its_post_encroachment_time():
    # The walker is clear of the car's width 1.15 m on; the car's nose arrives 2.45 m early.
    (miss,) = events(eastwards(36, 7), southwards("Person", 5, 1.5), calibration=FIFTY_METRES)
    assert (miss.kind, miss.roles) == ("NearMiss", (("firstUser", 1), ("secondUser", 0)))
    assert miss.facts["postEncroachmentTime"] == pytest.approx(2 - 1.15 / 1.5 - 2.45 / 10, abs=0.1)


def test_a_safe_gap_a_follower_or_oncoming_traffic_is_no_near_miss():
    oncoming = track("Car", (3, 0.9, 0.56), (7, 0.1, 0.56))
    for other in (southwards("Person", 1.5 + 7, 1.5), eastwards(36, 6), oncoming):
        assert kinds(eastwards(36), other, calibration=FIFTY_METRES) == []
