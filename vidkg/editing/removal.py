"""Taking videos out of a library, so that nothing of them stays on its disk or comes back."""

import gc
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from filelock import Timeout

from vidkg.core.times import in_zone, machine_timezone, parse_time_or_age
from vidkg.errors import VidkgError
from vidkg.indexing.footage import camera_footage
from vidkg.indexing.index import Index
from vidkg.indexing.views import showing
from vidkg.learning.forgetting import forget_removed_examples, warn_of_examples_in
from vidkg.storage import drawings
from vidkg.storage.corrections import delete_corrections_within
from vidkg.storage.drawings import Drawing
from vidkg.storage.entries import Camera, Video, VideoName
from vidkg.storage.files import DiskFull, noticing_full_disk
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.upkeep import delete_files_of, delete_leftovers

log = logging.getLogger(__name__)


class _Move(NamedTuple):
    """A drawing that passes from a removed video to another of the same view."""

    camera: Camera
    drawing: Drawing
    heir: Video
    jpeg: bytes


def remove(
    index: Index,
    names: Sequence[VideoName],
    before: str | datetime | None,
    camera: str | None,
    dry_run: bool,
) -> list[Video]:
    """Removes the named videos, or all that ended `before`, and returns them."""
    if bool(names) == (before is not None) or (names and camera):
        raise VidkgError("either name the videos, or give --before DATE and perhaps --camera")
    folder = index.folder
    if before is None:
        videos = list({video.id: video for video in map(folder.video, names)}.values())
    else:
        videos = _ended_before(folder.videos(camera), before)
    with folder.reading() as catalogue:
        warn_of_examples_in(catalogue, {video.id for video in videos})
    if not dry_run:
        with folder.write_lock:
            if videos:
                _remove(index, videos, expired=before is not None)
            _finish(index)  # also what an interrupted removal left
    return videos


def _ended_before(videos: Sequence[Video], before: str | datetime) -> list[Video]:
    """A time without a zone is read in each camera's own."""
    limit = parse_time_or_age(before) if isinstance(before, str) else before
    zones = {video.camera.timezone for video in videos} or {machine_timezone()}
    if all(in_zone(limit, zone) > datetime.now(UTC) for zone in zones):
        raise VidkgError(
            f"{limit:%Y-%m-%d %H:%M} is in the future, so everything would go; give a time that "
            "has passed, or name the videos"
        )
    if undated := sum(video.clock is None for video in videos):
        log.warning(f"Kept {undated} video(s) whose time is not known; remove those by name")
    ends = ((video, video.time_at(video.duration_s)) for video in videos)
    return [video for video, end in ends if end and end <= in_zone(limit, video.camera.timezone)]


def _remove(index: Index, videos: Sequence[Video], expired: bool) -> None:
    folder, removed = index.folder, {video.id for video in videos}
    moves = list(_moves(folder, videos))
    try:
        _strike_out(folder, videos, moves, expired)
    except DiskFull:  # the catalogue needs room for its journal
        index.discard()
        delete_files_of(folder, removed)
        _strike_out(folder, videos, moves, expired)
    delete_files_of(folder, removed)


def _strike_out(
    folder: LibraryFolder, videos: Sequence[Video], moves: Sequence[_Move], expired: bool
) -> None:
    """Edits the catalogue. When footage expires, its camera's clock stays for what is to come."""
    with noticing_full_disk(folder.path), folder.writing() as catalogue:
        for camera, old, heir, jpeg in moves:
            drawings.delete_drawing(catalogue, camera, old)
            name = heir.id if old.kind == "calibration" else old.name
            picture_id = drawings.put_picture(catalogue, jpeg)
            new = replace(old, name=name, video_id=heir.id, picture_id=picture_id)
            drawings.put_drawing(catalogue, camera, new)
        for video in videos:
            clock_is_set = video.camera.clock_offset_s != 0 or not video.camera.timezone_assumed
            catalogue.remove_video(video, keep_camera=expired and clock_is_set)
        delete_corrections_within(catalogue.db, {video.id for video in videos})
        forget_removed_examples(catalogue)


def _moves(folder: LibraryFolder, videos: Sequence[Video]) -> Iterator[_Move]:
    """A drawing keeps the background that it was drawn on, which shows what was parked."""
    removed = {video.id for video in videos}
    for camera in {video.camera for video in videos}:
        with folder.reading() as catalogue:
            drawn = [d for d in drawings.drawings_of(catalogue, camera) if d.video_id in removed]
            all_videos = catalogue.videos(camera) if drawn else []
        if not drawn:
            continue
        with camera_footage(folder, all_videos) as footage:  # the facts may lack room on the disk
            view_of = {each.video.id: each.view for each in footage}
            for drawing in drawn:
                view = (
                    v for v in all_videos[::-1] if view_of[v.id] == view_of.get(drawing.video_id)
                )
                staying = [video for video in view if video.id not in removed]
                heir, background = showing(folder, staying) if staying else (None, None)
                if heir and background:
                    yield _Move(camera, drawing, heir, background.jpeg)
                elif drawing.picture_id:
                    what = "calibration" if drawing.kind == "calibration" else repr(drawing.name)
                    log.warning(
                        f"No footage is left of the view on which {what} of {camera.name} was "
                        "drawn. It keeps one empty background, to find its place in new footage"
                    )


def _finish(index: Index) -> None:
    """Deletes the files and the triples of whatever the catalogue no longer holds."""
    with suppress(Timeout, DiskFull), noticing_full_disk(index.folder.path):
        delete_leftovers(index.folder)
    for _ in range(2):  # there may be no room for the new index beside the old one
        with suppress(DiskFull):
            index.refresh()
            return
        gc.collect()  # the failed draft's store stays open while its traceback lives
        index.discard()
    log.warning("The disk is still too full for the index; it is rebuilt when there is room")
