"""Entering finished videos in the catalogue, in batches that each make one index generation."""

import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from vidkg.derivation.live import LiveGraph
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.placing import place
from vidkg.ingest.repeated_hour import near_repeated_hour, settle_repeated_hours
from vidkg.ingest.report import IngestReport
from vidkg.media import VideoInfo
from vidkg.storage.analysis import read_gaps
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, Camera, Layer, Unanalysed, Video
from vidkg.storage.files import FileState, printable
from vidkg.storage.upkeep import delete_files_of

MIN_BATCH_S = 5.0
MAX_PUBLISHING_SHARE = 0.05  # of the time of an ingest; batches lengthen to keep within it


@dataclass(frozen=True)
class Sighting:
    """A file, what it holds, and its analysis if that is new."""

    path: Path
    state: FileState
    sha256: str
    analysed: tuple[VideoInfo, Layer] | None = None


class Change(NamedTuple):
    before: Video | None
    after: Video | None


def video_id_of(sha256: str) -> str:
    return sha256[:16]


class Recorder:
    def __init__(self, graph: LiveGraph, options: IngestOptions, report: IngestReport) -> None:
        self._folder = graph.folder
        self._graph = graph
        self._options = options
        self._report = report
        self._waiting: list[Sighting] = []
        self._analyses_waiting: set[str] = set()
        self._due_s = time.monotonic() + MIN_BATCH_S

    def add(self, sighting: Sighting) -> None:
        self._waiting.append(sighting)
        if sighting.analysed:
            self._analyses_waiting.add(sighting.sha256)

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
        with self._report.timing("graph"), self._graph.editing() as catalogue:
            changes = [self._record(catalogue, sighting) for sighting in batch]
            self._settle(catalogue, changes)
            for path, message in self._report.failed.items():
                if path.exists():
                    catalogue.put_failure(path, message)
        for sighting, (before, after) in zip(batch, changes, strict=True):
            if after and sighting.analysed:
                self._report.indexed.append(after)
                self._delete_replaced(before, after)
                # Not sooner: `check` deletes a layer that the catalogue does not name.
                spans = self._folder.spans_dir(self._folder.layer_file(after.layers[ANALYSIS]))
                shutil.rmtree(spans, ignore_errors=True)
            elif after:
                (self._report.unchanged if after == before else self._report.updated).append(after)

    def _record(self, catalogue: Catalogue, seen: Sighting) -> Change:
        known = catalogue.video_by_id(video_id_of(seen.sha256)) or _before_growing(catalogue, seen)
        path = known.path if known and _still_holds(catalogue, known) else seen.path
        created_at = seen.analysed[0].created_at if seen.analysed else None
        placed = place(path, created_at, known, self._options, catalogue)
        camera = placed.camera
        video = self._analysed(seen, *seen.analysed, known, camera) if seen.analysed else known
        if video is None:  # it was removed since we looked
            return Change(None, None)
        if camera not in catalogue.cameras():
            camera = catalogue.save_camera(camera)
        video = replace(video, path=path, **vars(replace(placed, camera=camera)))
        if video != known:
            catalogue.put_video(video)
        if known and known.id != video.id:
            catalogue.supersede(known, video)
        if catalogue.video_in(seen.path, seen.state) is None:
            catalogue.put_file(seen.path, seen.state, video.id)
        return Change(known, video)

    def _settle(self, catalogue: Catalogue, changes: list[Change]) -> None:
        """A video in or beside a repeated hour may tell in which pass of it the others lie."""
        changed = (each.after for each in changes if each.after and each.after != each.before)
        for camera in {video.camera for video in changed if near_repeated_hour(video)}:
            settle_repeated_hours(catalogue, camera)
        for index, (before, after) in enumerate(changes):
            if after and after.in_repeated_hour:
                changes[index] = Change(before, catalogue.video_by_id(after.id))

    def _analysed(
        self, seen: Sighting, info: VideoInfo, layer: Layer, known: Video | None, camera: Camera
    ) -> Video:
        gaps = read_gaps(self._folder.layer_file(layer))
        return Video(
            id=layer.video_id,
            sha256=seen.sha256,
            name=known.name if known else printable(seen.path.name),
            path=known.path if known else seen.path,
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
            gaps=tuple(Unanalysed(gap.start_s, gap.end_s, gap.reason) for gap in gaps),
            layers={ANALYSIS: layer},  # any others were made from the analysis that this replaces
        )

    def _delete_replaced(self, before: Video | None, after: Video) -> None:
        if before and before.id != after.id:
            delete_files_of(self._folder, {before.id})
        kept = set(map(self._folder.layer_file, after.layers.values()))
        for layer in before.layers.values() if before else ():
            if (file := self._folder.layer_file(layer)) not in kept:
                file.unlink(missing_ok=True)


def _before_growing(catalogue: Catalogue, seen: Sighting) -> Video | None:
    """The video that this file held while it was shorter. One that was recorded over is not it."""
    earlier = catalogue.video_last_in(seen.path)
    if not earlier or not seen.analysed or earlier.path != seen.path:
        return None
    info = seen.analysed[0]
    grown = earlier.opening == info.opening and earlier.frame_count <= info.frame_count
    return earlier if grown else None


def _still_holds(catalogue: Catalogue, video: Video) -> bool:
    """Whether the video is still where the library last saw it."""
    try:
        there = catalogue.video_in(video.path, FileState.of(video.path))
    except OSError:
        return False
    return there is not None and there.id == video.id
