"""When the camera saw its scene, and when it was covered, frozen, moving or too slow for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from vidkg.core.arrays import Rows, join_runs, length, runs, sums
from vidkg.core.places import Line, Zone
from vidkg.core.records import Analysis, Background, Flags, Floats, Shot, Signals
from vidkg.core.times import Gap
from vidkg.events.camera_path import CameraPath
from vidkg.events.event import Event
from vidkg.vision.ground import displacement, translation
from vidkg.vision.registration import informative, register

MOVING = "the camera moves"
COVERED = "the camera is covered or the picture is black"
FROZEN = "the picture is frozen"
SHIFTED = "the camera points elsewhere"
TOO_FAST = "things move too far between frames to be followed"

FROZEN_CHANGE = 1e-3
SETTLING_CHANGE = 0.05  # an encoder that has a clock to draw may go on refining the rest
REFRESH_CHANGE = 0.1  # an encoder redraws even a frozen picture now and then
BUSY_ACTIVITY = 0.002
JOLT = 0.001  # of the picture
KNOCK_WINDOW_S = 3
STRIDE_WINDOW_S = 8  # on either side
FAINT_AREA = (
    0.001  # of the picture; leaves and raindrops this large count as much as standing still
)
IN_SIGHT = 0.85  # of a line or a zone


@dataclass(frozen=True)
class CameraThresholds:
    covered_min_s: float = 2.0
    covered_contrast: float = 0.012
    covered_share_of_usual: float = 0.25  # of both contrast and sharpness
    frozen_min_s: float = 30.0  # an empty scene may be encoded as one picture for a while
    frozen_in_traffic_min_s: float = 2.0
    moved_fraction: float = 0.015  # of the picture
    moved_after_s: float = 3.0  # a camera that was steady for less was never fixed
    max_stride: float = 0.17  # of the picture, from one sample to the next


@dataclass(frozen=True, eq=False)
class SteadyPeriod:
    """A stretch in which the camera stays in one place, sway and drift aside, and sees."""

    start_s: float
    end_s: float
    to_view: Floats | None  # homography to where it pointed at first; None if that is not known
    origin_xy: Floats = field(default_factory=lambda: np.zeros(2))  # its place on the camera's path


@dataclass(frozen=True, eq=False)
class Visibility:
    duration_s: float
    periods: tuple[SteadyPeriod, ...]
    lapses: tuple[Gap, ...] = ()  # all the rest of the video, in order, each with its reason
    events: tuple[Event, ...] = ()  # the camera is covered or moved
    path: CameraPath = field(default_factory=CameraPath)

    @classmethod
    def clear(cls, duration_s: float) -> "Visibility":
        return cls(duration_s, (SteadyPeriod(0.0, duration_s, np.eye(3)),))

    def period_at(self, times_s: Floats) -> Rows:
        """The period's index, or -1. A period at either end runs on into the neighbouring file."""
        if not self.periods:
            return np.full(len(times_s), -1)
        starts_s = [each.start_s if each.start_s > 0 else -np.inf for each in self.periods]
        ends_s = np.array([each.end_s for each in self.periods], float)
        ends_s[ends_s >= self.duration_s] = np.inf
        found = np.searchsorted(starts_s, times_s, side="right") - 1
        return np.where(times_s < ends_s[found], found, -1)

    def sway_at(self, times_s: Floats) -> Floats:
        """Returns how far sway and drift have shifted the picture within its period."""
        if self.path.rests:
            return np.zeros((len(times_s), 2))
        period = self.period_at(times_s)
        origins_xy = np.array([*(each.origin_xy for each in self.periods), (0, 0)])
        return np.where(period[:, None] < 0, 0, self.path.at(times_s) - origins_xy[period])

    def out_of_sight(self, shape: Line | Zone | None = None) -> list[Gap]:
        """Steady footage whose place in the view is unknown, or that no longer shows the shape."""
        return [
            Gap(period.start_s, period.end_s, SHIFTED)
            for period in self.periods
            if period.to_view is None
            or (shape and shape.moved(np.linalg.inv(period.to_view)).share_in_picture() < IN_SIGHT)
        ]


