"""Seeded property tests of boxes, matching, flow and the background model."""

from itertools import permutations
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.builders import analysis, scene
from tests.tracking.footage import pasted
from vidkg.core import boxes
from vidkg.core.records import Track
from vidkg.tracking import propagation
from vidkg.tracking.assignment import best_pairs
from vidkg.tracking.smoothing import smoothed
from vidkg.vision import blobs
from vidkg.vision.background import BACKGROUND, FOREGROUND, SHADOW, BackgroundModel
from vidkg.vision.samples import Sample

seeds = pytest.mark.parametrize("seed", range(8))


def random_boxes(random, count):
    corners = random.integers(0, 30, (count, 2))
    return np.hstack([corners, corners + random.integers(1, 11, (count, 2))]) / 40


@seeds
def test_overlaps_agree_with_counting_pixels(seed):
    found = random_boxes(np.random.default_rng(seed), 12)
    masks = np.zeros((12, 40, 40), bool)
    for mask, box in zip(masks, found, strict=True):
        mask[boxes.pixel_slices(box, mask.shape)] = True
    both, either = (
        join(masks[:, None], masks).sum((2, 3)) for join in (np.logical_and, np.logical_or)
    )
    assert boxes.iou(found[:, None], found) == pytest.approx(both / either, abs=1e-9)


@seeds
def test_merged_boxes_hold_all_the_others_and_touch_none(seed):
    found = random_boxes(np.random.default_rng(seed), 15)
    merged = blobs.merged(found)
    assert boxes.share_inside(found[:, None], merged).max(axis=1) == pytest.approx(1)
    assert np.count_nonzero(boxes.intersections(merged[:, None], merged)) == len(merged)


@seeds
def test_matching_finds_the_greatest_total(seed):
    gains = np.random.default_rng(seed).normal(size=(5, 5)).clip(0)
    rows, columns = np.nonzero(gains)
    pairs = best_pairs(rows, columns, gains[rows, columns])
    best = max(gains[range(5), order].sum() for order in permutations(range(5)))
    assert sum(gains[pair] for pair in pairs.items()) == pytest.approx(best)
    assert len(set(pairs.values())) == len(pairs)


@seeds
def test_flow_follows_a_shift_and_a_zoom_both_ways(seed):
    random = np.random.default_rng(seed)
    world, velocity, growth = (
        scene(seed, (640, 360)),
        random.uniform(-9, 9, 2),
        random.uniform(0.98, 1.02),
    )
    samples, truth = [], []
    for step in range(10):
        matrix = cv2.getRotationMatrix2D((320, 180), 0, growth**step)
        matrix[:, 2] += velocity * step
        picture = cv2.warpAffine(world, matrix, (640, 360))
        frame = SimpleNamespace(time_s=step / 10, size=(640, 360), bgr=lambda _, p=picture: p)
        frame.info = SimpleNamespace(width=640, height=360)
        samples.append(Sample(frame))
        truth.append((np.array([[280, 140, 1], [360, 220, 1]]) @ matrix.T / (640, 360)).ravel())
    for order in slice(None), slice(None, None, -1):
        first, box = samples[order][0], truth[order][0]
        [path] = propagation.follow(
            samples[order], box[None], [propagation.template_at(first, box)], np.zeros((1, 2))
        )
        assert boxes.iou(path.boxes, np.array(truth[order])).min() > 0.8
        assert path.supported.all()


def seen_from_above_the_road(seed, times_s):
    """The boxes of a vehicle that drives towards the camera or away at a steady speed."""
    random = np.random.default_rng(seed)
    depths_m = np.interp(
        times_s, times_s[[0, -1]], random.permutation([12, random.uniform(20, 50)])
    )
    aside_m = random.uniform(-3, 1)
    return np.array([aside_m, 3.5, aside_m + 1.8, 5]) / depths_m[:, None] + [0.5, 0.3] * 2


@seeds
def test_the_way_between_two_boxes_follows_perspective(seed):
    shares = np.linspace(0, 1, 9)
    path = seen_from_above_the_road(seed, shares)
    done = boxes.progress(path[0], path[-1], shares)[:, None]
    assert path[0] + done * (path[-1] - path[0]) == pytest.approx(path)


@seeds
def test_smoothing_takes_out_jitter_and_leaves_perspective(seed):
    times_s = np.arange(41) / 10
    path = seen_from_above_the_road(seed, times_s)
    noise = np.random.default_rng(seed).normal(0, 0.05, path.shape) * np.tile(boxes.sizes(path), 2)
    tracks = [Track((), times_s, each, "Car", 1) for each in (path, path + noise)]
    clean, steadied = smoothed(tracks, analysis().signals)
    assert boxes.iou(clean.boxes_xyxy, path).min() > 0.95
    assert boxes.iou(steadied.boxes_xyxy, path).mean() > boxes.iou(path + noise, path).mean() + 0.05


def test_the_background_model_tells_objects_from_shadow_and_exposure():
    empty, thing = scene(), np.full((20, 20, 3), (0, 0, 255), np.uint8)
    model = BackgroundModel([pasted(empty, thing, 30 * step, 10) for step in range(5)])
    assert (model.picture == empty).all()
    picture = pasted(empty, thing, 100, 100)
    picture[20:40, 20:40] = picture[20:40, 20:40] * 0.6
    labels = model.apply((picture * 0.8).astype(np.uint8), 0.1).labels
    assert (labels[100:120, 100:120] == FOREGROUND).all()
    assert (labels[20:40, 20:40] == SHADOW).mean() > 0.95
    assert (labels[50:90] == BACKGROUND).all()


def test_what_stands_is_learned_unless_it_is_tracked():
    empty, thing = scene(), np.full((20, 20, 3), (0, 0, 255), np.uint8)
    model, picture = BackgroundModel([empty]), pasted(pasted(empty, thing, 20, 20), thing, 200, 20)
    tracked = np.zeros(empty.shape[:2], bool)
    tracked[:, :100] = True
    for _ in range(60):
        labels = model.apply(picture, 1.0, tracked).labels
    assert (labels[30, 30], labels[30, 210]) == (FOREGROUND, BACKGROUND)
