import cv2
import numpy as np
import pytest

from tests.builders import scene
from vidkg.media import encode_jpeg, probe, read_frames
from vidkg.vision.registration import same_view, signature_of


def same(first, second):
    pictures = (np.clip(each, 0, 255).astype(np.uint8) for each in (first, second))
    return same_view(*(signature_of(encode_jpeg(picture)) for picture in pictures))


def first_frame(path):
    return next(iter(read_frames(probe(path)))).bgr((320, 240))


@pytest.fixture(scope="module")
def junction(shared):
    return first_frame(shared / "clips/junction-mkv/video.mkv")


def test_one_camera_on_another_day_is_the_same_view(shared, junction):
    assert same(junction, first_frame(shared / "clips/junction-raw-h264/video.h264"))
    assert not same(junction, first_frame(shared / "clips/detrac-intersection/video.mp4"))


def test_light_shake_and_a_parked_lorry_keep_the_view(junction):
    noise = np.random.default_rng(0).normal(0, 2, junction.shape)
    shadows = np.where(np.indices(junction.shape)[:2].sum(axis=0) // 60 % 2, 0.5, 1)
    hidden = junction.copy()
    hidden[120:, :160] = scene(size=(160, 120))
    for changed in (
        junction * 0.2 + noise,
        255 * (junction / 255) ** 2.2,
        junction * shadows,
        np.roll(junction, 2, axis=1),
        hidden,
        cv2.resize(junction, (176, 144), interpolation=cv2.INTER_AREA),
    ):
        assert same(junction, changed)


def test_a_knocked_camera_is_another_view(junction):
    assert not same(junction, np.roll(junction, (8, 12), axis=(0, 1)))


def test_a_shared_clock_and_borders_do_not_join_views():
    def recorded(seed):
        picture = cv2.copyMakeBorder(scene(seed, (240, 180)), 0, 0, 40, 40, cv2.BORDER_CONSTANT)
        return cv2.putText(picture, "2026-03-14 08:30:00", (5, 16), 0, 0.6, (255, 255, 255), 2)

    assert not same(recorded(1), recorded(2))


def test_darkness_matches_nothing():
    assert not same(np.zeros((180, 320, 3)), np.zeros((180, 320, 3)))
