"""Telling a clock that jumped forwards from a recorder that paused.

The stamps look alike. Closing a real pause would misdate all that follows, so a jump is closed only
on evidence. Otherwise it stays, and is reported as a gap.
"""

from collections.abc import Sequence

import numpy as np

from vidkg.core.records import Image
from vidkg.media.frames import fit_area, frames_between
from vidkg.media.info import VideoInfo

LONGEST_PAUSE_S = 86_400.0  # inside one file
LONGEST_PAUSE_IN_GROUP_S = 600.0  # a recorder that resumes begins with a key frame
MOST_EXAMINED = 50  # a file with more holes was recorded on motion
FRAMES_COMPARED = 8  # on each side
COMPARED_PIXELS = 160 * 120
CHANGED_LEVELS = 20
MIN_MOVING_SHARE = 0.001
MOST_EXTRA_CHANGE = 2.0  # across the jump, against that between neighbouring frames


def clock_jumps(info: VideoInfo) -> list[float]:
    """The times of the frames that follow a jump."""
    timeline = info.timeline
    frames_s = timeline.frame_times_s
    holes = np.flatnonzero(np.diff(frames_s) > timeline.longest_hold_s) + 1
    found = []
    for index in holes.tolist():
        step_s, at_key = (
            frames_s[index] - frames_s[index - 1],
            frames_s[index] in timeline.entry_times_s,
        )
        if step_s > (LONGEST_PAUSE_S if at_key else LONGEST_PAUSE_IN_GROUP_S) or (
            len(holes) <= MOST_EXAMINED and _motion_runs_on(info, index)
        ):
            found.append(float(frames_s[index]))
    return found


def _motion_runs_on(info: VideoInfo, index: int) -> bool:
    """Whether something moves on both sides, and is no further on than by one frame."""
    around_s = info.timeline.frame_times_s[max(index - FRAMES_COMPARED, 0) :][: 2 * FRAMES_COMPARED]
    if index < FRAMES_COMPARED or len(around_s) < 2 * FRAMES_COMPARED:
        return False
    # A camera that leaves out frames while nothing changes is irregular, and its holds are real.
    if np.count_nonzero(np.diff(around_s) > 4.5 * info.timeline.frame_interval_s) > 4:
        return False
    size = fit_area((info.width, info.height), COMPARED_PIXELS)
    greys = [frame.grey(size) for frame in frames_between(info, around_s[0], around_s[-1] + 1e-6)]
    if len(greys) < len(around_s):
        return False
    before, after = greys[:FRAMES_COMPARED], greys[FRAMES_COMPARED:]
    moving = min(_changed(side[0], side[-1]) for side in (before, after))
    usual = max(map(_largest_change, (before[-4:], after[:4])))
    across = _changed(before[-1], after[0])
    return moving > MIN_MOVING_SHARE and across <= min(MOST_EXTRA_CHANGE * usual, 0.8 * moving)


def _largest_change(greys: Sequence[Image]) -> float:
    return max(map(_changed, greys, greys[1:]))


def _changed(first: Image, second: Image) -> float:
    return float(np.mean(np.abs(first.astype(np.int16) - second) > CHANGED_LEVELS))
