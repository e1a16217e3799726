import pytest

from tests.events.scenes import events, kinds, lane, observe, track
from vidkg.core.places import Zone
from vidkg.events.registry import Scope, detect, not_assessed

ROAD = ((0.4, 0), (0.6, 0), (0.6, 1), (0.4, 1))


def test_one_against_the_learned_flow_goes_the_wrong_way():
    (wrong,) = events(*lane(8), *lane(1, 40, down=False), *lane(4, 50))
    assert (wrong.kind, wrong.tracks) == ("WrongWay", (8,))


def test_a_two_way_road_raises_none():
    assert kinds(*lane(20, x=0.45), *lane(20, x=0.55, down=False)) == []


def test_a_lane_that_both_directions_share_raises_none():
    assert kinds(*lane(30, every_s=8), *lane(8, 4, down=False, every_s=24)) == []


def test_traffic_that_alternates_at_roadworks_raises_none():
    phases = [lane(10, 50 * n, down=n % 2 == 0) for n in range(12)]
    assert kinds(*(car for phase in phases for car in phase)) == []


def test_overtaking_on_a_two_way_road_raises_none():
    overtaker = track(
        "Car",
        (90, 0.45, 0.1),
        (91, 0.45, 0.38),
        (91.2, 0.55, 0.44),
        (92, 0.55, 0.68),
        (92.2, 0.45, 0.74),
        (93, 0.45, 0.95),
    )
    assert "WrongWay" not in kinds(*lane(20, x=0.45), *lane(20, x=0.55, down=False), overtaker)


def test_a_sustained_reversal_is_one_contraflow():
    (contraflow,) = events(*lane(20), *lane(15, 100, down=False), *lane(5, 170))
    assert (contraflow.kind, len(contraflow.tracks)) == ("Contraflow", 15)
    assert (contraflow.start_s, contraflow.end_s) == pytest.approx((100, 159), abs=1)


def test_too_few_vehicles_are_not_assessed():
    observation = observe(*lane(3), *lane(1, 20, down=False))
    assert detect(observation, Scope.UNUSUAL, Scope.TRAFFIC) == []
    assert "WrongWay" in {kind for each in not_assessed(observation) for kind in each.kinds}


def test_enough_vehicles_are_assessed():
    observation = observe(*lane(8))
    unassessed = {kind for each in not_assessed(observation) for kind in each.kinds}
    assert unassessed == {"Speeding", "NearMiss"}


@pytest.mark.parametrize(("down", "expected"), [(False, ["WrongWay"]), (True, [])])
def test_a_declared_flow_needs_no_other_traffic(down, expected):
    zone = Zone("ramp", ROAD, flow=((0.5, 0.2), (0.5, 0.8)))
    assert kinds(*lane(1, down=down), zones=[zone]) == expected


def walker(x, start_s=50):
    return track("Person", (start_s, x, 0.3), (start_s + 6, x, 0.7))


def test_a_person_on_the_learned_carriageway_but_not_beside_it():
    assert kinds(*lane(8), walker(0.5)) == ["PersonOnCarriageway"]
    assert kinds(*lane(8), walker(0.6)) == []


def test_a_cyclist_on_the_carriageway_is_not_also_a_person_on_it():
    def cyclist(x):
        return track("Bicycle", (50, x, 0.3), (53, x, 0.9)), track(
            "Person", (50, x, 0.28), (53, x, 0.88)
        )

    assert kinds(*lane(8), *cyclist(0.5)) == ["CyclistOnCarriageway"]
    assert kinds(*lane(8), *cyclist(0.7)) == []


def test_where_many_walk_people_belong():
    assert kinds(*lane(8), *(walker(0.5, 50 + 10 * n) for n in range(7))) == []


def test_zones_make_and_unmake_a_carriageway():
    assert kinds(walker(0.5), zones=[Zone("road", ROAD, ("Carriageway", "Zone"))]) == [
        "PersonOnCarriageway"
    ]
    assert kinds(*lane(8), walker(0.5), zones=[Zone("zebra", ROAD, ("CrossingZone", "Zone"))]) == []
