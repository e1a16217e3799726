from dataclasses import replace

import numpy as np
import pytest

from tests.builders import analysis, tracklet
from vidkg.core.records import Shot
from vidkg.graph.ontology import load_vocabulary
from vidkg.tracking.assembly import chain
from vidkg.tracking.stitching import continuations, stitch

FIRST = tracklet(0, 3, (0.1, 0.5), (0.4, 0.5))


def tracks(*parts, **more):
    return stitch(analysis(*parts, duration_s=200, **more), load_vocabulary())


def objects(*parts, **more):
    return [track for track in tracks(*parts, **more) if not track.doubtful]


def glimpsed(part, count):
    """With that many detections, evenly spread."""
    seen = np.linspace(0, len(part.times_s) - 1, count + 2)[1:-1].round()
    return replace(part, detected=np.isin(np.arange(len(part.times_s)), seen))


@pytest.mark.parametrize(
    ("second", "count"),
    [
        (tracklet(5, 8, (0.6, 0.5), (0.9, 0.5)), 1),  # hidden for two seconds
        (tracklet(5, 8, (0.6, 0.5), (0.9, 0.5), "Truck"), 1),  # the detector wavers
        (tracklet(5, 8, (0.6, 0.5), (0.9, 0.5), look=1), 2),  # another colour
        (tracklet(5, 8, (0.6, 0.1), (0.9, 0.1)), 2),  # another lane
        (tracklet(4, 7, (0.45, 0.5), (0.15, 0.5)), 2),  # oncoming
        (tracklet(20, 23, (0.6, 0.5), (0.9, 0.5)), 2),  # much later
    ],
)
def test_what_continues_a_car(second, count):
    assert len(objects(FIRST, second)) == count


def test_the_hidden_stretch_is_interpolated_and_the_votes_add_up():
    [track] = objects(FIRST, tracklet(5, 9, (0.6, 0.5), (0.95, 0.5), "Truck"))
    assert track.concept == "Truck"
    assert track.boxes_at(np.array([4.0]))[0] == pytest.approx([0.45, 0.45, 0.55, 0.55])


def test_a_car_that_rushes_out_of_the_picture_is_not_the_one_that_appears_behind_it():
    near, far = (tracklet(start_s, start_s + 5, (0.5, 0.05), (0.5, 0.95)) for start_s in (0, 4))
    assert len(objects(near, far)) == 2


def test_nothing_is_joined_across_a_cut():
    shots = Shot(0, 4, False, "start"), Shot(4, 200, False, "cut")
    assert len(objects(FIRST, tracklet(5, 8, (0.6, 0.5), (0.9, 0.5)), shots=shots)) == 2


def test_a_parked_car_that_was_overlooked_for_minutes_is_one_object():
    [track] = objects(tracklet(0, 20), tracklet(140, 200))
    assert (track.start_s, track.end_s) == (0, 200)


def test_a_double_a_load_and_a_wheel_are_no_objects():
    double = replace(tracklet(0.2, 3, (0.125, 0.5), (0.405, 0.5), look=3), confidence=0.6)
    load = tracklet(0.5, 3, (0.15, 0.48), (0.4, 0.48), "Truck", 0.07, look=1, confidence=0.7)
    wheel = tracklet(0, 3, (0.1, 0.54), (0.4, 0.54), "UnknownObject", 0.03, look=2)
    assert [track.key for track in objects(FIRST, double, load, wheel)] == [FIRST.key]


def test_a_weak_glimpse_is_kept_as_doubtful_and_more_of_them_make_it_sure():
    walker = replace(tracklet(0, 8, (0.1, 0.5), (0.9, 0.5), "Person"), confidence=0.7)
    [once] = tracks(glimpsed(replace(tracklet(0, 1, concept="Person"), confidence=0.7), 1))
    [often] = tracks(glimpsed(walker, 15))
    assert once.doubtful
    assert often.confidence > 0.8


