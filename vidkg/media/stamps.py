"""Repairs of timestamps. They come in decoding order, which may differ a little from showing."""

import numpy as np

from vidkg.core.records import Flags, Floats

REORDER = 17  # a frame is shown at most this many places from where it is decoded
STRAY_AT_END_S = 600.0
DEFAULT_FPS = 25.0


def usual_step(times: Floats) -> float:
    """Between frames; 0 if all have one time."""
    steps = np.diff(np.unique(times))
    return float(np.median(steps)) if len(steps) else 0.0


def filled(stamps: Floats) -> Floats:
    """Program streams stamp only some packets; the others lie evenly between and around them."""
    known = np.flatnonzero(~np.isnan(stamps))
    step = np.median(np.diff(stamps[known]) / np.diff(known))
    steady = np.arange(len(stamps)) * step
    even: Floats = steady + np.interp(np.arange(len(stamps)), known, (stamps - steady)[known])
    return np.where(np.isnan(stamps), even, stamps)


def strays(times_s: Floats) -> Flags:
    """Single stamps far outside those before and after them, as a flipped bit makes."""
    found = np.zeros(len(times_s), bool)
    far_s = max(1.0, 2 * REORDER * usual_step(times_s))
    leaps = np.abs(np.diff(times_s)) > far_s
    for index in (np.flatnonzero(leaps[:-1] & leaps[1:]) + 1).tolist():
        first = max(index - 2 * REORDER, 0)
        around = np.delete(times_s[first : index + 2 * REORDER], index - first)
        beyond_s = np.abs(times_s[index] - np.clip(times_s[index], around.min(), around.max()))
        # At either end of a file, a reordered frame beside a long hold looks the same.
        inside = REORDER <= index < len(times_s) - REORDER
        found[index] = beyond_s > (far_s if inside else max(far_s, STRAY_AT_END_S))
    return found


def without_restarts(times_s: Floats, decoded_s: Floats, keys: Flags) -> Floats:
    """Carry on counting where the clock goes back, or wraps round.

    `decoded_s` are the decoding times, NaN where there are none.
    """
    step_s, steps_s = usual_step(times_s), np.diff(times_s)
    far = steps_s < -max(1.0, REORDER * step_s)
    both_back = (np.diff(decoded_s) < -step_s / 2) & (steps_s < 0)
    times_s = times_s.copy()
    for index in np.flatnonzero(far | both_back) + 1:
        # After a long hold, a reordered frame also steps far back, but not behind the older ones.
        recent = times_s[max(index - REORDER, 0) : index]
        if both_back[index - 1] or times_s[index] <= recent.min():
            first_s = times_s[index : index + REORDER].min()
            times_s[index:] += _next_free_s(recent, step_s, keys[index]) - first_s
    return times_s


def closed_up(times_s: Floats, resumes_s: list[float], keys: Flags) -> Floats:
    """Without the forward jumps that end at these times."""
    step_s, times_s = usual_step(times_s), times_s.copy()
    for resume_s in sorted(resumes_s, reverse=True):
        later = times_s >= resume_s
        recent = np.sort(times_s[~later & (times_s >= 0)])[-REORDER:]
        times_s[later] += _next_free_s(recent, step_s, keys[later.argmax()]) - resume_s
    return times_s


def _next_free_s(recent_s: Floats, step_s: float, at_key: bool) -> float:
    """Inside a group of pictures, frames that are still to come may belong among the last ones."""
    ordered = np.sort(recent_s)
    holes = np.flatnonzero(np.diff(ordered) > 1.5 * step_s)
    holes = holes[holes >= len(ordered) - 4]
    return float(ordered[-1 if at_key or not len(holes) else holes[0]] + step_s)


def spread_out(times_s: Floats) -> Floats:
    """In order, with frames that share a stamp lying evenly up to the next one."""
    ordered = np.sort(times_s)
    ordered[1:][np.diff(ordered) == 0] = np.nan
    return filled(ordered)
