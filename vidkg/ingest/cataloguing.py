"""Entering finished videos in the catalogue, in batches that are each indexed together."""

import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from vidkg.indexing.index import Index
from vidkg.ingest.cameras import CameraNames, choose_camera, name_by_site, note_source
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.placing import (
    UNSAVED,
    given_camera,
    near_repeated_hour,
    place,
    settle_repeated_hours,
)
from vidkg.ingest.report import IngestReport
from vidkg.media import VideoInfo
from vidkg.storage.analysis import read_gaps
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, Camera, Layer, Video
from vidkg.storage.files import FileState, begins_with, printable
from vidkg.storage.tombstones import bury_file, is_buried
from vidkg.storage.upkeep import delete_files_of

MIN_BATCH_S = 5.0
MAX_PUBLISHING_SHARE = 0.05  # of the time of an ingest; batches lengthen to keep within it


@dataclass(frozen=True)
class SourceFile:
    """A file, what it holds, and its analysis if that is new."""

    path: Path
    state: FileState
    sha256: str
    is_named: bool  # the user gave this very file, so it is indexed even if it was removed
    analysed: tuple[VideoInfo, Layer] | None = None
    grown_from: str = ""  # the id of the video that the file held while it was shorter


class Change(NamedTuple):
    before: Video | None
    after: Video | None


def video_id_of(sha256: str) -> str:
    return sha256[:16]


