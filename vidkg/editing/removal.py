"""Taking videos out of a library, so that nothing of them stays on its disk."""

import logging
from collections.abc import Sequence
from datetime import datetime

from vidkg.derivation.live import LiveGraph
from vidkg.errors import VidkgError
from vidkg.storage.corrections import delete_corrections_within
from vidkg.storage.entries import Video, VideoName, in_zone
from vidkg.storage.upkeep import delete_files_of
from vidkg.times import parse_time_or_age

log = logging.getLogger(__name__)


def remove(
    graph: LiveGraph, names: Sequence[VideoName], before: str | datetime | None, camera: str | None
) -> list[Video]:
    if bool(names) == (before is not None) or (names and camera):
        raise VidkgError("either name the videos, or give --before DATE and perhaps --camera")
    if before is None:
        videos = list({video.id: video for video in map(graph.folder.video, names)}.values())
    else:
        videos = _ended_before(graph.folder.videos(camera), before)
    if videos:
        _remove(graph, videos, expired=before is not None)
    return videos


def _ended_before(videos: Sequence[Video], before: str | datetime) -> list[Video]:
    """A time without a zone is read in each camera's own."""
    limit = parse_time_or_age(before) if isinstance(before, str) else before
    if undated := sum(video.clock is None for video in videos):
        log.warning(f"Kept {undated} video(s) whose time is not known; remove those by name")
    return [
        video
        for video in videos
        if (end := video.time_at(video.duration_s)) and end <= in_zone(limit, video.camera.timezone)
    ]


def _remove(graph: LiveGraph, videos: Sequence[Video], expired: bool) -> None:
    """Corrections stay, and apply again if the video comes back, unless it has expired.

    Then it is the camera's clock that stays, for the footage still to come.
    """
    removed = {video.id for video in videos}
    with graph.editing(scrub=True) as catalogue:
        for video in videos:
            clock_is_set = video.camera.clock_offset_s != 0 or not video.camera.timezone_assumed
            catalogue.remove_video(video, keep_camera=expired and clock_is_set)
        if expired:
            delete_corrections_within(catalogue.db, removed)
    delete_files_of(graph.folder, removed)
