import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from vidkg import VidkgError
from vidkg.core.arrays import project
from vidkg.core.places import Calibration, Line, Zone

CORNERS = ((0.3, 0.4), (0.7, 0.4), (0.9, 0.9), (0.1, 0.9))
GROUND = ((0, 30), (8, 30), (8, 0), (0, 0))
quick = settings(max_examples=60, deadline=None, derandomize=True)
fraction = st.integers(0, 100).map(lambda n: n / 100)
points = st.tuples(fraction, fraction)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (Line.between("l", (0, 0), (1.2, 0.5)), "outside the picture"),
        (Line.between("l", (0, 0), (np.nan, 0.5)), "outside the picture"),
        (Line.between("l", (0.5, 0.5), (0.5, 0.5)), "no length"),
        (Line.between("l", (0, 0), (1, 1), ("a", "a")), "both directions"),
        (Line.between("a\nb", (0, 0), (1, 1)), "not a name"),
        (Zone("z", ((0, 0), (1, 1), (1, 0), (0, 1))), "crosses itself"),
        (Zone("z", ((0, 0), (0.5, 0.5), (1, 1))), "no area"),
        (Zone("z", ((0, 0), (1, 1))), "3 to 200 points"),
        (Zone("z", CORNERS, flow=((0.5, 0.5), (0.5, 0.5))), "arrow has no length"),
        (Zone("z", CORNERS, speed_limit_kmh=-5), "no speed limit"),
        (Calibration(CORNERS[:3], GROUND[:3]), "4 to 200 points"),
        (Calibration(((0, 0), (0.2, 0.2), (0.5, 0.5), (0.9, 0.1)), GROUND), "in a row"),
        (Calibration(CORNERS, ((0, 0), (1, 0), (2, 0), (3, 5))), "in a row"),
        (Calibration(CORNERS, (GROUND[1], GROUND[0], *GROUND[2:])), "different order"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_its_cause(shape, cause):
    with pytest.raises(VidkgError, match=cause):
        shape.checked()


@pytest.mark.parametrize(
    ("start", "end", "forward"),
    [((0, 0.5), (1, 0.5), "down"), ((1, 0.5), (0, 0.5), "up"), ((0.5, 1), (0.5, 0), "right")],
)
def test_directions_are_named_after_the_picture(start, end, forward):
    assert Line.between("l", start, end).forward == forward


@quick
@given(st.lists(points, min_size=3, max_size=7), points, st.floats(0.5, 2))
def test_the_distance_to_an_outline_agrees_with_shapely(corners, point, aspect):
    outline = shapely.LineString(np.multiply([*corners, corners[0]], (aspect, 1)))
    expected = outline.distance(shapely.Point(point[0] * aspect, point[1]))
    found = Zone("z", tuple(corners)).distance_to_outline(np.array([point]), aspect)
    assert found[0] == pytest.approx(expected, abs=1e-9)


@quick
@given(st.floats(0, 3), st.floats(-0.3, 0.3), st.sampled_from([0, 5_400_000]), points)
def test_a_calibration_recovers_the_camera(tilt, roll, northing_m, probe):
    camera = np.array([[20, 4 * roll, -10], [3 * roll, -25, 30], [0, tilt, 1]])
    ground = project(camera, np.array(CORNERS)) + np.array([0, northing_m])
    calibration = Calibration(CORNERS, tuple(map(tuple, ground))).checked()
    expected = project(camera, np.array([probe])) + np.array([0, northing_m])
    assert calibration.to_ground_m(np.array([probe])) == pytest.approx(expected, abs=0.01)


def test_a_fifth_point_shows_the_misfit():
    assert Calibration((*CORNERS, (0.5, 0.9)), (*GROUND, (4, 0))).checked().error_m() < 0.01
    assert Calibration((*CORNERS, (0.5, 0.9)), (*GROUND, (6, 0))).checked().error_m() > 0.5
