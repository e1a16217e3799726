"""One video's tracks as MOTChallenge rows."""

from typing import BinaryIO

import numpy as np

from vidkg.core.records import Floats
from vidkg.export.tracks import Tracked
from vidkg.indexing.footage import Footage
from vidkg.media.frames import DAMAGED
from vidkg.media.stamps import usual_step
from vidkg.storage.entries import Video
from vidkg.storage.selection import Portion

_SLACK_S = 1e-4  # a track's first and last times are frame times, up to rounding
_COLUMNS = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1"


def write_mot(portion: Portion, footage: Footage, objects: list[Tracked], output: BinaryIO) -> None:
    """Frame, object, left and top (all from 1), width and height in pixels, confidence."""
    frames_s = footage.analysis().frame_times_s
    frame_numbers = _frame_numbers(frames_s, footage.video)
    size = np.array([footage.video.width, footage.video.height] * 2)
    blocks = [np.empty((0, 7))]
    numbers: dict[str, int] = {}  # merged objects share an IRI
    for each in objects:
        track, number = each.track, numbers.setdefault(each.iri, len(numbers) + 1)
        first_s = max(track.start_s, portion.from_s) - _SLACK_S
        last_s = min(track.end_s + _SLACK_S, portion.until_s - _SLACK_S)
        frames = np.arange(*np.searchsorted(frames_s, (first_s, last_s)))
        rows = np.empty((len(frames), 7))
        rows[:, 0], rows[:, 1], rows[:, 6] = frame_numbers[frames], number, track.confidence
        rows[:, 2:6] = track.boxes_at(frames_s[frames]) * size
        rows[:, 4:6] -= rows[:, 2:4]
        rows[:, 2:4] += 1
        blocks.append(rows)
    table = np.concatenate(blocks)
    np.savetxt(output, table[table[:, 0].argsort(kind="stable")], fmt=_COLUMNS)


def _frame_numbers(decoded_s: Floats, video: Video) -> Floats:
    """Frames that were lost to damage keep their numbers, so that later ones do not shift."""
    numbers, step_s = np.arange(len(decoded_s)) + 1.0, usual_step(decoded_s)
    for gap in video.gaps if step_s else ():
        if gap.reason == DAMAGED:
            numbers[decoded_s > gap.start_s] += round((gap.end_s - gap.start_s) / step_s)
    return numbers
