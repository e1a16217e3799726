from dataclasses import replace

import numpy as np
import pytest

from tests.segmentation.films import Actor, Film, car, iou, person
from vidkg.segmentation.labelling import label_tracked


def labelled(film, tracks=None):
    frames = list(label_tracked(film.info, film.shots, tracks or film.tracks))
    concepts = {number: name for frame in frames for number, name in frame.concepts.items()}
    return np.stack([frame.objects for frame in frames]), concepts


@pytest.mark.parametrize(
    "trouble", [{}, {"shadows": True}, {"shake": 4}, {"shadows": True, "shake": 3}, {"pan": 3}]
)
def test_each_object_gets_its_pixels_and_its_concept(tmp_path, trouble):
    film = Film(tmp_path / "v.mp4", [car(), person()], **trouble)
    objects, concepts = labelled(film)
    assert (concepts[1], concepts[2]) == ("Car", "Person")
    assert iou(objects == 1, film.truth == 1) > 0.85
    assert iou(objects == 2, film.truth == 2) > 0.8
    assert iou(objects > 0, film.truth > 0) > 0.85


def test_touching_objects_of_one_concept_stay_apart(tmp_path):
    other = Actor("Car", (60, 190, 210), (22, 11), [(0, 44, 54), (40, 170, 54)])
    film = Film(tmp_path / "v.mp4", [car(), other])
    objects, _ = labelled(film)
    assert min(iou(objects == number, film.truth == number) for number in (1, 2)) > 0.85


def test_what_has_stopped_stays_and_what_never_moves_is_background(tmp_path):
    parks = car([(0, 25, 30), (15, 120, 30)])
    film = Film(tmp_path / "v.mp4", [parks, car([(0, 60, 100)])], frames=100)
    objects, _ = labelled(film)
    assert iou(objects[-1] == 1, film.truth[-1] == 1) > 0.85
    assert not objects[film.truth == 2].any()


def test_a_parked_car_counts_once_it_leaves_and_leaves_no_ghost(tmp_path):
    film = Film(tmp_path / "v.mp4", [car([(80, 40, 60), (100, 150, 60)])], frames=100)
    objects, _ = labelled(film)
    assert not objects[:50].any()
    assert iou(objects[82:] > 0, film.truth[82:] > 0) > 0.85


def test_a_blob_that_no_track_follows_takes_the_concept_of_its_lane(tmp_path):
    film = Film(tmp_path / "v.mp4", [car(), car([(20, -30, 40), (40, 60, 40)])])
    objects, concepts = labelled(film, film.tracks[:1])
    missed = objects[-1][film.truth[-1] == 2]
    assert (missed > 1).mean() > 0.85
    assert concepts[missed.max()] == "Car"


def test_a_box_that_hops_between_parked_cars_labels_neither(tmp_path):
    film = Film(tmp_path / "v.mp4", [car([(0, 50, 60)]), car([(0, 110, 60)])])
    first, second = film.tracks
    path = np.vstack([first.boxes_xyxy[:20], second.boxes_xyxy[20:]])
    objects, _ = labelled(film, [replace(first, boxes_xyxy=path)])
    assert not objects.any()
