"""Cuts, fades and dissolves, and the frames that stand for each shot."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Literal

import cv2
import numpy as np

from vidkg.core.records import Floats, Image, SceneKeyframe
from vidkg.media import fit_area
from vidkg.vision import texture
from vidkg.vision.samples import Sample, kept

Opening = Literal["cut", "fade"]

LOOK_AROUND_S = 0.6
CUT_DISTANCE = 0.2  # between layouts
CUT_PROMINENCE = 2.0  # over the steps before and after, which a fast pan or a flash makes as large
SAME_SCENE = 0.25  # likeness; a change of light leaves more than this
BLEND_FIT = 0.75  # how much of a dissolve's middle its two ends explain

THUMBNAIL_PIXELS = 384 * 216
CHANGED_LEVELS = 30
CHANGED_SHARE = 0.25  # of the picture


def mark_shots(samples: Iterable[Sample]) -> Iterator[tuple[Sample, Opening | None]]:
    """Each sample, with how it opens a shot if it does. A cut gets a sample on its exact frame."""
    finder = _Finder()
    ahead: deque[Sample] = deque()
    for sample in samples:
        ahead.append(sample)
        while len(ahead) > 2 and sample.time_s - ahead[0].time_s >= LOOK_AROUND_S:
            yield from finder.judge(ahead.popleft(), ahead)
    while ahead:
        yield from finder.judge(ahead.popleft(), ahead)


class _Finder:
    def __init__(self) -> None:
        self._behind: deque[Sample] = deque()  # recent samples of this shot that are not blank
        self._was_blank = False
        self._last_step = 0.0
        self._opened_s = -np.inf

    def judge(
        self, sample: Sample, ahead: Sequence[Sample]
    ) -> Iterator[tuple[Sample, Opening | None]]:
        opening = None if sample.blank or not self._behind else self._opening(sample, ahead)
        if opening == "cut":
            first = _largest_step(self._behind[-1], sample)[1]
            if first is not sample:
                yield first, opening
                opening = None
            self._begin(sample)
        elif opening:
            self._begin(sample)
        sample.skipped = []
        yield sample, opening

        self._was_blank = sample.blank
        if not sample.blank:
            self._behind.append(sample)
            while len(self._behind) > 1 and sample.time_s - self._behind[1].time_s > LOOK_AROUND_S:
                self._behind.popleft()

    def _begin(self, sample: Sample) -> None:
        self._behind.clear()
        self._opened_s, self._last_step = sample.time_s, 0.0

    def _opening(self, sample: Sample, ahead: Sequence[Sample]) -> Opening | None:
        if self._was_blank:  # the same scene after the dark is a covered lens or a light switch
            before, after = (
                max(side, key=lambda one: one.contrast) for side in (self._behind, [sample, *ahead])
            )
            return "fade" if _other_scene(before, after) else None
        step = _distance(self._behind[-1], sample)
        last_step, self._last_step = self._last_step, step
        if step > CUT_DISTANCE:
            next_step = _distance(sample, ahead[0]) if ahead else 0.0
            before, least = self._behind[-1], CUT_PROMINENCE * max(last_step, next_step)
            if (
                step > least
                and all(_other_scene(before, after) for after in [sample, *list(ahead)[-1:]])
                # Samples lie unevenly. A cut is all in one frame, where a pan is spread over them.
                and _largest_step(before, sample)[0] > max(least, CUT_DISTANCE)
            ):
                return "cut"
        settled = sample.time_s - self._opened_s > 2 * LOOK_AROUND_S
        if ahead and settled and _dissolves(self._behind[0], sample, ahead[-1]):
            return "fade"
        return None


def _distance(first: Sample, second: Sample) -> float:
    return 1 - float(first.layout @ second.layout)


def _largest_step(before: Sample, sample: Sample) -> tuple[float, Sample]:
    """Among the frames from one sample to the next, and the frame that it leads to."""
    frames = [before, *(Sample(kept(frame)) for frame in sample.skipped), sample]
    steps = ((_distance(first, second), second) for first, second in pairwise(frames))
    return max(steps, key=itemgetter(0))


def _other_scene(before: Sample, after: Sample) -> bool:
    return texture.align(before.detail, after.detail)[1] < SAME_SCENE


def _dissolves(before: Sample, middle: Sample, after: Sample) -> bool:
    if _distance(before, after) < 2 * CUT_DISTANCE:
        return False
    ends = np.stack([before.detail.ravel(), after.detail.ravel()])
    shared = ends @ middle.detail.ravel()
    weights = np.linalg.lstsq(ends @ ends.T, shared)[0]
    explained = weights @ shared / (np.sum(middle.detail**2) + 1e-6)
    halfway = 0.25 < weights[0] <= weights[1]
    return bool(halfway and explained > BLEND_FIT and _other_scene(before, after))


class KeyframePicker:
    def __init__(self) -> None:
        self.keyframes: list[SceneKeyframe] = []
        self._last: Floats | None = None

    def consider(
        self, window: Sequence[Sample], opens_shot: bool, background: Image | None
    ) -> tuple[str, Image] | None:
        """The key and picture of the window's keyframe, if it has one.

        On a fixed camera the scene is its background, so passing traffic changes nothing.
        """
        sample = window[len(window) // 2]
        scene = sample.small if background is None else background
        layout = cv2.resize(scene, (16, 10), interpolation=cv2.INTER_AREA).astype(np.float32)
        if not opens_shot and self._last is not None:
            changed = np.abs(layout - self._last).max(axis=2) > CHANGED_LEVELS
            if changed.mean() < CHANGED_SHARE:
                return None
        self._last = layout
        keyframe = SceneKeyframe(sample.time_s, "shot" if opens_shot else "change")
        self.keyframes.append(keyframe)
        return keyframe.key, sample.frame.bgr(fit_area(sample.frame.size, THUMBNAIL_PIXELS))