def assess_visibility(
    analysis: Analysis, duration_s: float, limits: CameraThresholds
) -> Visibility:
    signals = analysis.signals
    dull = _covered(signals, limits)
    covered = _stretches(signals, dull, limits.covered_min_s, COVERED)
    unmeasured = dull | np.r_[False, dull[:-1]][: len(dull)]  # a blank picture shows no shift
    signals = replace(signals, shift_xy=np.where(unmeasured[:, None], 0, signals.shift_xy))
    path = CameraPath.of(signals, analysis.backgrounds, limits.moved_fraction)
    moves_s = [
        *((s.start_s, s.end_s) for s in analysis.shots if s.camera_moves),
        *((s.start_s, s.start_s) for s in analysis.shots if s.opening != "start"),
        *path.moves_s,
    ]
    blind = [
        *analysis.gaps,
        *covered,
        *_frozen(signals, limits),
        *(Gap(start_s, end_s, MOVING) for start_s, end_s in moves_s),
        *_stretches(signals, _turns(signals, limits) & ~path.follows(signals.times_s), 0, MOVING),
        *_stretches(signals, _too_fast(signals, limits), 0, TOO_FAST),
    ]
    lapses = _disjoint(blind, duration_s)
    edges_s = [0.0, *(time_s for gap in lapses for time_s in (gap.start_s, gap.end_s)), duration_s]
    steady = [(a, b) for a, b in zip(edges_s[::2], edges_s[1::2], strict=True) if b - a > 1e-3]
    periods = _follow_camera(steady, lapses, analysis.backgrounds, path)
    moves = [
        Event("CameraMoved", before.end_s, after.start_s)
        for before, after in pairwise(periods)
        if before.end_s - before.start_s >= limits.moved_after_s
        and not _roams(analysis.shots, duration_s)
        and _differ(before.to_view, after.to_view, limits)
    ]
    events = [Event("CameraCovered", gap.start_s, min(gap.end_s, duration_s)) for gap in covered]
    lasting = tuple(gap for gap in lapses if gap.end_s > gap.start_s)
    return Visibility(duration_s, tuple(periods), lasting, (*events, *moves), path)


def _roams(shots: Sequence[Shot], duration_s: float) -> bool:
    """An edited film or a dashcam changes its view as a matter of course."""
    cuts = sum(shot.opening != "start" for shot in shots)
    moving_s = sum(shot.end_s - shot.start_s for shot in shots if shot.camera_moves)
    return moving_s > duration_s / 2 or cuts > max(2, duration_s / 120)


def _covered(signals: Signals, limits: CameraThresholds) -> Flags:
    dull, share = signals.contrast < limits.covered_contrast, limits.covered_share_of_usual
    # A hand or a bag over the lens is seldom even, but it takes detail away at once; dusk does not.
    detail = np.stack([signals.contrast, signals.sharpness], -1).tolist()
    usual_contrast, usual_sharpness = detail[0] if detail else (0, 0)
    for second, (contrast, sharpness) in enumerate(detail):
        if contrast < share * usual_contrast and sharpness < share * usual_sharpness:
            dull[second] = True
        rate = 0.002 if dull[second] else 0.1  # a lasting change of light is accepted in minutes
        usual_contrast += rate * (contrast - usual_contrast)
        usual_sharpness += rate * (sharpness - usual_sharpness)
    return dull


def _frozen(signals: Signals, limits: CameraThresholds) -> list[Gap]:
    frozen = []
    for a, b, seconds in _standstills(signals.change, FROZEN_CHANGE):
        # Moving things that halt all at once are a fault; an empty scene may just be empty.
        busy = signals.activity[max(a - 2, 0) : a].max(initial=0) > BUSY_ACTIVITY
        busy &= b + 1 == len(signals.change) or signals.activity[b + 1] > BUSY_ACTIVITY
        if seconds >= (limits.frozen_in_traffic_min_s if busy else limits.frozen_min_s):
            frozen.append((a, b))
    # Under a running clock a quiet scene is encoded just as a frozen one is, so it takes a jolt.
    for a, b, seconds in _standstills(signals.scene_change, SETTLING_CHANGE):
        jolted = signals.jolt[max(a - 1, 0) : b + 3].max() > JOLT
        if jolted and seconds >= limits.frozen_in_traffic_min_s:
            frozen.append((a, b))
    # It froze at some moment in the second before, and woke in the second after.
    times_s = signals.times_s.tolist()
    return [Gap(max(times_s[a] - 0.5, 0.0), times_s[b] + 1.5, FROZEN) for a, b in set(frozen)]


def _standstills(change: Floats, identical: float) -> list[tuple[int, int, float]]:
    """Each run of mostly identical pictures: its first and last row, and its identical seconds."""
    first, last = runs(change < REFRESH_CHANGE)
    identical_s = sums(change < identical, first, last)
    found = zip(first.tolist(), last.tolist(), identical_s.tolist(), strict=True)
    return [(a, b, seconds) for a, b, seconds in found if seconds >= 0.6 * (b - a + 1)]


def _too_fast(signals: Signals, limits: CameraThresholds) -> Flags:
    """Seconds around which things cross the picture in a few frames, the nearest counting most."""
    area, stride = np.nan_to_num(signals.stride_area), np.nan_to_num(signals.stride)
    first = np.searchsorted(signals.times_s, signals.times_s - STRIDE_WINDOW_S)
    last = np.searchsorted(signals.times_s, signals.times_s + STRIDE_WINDOW_S, side="right") - 1
    swept, weight = sums(stride**2 * area, first, last), sums(area + FAINT_AREA, first, last)
    return swept > limits.max_stride**2 * weight


