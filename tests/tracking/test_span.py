"""The whole costly step, with the real models."""

import cv2
import numpy as np
import pytest

from benchmarks.truth import truth_of
from tests.tracking.footage import film, pasted, perceive, picture_at
from vidkg.core import boxes
from vidkg.core.records import SpanResult
from vidkg.graph.ontology import load_vocabulary
from vidkg.media import Span, decode_image
from vidkg.storage.analysis import read_analysis, write_span
from vidkg.tracking.stitching import stitch


@pytest.fixture(scope="module")
def yard(shared):
    return picture_at(shared, "car-park-overhead", 0)


@pytest.fixture(scope="module")
def car(shared):
    return picture_at(shared, "highway", 54.7, (320, 240))[80:146, 182:240]


def movers(tracks):
    return [track for track in tracks if boxes.travel(track.boxes_xyxy) > 1]


def test_people_are_tracked_through_a_crowd(shared):
    analysis, tracks = perceive(shared / "tracking" / "TUD-Campus" / "video.mp4")
    truth, people = truth_of("TUD-Campus"), [t for t in tracks if t.concept == "Person"]
    assert truth.hota(truth.rows_of(people, analysis.frame_times_s))["HOTA"] > 48
    assert all(track.best.mask_area > 0 for track in tracks)


def test_each_car_seen_from_above_is_one_car_wherever_the_spans_meet(shared):
    video = shared / "clips" / "car-park-overhead" / "video.mp4"
    _, tracks = perceive(video, [Span(0, 12, 16.6), Span(1, 16.6, 30.16)])
    assert [track.concept for track in tracks] == ["Car"] * 3


@pytest.mark.parametrize("enters_s", [1.4, 2.2, 3.5])
def test_a_vehicle_in_view_for_one_second_is_found(yard, car, tmp_path, enters_s):
    times_s = np.arange(150) / 25
    pictures = [pasted(yard, car, round((t - enters_s) * 540) - 58, 120) for t in times_s]
    [track] = perceive(film(tmp_path / "fast.mp4", pictures, 25))[1]
    assert track.concept == "Car"
    assert track.start_s == pytest.approx(enters_s, abs=0.3)
    assert track.end_s == pytest.approx(enters_s + 1, abs=0.3)


def test_a_car_is_one_object_behind_a_wall_and_while_it_stands(yard, car, tmp_path):
    wall = np.full((270, 110, 3), (60, 90, 140), np.uint8)
    places = np.interp(np.arange(190) / 12.5, [0, 1, 7, 13, 15], [-58, -58, 340, 340, 480])
    pictures = [pasted(pasted(yard, car, round(x), 120), wall, 150, 0) for x in places]
    [track] = movers(perceive(film(tmp_path / "parks.mp4", pictures))[1])
    assert (track.concept, round(track.start_s), round(track.end_s)) == ("Car", 1, 15)


def test_a_nameless_mover_is_kept_but_a_clock_leaves_and_a_shadow_are_not(shared, tmp_path):
    random = np.random.default_rng(0)
    thing = cv2.resize(random.integers(0, 255, (3, 3, 3), np.uint8), (22, 22))
    street = picture_at(shared, "junction-mkv", 0)[90:]
    leaves = picture_at(shared, "fall", 0)[:70, 150:240]
    pictures = []
    for index in range(75):
        picture = pasted(street, leaves, 380 + round(4 * np.sin(index)), 0)
        picture[20:70, 4 * index : 4 * index + 60] = (
            picture[20:70, 4 * index : 4 * index + 60] * 0.4
        )
        cv2.putText(picture, f"12:00:{index * 37 // 12:03}", (5, 170), 0, 0.8, (255, 255, 255), 2)
        pictures.append(pasted(picture, thing, 5 * index, 100))
    analysis = perceive(film(tmp_path / "thing.mp4", pictures))[0]
    [track] = movers(stitch(analysis, load_vocabulary()))
    assert track.concept == "UnknownObject"
    assert boxes.centres(track.boxes_at(np.array([3.2])))[0] * (480, 180) == pytest.approx(
        (211, 111), abs=6
    )


def test_stored_detections_can_be_associated_again_without_the_video(yard, car, tmp_path):
    pictures = [pasted(yard, car, 8 * index - 58, 120) for index in range(60)]
    analysis, [track] = perceive(film(tmp_path / "car.mp4", pictures))
    write_span(tmp_path / "layer", SpanResult(analysis, {}))
    stored = read_analysis(tmp_path / "layer")
    [again] = (each for each in stitch(stored, load_vocabulary()) if not each.doubtful)
    assert again.confidence == pytest.approx(track.confidence, abs=1e-3)
    seen = again.best.detections
    assert seen.scores.shape == (len(seen.times_s), len(seen.concepts))
    assert seen.concepts[seen.scores.sum(axis=0).argmax()] == "Car"
    assert boxes.iou(seen.boxes_xyxy, again.boxes_at(seen.times_s)).min() > 0.6


def test_darkness_spoils_neither_the_background_nor_the_camera_shift(yard, tmp_path):
    analysis, tracks = perceive(film(tmp_path / "dark.mp4", [yard] * 60 + [0 * yard] * 70))
    [background] = analysis.backgrounds
    assert decode_image(background.jpeg).mean() == pytest.approx(yard.mean(), abs=5)
    assert not analysis.signals.shift_xy.any()
    assert len(analysis.keyframes) == 1
    assert tracks == []
