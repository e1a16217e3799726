"""Each awkward file gives the frames and times of its clean original."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from tests.media.variants import FPS, ULTRA_HD, VARIANTS, jump, make, restamped, write
from vidkg.core.times import Gap
from vidkg.media import Frame, frames_between, info, plan_spans, probe, read_frames
from vidkg.media.frames import NOT_RECORDED


def assert_shows(frame, pictures, grey=False):
    """Closely, and more closely than it shows the frames before and after."""
    number, picture = round(frame.time_s * FPS), frame.bgr((320, 240), exact=True)

    def error(original):
        if grey:
            original = cv2.cvtColor(original, cv2.COLOR_BGR2GRAY)[..., None]
        return cv2.blur(picture.astype(np.float32) - original, (3, 3))

    errors = {n: error(pictures[n]) for n in range(len(pictures)) if abs(n - number) < 2}
    assert np.abs(errors[number].mean(axis=(0, 1))).max() < 1.5
    assert np.abs(errors[number]).mean() < 3
    assert min(errors, key=lambda each: np.square(errors[each]).mean()) == number


@pytest.mark.parametrize("name", VARIANTS)
def test_it_reads_as_its_original(name, pictures, tmp_path, monkeypatch):
    variant = VARIANTS[name]
    video = probe(make(name, tmp_path, pictures), **variant.overrides)
    times_s = [number / FPS for number in range(len(pictures)) if variant.kept(number)]
    assert (video.width, video.height) == variant.size
    assert (video.frame_count, video.times_estimated) == (len(times_s), variant.estimated)
    assert video.duration_s == pytest.approx(len(pictures) / FPS, abs=0.1)
    frames = list(read_frames(video))
    assert [each for each in frames if isinstance(each, Gap)] == []
    assert [frame.time_s for frame in frames] == pytest.approx(times_s, abs=1e-3)
    assert frames[0].bgr().shape == (*variant.size[::-1], 3)
    for frame in frames[::3]:
        assert_shows(frame, pictures, variant.grey)
    assert_shows(frames[1].reduced(60_000), pictures, variant.grey)

    monkeypatch.setattr(info, "SPAN_S", 0.7)
    spans = plan_spans(video)
    assert [0, *(span.end_s for span in spans)] == [*(s.start_s for s in spans), video.duration_s]
    tiled = [frame for span in spans for frame in read_frames(video, span)]
    assert [frame.time_s for frame in tiled] == [frame.time_s for frame in frames]
    if name != "interlaced.ts":  # whose first frame after a seek has no frame before it to use
        assert all(np.array_equal(a.grey(), b.grey()) for a, b in zip(tiled, frames, strict=True))
    sparing = list(read_frames(video, spacing_s=2.1 / FPS))
    assert [frame.time_s for frame in sparing] == [frame.time_s for frame in frames]
    assert all(a.ready or b.ready for a, b in pairwise(sparing))
    for frame in sparing[::5]:
        assert_shows(frame, pictures, variant.grey)
    (sought,) = frames_between(video, frames[-1].time_s, video.duration_s)
    assert_shows(sought, pictures, variant.grey)


def test_seeking_is_not_misled_by_false_key_packets(shared):
    video = probe(shared / "clips/mall-corridor/video.avi")
    in_order = next(frame for frame in frames_between(video, 0, 9) if frame.time_s >= 4)
    assert np.array_equal(next(frames_between(video, 4, 9)).bgr(), in_order.bgr())


def test_ultra_hd(pictures, tmp_path):
    video = probe(make("4k.mp4", tmp_path, pictures[:2], ULTRA_HD))
    first, second = read_frames(video)
    assert (first.size, second.time_s) == (ULTRA_HD.size, 1 / FPS)
    assert_shows(second.reduced(1280 * 720), pictures)


def test_interlacing_leaves_no_combing(pictures, tmp_path):
    frame = next(frames_between(probe(make("interlaced.ts", tmp_path, pictures)), 1, 2))
    woven = np.abs(pictures[28].astype(int) - pictures[25])[::2]
    left = np.abs(frame.bgr(exact=True).astype(int) - pictures[25])[::2]
    assert left[woven > 60].mean() < 0.25 * woven[woven > 60].mean()


@pytest.mark.parametrize("scene", ["moved on", "still"])
@pytest.mark.parametrize("pause_s", [2, 60])
def test_a_real_pause_keeps_its_length_and_is_a_gap(scene, pause_s, pictures, tmp_path):
    shown = pictures[:20] + pictures[30:] if scene == "moved on" else pictures[:1] * 40
    jump(20, pause_s)(tmp_path / "a.ts", shown)
    items = list(read_frames(probe(tmp_path / "a.ts")))
    assert items[20] == Gap(0.8, 0.8 + pause_s, NOT_RECORDED)
    assert (len(items), items[-1].time_s) == (41, pytest.approx(pause_s + 39 / FPS))


@pytest.mark.parametrize("tick", [90_000, 10**9])
def test_frames_that_share_stamps_are_all_read(tick, pictures, tmp_path):
    file = restamped(tmp_path / "a.ts", pictures, lambda index, _: index * 3600 // tick * tick)
    video = probe(file)
    frames = list(read_frames(video))
    assert video.times_estimated
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(50) / FPS)
    assert_shows(frames[33], pictures)


def test_fps_corrects_a_container_whose_only_timing_is_its_header(pictures, tmp_path):
    video = probe(write(tmp_path / "a.avi", pictures, codec="mpeg4"), fps=12.5)
    assert [frame.time_s for frame in read_frames(video)] == pytest.approx(np.arange(50) * 0.08)
    assert (video.duration_s, video.times_estimated) == (4.0, True)


def test_missing_and_broken_stills_are_gaps(pictures, tmp_path):
    folder = make("stills", tmp_path, pictures)
    for number in range(11, 16):
        (folder / f"frame{number}.JPG").write_bytes(b"\xff\xd8\xff")
    for number in range(31, 46):
        (folder / f"frame{number}.JPG").unlink()
    items = list(read_frames(probe(folder, fps=10)))
    assert [(gap.start_s, gap.end_s) for gap in items if isinstance(gap, Gap)] == [
        (1, 1.5),
        (3, 4.5),
    ]
    assert sum(isinstance(item, Frame) for item in items) == 30