def _turns(signals: Signals, limits: CameraThresholds) -> Flags:
    """Seconds in which the picture shifts and stays shifted, unlike on a swaying pole."""
    position = np.vstack([np.zeros((1, 2)), np.cumsum(signals.shift_xy, 0)])
    knocked = np.zeros(len(signals.times_s), bool)
    for second in np.flatnonzero(length(signals.shift_xy) > limits.moved_fraction / KNOCK_WINDOW_S):
        before = position[max(second + 1 - KNOCK_WINDOW_S, 0) : second + 1]
        after = position[second + 1 : second + 1 + KNOCK_WINDOW_S]
        knocked[second] = length(after[:, None] - before).min() > limits.moved_fraction / 2
    return knocked


def _stretches(signals: Signals, flags: Flags, min_s: float, reason: str) -> list[Gap]:
    first, last = runs(flags)
    first, last = join_runs(first, last, first[1:] - last[:-1] <= 2)
    starts_s, ends_s = signals.times_s[first].tolist(), (signals.times_s[last] + 1).tolist()
    return [Gap(a, b, reason) for a, b in zip(starts_s, ends_s, strict=True) if b - a >= min_s]


def _disjoint(gaps: Iterable[Gap], duration_s: float) -> list[Gap]:
    """Where gaps overlap, the one that began first gives the reason."""
    found: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: gap.start_s):
        start_s = max(gap.start_s, found[-1].end_s if found else 0.0)
        # The last frame begins a moment before the video ends.
        end_s = duration_s if gap.end_s > duration_s - 0.25 and gap.end_s > start_s else gap.end_s
        if start_s <= end_s <= duration_s:
            found.append(Gap(start_s, end_s, gap.reason))
    return found


def _follow_camera(
    steady: list[tuple[float, float]],
    lapses: list[Gap],
    backgrounds: Sequence[Background],
    path: CameraPath,
) -> list[SteadyPeriod]:
    """Registers each steady stretch to the last picture whose place in the view is known."""
    if len(steady) < 2 and path.rests:
        return [SteadyPeriod(*stretch, np.eye(3)) for stretch in steady]
    backgrounds = list(informative(backgrounds))
    periods: list[SteadyPeriod] = []
    reference: Background | None = None
    # Both take coordinates in which the camera's path is undone to those of the view.
    reference_to_view: Floats = np.eye(3)
    to_view: Floats | None = None
    for start_s, end_s in steady:
        since_s = periods[-1].end_s if periods else 0.0
        reasons = {gap.reason for gap in lapses if since_s <= gap.start_s <= start_s}
        picture = _background(backgrounds, start_s, end_s, 0)
        origin_xy = path.origin(start_s, end_s)
        if picture and reference and picture is not reference:
            step = register(picture.jpeg, reference.jpeg)
            if step is not None:
                to_reference = translation(-_origin(path, reference)) @ step
                to_view = reference_to_view @ to_reference @ translation(_origin(path, picture))
            elif reasons & {MOVING, COVERED}:  # after a mere gap, it is the light that changed
                to_view = None
        elif picture and not reference:  # the first picture there is defines the view
            if MOVING in reasons:
                periods = [replace(period, to_view=None) for period in periods]
            to_view = translation(_origin(path, picture))
        elif not periods:
            to_view = translation(origin_xy)
        elif MOVING in reasons and not picture:
            to_view = None
        steadied_to_view = None if to_view is None else to_view @ translation(-origin_xy)
        periods.append(SteadyPeriod(start_s, end_s, steadied_to_view, origin_xy))
        if picture and to_view is not None:
            reference, reference_to_view = _background(backgrounds, start_s, end_s, -1), to_view
    return periods


def _origin(path: CameraPath, background: Background) -> Floats:
    return path.origin(background.start_s, background.end_s)


def _background(
    backgrounds: Sequence[Background], start_s: float, end_s: float, which: int
) -> Background | None:
    """The first (0) or last (-1) of those that mostly show this stretch."""

    def shows(each: Background) -> bool:
        shared_s = min(end_s, each.end_s) - max(start_s, each.start_s)
        return shared_s >= min(end_s - start_s, each.end_s - each.start_s) / 2

    showing = [each for each in backgrounds if shows(each)]
    return showing[which] if showing else None


def _differ(before: Floats | None, after: Floats | None, limits: CameraThresholds) -> bool:
    if before is None or after is None:
        return (before is None) != (after is None)
    return displacement(np.linalg.inv(before) @ after) >= limits.moved_fraction
