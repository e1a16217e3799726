import numpy as np
import pytest

from tests.builders import analysis, scene
from vidkg.core.records import Shot
from vidkg.learning.events.model import events_in, lively_stretches, windows_in
from vidkg.learning.features.descriptors import cells, describe_second, integral
from vidkg.learning.features.seconds import read_seconds
from vidkg.media import VideoWriter, probe


def test_cells_hold_the_directions_of_their_vectors():
    x, y = np.zeros((2, 16, 16), np.float32)
    x[:8, :8], y[8:, 8:] = 2, -1
    x[8:, 8:] = 1
    found = cells(integral((x, y)), np.array([[8, 8]], np.float32), np.array([2]), side=2)
    expected = np.zeros((4, 8))
    expected[0, 0], expected[3, 7] = 2, 2**0.5
    assert found.reshape(4, 8) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("fps", [5, 12, 30])
def test_trajectories_follow_what_moves_at_any_frame_rate(tmp_path, fps):
    with VideoWriter(tmp_path / "a.mp4", (208, 156)) as writer:
        for frame in range(3 * fps):
            picture, left = scene(0, (208, 156)), 20 + round(24 * min(frame / fps, 1.5))
            picture[90:140, left : left + 50] = scene(1, (208, 156))[:50, :50]
            writer.write(picture, frame / fps)
    moving, still = map(describe_second, read_seconds(probe(tmp_path / "a.mp4"), [0, 2]))
    shapes, places_xy = moving["shape"]
    assert np.median(shapes[:, 0:12:2].sum(1)) > 0.9  # to the right
    assert np.expm1(4 * np.median(shapes[:, 12])) == pytest.approx(12, rel=0.25)  # in half a second
    assert np.mean(places_xy[:, 1] > 0.5) > 0.95 and len(moving["mosift"].values) > 10
    assert not len(still["shape"].values) and len(still["colour"].values)


def test_still_footage_is_skipped_and_no_window_crosses_a_cut():
    shots = Shot(0, 44, False, "start"), Shot(44, 100, False, "cut")
    footage = analysis(duration_s=100, shots=shots)
    footage.signals.activity[:40] = footage.signals.activity[50:] = 0
    assert lively_stretches(footage, range(100), 4) == [range(38, 44), range(44, 52)]


def test_windows_cover_a_stretch_to_its_end():
    assert windows_in(range(3, 12), 4, 2) == [range(3, 7), range(5, 9), range(7, 11), range(8, 12)]
    assert windows_in(range(3, 5), 4, 2) == [range(3, 5)]


def test_a_brief_doubt_does_not_break_an_event():
    confidences = np.array([0.1, 0.9, 0.4, 0.7, 0.1, 0.45, 0.1])
    assert list(events_in(confidences, range(10, 17))) == [(11, 14, 0.9)]
