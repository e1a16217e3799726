"""Entering finished videos in the catalogue, in batches that each make one index generation."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from vidkg.derivation.live import LiveGraph
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.placing import place
from vidkg.ingest.report import IngestReport
from vidkg.media import VideoInfo
from vidkg.storage.analysis import read_gaps
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, Camera, Layer, Unanalysed, Video
from vidkg.storage.files import FileState, printable
from vidkg.storage.folder import LibraryFolder

MIN_BATCH_S = 5.0
MAX_PUBLISHING_SHARE = 0.05  # of the time of an ingest; batches lengthen to keep within it


@dataclass(frozen=True)
class Sighting:
    """A file, what it holds, and its analysis if that is new."""

    path: Path
    state: FileState
    sha256: str
    analysed: tuple[VideoInfo, Layer] | None = None


def video_id_of(sha256: str) -> str:
    return sha256[:16]


class Recorder:
    def __init__(
        self, folder: LibraryFolder, graph: LiveGraph, options: IngestOptions, report: IngestReport
    ) -> None:
        self._folder = folder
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
            for path, message in self._report.failed.items():
                if path.exists():
                    catalogue.put_failure(path, message)
        for sighting, (before, after) in zip(batch, changes, strict=True):
            if after and sighting.analysed:
                self._report.indexed.append(after)
                self._delete_replaced(before, after)
            elif after:
                (self._report.unchanged if after == before else self._report.updated).append(after)

    def _record(self, catalogue: Catalogue, seen: Sighting) -> tuple[Video | None, Video | None]:
        known = catalogue.video_by_id(video_id_of(seen.sha256))
        created_at = seen.analysed[0].created_at if seen.analysed else None
        camera, clock, time_source = place(seen.path, created_at, known, self._options, catalogue)
        video = self._analysed(seen, *seen.analysed, known, camera) if seen.analysed else known
        if video is None:  # it was removed since we looked
            return None, None
        if camera not in catalogue.cameras():
            camera = catalogue.put_camera(camera.name, camera.timezone, camera.timezone_assumed)
        path = video.path if _still_holds(catalogue, video) else seen.path
        video = replace(video, path=path, camera=camera, clock=clock, time_source=time_source)
        if video != known:
            catalogue.put_video(video)
        if catalogue.video_in(seen.path, seen.state) is None:
            catalogue.put_file(seen.path, seen.state, video.id)
        return known, video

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
            gaps=tuple(Unanalysed(gap.start_s, gap.end_s, gap.reason) for gap in gaps),
            layers={ANALYSIS: layer},  # any others were made from the analysis that this replaces
        )

    def _delete_replaced(self, before: Video | None, after: Video) -> None:
        kept = set(map(self._folder.layer_file, after.layers.values()))
        for layer in before.layers.values() if before else ():
            if (file := self._folder.layer_file(layer)) not in kept:
                file.unlink(missing_ok=True)


def _still_holds(catalogue: Catalogue, video: Video) -> bool:
    """Whether the video is still where the library last saw it."""
    try:
        there = catalogue.video_in(video.path, FileState.of(video.path))
    except OSError:
        return False
    return there is not None and there.id == video.id
