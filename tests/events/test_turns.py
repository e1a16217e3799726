import numpy as np
import pytest

from tests.events.scenes import kinds, track
from vidkg.core.records import Track


def turning(degrees, radius=0.12):
    """Up the picture, then round to its right by this angle."""
    angles = np.radians(np.linspace(0, abs(degrees), 12))
    arc = np.stack([radius * (1 - np.cos(angles)), -radius * np.sin(angles)], -1)
    leaving = arc[-1] + 0.25 * np.array([np.sin(angles[-1]), -np.cos(angles[-1])])
    path = np.vstack([(0, 0.3), arc, leaving]) * (np.sign(degrees), 1) + (0.5, 0.55)
    times_s = np.r_[0, np.cumsum(np.hypot(*np.diff(path, axis=0).T))] / 0.15
    return track("Car", *np.column_stack([times_s, path]).tolist())


@pytest.mark.parametrize(
    ("degrees", "expected"),
    [(90, ["RightTurn"]), (-90, ["LeftTurn"]), (180, ["UTurn"]), (-180, ["UTurn"]), (25, [])],
)
def test_the_angle_names_the_turn(degrees, expected):
    assert kinds(turning(degrees)) == expected


def test_changing_lanes_is_no_turn():
    assert kinds(track("Car", (0, 0.4, 0.95), (2, 0.4, 0.7), (4, 0.5, 0.4), (6, 0.5, 0.1))) == []


def test_one_car_leaving_and_another_coming_in_is_no_turn():
    assert kinds(track("Car", (0, 0.5, 0.3), (3, 1, 0.35), (4, 1, 0.4), (7, 0.9, 0.9))) == []


def test_backing_up_is_no_u_turn():
    assert kinds(track("Car", (0, 0.5, 0.9), (4, 0.5, 0.3), (8, 0.51, 0.9))) == []


@pytest.mark.parametrize("side_m", [-12, 0, 9])
def test_perspective_does_not_bend_a_straight_road(side_m):
    times_s = np.arange(80) / 10
    scale = 1.3 / (16 + 20 * times_s)
    x, y = 0.5 + side_m * scale * 0.5, 0.3 + 8 * scale
    boxes = np.stack([x - scale, y - 2 * scale, x + scale, y], -1)
    boxes += np.random.default_rng(0).normal(0, 0.001, boxes.shape)
    assert kinds(Track((), times_s, boxes, "Car", 0.9)) == []
