"""One video's tracks as MOTChallenge rows."""

from typing import BinaryIO

import numpy as np

from vidkg.core.records import Floats
from vidkg.export.listing import Listing
from vidkg.media.frames import DAMAGED
from vidkg.media.stamps import usual_step
from vidkg.storage.analysis import read_analysis
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.selection import Portion

_SLACK_S = 1e-4  # a track's first and last times are frame times, up to rounding
_COLUMNS = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1"


def write_mot(listing: Listing, portion: Portion, output: BinaryIO) -> None:
    """Frame, object, left and top (all from 1), width and height in pixels, confidence."""
    video, (from_s, until_s) = portion
    layer = video.layers.get(ANALYSIS)
    file = layer and listing.things.folder.layer_file(layer)
    frames_s = read_analysis(file).frame_times_s if file else np.empty(0)
    frame_numbers = _frame_numbers(frames_s, video)
    size = np.array([video.width, video.height] * 2)
    blocks = [np.empty((0, 7))]
    numbers: dict[str, int] = {}  # merged objects share an IRI
    for thing, track in listing.tracks(portion):
        number = numbers.setdefault(thing.iri, len(numbers) + 1)
        first_s = max(track.start_s, from_s) - _SLACK_S
        last_s = min(track.end_s + _SLACK_S, until_s - _SLACK_S)
        frames = np.arange(*np.searchsorted(frames_s, (first_s, last_s)))
        rows = np.empty((len(frames), 7))
        rows[:, 0], rows[:, 1], rows[:, 6] = frame_numbers[frames], number, thing.one("confidence")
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
