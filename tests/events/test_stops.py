from dataclasses import replace

import pytest

from tests.events.scenes import events, kinds, track


def halting(wait_s, x=0.5, start_s=0):
    leaves_s = start_s + 3 + wait_s
    return track(
        "Car",
        (start_s, x - 0.3, 0.5),
        (start_s + 3, x, 0.5),
        (leaves_s, x, 0.5),
        (leaves_s + 3, x + 0.3, 0.5),
    )


def test_a_stop_lasts_as_long_as_the_vehicle_stands():
    (stop,) = events(halting(20))
    assert stop.kind == "Stop"
    assert (stop.start_s, stop.end_s) == pytest.approx((3, 23), abs=0.5)


@pytest.mark.parametrize(
    ("wait_s", "expected"), [(3, []), (7, ["Stop"]), (100, ["Stop"]), (130, ["Parking"])]
)
def test_the_time_tells_a_pause_from_a_stop_from_parking(wait_s, expected):
    assert kinds(halting(wait_s)) == expected


@pytest.mark.parametrize(("seen_s", "expected"), [(4, []), (15, ["Stop"]), (40, ["Parking"])])
def test_a_vehicle_that_never_moves(seen_s, expected):
    assert kinds(track("Car", (0, 0.5, 0.5), (seen_s, 0.5, 0.5))) == expected


def test_a_glimpse_of_a_parked_car_is_no_stop():
    passer_by = track("Person", (50, 0.1, 0.9), (60, 0.9, 0.9))
    assert kinds(track("Car", (10, 0.5, 0.5), (25, 0.5, 0.5)), passer_by) == []


def test_a_crawling_vehicle_has_not_stopped():
    assert kinds(track("Car", (0, 0.1, 0.5), (40, 0.9, 0.5))) == []


def test_a_bench_does_not_park():
    assert kinds(track("Bench", (0, 0.5, 0.5), (200, 0.5, 0.5))) == []


def test_something_passing_in_front_does_not_end_the_parking():
    car = track("Car", (0, 0.5, 0.5), (60, 0.5, 0.5))
    boxes = car.boxes_xyxy.copy()
    boxes[200:230, 0] += 0.04
    boxes[400:410] += 0.03
    (parking,) = events(replace(car, boxes_xyxy=boxes))
    assert parking.duration_s == pytest.approx(60, abs=0.5)


def test_a_second_box_on_a_parked_car_is_not_a_second_stop():
    half = track("Car", (10, 0.5, 0.5), (40, 0.5, 0.5), size=(0.05, 0.03))
    assert kinds(track("Car", (0, 0.5, 0.5), (60, 0.5, 0.5)), half) == ["Parking"]


def test_stops_in_a_queue_belong_to_the_congestion():
    (queue,) = events(*(halting(30, 0.65 - 0.08 * n, n) for n in range(5)))
    assert (queue.kind, queue.tracks) == ("Congestion", (0, 1, 2, 3, 4))


def test_two_waiting_cars_are_not_a_queue():
    assert kinds(halting(30, 0.6), halting(30, 0.52, 1)) == ["Stop", "Stop"]


def test_a_row_of_parked_cars_is_not_a_queue():
    row = [track("Car", (0, 0.2 + 0.08 * n, 0.5), (60, 0.2 + 0.08 * n, 0.5)) for n in range(6)]
    assert kinds(*row) == ["Parking"] * 6


def test_a_car_park_that_fills_up_is_not_a_queue():
    assert kinds(*(halting(600, 0.65 - 0.08 * n, 10 * n) for n in range(5))) == ["Parking"] * 5


def test_a_standing_vehicle_that_the_detector_loses_has_not_stopped():
    standing = track("Car", (0, 0.5, 0.5), (8, 0.5, 0.5))
    assert kinds(standing) == ["Stop"]  # it is still there when the video ends
    assert kinds(standing, track("Car", (17, 0.1, 0.9), (20, 0.9, 0.9))) == []
