import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.builders import analysis, scene
from tests.events.scenes import kinds, lane, observe, track
from vidkg.core.arrays import project
from vidkg.core.records import Background, Shot
from vidkg.core.times import Gap
from vidkg.events.registry import not_assessed
from vidkg.events.visibility import COVERED, FROZEN, CameraThresholds, assess_visibility
from vidkg.media import encode_jpeg
from vidkg.storage.analysis import read_analysis, write_merged


def assess(seconds=slice(0, 0), more=None, quiet=False, **values):
    """A minute in which the signals take these values for some seconds."""
    minute = analysis(duration_s=60, **more or {})
    minute.signals.change[:] = 0.8
    minute.signals.activity[:] *= not quiet
    for name, value in values.items():
        getattr(minute.signals, name)[seconds] = value
    return assess_visibility(minute, 60, CameraThresholds())


def told(visibility):
    return [(event.kind, event.start_s, event.end_s) for event in visibility.events]


def backgrounds(later):
    return {
        "backgrounds": (
            Background(0, 30, encode_jpeg(scene())),
            Background(31, 60, encode_jpeg(later)),
        )
    }


@pytest.mark.parametrize("signals", [{"contrast": 0.003}, {"contrast": 0.04, "sharpness": 0.005}])
def test_a_covered_lens(signals):
    visibility = assess(slice(20, 40), **signals)
    assert told(visibility) == [("CameraCovered", 20, 40)]
    assert visibility.lapses == (Gap(20, 40, COVERED),)


def test_a_blink_or_dusk_is_not_a_covered_lens():
    assert told(assess(slice(20, 21), contrast=0.003)) == []
    fading = np.geomspace(1, 0.15, 60)
    assert told(assess(slice(0, 60), contrast=0.2 * fading, sharpness=0.05 * fading)) == []


def test_a_picture_that_freezes_in_traffic_is_not_seen_but_a_quiet_one_is():
    assert assess(slice(20, 26), change=0).lapses == (Gap(19.5, 26.5, FROZEN),)
    assert assess(slice(20, 26), change=0, quiet=True).lapses == ()
    assert assess(slice(20, 55), change=0, quiet=True).lapses == (Gap(19.5, 55.5, FROZEN),)


def test_a_knocked_camera_is_registered_again():
    turned = cv2.warpAffine(
        scene(),
        cv2.getRotationMatrix2D((160, 90), 3, 1) + np.array([[0, 0, 32], [0, 0, 0]]),
        (320, 180),
    )
    visibility = assess(slice(30, 31), backgrounds(turned), shift_xy=(0.1, 0))
    assert told(visibility) == [("CameraMoved", 30, 31)]
    back = project(visibility.periods[1].to_view, np.array([[0.6, 0.5]]))
    assert back[0] == pytest.approx([0.5, 0.5], abs=0.005)


def test_a_camera_turned_to_another_scene_is_out_of_sight():
    visibility = assess(slice(30, 31), backgrounds(scene(1)), shift_xy=(0.4, 0))
    assert told(visibility) == [("CameraMoved", 30, 31)]
    assert [(gap.start_s, gap.end_s) for gap in visibility.out_of_sight()] == [(31, 60)]


def test_the_shift_measured_on_black_frames_is_ignored():
    black = np.zeros_like(scene())
    visibility = assess(slice(30, 40), backgrounds(black), contrast=0, shift_xy=(7, 7))
    assert (told(visibility), visibility.out_of_sight()) == ([("CameraCovered", 30, 40)], [])


def test_the_cuts_of_an_edited_film_are_no_knocks():
    shots = tuple(Shot(at, at + 10, False, "cut" if at else "start") for at in range(0, 60, 10))
    assert told(assess(more={"shots": shots, **backgrounds(scene(1))})) == []
    assert len(told(assess(more={"shots": (shots[0], shots[3]), **backgrounds(scene(1))}))) == 1


def test_a_swaying_camera_has_not_moved():
    sway = np.outer(0.01 * (-1) ** np.arange(60), (1, 0))
    visibility = assess(slice(0, 60), shift_xy=sway)
    assert (told(visibility), visibility.lapses) == ([], ())


def test_under_a_moving_camera_nothing_is_assessed():
    moving = assess(more={"view": None})
    tracks = [*lane(8), *lane(1, 40, down=False), track("Car", (0, 0.2, 0.5), (50, 0.2, 0.5))]
    assert kinds(*tracks, visibility=moving) == []
    observation = observe(*tracks, visibility=moving)
    (unassessed,) = not_assessed(observation)
    assert replace(unassessed, kinds=()) == type(unassessed)((), 0, 60, "the camera moves")
    assert {"Stop", "WrongWay", "LineCrossing"} <= set(unassessed.kinds)


def test_an_analysis_stored_without_the_later_signals_still_opens(tmp_path):
    write_merged(tmp_path / "analysis", analysis(duration_s=60), [])
    with closing(sqlite3.connect(tmp_path / "analysis")) as db, db:
        for name in "sway", "scene_change", "jolt", "stride", "stride_area":
            db.execute("DELETE FROM sqlar WHERE name = ?", [f"signals/{name}.npy"])
    stored = read_analysis(tmp_path / "analysis")
    assert assess_visibility(stored, 60, CameraThresholds()).lapses == ()