class Cataloguer:
    def __init__(
        self, index: Index, options: IngestOptions, names: CameraNames, report: IngestReport
    ) -> None:
        self._folder = index.folder
        self._index = index
        self._options = options
        self._names = names
        self._report = report
        self._new_cameras: set[Camera] = set()  # no one has come to rely on their names
        self._waiting: list[SourceFile] = []
        self._analyses_waiting: set[str] = set()
        self._due_s = time.monotonic() + MIN_BATCH_S

    def add(self, file: SourceFile) -> None:
        self._waiting.append(file)
        if file.analysed:
            self._analyses_waiting.add(file.sha256)

    def has_waiting(self, sha256: str) -> bool:
        return sha256 in self._analyses_waiting

    def publish_if_due(self) -> None:
        if self._waiting and time.monotonic() >= self._due_s:
            began_s = time.monotonic()
            self.publish()
            ended_s = time.monotonic()
            self._due_s = ended_s + max(MIN_BATCH_S, (ended_s - began_s) / MAX_PUBLISHING_SHARE)

    def publish(self) -> None:
        batch, self._waiting, self._analyses_waiting = self._waiting, [], set()
        with self._report.timing("graph"), self._index.editing() as catalogue:
            changes = [self._record(catalogue, file) for file in batch]
            self._settle(catalogue, changes)
            for path, message in self._report.failed.items():
                if path.exists():
                    catalogue.put_failure(path, message)
            cameras = {camera.id: camera for camera in catalogue.cameras()}
        for file, (before, after) in zip(batch, changes, strict=True):
            if after and file.analysed:
                self._report.indexed.append(after)
                self._delete_replaced(before, after)
                # Not sooner: `check` deletes a layer that the catalogue does not name.
                spans = self._folder.spans_dir(self._folder.layer_file(after.layers[ANALYSIS]))
                shutil.rmtree(spans, ignore_errors=True)
            elif after:
                (self._report.unchanged if after == before else self._report.updated).append(after)
        for at, video in enumerate(self._report.indexed):  # their cameras may have been renamed
            if (camera := cameras.get(video.camera.id, video.camera)) != video.camera:
                self._report.indexed[at] = replace(video, camera=camera)

    def _record(self, catalogue: Catalogue, seen: SourceFile) -> Change:
        video_id = video_id_of(seen.sha256)
        if not seen.is_named and is_buried(catalogue.db, "video", video_id):
            bury_file(catalogue.db, seen.path, seen.state, video_id)
            self._report.removed_before.append(seen.path)
            return Change(None, None)
        known = catalogue.video_by_id(video_id) or catalogue.video_by_id(seen.grown_from)
        if known is None and seen.analysed is None:  # it was removed since we looked
            return Change(None, None)
        video, is_from_source = self._placed(catalogue, seen, known)
        if video.camera not in catalogue.cameras():
            is_new = video.camera.id == UNSAVED
            video = replace(video, camera=catalogue.save_camera(video.camera))
            self._new_cameras |= {video.camera} if is_new and is_from_source else set()
        if video != known:
            catalogue.put_video(video)
        if is_from_source:
            note_source(catalogue, video)
        if known and known.id != video.id:
            catalogue.supersede(known, video)
        if catalogue.video_in(seen.path, seen.state) is None:
            catalogue.put_file(seen.path, seen.state, video.id)
        return Change(known, video)

    def _placed(
        self, catalogue: Catalogue, seen: SourceFile, known: Video | None
    ) -> tuple[Video, bool]:
        """Returns the video with its camera and time, and whether its source chose that camera."""
        path = known.path if known and still_holds(catalogue, known) else seen.path
        name = known.name if known and path.name == known.path.name else printable(path.name)
        created_at = seen.analysed[0].created_at if seen.analysed else None

        def on(camera: str) -> Video:
            placed = place(path, created_at, known, self._options, catalogue, camera)
            video = self._analysed(seen, *seen.analysed, placed.camera) if seen.analysed else known
            assert video
            # A new analysis leaves the other stages' layers alone.
            layers = {**(known.layers if known and known.id == video.id else {}), **video.layers}
            return replace(video, name=name, path=path, layers=layers, **vars(placed))

        if known or given_camera(path, self._options):
            return on(""), False
        suggested = self._names.suggested(path, catalogue)
        video = on(suggested)
        choice = choose_camera(self._folder, catalogue, video, suggested)
        if choice.name != video.camera.name:
            self._report.redirected[path] = video.camera.name
            video = on(choice.name)
        for camera in self._new_cameras.intersection(choice.namesakes):
            if camera.name == suggested:
                name_by_site(catalogue, camera, video)
        return video, not choice.is_copy

    def _settle(self, catalogue: Catalogue, changes: list[Change]) -> None:
        """A video in or beside a repeated hour may tell in which pass of it the others lie."""
        changed = (each.after for each in changes if each.after and each.after != each.before)
        for camera in {video.camera for video in changed if near_repeated_hour(video)}:
            settle_repeated_hours(catalogue, camera)
        for index, (before, after) in enumerate(changes):
            if after and after.in_repeated_hour:
                changes[index] = Change(before, catalogue.video_by_id(after.id))

    def _analysed(self, seen: SourceFile, info: VideoInfo, layer: Layer, camera: Camera) -> Video:
        gaps = read_gaps(self._folder.layer_file(layer))
        return Video(
            id=layer.video_id,
            sha256=seen.sha256,
            name=printable(seen.path.name),
            path=seen.path,
            size_bytes=seen.state.size_bytes,
            camera=camera,
            width=info.width,
            height=info.height,
            duration_s=info.duration_s,
            frame_count=info.frame_count,
            codec=info.codec,
            times_estimated=info.times_estimated,
            clock=None,
            time_source=None,
            opening=info.opening,
            file_pace=info.file_pace,
            other_streams=info.other_streams,
            gaps=gaps,
            layers={ANALYSIS: layer},
        )

    def _delete_replaced(self, before: Video | None, after: Video) -> None:
        if before and before.id != after.id:
            delete_files_of(self._folder, {before.id})
        kept = set(map(self._folder.layer_file, after.layers.values()))
        for layer in before.layers.values() if before else ():
            if (file := self._folder.layer_file(layer)) not in kept:
                file.unlink(missing_ok=True)


def has_grown_from(earlier: Video, info: VideoInfo) -> bool:
    """Whether a file provably contains the video that it held before, and was not written over."""
    if earlier.path != info.path:
        return False
    if info.begins_with(earlier.opening):  # its header may have been rewritten
        return True
    return info.path.is_file() and begins_with(info.path, earlier.size_bytes, earlier.sha256)


def still_holds(catalogue: Catalogue, video: Video) -> bool:
    """Whether the video is still where the library last saw it."""
    try:
        there = catalogue.video_in(video.path, FileState.of(video.path))
    except OSError:
        return False
    return there is not None and there.id == video.id
