"""The frames that are looked at, each at the few sizes that the stages need."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from vidkg.core.records import Floats, Image
from vidkg.media import Frame, fit_area
from vidkg.vision import texture

KEPT_PIXELS = 1280 * 720  # larger frames are reduced while they wait for the detector
FLOW_PIXELS = 640 * 360
MOTION_PIXELS = 80_000
# A larger picture has all three in proportion, up to 4K, so that small things are still seen.
USUAL_PIXELS, MOST_FINENESS = 1920 * 1080, 4
LEVELS = 5
BLANK_CONTRAST = 0.012
QUIET_INTERVAL_S = 0.5
GLANCE_PX = 240  # the most across, so a cell of a glance is at most 1/120 of the picture wide
# The least that the background model takes for an object is 12 levels over some four such cells.
STIRRED_LEVELS = 6


@dataclass(eq=False)
class Sample:
    frame: Frame
    skipped: list[Frame] = field(default_factory=list)  # since the sample before
    # Set by the motion stage, on a fixed camera only.
    foreground: Image | None = None  # 0 or 1, the size of `small`
    blobs: Floats = field(default_factory=lambda: np.empty((0, 4)))  # boxes of moving foreground
    shift_xy: Floats = field(default_factory=lambda: np.zeros(2))  # since the sample before
    # With a moving camera instead: the pictures before and after.
    neighbours: tuple[Image, Image] | None = None

    def __post_init__(self) -> None:
        self.time_s = self.frame.time_s
        self.fineness = fineness_of(self.frame)

    def let_frame_go(self) -> None:
        """For a sample that the detector will not see. Its pyramid stays."""
        del self.frame

    @cached_property
    def full(self) -> Image:
        return self.frame.bgr()

    @cached_property
    def pyramid(self) -> tuple[Image, ...]:
        """Always as many levels, so that compiled code meets one type."""
        levels = [self.frame.bgr(fit_area(self.frame.size, FLOW_PIXELS * self.fineness))]
        while len(levels) < LEVELS and min(levels[-1].shape[:2]) >= 16:
            height, width = levels[-1].shape[:2]
            half = cv2.resize(levels[-1], (width // 2, height // 2), interpolation=cv2.INTER_LINEAR)
            levels.append(np.asarray(half, np.uint8))
        return (*levels, *levels[-1:] * (LEVELS - len(levels)))

    @cached_property
    def small(self) -> Image:
        most = 3 * MOTION_PIXELS * self.fineness
        return next(level for level in self.pyramid if level.size <= most)

    @cached_property
    def grey(self) -> Floats:
        return texture.small_grey(self.small)

    @cached_property
    def detail(self) -> Floats:
        return texture.detail(self.grey)

    @cached_property
    def layout(self) -> Floats:
        """The coarse arrangement of light and dark, as a unit vector."""
        coarse = cv2.resize(self.grey, (20, 12), interpolation=cv2.INTER_AREA).ravel()
        coarse = coarse - coarse.mean()
        return np.asarray(coarse / (np.linalg.norm(coarse) + 1e-6))

    @cached_property
    def contrast(self) -> float:
        return float(cv2.meanStdDev(self.grey)[1][0, 0]) / 255

    @property
    def blank(self) -> bool:
        """Black, covered or faded out."""
        return self.contrast < BLANK_CONTRAST


def fineness_of(frame: Frame) -> float:
    """Returns how many times the usual number of pixels its samples have."""
    return min(max(frame.info.width * frame.info.height / USUAL_PIXELS, 1), MOST_FINENESS)


def kept(frame: Frame) -> Frame:
    return frame.reduced(max(KEPT_PIXELS, round(USUAL_PIXELS * fineness_of(frame) / MOST_FINENESS)))


def take_samples(frames: Iterable[Frame], interval_s: float) -> Iterator[Sample]:
    """Frames at least `interval_s` apart, and the last one. While nothing changes, far fewer.

    Each frame that is due is compared with the last sample, so even the briefest visit is seen.
    """
    skipped: list[Frame] = []
    due_s = sampled_s = -math.inf
    sampled: list[Image] = []
    for frame in frames:
        skipped.append(frame)
        if frame.ready and frame.time_s >= due_s:
            glance, due_s = frame.glance(GLANCE_PX), frame.time_s + interval_s
            if frame.time_s - sampled_s < QUIET_INTERVAL_S and _same(glance, sampled):
                skipped = [frame]  # a cut can only come after it
            else:
                yield Sample(kept(frame), skipped[:-1])
                skipped, sampled, sampled_s = [], glance, frame.time_s
    while skipped and not skipped[-1].ready and sampled:
        skipped.pop()
    if skipped:
        yield Sample(kept(skipped[-1]), skipped[:-1])


def _same(glance: list[Image], before: list[Image]) -> bool:
    return all(
        one.shape == other.shape and cv2.norm(one, other, cv2.NORM_INF) <= STIRRED_LEVELS
        for one, other in zip(glance, before, strict=True)
    )
