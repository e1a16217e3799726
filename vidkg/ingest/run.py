"""One ingest, from the files that were found to the published graph."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from vidkg.errors import UnreadableVideo, one_line
from vidkg.indexing.index import Index
from vidkg.ingest.cameras import CameraNames
from vidkg.ingest.cataloguing import Cataloguer, SourceFile, has_grown_from, video_id_of
from vidkg.ingest.cluster import cluster_workers
from vidkg.ingest.finding import FoundFiles
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.placing import place
from vidkg.ingest.recipe import Recipes
from vidkg.ingest.report import IngestReport, Progress
from vidkg.ingest.spans import UNSTEADY, Job, SpanRunner, Workers, is_unchanged, local_workers
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, OVERRIDES, Layer
from vidkg.storage.files import FileState, file_sha256, noticing_full_disk
from vidkg.storage.tombstones import is_buried, is_file_buried, restore_video

log = logging.getLogger(__name__)

LONG_RUN_CPU_S = 20.0  # after it, deriving needs the models' memory more than a next run needs them


def ingest(
    index: Index, found: FoundFiles, options: IngestOptions, progress: Progress
) -> IngestReport:
    folder = index.folder
    report = IngestReport(failed=dict(found.failed), passed_over=found.passed_over)
    for message in found.failed.values():
        progress.failed(message)
    if found.files:
        folder.create()
        if not folder.ingest_is_idle():
            log.warning("Waiting for another ingest into this library to finish")
        cluster, jobs = options.cluster, options.jobs
        pool = cluster_workers(cluster, jobs) if cluster else local_workers(jobs)
        with noticing_full_disk(folder.path), folder.ingest_lock, pool as workers:
            _Ingest(index, options, workers, progress, report, found).run()
    return report


@dataclass
class _Ingest:
    _index: Index
    _options: IngestOptions
    _workers: Workers
    _progress: Progress
    _report: IngestReport
    _found: FoundFiles

    def __post_init__(self) -> None:
        self._folder, self._names = self._index.folder, CameraNames(self._found.files)
        self._recipes = Recipes(self._folder, self._options)
        self._cataloguer = Cataloguer(self._index, self._options, self._names, self._report)
        self._copies: dict[str, list[SourceFile]] = {}  # of the videos being analysed, by hash

    def run(self) -> None:
        unread = self._not_yet_indexed(self._found.files)
        self._progress.expect(sum(state.size_bytes for state in unread.values()))
        runner = SpanRunner(self._workers, self._progress, self._report)
        try:
            if unread:
                began_cpu_s = self._workers.cpu_s()
                runner.run(self._jobs_for(unread), self._take_turn)
                self._report.worker_cpu_s = max(self._workers.cpu_s() - began_cpu_s, 0.0)
                if self._report.worker_cpu_s > LONG_RUN_CPU_S:
                    self._workers.release()
        finally:  # after Ctrl-C too, finished videos become visible
            self._cataloguer.publish()

    def _not_yet_indexed(self, files: dict[Path, FileState]) -> dict[Path, FileState]:
        unread, since = {}, self._options.since
        with self._folder.reading() as catalogue:
            known = {path: catalogue.video_in(path, state) for path, state in files.items()}
            new = [path for path, video in known.items() if not video]
            removed = {path for path in new if is_file_buried(catalogue.db, path, files[path])}
            too_old = {path for path in new if since and self._is_too_old(path, catalogue)}
        for path, video in known.items():
            is_named = path in self._found.named
            if video and self._recipes.is_current(video):
                self._cataloguer.add(SourceFile(path, files[path], video.sha256, is_named))
            elif path in too_old:
                self._report.too_old.append(path)
            elif path in removed and not is_named:
                self._report.removed_before.append(path)
            else:
                unread[path] = files[path]
        return unread

    def _is_too_old(self, path: Path, catalogue: Catalogue) -> bool:
        camera = self._names.suggested(path, catalogue)
        placed = place(path, None, None, self._options, catalogue, camera)
        return placed.is_before(self._options.since)

    def _jobs_for(self, files: dict[Path, FileState]) -> Iterator[Job]:
        """Reads each file just before its turn, so that work on a large archive begins at once."""
        for path, state in files.items():
            try:
                job = self._job_for(path, state)
            except UnreadableVideo as error:
                job = None
                self._fail(path, str(error))
            if job:
                yield job
            else:
                self._progress.expect(-state.size_bytes)

    def _job_for(self, path: Path, state: FileState) -> Job | None:
        with self._report.timing("hash"):
            file = SourceFile(path, state, _content_hash(path), path in self._found.named)
        if not is_unchanged(path, state):
            raise UnreadableVideo(f"{path}: {UNSTEADY}")
        video_id = video_id_of(file.sha256)
        if file.sha256 in self._copies:
            self._copies[file.sha256].append(file)
            return None
        with self._folder.reading() as catalogue:
            known = catalogue.video_by_id(video_id)
            earlier = catalogue.video_last_in(path)
            is_removed = is_buried(catalogue.db, "video", video_id)
        if is_removed and file.is_named:  # at once, or `check` would clear its finished spans away
            with self._folder.writing() as catalogue:
                restore_video(catalogue.db, video_id)
            is_removed = False
        recipe, is_current = self._recipes.for_video(known or earlier), self._recipes.is_current
        if is_removed or self._cataloguer.has_waiting(file.sha256) or (known and is_current(known)):
            self._cataloguer.add(file)
            return None
        with self._report.timing("probe"):
            try:
                info = self._workers.probe(path, *map(dict(recipe.overrides).get, OVERRIDES))
                if earlier and not known and has_grown_from(earlier, info):
                    file = replace(file, grown_from=earlier.id)
            except UnreadableVideo:
                raise
            except Exception as error:  # whatever one file does, the batch goes on
                cause = one_line(error)
                raise UnreadableVideo(f"{path}: it cannot be opened ({cause})") from error
        with self._report.timing("prepare models"):
            layer_file = self._folder.layer_file_for(video_id, ANALYSIS, recipe.key)
        self._copies[file.sha256] = [file]
        work_dir = self._folder.spans_dir(layer_file)
        return Job(info, state, file.sha256, recipe, layer_file, work_dir)

    def _take_turn(self, job: Job | None) -> None:
        if job:
            self._end(job, *self._copies.pop(job.sha256))
        else:  # slow to import, and this process is only waiting
            import_module("vidkg.indexing.update")
        self._cataloguer.publish_if_due()

    def _end(self, job: Job, seen: SourceFile, *copies: SourceFile) -> None:
        path, recipe = job.info.path, job.recipe
        if job.error:
            self._fail(path, job.error)
            for copy in copies:
                self._fail(copy.path, f"{copy.path}: it is a copy of {path.name}, which failed")
            return
        identity = video_id_of(job.sha256), ANALYSIS, recipe.key
        layer = Layer(*identity, recipe.choices, recipe.provenance, file_sha256(job.layer_file))
        for file in (replace(seen, analysed=(job.info, layer)), *copies):
            self._cataloguer.add(file)

    def _fail(self, path: Path, message: str) -> None:
        self._report.failed[path] = message
        self._progress.failed(message)


def _content_hash(path: Path) -> str:
    try:
        return file_sha256(path)
    except OSError as error:
        raise UnreadableVideo(f"{path}: {error.strerror}") from None
