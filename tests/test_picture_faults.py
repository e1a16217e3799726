"""Faults of cameras and pictures, made from real footage and run through the vision stages."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import pytest

from tests.events.scenes import kinds, observe, track
from tests.tracking.footage import film
from vidkg.core import boxes
from vidkg.core.arrays import project
from vidkg.core.places import Line
from vidkg.core.records import Analysis, Shot
from vidkg.events.visibility import (
    FROZEN,
    MOVING,
    TOO_FAST,
    CameraThresholds,
    Visibility,
    assess_visibility,
)
from vidkg.media import Span, frames_between, probe
from vidkg.tracking.merge import merge_spans
from vidkg.vision.motion import MotionStage
from vidkg.vision.signals import SignalLog
from vidkg.vision.windows import SpanReader

FPS = 10
CLIPS = {  # the start, the end and the size of what is used
    "highway": (16, 34, (320, 240)),
    "motorway-720p": (0, 12, (480, 270)),
    "PETS09-S2L1": (0, 12, (384, 288)),
    "room-one-by-one": (0, 12, (384, 216)),
    "tunnel-dashcam": (0, 5, (480, 270)),
}
ROADS = ["highway", "motorway-720p"]


@dataclass
class Seen:
    samples: list
    visibility: Visibility

    @property
    def reasons(self):
        return {gap.reason for gap in self.visibility.lapses}

    @property
    def coverage(self):
        lapses = [*self.visibility.lapses, *self.visibility.out_of_sight()]
        return 1 - sum(gap.end_s - gap.start_s for gap in lapses) / self.visibility.duration_s

    @property
    def events(self):
        return [event.kind for event in self.visibility.events]

    def in_view(self, times_s, points_xy):
        periods = [self.visibility.periods[each] for each in self.visibility.period_at(times_s)]
        steadied = points_xy - self.visibility.sway_at(times_s)
        return np.array([project(p.to_view, xy) for p, xy in zip(periods, steadied, strict=True)])


@pytest.fixture(scope="module")
def footage(shared):
    @cache
    def pictures(clip):
        start_s, end_s, size = CLIPS[clip]
        found = []
        for frame in frames_between(probe(next(shared.glob(f"*/{clip}/video.*"))), start_s, end_s):
            if frame.time_s >= start_s + len(found) / FPS - 0.02:
                found.append(frame.bgr(size))
        return found

    return pictures


@pytest.fixture
def watch(tmp_path):
    def run(pictures, fps=FPS, seams_s=()):
        info, samples, parts = probe(film(tmp_path / "video.mp4", pictures, fps)), [], []
        edges_s = [0, *seams_s, info.duration_s]
        for index in range(len(edges_s) - 1):
            reader = SpanReader(info, Span(index, *edges_s[index : index + 2]), 0.06)
            motion, log, shots = MotionStage(), SignalLog(), []
            for window in reader:
                if window.opening:
                    motion.end_background(window.start_s)
                fixed = motion.analyse(window.samples, np.empty((0, 4)))
                log.add(window.samples)
                samples += window.samples
                shots.append(
                    Shot(window.start_s, window.end_s, not fixed, window.opening or "start")
                )
            motion.end_background(edges_s[index + 1])
            backgrounds = tuple(motion.backgrounds)
            parts.append(Analysis(np.empty(0), shots, (), (), (), backgrounds, (), log.signals()))
        limits = CameraThresholds()
        return Seen(samples, assess_visibility(merge_spans(parts), info.duration_s, limits))

    return run


def moved(pictures, shift_at, roll_at=lambda _: 0):
    """The middle of each picture, shifted by fractions of it and rolled by degrees."""
    height, width = pictures[0].shape[:2]
    size = np.array([width, height]) * 0.4 // 1 * 2
    for index, picture in enumerate(pictures):
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), roll_at(index / FPS), 1)
        matrix[:, 2] += (size - (width, height)) / 2 + size * shift_at(index / FPS)
        yield cv2.warpAffine(picture, matrix, size.astype(int), borderMode=cv2.BORDER_REFLECT)


def wind(time_s):
    return np.array([0.02 * np.sin(7 * time_s), 0.027 * np.sin(5.3 * time_s)])


def hand(time_s):
    slow = np.array([0.04 * np.sin(0.3 * time_s), 0.03 * np.sin(0.4 * time_s + 1)])
    return slow + wind(time_s) / 6


def toned(picture, gamma):
    grey = (255 * (np.arange(256) / 255) ** gamma).astype(np.uint8)[picture[..., 1]]
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def clocked(pictures):
    for index, picture in enumerate(pictures):
        text = f"2026-03-14 08:00:{index // FPS:02}"
        yield cv2.putText(picture.copy(), text, (4, 16), 0, 0.45, (255, 255, 255))


def share_noticed(clean, faulty, since_s=0.0):
    """Of the large things that move in the clean footage, those at which the detector will look."""
    by_time = {sample.time_s: sample for sample in faulty.samples}
    return np.mean(
        [
            other.foreground is None or (boxes.intersections(box, other.blobs) > 0).any()
            for sample in clean.samples
            if sample.time_s >= since_s and (other := by_time.get(sample.time_s))
            for box in sample.blobs[boxes.areas(sample.blobs) > 0.01]
        ]
    )


@pytest.mark.parametrize("clip", ROADS)
def test_a_noisy_night_is_no_moving_camera(footage, watch, clip):
    random, day = np.random.default_rng(0), footage(clip)[50:110]
    noise = (random.normal(0, 12, (*picture.shape[:2], 1)) for picture in day)
    night = watch(
        (toned(picture, 1.8) + grain).clip(0, 255).astype(np.uint8)
        for picture, grain in zip(day, noise, strict=True)
    )
    assert night.coverage == 1
    assert share_noticed(watch(day), night) > 0.9


@pytest.mark.parametrize(
    ("clip", "shift_at", "roll"),
    [("highway", wind, 0), ("motorway-720p", wind, 0.3), ("PETS09-S2L1", hand, 0.8)],
)
def test_the_ground_is_followed_under_sway_and_drift(footage, watch, clip, shift_at, roll):
    pictures = moved(footage(clip)[:120], shift_at, lambda time_s: roll * np.sin(time_s))
    seen = watch(pictures, seams_s=[6.4])
    assert (seen.coverage, seen.events) == (1, [])
    times_s = np.arange(120) / FPS
    spot = seen.in_view(times_s, 0.5 + shift_at(times_s).T)
    assert np.quantile(np.abs(spot - np.median(spot, axis=0)), 0.95) < 0.004
    assert np.median([sample.foreground.mean() for sample in seen.samples]) < 0.1


def test_a_car_that_waits_at_a_line_in_the_wind_has_stopped_and_not_crossed(footage, watch):
    visibility = watch(moved(footage("highway")[:120], wind)).visibility
    car = track("Car", (0, 0.5, 0.2), (2, 0.5, 0.59), (11.9, 0.5, 0.59), jitter=0)
    car.boxes_xyxy[:] += np.tile(wind(car.times_s).T, 2)
    line = Line("stop", (0, 0.6), (1, 0.6), "down", "up")
    assert observe(car).passages(line)
    assert not observe(car, visibility=visibility).passages(line)
    assert kinds(car, visibility=visibility) == ["Stop"]


@pytest.mark.parametrize(
    ("clip", "at_s", "shift_xy"),
    [("highway", 8, (-24 / 288, -20 / 216)), ("motorway-720p", 5.5, (0.0, 0.03))],
)
def test_a_bump_is_reported_and_the_line_stays_on_the_ground(footage, watch, clip, at_s, shift_xy):
    seen = watch(moved(footage(clip)[:120], lambda time_s: np.multiply(shift_xy, time_s >= at_s)))
    [event] = seen.visibility.events
    assert (event.kind, event.end_s) == ("CameraMoved", pytest.approx(at_s, abs=0.11))
    assert seen.coverage > 0.99
    assert not seen.visibility.out_of_sight(Line("across", (0, 0.6), (0.84, 0.6), "down", "up"))
    before, after = seen.in_view(np.array([1, 11]), 0.5 + np.array([(0, 0), shift_xy]))
    assert after == pytest.approx(before, abs=0.004)


def test_a_drive_and_a_slow_pan_are_moving_cameras(footage, watch):
    pan = moved(footage("PETS09-S2L1")[:80], lambda time_s: np.array([0.015 * time_s - 0.06, 0]))
    for seen in map(watch, (footage("tunnel-dashcam"), pan)):
        assert (seen.coverage, seen.reasons) == (0, {MOVING})


@pytest.mark.parametrize("clip", ROADS)
def test_nothing_goes_unseen_after_a_switch_to_infrared(footage, watch, clip):
    day = footage(clip)[:120]
    flash = [cv2.add(toned(picture, 1), (90, 90, 90, 0)) for picture in day[63:67]]
    seen = watch([*day[:63], *flash, *(toned(picture, 1.6) for picture in day[67:])])
    assert (seen.coverage, seen.events) == (1, [])
    assert share_noticed(watch(day), seen, since_s=6.3) > 0.97
    assert all(sample.foreground.mean() < 0.2 for sample in seen.samples if sample.time_s > 7.5)


@pytest.mark.parametrize("clip", ["highway", "PETS09-S2L1"])
def test_a_picture_that_freezes_under_a_running_clock(footage, watch, clip):
    live = footage(clip)[-120:]
    seen = watch(clocked([*live[:43], *[live[43]] * 42, *live[85:]]))
    [gap] = seen.visibility.lapses
    assert gap == (pytest.approx(4.3, abs=0.5), pytest.approx(8.5, abs=0.5), FROZEN)


def test_a_quiet_scene_under_a_clock_is_seen(footage, watch):
    room = footage("room-one-by-one")
    assert watch(clocked([room[0]] * 350 + room)).coverage == 1


def test_traffic_that_moves_too_far_between_frames_is_not_assessed(footage, watch):
    slides = footage("highway")[::FPS]
    repeated = [picture for picture in slides for _ in range(5)]
    for seen in watch(slides, 1), watch(slides, 10), watch(repeated, 5):
        assert (seen.coverage, seen.reasons) == (0, {TOO_FAST})


def test_few_frames_are_enough_for_small_steps(footage, watch):
    assert watch(footage("motorway-720p")[:: FPS // 2], 2).coverage == 1
    assert watch(footage("PETS09-S2L1")[::FPS], 1).coverage == 1
    assert watch(footage("room-one-by-one")[:50:FPS], 1).coverage == 1
