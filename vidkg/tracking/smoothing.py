"""Taking the detector's jitter out of a track's boxes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Floats, Signals, Track

SIZE_S, PLACE_S = 1.5, 0.4  # how far each looks around in time
NEIGHBOURS = 12  # the most on each side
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


def _local_lines(times_s: Floats, values: Floats, spread_s: float) -> Floats:
    """Each value of a straight line through those around it, weighted by a Gaussian in time."""
    own = np.arange(len(times_s))
    reach = int((times_s.searchsorted(times_s + 2 * spread_s) - own).max())
    step = reach // NEIGHBOURS + 1
    near = own[:, None] + step * np.arange(-(reach // step), reach // step + 1)
    exists, near = (near >= 0) & (near < len(own)), near.clip(0, len(own) - 1)
    apart = (times_s[near] - times_s[:, None]) / spread_s
    weights = exists * np.exp(-(apart**2) / 2)
    first, second = ((weights * apart**power).sum(axis=1, keepdims=True) for power in (1, 2))
    kernel = weights * (second + 1e-6 - first * apart)
    return np.asarray((kernel[:, None] @ values[near])[:, 0] / kernel.sum(axis=1, keepdims=True))
