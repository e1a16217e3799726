"""Counts on real traffic with few frames, an insect on the lens, or lost in a large picture."""

import cv2
import numpy as np
import pytest

from tests.tracking.footage import film, pasted, picture_at
from vidkg.media import frames_between, probe


def pictures_of(shared, clip, start_s, end_s, fps, size):
    info = probe(next(shared.glob(f"*/{clip}/video.*")))
    frames = frames_between(info, start_s, end_s)
    return list({int(frame.time_s * fps + 1e-3): frame.bgr(size) for frame in frames}.values())


def counted(library, video, *line):
    library.ingest(video, camera="road")
    library.camera("road").add_line("gate", *line)
    rows = library.count(line="gate")
    assert {row.coverage for row in rows} == {1}
    return sum(row.count for row in rows)


@pytest.fixture(scope="module")
def highway(shared):
    """Six vehicles cross a line at 0.6 of its height."""
    return pictures_of(shared, "highway", 23.5, 29.8, 10, (320, 240))


def test_an_insect_on_the_lens_is_not_counted(highway, library, tmp_path):
    pictures = []
    for index, picture in enumerate(highway):
        at = round(130 + 110 * np.sin(index * 0.11)), round(110 + 90 * np.sin(index * 0.17))
        glow = cv2.blur(cv2.circle(np.zeros((240, 320)), at, 12, 1, -1), (7, 7))[..., None]
        pictures.append((picture + glow * (255 - picture)).astype(np.uint8))
    assert counted(library, film(tmp_path / "a.mp4", pictures, 10), (0, 0.6), (0.84, 0.6)) == 6


def test_small_vehicles_in_4k_are_counted(highway, shared, library, tmp_path):
    scene = cv2.resize(picture_at(shared, "car-park-overhead", 0, (96, 54)), (3840, 2160))
    video = film(tmp_path / "a.mp4", (pasted(scene, each, 1920, 1080) for each in highway), 10)
    assert counted(library, video, (0.5, 0.5667), (0.57, 0.5667)) == 6


def test_a_motorway_at_two_frames_a_second_is_counted(shared, library, tmp_path):
    pictures = pictures_of(shared, "motorway-720p", 4.2, 10.8, 2, (640, 360))
    found = counted(library, film(tmp_path / "a.mp4", pictures, 2), (0, 0.75), (1, 0.75))
    assert found == pytest.approx(11, abs=1)