@pytest.mark.parametrize("offset_s", [2.0, 3.1, 4.0])
def test_consecutive_files_join_whether_they_overlap_or_pause(offset_s):
    x = 0.1 + offset_s / 10
    earlier = objects(FIRST)
    later = objects(tracklet(0, 3, (x, 0.1), look=1), tracklet(0, 3, (x, 0.5), (x + 0.3, 0.5)))
    [(first, second)] = continuations(earlier, later, offset_s, load_vocabulary())
    whole = chain([earlier[first], later[second]], [0, offset_s])
    assert (np.diff(whole.times_s) > 0).all()
    assert whole.boxes_xyxy[:, 0] == pytest.approx(0.05 + whole.times_s / 10, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_broken_traffic_is_put_together_in_any_order(seed):
    random, parts = np.random.default_rng(seed), []
    for car in range(30):
        start_s, lane, hidden = 1.5 * car, 0.2 + 0.3 * (car % 3), int(random.integers(1, 4))
        for a, b in (0, hidden), (hidden + 1, 6):
            ends = ((0.1 + 0.13 * t, lane) for t in (a, b))
            parts.append(tracklet(start_s + a, start_s + b, *ends, look=car % 4))
    random.shuffle(parts)
    assert [(t.start_s, t.end_s) for t in objects(*parts)] == [
        (1.5 * c, 1.5 * c + 6) for c in range(30)
    ]


def test_a_driver_is_no_pedestrian_but_someone_who_walks_past_a_car_is():
    driver = tracklet(1, 3, (0.2, 0.48), (0.4, 0.48), "Person", 0.03, look=1)
    walker = tracklet(0, 3, (0.25, 0.3), (0.25, 0.7), "Person", 0.03, look=2)
    assert {track.key for track in objects(FIRST, driver, walker)} == {FIRST.key, walker.key}


def test_a_car_close_behind_another_is_one_of_its_own():
    behind = tracklet(0, 3, (0.015, 0.5), (0.315, 0.5), look=1)
    assert len(objects(glimpsed(FIRST, 3), glimpsed(behind, 3))) == 2


def test_a_vehicle_glimpsed_in_the_next_lane_is_one_of_its_own():
    assert len(objects(FIRST, tracklet(1, 2.4, (0.2, 0.58), (0.34, 0.58), look=1))) == 2


def test_a_post_that_passes_for_a_person_now_and_then_does_not_loiter():
    def seen(start_s, end_s):
        return glimpsed(
            tracklet(start_s, end_s, concept="Person", confidence=0.75), end_s - start_s
        )

    assert objects(seen(2, 4), seen(30, 32), seen(70, 72)) == []
    assert len(objects(seen(2, 28), seen(36, 72))) == 1


def test_a_large_car_that_is_seen_once_as_it_crosses_the_picture_is_kept():
    car = tracklet(0, 3, (0.5, 0.2), (0.5, 0.8), size=0.4, confidence=0.85)
    assert len(objects(glimpsed(car, 1))) == 1


def test_a_train_that_fills_the_picture_and_stands_is_no_object():
    assert (
        objects(glimpsed(tracklet(0, 12, (0.5, 0.5), None, "Train", 0.8, confidence=0.6), 2)) == []
    )


def test_two_people_who_vanish_together_are_told_apart_by_their_looks():
    places = (0.45, 0.5), (0.55, 0.5)
    before = [tracklet(0, 6, (x, 0.2), (x, y), "Person", look=n) for n, (x, y) in enumerate(places)]
    after = [
        tracklet(9, 15, (1 - x, y), (1 - x, 0.8), "Person", look=n)
        for n, (x, y) in enumerate(places)
    ]
    found = {tuple(part.key for part in track.parts) for track in objects(*before, *after)}
    assert found == {(one.key, other.key) for one, other in zip(before, after, strict=True)}


def test_a_vehicle_that_dwindles_away_does_not_come_back_on_the_other_carriageway():
    going = tracklet(0, 4, (0.1, 0.8), (0.36, 0.47), size=0.03)
    coming = tracklet(8, 11, (0.59, 0.42), (0.9, 0.8), size=0.03)
    assert len(objects(going, coming)) == 2
