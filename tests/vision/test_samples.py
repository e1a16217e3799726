import numpy as np
import pytest
from skimage import data

from tests.tracking.footage import film, pasted
from vidkg.media import frames_between, probe
from vidkg.vision.samples import take_samples


def sampled_s(path):
    info = probe(path)
    frames = frames_between(info, 0, info.duration_s, spacing_s=0.087)
    return np.array([sample.time_s for sample in take_samples(frames, 0.06)])


def noisy(pictures):
    random = np.random.default_rng(0)
    return [(p + random.normal(0, 3, p.shape)).clip(0, 255).astype(np.uint8) for p in pictures]


def test_a_still_scene_is_sampled_twice_a_second_in_spite_of_noise(tmp_path):
    scene = np.repeat(np.repeat(data.coffee()[:180, :320], 2, 0), 2, 1)
    times_s = sampled_s(film(tmp_path / "still.mp4", noisy([scene] * 100), 25))
    assert len(times_s) <= 12
    assert np.diff(times_s).max() < 0.65
    assert times_s[-1] == pytest.approx(3.96)


@pytest.mark.parametrize("colour", [(140, 140, 140), (160, 110, 125)], ids=["grey", "as bright"])
@pytest.mark.parametrize("enters", range(30, 42, 4))
def test_a_faint_small_brief_visitor_is_sampled(tmp_path, colour, enters):
    scene, thing = np.full((360, 640, 3), 120, np.uint8), np.full((12, 8, 3), colour, np.uint8)
    pictures = [scene] * 60
    pictures[enters : enters + 4] = [pasted(scene, thing, 301 + 9 * n, 99) for n in range(4)]
    times_s = sampled_s(film(tmp_path / "visit.mp4", pictures, 25))
    assert ((enters / 25 <= times_s) & (times_s < (enters + 4) / 25)).any()
