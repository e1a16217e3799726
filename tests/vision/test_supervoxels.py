import numpy as np

from vidkg.vision.masks.supervoxels import Earlier, supervoxels


def stripes(seed, *levels):
    flat = np.repeat(levels, 60 // len(levels))[None, :, None]
    return (flat + np.random.default_rng(seed).normal(0, 1, (40, 60, 3))).astype(np.uint8)


def test_no_segment_crosses_a_colour_edge():
    segments = supervoxels(stripes(0, 40, 200))
    assert not set(segments[:, :29].ravel()) & set(segments[:, 31:].ravel())
    assert segments.max() < 12


def test_a_supervoxel_runs_on_in_time_and_a_new_thing_starts_a_new_one():
    before = stripes(0, 40, 120, 120)
    earlier = np.tile(np.repeat(np.int32([0, 1, 1]), 20), (40, 1))
    segments = supervoxels(stripes(1, 40, 120, 230), Earlier(before, earlier))
    assert (segments[:, :18] == 0).mean() > 0.9
    assert (segments[:, 22:38] == 1).mean() > 0.9
    assert segments[:, 42:].min() > 1
