import numpy as np
import pytest

from tests.events.scenes import kinds, observe, track
from vidkg.core.records import Track
from vidkg.events.perspective import fit_horizon, size_samples

HORIZON_Y = 0.3


def seen(times_s, side_m, away_m):
    """A car of 2 m by 2 m, through an ordinary lens 8 m above the road."""
    scale = 1.3 / away_m
    x, y = 0.5 + side_m * scale, HORIZON_Y + 8 * scale
    return Track((), times_s, np.stack([x - scale, y - 2 * scale, x + scale, y], -1), "Car", 0.9)


def receding(side_m):
    times_s = np.arange(50) / 10
    return seen(times_s, side_m, 18 + 15 * times_s)


def test_the_horizon_is_found_from_tracks_that_recede_or_that_cross():
    times_s = np.arange(30) / 10
    crossing = [seen(times_s, 2 * times_s - 3, np.full(30, away_m)) for away_m in (18, 20, 40, 50)]
    for tracks in ([receding(-3), receding(3)], crossing):
        assert fit_horizon(size_samples(observe(*tracks).paths)) == pytest.approx(
            HORIZON_Y, abs=0.02
        )


def test_a_turn_is_measured_on_the_ground():
    times_s = np.arange(70) / 10
    angle = np.clip((times_s - 2) / 3, 0, 1) * np.pi / 2
    turning = seen(times_s, 4 - np.cumsum(np.sin(angle)) * 0.4, 18 + np.cumsum(np.cos(angle)) * 0.4)
    assert kinds(receding(-3), receding(3), turning) == ["LeftTurn"]


def test_a_speck_that_stands_at_the_horizon_is_no_stop():
    speck = track("Truck", (0, 0.5, 0.36), (20, 0.5, 0.36), size=(0.04, 0.04))
    assert kinds(receding(-3), receding(3), speck) == []
