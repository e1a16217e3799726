"""One video's tracks as MOTChallenge rows."""

from typing import BinaryIO

import numpy as np

from vidkg.derivation.footage import Footage
from vidkg.exchange.tracks import Tracked
from vidkg.storage.selection import Portion

_SLACK_S = 1e-4  # a track's first and last times are frame times, up to rounding
_COLUMNS = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1"


def write_mot(portion: Portion, footage: Footage, objects: list[Tracked], output: BinaryIO) -> None:
    """Frame (from 1), object (from 1), left, top, width, height in pixels, confidence."""
    frames_s = footage.analysis().frame_times_s
    size = np.array([footage.video.width, footage.video.height] * 2)
    blocks = [np.empty((0, 7))]
    numbers: dict[str, int] = {}  # merged objects share an IRI
    for each in objects:
        track, number = each.track, numbers.setdefault(each.iri, len(numbers) + 1)
        first_s = max(track.start_s, portion.from_s) - _SLACK_S
        last_s = min(track.end_s + _SLACK_S, portion.until_s - _SLACK_S)
        frames = np.arange(*np.searchsorted(frames_s, (first_s, last_s)))
        rows = np.empty((len(frames), 7))
        rows[:, 0], rows[:, 1], rows[:, 6] = frames + 1, number, track.confidence
        rows[:, 2:6] = track.boxes_at(frames_s[frames]) * size
        rows[:, 4:6] -= rows[:, 2:4]
        blocks.append(rows)
    table = np.concatenate(blocks)
    np.savetxt(output, table[table[:, 0].argsort(kind="stable")], fmt=_COLUMNS)
