"""Where the ground lay in the picture at each moment, and when a fixed camera changed its place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidkg.core.arrays import length, runs
from vidkg.core.records import Background, Flags, Floats, Signals
from vidkg.vision.ground import IN_PLACE, displacement, shift_of, translation
from vidkg.vision.registration import agreement, register, register_nearby, signature_of

ROUNDING_S = 1e-3  # of the stored times
ORIGIN_S = 4.0  # a background lies where the camera usually was in its first window
REST_S, KNOCK_S = 3, 2  # a knock takes no longer, and the camera rests before and after it
KNOCK_OVER_WANDER = 3.0
MOST_DRIFT = 0.08  # of the picture; beyond it, a line may have drifted out of sight
UNRELATED = 0.1  # agreement; a change of light leaves more


@dataclass(frozen=True, eq=False)
class CameraPath:
    times_s: Floats = field(default_factory=lambda: np.zeros(1))
    shift_xy: Floats = field(default_factory=lambda: np.zeros((1, 2)))  # from an arbitrary origin
    followed_s: Floats = field(default_factory=lambda: np.empty(0))  # whole seconds on known ground
    moves_s: tuple[tuple[float, float], ...] = ()  # the start and end of each change of place

    @classmethod
    def of(
        cls, signals: Signals, backgrounds: Sequence[Background], least_move: float
    ) -> "CameraPath":
        times_s, shift_xy = signals.ground_path()
        if not len(times_s):
            return cls()
        rows = np.nonzero(np.isfinite(signals.sway[..., 0]))[0]
        starts_s = [-np.inf, *(each.start_s - ROUNDING_S for each in backgrounds)]
        ends_s = np.array([-np.inf, *(each.end_s for each in backgrounds)])
        lost = times_s > ends_s[np.searchsorted(starts_s, times_s) - 1]
        followed_s = np.setdiff1d(signals.times_s[rows], signals.times_s[rows[lost]])
        path = cls(times_s, shift_xy, followed_s)
        changes = [path._join(before, after) for before, after in pairwise(backgrounds)]
        knocks_s = list(path._knocks(least_move))
        breaks_s = _breaks(backgrounds, changes, knocks_s, least_move)
        return replace(path, moves_s=(*knocks_s, *((at_s, at_s) for at_s in breaks_s)))

    @cached_property
    def rests(self) -> bool:
        return not self.shift_xy.any()

    def at(self, times_s: Floats) -> Floats:
        return np.stack([np.interp(times_s, self.times_s, side) for side in self.shift_xy.T], -1)

    def follows(self, seconds: Floats) -> Flags:
        return np.isin(seconds, self.followed_s)

    def origin(self, start_s: float, end_s: float) -> Floats:
        """Returns the usual shift at the beginning of a stretch."""
        edges_s = np.array([start_s, min(end_s, start_s + ORIGIN_S)]) - ROUNDING_S
        first, stop = np.searchsorted(self.times_s, edges_s)
        some = self.shift_xy[first:stop] if stop > first else self.at(edges_s[:1])
        return np.asarray(np.median(some, axis=0))

    def _join(self, before: Background, after: Background) -> Floats | None:
        """Sets the path right where one background follows another, so errors do not add up.

        Returns the later one's pose against the earlier, or None if it shows another view.
        """
        if after.start_s > before.end_s + ROUNDING_S:
            return IN_PLACE
        pose = register_nearby(before.jpeg, after.jpeg)
        if pose is None and (pose := register(before.jpeg, after.jpeg)) is None:
            one, other = signature_of(before.jpeg), signature_of(after.jpeg)
            unrelated = one.informative and other.informative and agreement(one, other) < UNRELATED
            return None if unrelated else IN_PLACE
        first_xy, second_xy = (self.origin(each.start_s, each.end_s) for each in (before, after))
        later = np.searchsorted(self.times_s, after.start_s - ROUNDING_S)
        self.shift_xy[later:] += first_xy + shift_of(pose) - second_xy
        return pose

    def _knocks(self, least_move: float) -> Iterator[tuple[float, float]]:
        """Steps from one resting place to another, which neither sway nor drift makes."""
        if len(self.followed_s) < KNOCK_S + 2 or not np.ptp(self.shift_xy, axis=0).any():
            return
        seconds = np.arange(self.followed_s[0], self.followed_s[-1] + 1)
        places = self.at((seconds[:, None] + np.arange(0.025, 1, 0.05)).ravel())
        places = np.pad(places.reshape(-1, 20, 2).mean(axis=1), ((REST_S - 1,) * 2, (0, 0)), "edge")
        rests = sliding_window_view(places, REST_S, axis=0)
        usual, wander, apart = rests.mean(axis=2), length(np.ptp(rests, axis=2)), REST_S + KNOCK_S
        steps = usual[apart:] - usual[:-apart]
        least = np.maximum(KNOCK_OVER_WANDER * (wander[apart:] + wander[:-apart]), least_move)
        for first, last in zip(*runs(length(steps) > least), strict=True):
            best = first + length(steps[first : last + 1]).argmax()
            rows = slice(*np.searchsorted(self.times_s, seconds[best] + np.array([0, KNOCK_S + 2])))
            done = (self.shift_xy[rows] - usual[best]) @ steps[best] / length(steps[best]) ** 2
            # It arrives where most of what is before lies on one side, and the rest on the other.
            arrives = np.cumsum(np.r_[0, done - 0.75]).argmin()
            leaves = np.cumsum(np.r_[0, done - 0.25][: arrives + 1]).argmin()
            if 0 < leaves <= arrives < len(done):
                yield float(self.times_s[rows][leaves - 1]), float(self.times_s[rows][arrives])


def _breaks(
    backgrounds: Sequence[Background],
    poses: Sequence[Floats | None],
    knocks_s: Sequence[tuple[float, float]],
    least_move: float,
) -> Iterator[float]:
    """The starts of backgrounds whose place a small shift of the picture no longer describes."""
    drift = IN_PLACE
    for background, pose in zip(backgrounds[1:], poses, strict=True):
        if any(abs(background.start_s - end_s) < ORIGIN_S for _, end_s in knocks_s):
            drift = IN_PLACE  # the knock accounts for it
        elif (
            pose is None
            or displacement(translation(-shift_of(pose)) @ pose) > 2 * least_move
            or displacement(drift := pose @ drift) > MOST_DRIFT
        ):
            yield background.start_s
            drift = IN_PLACE
