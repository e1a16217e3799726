from dataclasses import replace

import pytest

from tests.events.scenes import lane, observe, relations, track
from vidkg.core.places import Line, Zone
from vidkg.events.registry import Scope, detect

MIDDLE = Line.between("middle", (0.5, 1), (0.5, 0))


def across(concept, start_s=0, seconds=4, y=0.5, dx=0, **more):
    return track(concept, (start_s, 0.1 + dx, y), (start_s + seconds, 0.9 + dx, y), **more)


def counted(*tracks, place=MIDDLE):
    observation = observe(*tracks)
    return sorted(observation.riders.class_of(e.tracks[0]) for e in observation.passages(place))


def test_near_is_close_and_lasting():
    bus = track("Bus", (0, 0.5, 0.5), (10, 0.5, 0.5))
    assert relations("Nearness", across("Person", seconds=10, y=0.53), bus) == [(0, 1)]
    assert relations("Nearness", across("Person", seconds=10, y=0.9), bus) == []


def test_a_vehicle_follows_only_the_next_in_its_lane():
    convoy = [across("Car", start_s=n) for n in range(3)]
    assert sorted(relations("Following", *convoy)) == [(1, 0), (2, 1)]
    assert relations("Following", across("Car"), across("Car", start_s=1, y=0.6)) == []


def test_overtaking_goes_from_behind_to_ahead():
    slow = across("Truck", seconds=8)
    assert relations("Overtaking", slow, across("Car", 2, 3, y=0.6)) == [(1, 0)]
    assert relations("Overtaking", slow, across("Car", 2, 6.5, y=0.6)) == []
    assert relations("Overtaking", slow, track("Car", (2, 0.9, 0.6), (5, 0.1, 0.6))) == []


def test_a_bag_is_carried_by_whoever_it_moves_with():
    person, companion = across("Person", seconds=10), across("Person", seconds=10, dx=0.04)
    bag = across("Handbag", seconds=10, y=0.46, dx=0.005)
    assert relations("Carrying", person, companion, bag) == [(0, 2)]
    assert relations("Carrying", person, track("Handbag", (0, 0.5, 0.47), (10, 0.5, 0.47))) == []


@pytest.mark.parametrize(("confidence", "carried"), [(0.6, []), (0.9, [(0, 1)])])
def test_a_bag_that_is_only_glimpsed_must_be_sure(confidence, carried):
    person = track("Person", (0, 0.1, 0.5), (10, 0.9, 0.5))
    bag = replace(track("Handbag", (0, 0.1, 0.46), (2, 0.26, 0.46)), confidence=confidence)
    assert relations("Carrying", person, bag) == carried


def test_a_bag_that_is_tracked_twice_is_carried_once():
    bags = (across("Handbag", seconds=10, y=0.46, dx=dx) for dx in (0, 0.003))
    assert len(relations("Carrying", across("Person", seconds=10), *bags)) == 1


def test_a_cyclist_is_counted_once():
    pair = across("Person", y=0.48), across("Bicycle")
    assert relations("Riding", *pair) == [(0, 1)]
    assert counted(*pair) == ["Cyclist"]
    assert counted(*pair, place=Zone("z", ((0.3, 0.2), (0.7, 0.2), (0.7, 0.8), (0.3, 0.8)))) == [
        "Cyclist"
    ]


@pytest.mark.parametrize("lost", ["Person", "Bicycle"])
def test_a_cyclist_is_counted_though_one_of_the_two_tracks_ends_early(lost):
    ys = {"Person": 0.48, "Bicycle": 0.5}
    short = track(lost, (0, 0.1, ys[lost]), (1.4, 0.38, ys[lost]))
    (other,) = set(ys) - {lost}
    assert counted(short, across(other, y=ys[other])) == ["Cyclist"]


def test_someone_pushing_a_bicycle_or_passing_one_does_not_ride():
    pushing = across("Person", seconds=12), across("Bicycle", seconds=12)
    assert counted(*pushing) == ["Person"] and not relations("Riding", *pushing)
    parked = track("Bicycle", (0, 0.3, 0.5), (10, 0.3, 0.5))
    assert counted(across("Person", seconds=10, y=0.48), parked) == ["Person"]


@pytest.mark.parametrize(
    ("rider", "machine", "once"),
    [("Cyclist", "Bicycle", "Cyclist"), ("Motorcyclist", "Motorcycle", "Motorcycle")],
)
def test_a_slow_rider_whose_box_reaches_the_ground_is_counted_once(rider, machine, once):
    assert counted(across(rider, seconds=12), across(machine, seconds=12)) == [once]


@pytest.mark.parametrize(
    ("concept", "on_foot", "cycling"),
    [("Person", True, False), ("Cyclist", False, True), ("Motorcyclist", False, False)],
)
def test_a_rider_whose_machine_is_not_seen_is_not_on_foot(concept, on_foot, cycling):
    seen = observe(across(concept))
    assert (set(seen.on_foot), set(seen.cycling)) == ({on_foot}, {cycling})


def test_the_machine_that_is_seen_tells_the_kind_of_rider():
    seen = observe(across("Cyclist", y=0.48), across("Motorcycle"))
    assert seen.riders.class_of(0) == "Motorcyclist"
    assert not seen.cycling.any()


def test_a_motorcycle_and_a_bus_stand_for_those_aboard():
    assert counted(across("Person", y=0.48), across("Motorcycle")) == ["Motorcycle"]
    assert counted(across("Person", y=0.45, size=(0.02, 0.03)), across("Bus")) == ["Bus"]


def test_relations_grow_with_the_objects_not_with_their_square():
    def in_a_crowd(side):
        spots = [(0.3 + 0.02 * (n % side), 0.3 + 0.02 * (n // side)) for n in range(side**2)]
        crowd = [track("Person", (0, *spot), (5, *spot)) for spot in spots]
        return len(detect(observe(*crowd, *lane(3)), Scope.RELATION)) / len(crowd)

    assert in_a_crowd(15) <= 2
