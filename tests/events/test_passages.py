import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.events.scenes import observe, track
from vidkg.core.places import Line, Zone
from vidkg.events.passages import find_movements
from vidkg.events.registry import Scope, detect
from vidkg.events.visibility import SteadyPeriod, Visibility

LINE = Line.between("gate", (0.3, 0.5), (0.7, 0.5), ("in", "out"))
quick = settings(max_examples=60, deadline=None, derandomize=True)
points = st.tuples(st.floats(0.12, 0.9), st.floats(0.12, 0.9))


def square(name, x, y=0.5, half=0.1):
    return Zone(
        name,
        ((x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half)),
    )


def directions(*tracks, line=LINE, **setup):
    return [e.facts["crossingDirection"] for e in observe(*tracks, **setup).passages(line)]


def test_a_crossing_has_its_direction_and_time():
    there_and_back = track("Person", (0, 0.5, 0.3), (4, 0.5, 0.7), (8, 0.5, 0.3))
    found = observe(there_and_back).passages(LINE)
    assert [e.facts["crossingDirection"] for e in found] == ["in", "out"]
    assert [e.start_s for e in found] == pytest.approx([2, 6], abs=0.05)


def test_passing_beside_the_segment_is_no_crossing():
    assert directions(track("Person", (0, 0.73, 0.3), (4, 0.73, 0.7))) == []


def test_it_is_the_feet_that_cross():
    assert directions(track("Person", (0, 0.5, 0.9), (4, 0.5, 0.53))) == []


def test_jitter_on_the_line_counts_once():
    dithering = [(0, 0.5, 0.3), (2, 0.5, 0.5), (20, 0.5, 0.5)]
    assert directions(track("Person", *dithering, (22, 0.5, 0.7), jitter=0.03)) == ["in"]
    assert directions(track("Person", *dithering, (22, 0.5, 0.3), jitter=0.03)) == []
    assert directions(track("Car", *dithering[1:], jitter=0.03)) == []


def test_what_is_carried_is_not_counted():
    assert directions(track("Suitcase", (0, 0.5, 0.3), (4, 0.5, 0.7))) == []


def test_after_a_knock_the_line_stays_on_the_ground():
    lower = np.array([[1, 0, 0], [0, 1, -0.2], [0, 0, 1.0]])
    knocked = Visibility(20, (SteadyPeriod(0, 5, np.eye(3)), SteadyPeriod(6, 20, lower)))
    assert directions(track("Car", (10, 0.5, 0.6), (12, 0.5, 0.8)), visibility=knocked) == ["in"]
    assert directions(track("Car", (10, 0.5, 0.4), (12, 0.5, 0.6)), visibility=knocked) == []
    parked = track("Car", (0, 0.5, 0.4), (5, 0.5, 0.4), (5.5, 0.5, 0.6), (19, 0.5, 0.6))
    assert directions(parked, visibility=knocked) == []


@quick
@given(st.lists(points, min_size=2, max_size=8), st.floats(0.2, 0.8), st.floats(0.2, 0.8))
def test_across_the_whole_picture_crossings_alternate_and_add_up(path, left_y, right_y):
    line = Line.between("l", (0, left_y), (1, right_y), ("in", "out"))
    walk = track("Person", *((2 * n, x, y) for n, (x, y) in enumerate(path)), jitter=0)
    below = [y - (left_y + x * (right_y - left_y)) for x, y in (path[0], path[-1])]
    signs = [1 if way == "in" else -1 for way in directions(walk, line=line)]
    assert all(np.diff(signs))
    if min(map(abs, below)) > 0.03:
        assert sum(signs) == (below[1] > 0) - (below[0] > 0)


@quick
@given(points, points, points, points)
def test_a_straight_path_crosses_when_the_segments_intersect(a, b, start, end):
    path, segment = shapely.LineString([a, b]), shapely.LineString([start, end])
    margins = [segment.distance(shapely.Point(p)) for p in (a, b)]
    margins += [path.distance(shapely.Point(p)) for p in (start, end)]
    if min(*margins, path.length, segment.length) > 0.03:
        walk = track("Person", (0, *a), (5, *b), jitter=0)
        found = directions(walk, line=Line.between("l", start, end, ("in", "out")))
        assert len(found) == path.intersects(segment)
        assert directions(walk, line=Line.between("l", end, start, ("out", "in"))) == found


def test_a_visit_has_its_dwell_time_and_a_passer_by_has_none():
    visitor = track("Person", (0, 0.2, 0.5), (3, 0.5, 0.5), (13, 0.5, 0.5), (16, 0.8, 0.5))
    (visit,) = observe(visitor, track("Person", (0, 0.2, 0.63), (6, 0.8, 0.63))).passages(
        square("z", 0.5)
    )
    assert (visit.start_s, visit.end_s) == pytest.approx((2, 14), abs=0.2)


def test_standing_on_the_border_is_one_visit_and_coming_back_is_another():
    edge = track(
        "Person",
        (0, 0.2, 0.5),
        (2, 0.4, 0.5),
        (20, 0.4, 0.5),
        (22, 0.2, 0.5),
        (26, 0.5, 0.5),
        jitter=0.03,
    )
    assert len(observe(edge).passages(square("z", 0.5))) == 2


def test_a_movement_goes_from_one_place_to_another():
    zones = [
        square("west", 0.2),
        square("east", 0.8),
        square("north", 0.5, 0.2),
        square("all", 0.5, half=0.5),
    ]
    seen = observe(track("Car", (0, 0.15, 0.5), (7, 0.85, 0.5)), zones=zones)
    (movement,) = detect(seen, Scope.PASSAGE)
    assert movement.places == {"origin": "west", "destination": "east"}
    assert (movement.start_s, movement.end_s) == pytest.approx((1.5, 5.5), abs=0.2)


def test_a_movement_may_end_at_a_line():
    observation = observe(track("Car", (0, 0.5, 0.15), (4, 0.5, 0.9)))
    visits, crossings = observation.passages(square("north", 0.5, 0.2)), observation.passages(LINE)
    (movement,) = find_movements([*crossings, *visits])
    assert movement.places == {"origin": "north", "destination": LINE.name}
