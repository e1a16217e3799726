import json

import numpy as np
import pytest

from tests.tracking.footage import film, picture_at
from vidkg.media import Span, probe
from vidkg.vision.motion import MotionStage
from vidkg.vision.windows import SpanReader


def openings(path, span=None):
    info = probe(path)
    reader = SpanReader(info, span or Span(0, 0, info.duration_s), 0.06)
    found = [(w.opening, w.start_s) for w in reader if w.opening not in (None, "start")]
    return found + ([(reader.next_opening, span.end_s)] if reader.next_opening else [])


def test_cuts_are_found_on_their_exact_frames(shared):
    folder = shared / "clips" / "bikes-cuts"
    cuts = json.loads((folder / "about.json").read_text())["cuts"]
    assert openings(folder / "video.mp4") == [("cut", (frame - 1) / 25) for frame in cuts]


def test_a_cut_on_the_seam_between_spans_is_found_once(shared):
    video = shared / "clips" / "bikes-cuts" / "video.mp4"
    assert openings(video, Span(0, 0, 1.2)) == [("cut", 1.2)]
    assert openings(video, Span(1, 1.2, 2.5)) == []


@pytest.mark.parametrize(
    "clip", ["car-park-overhead", "driveway-brightness", "night-intersection", "TUD-Campus", "fall"]
)
def test_a_fixed_camera_has_no_cut(shared, clip):
    assert openings(next(shared.glob(f"*/{clip}/video.*"))) == []


@pytest.mark.parametrize("clip", ["dog", "motocross-jump", "scooter-black"])
def test_a_fast_pan_is_no_cut_though_its_samples_lie_unevenly(shared, clip):
    assert openings(next(shared.glob(f"*/{clip}/video.*"))) == []


@pytest.fixture(scope="module")
def scenes(shared):
    return picture_at(shared, "junction-mkv", 0), picture_at(shared, "motorway-720p", 0)


def mixed(first, second, count):
    return [(first * (1 - s) + second * s).astype(np.uint8) for s in np.linspace(0, 1, count)]


def test_a_fade_through_black_and_a_dissolve_each_open_one_shot(scenes, tmp_path):
    a, b = scenes
    faded = [a] * 20 + mixed(a, 0 * a, 10) + mixed(0 * a, b, 10) + [b] * 20
    dissolved = [a] * 24 + mixed(a, b, 12) + [b] * 24
    for name, pictures in ("faded", faded), ("dissolved", dissolved):
        [(opening, time_s)] = openings(film(tmp_path / f"{name}.mp4", pictures))
        assert (opening, time_s) == ("fade", pytest.approx(2.4, abs=0.25))


def test_darkness_a_flash_and_a_change_of_light_are_not_cuts(scenes, tmp_path):
    a = scenes[0]
    pictures = [a] * 12 + [0 * a] * 12 + [a] * 12 + [a | 224] + [a] * 12 + [a // 3] * 12
    assert openings(film(tmp_path / "lights.mp4", pictures)) == []


def fixed_windows(path):
    info, motion = probe(path), MotionStage()
    windows = SpanReader(info, Span(0, 0, min(info.duration_s, 8)), 0.06)
    return {motion.analyse(window.samples, np.empty((0, 4))) for window in windows}


@pytest.mark.parametrize(
    ("clip", "fixed"),
    [("detrac-intersection", True), ("fall", True), ("tunnel-dashcam", False), ("dog", False)],
)
def test_fixed_cameras_are_told_from_moving_ones(shared, clip, fixed):
    assert fixed_windows(next(shared.glob(f"*/{clip}/video.*"))) == {fixed}


def test_a_shaking_camera_is_fixed_and_a_slow_pan_is_not(scenes, tmp_path):
    jolts = np.random.default_rng(0).integers(0, 7, (60, 2))
    shaking = [scenes[0][y : y + 256, x : x + 416] for x, y in jolts]
    panning = [scenes[0][:256, x : x + 416] for x in range(60)]
    assert fixed_windows(film(tmp_path / "shaking.mp4", shaking)) == {True}
    assert fixed_windows(film(tmp_path / "panning.mp4", panning)) == {False}
