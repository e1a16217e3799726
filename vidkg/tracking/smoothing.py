"""Taking the detector's jitter out of a track's boxes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats, Signals, Track
from vidkg.jit import compiled

SIZE_S, PLACE_S = 1.5, 0.4  # how far each looks around in time
MOST_CHANGE = 1.5


def smoothed(tracks: Sequence[Track], signals: Signals) -> list[Track]:
    """The camera's sway stays in the boxes, and those that the edge cuts off stay as they are."""
    sampled_s, shift_xy = signals.ground_path()

    def sway(times_s: Floats) -> Floats:
        return np.stack([np.interp(times_s, sampled_s, side) for side in columns], axis=1)

    columns = np.ascontiguousarray(shift_xy.T)
    sways = shift_xy.any()
    return [
        _smoothed(t, sway(t.times_s) if sways else np.zeros((len(t.times_s), 2))) for t in tracks
    ]


def _smoothed(track: Track, sway_xy: Floats) -> Track:
    path, times_s = track.boxes_xyxy, track.times_s
    whole = ~boxes.at_border(path)
    if whole.sum() < 3:
        return track
    # At a steady speed on the ground, 1 / size and place / size are straight lines in time.
    times_s, far = times_s[whole], 1 / boxes.sizes(path[whole]).astype(float)
    far = _local_lines(times_s, far, SIZE_S).clip(far / MOST_CHANGE, far * MOST_CHANGE)
    weighted = np.c_[boxes.centres(path[whole]) - sway_xy[whole], np.ones(len(far))] * far[:, 1:]
    places = _local_lines(times_s, weighted, PLACE_S)
    centres, steady = places[:, :2] / places[:, 2:] + sway_xy[whole], 1 / far
    path = path.copy()
    path[whole] = np.hstack([centres - steady / 2, centres + steady / 2]).clip(0, 1)
    return replace(track, boxes_xyxy=path)


@compiled
def _local_lines(times_s: Floats, values: Floats, spread_s: float) -> Floats:
    """Each value of a straight line through those around it, weighted by a Gaussian in time."""
    fitted = np.empty_like(values)
    firsts = np.searchsorted(times_s, times_s - 2 * spread_s)
    stops = np.searchsorted(times_s, times_s + 2 * spread_s)
    for at in range(len(times_s)):
        for column in range(values.shape[1]):
            total = t = tt = v = tv = 0.0
            for near in range(firsts[at], stops[at]):
                apart = (times_s[near] - times_s[at]) / spread_s
                weight, value = (
                    math.exp(-apart * apart / 2),
                    values[near, column] - values[at, column],
                )
                total, t, tt = total + weight, t + weight * apart, tt + weight * apart * apart
                v, tv = v + weight * value, tv + weight * apart * value
            tt += 1e-3
            fitted[at, column] = values[at, column] + (v * tt - t * tv) / (total * tt - t * t)
    return fitted
