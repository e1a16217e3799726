from dataclasses import replace

from tests.events.scenes import events, kinds, track
from vidkg.core.records import StillBlob

BOX = StillBlob(5, 60, (0.5, 0.47, 0.53, 0.5), added=True)
PASSER = track("Person", (0, 0.1, 0.5), (5, 0.48, 0.5), (7, 0.48, 0.5), (13, 0.95, 0.5))


def test_a_shape_that_stays_when_its_owner_goes():
    (left,) = events(PASSER, still_blobs=[BOX])
    assert (left.kind, left.roles, left.end_s) == ("LeftObject", (("leftBy", 0),), 60)
    assert 7 < left.start_s < 11


def test_a_suitcase_is_named_and_told_once():
    suitcase = track("Suitcase", (0, 0.135, 0.5), (5, 0.515, 0.5), (60, 0.515, 0.5))
    (left,) = events(PASSER, suitcase, still_blobs=[BOX])
    assert left.roles == (("leftBy", 0), ("item", 1))


def test_nothing_is_left_while_the_owner_stays_beside_it():
    waiting = track("Person", (0, 0.1, 0.5), (5, 0.46, 0.5), (60, 0.46, 0.5))
    assert "LeftObject" not in kinds(waiting, still_blobs=[BOX])


def test_what_is_taken_away_or_comes_with_nobody_or_is_soon_fetched_is_not_left():
    assert kinds(PASSER, still_blobs=[replace(BOX, added=False)]) == []
    assert kinds(PASSER, still_blobs=[replace(BOX, start_s=30)]) == []
    assert kinds(PASSER, still_blobs=[replace(BOX, end_s=15)]) == []


def test_a_parked_car_is_not_a_left_object():
    car = track("Car", (0, 0.1, 0.51), (5, 0.515, 0.51), (60, 0.515, 0.51))
    assert kinds(PASSER, car, still_blobs=[BOX]) == ["Stop"]
