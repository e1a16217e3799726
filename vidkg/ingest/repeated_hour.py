"""Which pass of the hour that a clock change repeats each video belongs to.

A name such as 02:30:00 does not say. When the file was last written does, if that is still known.
Otherwise a video goes where it continues another, and never where the camera was already recording.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, Video

WRITTEN_WITHIN_S = 900.0  # of the recording, for a file's time to be evidence
SEAM_S = 5.0
NEARBY_S = 7200.0


class _Reading(NamedTuple):
    second_pass: bool
    start_s: float  # POSIX
    end_s: float
    video: Video


def near_repeated_hour(video: Video) -> bool:
    """Or near any other change of its zone's offset."""
    times = video.time_at(-NEARBY_S), video.time_at(video.duration_s + NEARBY_S)
    return video.in_repeated_hour or len({time and time.utcoffset() for time in times}) > 1


def settle_repeated_hours(catalogue: Catalogue, camera: Camera) -> None:
    videos = [video for video in catalogue.videos(camera) if video.time_trusted]
    nights: defaultdict[date, list[Video]] = defaultdict(list)
    for video in videos:
        if video.clock and video.in_repeated_hour:
            nights[video.clock.date()].append(video)
    sure = [_reading(each, False) for each in videos if nights and not each.in_repeated_hour]
    for doubtful in nights.values():
        middle_s = _reading(doubtful[0], True).start_s
        nearby = [each for each in sure if abs(each.end_s - middle_s) < 2 * NEARBY_S]
        written_s = {video.id: catalogue.first_written_s(video) for video in doubtful}
        for chosen in _choose(doubtful, nearby, written_s):
            if chosen.second_pass != chosen.video.second_pass:
                catalogue.put_video(replace(chosen.video, second_pass=chosen.second_pass))


def _choose(
    doubtful: Sequence[Video], sure: Sequence[_Reading], written_s: Mapping[str, float]
) -> list[_Reading]:
    in_order = sorted(doubtful, key=lambda video: (written_s[video.id], video.name, video.id))
    waiting = [_reading(video, later) for video in in_order for later in (False, True)]
    fallbacks, chosen, unfollowed = waiting[::2], {}, list(sure)

    def take(reading: _Reading) -> None:
        if reading.video.id not in chosen:
            chosen[reading.video.id] = reading
            unfollowed.insert(0, reading)  # so that each run of files is followed to its end
            waiting[:] = [
                each
                for each in waiting
                if each.video is not reading.video and not _clash(each, reading)
            ]

    for reading in [each for each in waiting if _written_then(each, written_s[each.video.id])]:
        take(reading)
    while waiting:
        if not unfollowed:
            take(waiting[0])
            continue
        placed = unfollowed.pop(0)
        for reading in [each for each in waiting if _abut(each, placed)]:
            if any(reading is each for each in waiting):
                take(reading)
    return [chosen.get(each.video.id, each) for each in fallbacks]


def _reading(video: Video, second_pass: bool) -> _Reading:
    start = replace(video, second_pass=second_pass).started_at
    assert start
    return _Reading(second_pass, start.timestamp(), start.timestamp() + video.duration_s, video)


def _written_then(reading: _Reading, written_s: float) -> bool:
    return abs(written_s - reading.end_s) < WRITTEN_WITHIN_S


def _abut(first: _Reading, second: _Reading) -> bool:
    return min(abs(first.end_s - second.start_s), abs(second.end_s - first.start_s)) <= SEAM_S


def _clash(first: _Reading, second: _Reading) -> bool:
    """One stream cannot record the same time twice, though a sub-stream or an excerpt can."""
    one, other = first.video, second.video
    shared_s = min(first.end_s, second.end_s) - max(first.start_s, second.start_s)
    alike = (one.width, one.height) == (other.width, other.height)
    return alike and shared_s > max(one.duration_s, other.duration_s) / 2
