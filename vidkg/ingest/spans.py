"""Analysing videos span by span on an executor, saving each span as it finishes."""

import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vidkg import media
from vidkg.core.records import SpanResult
from vidkg.errors import UnreadableVideo, VidkgError, one_line
from vidkg.graph.ontology import load_vocabulary
from vidkg.ingest.recipe import Recipe
from vidkg.ingest.report import IngestReport, Progress
from vidkg.ingest.worker import borrowed_worker
from vidkg.media import Span, VideoInfo, plan_spans
from vidkg.models.runtime import core_count
from vidkg.processes import WorkerCrashed
from vidkg.storage.analysis import read_analysis, write_merged, write_span
from vidkg.storage.archive import DamagedLayer
from vidkg.storage.files import FileState
from vidkg.tracking.merge import merge_spans
from vidkg.tracking.span import analyse_span

MAX_DEFAULT_JOBS = 8  # each span in progress holds its own frames

Advance = Callable[[float], None]  # told the seconds done; it may raise to abandon the span

UNSTEADY = "it is still being written, or was moved, while being read; ingest it again later"
TICK_S = 1.0  # how often the caller gets a turn while spans run


class Workers(NamedTuple):
    slots: int  # spans that run at the same time
    analyse: Callable[[VideoInfo, Span, Recipe, Advance], Future[SpanResult]]
    probe: Callable[..., VideoInfo] = media.probe
    cpu_s: Callable[[], float] = float  # spent on this machine, outside this process
    release: Callable[[], None] = lambda: None  # of their memory on this machine


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    """A span spreads over several cores by itself, and a second fills its pauses."""
    slots = jobs or min(MAX_DEFAULT_JOBS, max(2, core_count() // 2))

    def analyse(
        info: VideoInfo, span: Span, recipe: Recipe, advance: Advance
    ) -> Future[SpanResult]:
        given = info, span, recipe.settings, load_vocabulary()
        return pool.submit(lambda: worker.call(analyse_span, *given, tell=advance))

    with ThreadPoolExecutor(slots) as pool, borrowed_worker() as worker:
        probe = partial(worker.call, media.probe)
        yield Workers(
            slots, analyse, probe, partial(worker.call, time.process_time), worker.release
        )


@dataclass(eq=False)
class Job:
    """The analysis of one video."""

    info: VideoInfo
    state: FileState
    sha256: str
    recipe: Recipe
    layer_file: Path
    work_dir: Path
    error: str | None = None  # why it failed
    spans: list[Span] = field(init=False)
    missing: set[Span] = field(init=False)

    def __post_init__(self) -> None:
        self.spans = [] if self.layer_file.exists() else plan_spans(self.info)
        self.missing = {span for span in self.spans if not self.span_file(span).exists()}

    def span_file(self, span: Span) -> Path:
        return self.work_dir / f"{span.start_s * 1000:.0f}-{span.end_s * 1000:.0f}.sqlar"

    def bytes_in(self, duration_s: float) -> float:
        return self.state.size_bytes * duration_s / self.info.duration_s


class _Abandoned(Exception):
    """Ends a span whose result is no longer wanted."""


class SpanRunner:
    def __init__(self, workers: Workers, progress: Progress, report: IngestReport) -> None:
        self._workers = workers
        self._window = 2 * workers.slots  # keeps workers busy while the caller hashes or publishes
        self._progress = progress
        self._report = report
        self._running: dict[Future[SpanResult], tuple[Job, Span]] = {}
        self._stopping = threading.Event()

    def run(self, jobs: Iterator[Job], on_turn: Callable[[Job | None], None]) -> None:
        """Calls `on_turn` with each job as it ends, and with None now and then."""
        try:
            for job in jobs:
                missing_s = sum(span.end_s - span.start_s for span in job.missing)
                self._progress.expect(-job.bytes_in(job.info.duration_s - missing_s))
                if not job.missing:
                    on_turn(self._finish(job))
                for span in sorted(job.missing, key=lambda each: each.index):
                    if not job.error:
                        self._submit(job, span)
                    self._collect(on_turn, until=self._window - 1)
            self._collect(on_turn, until=0)
        finally:
            self._stopping.set()
            for future, (job, span) in self._running.items():
                if not future.cancel() and future.done() and not future.exception():
                    self._save(job, span, future)

    def _submit(self, job: Job, span: Span) -> None:
        future = self._workers.analyse(job.info, span, job.recipe, partial(self._advance, job))
        self._running[future] = job, span

    def _advance(self, job: Job, done_s: float) -> None:
        if self._stopping.is_set() or job.error:
            raise _Abandoned
        self._progress.advance(job.bytes_in(done_s))

    def _collect(self, on_turn: Callable[[Job | None], None], until: int) -> None:
        while len(self._running) > until:
            self._progress.analysing(next(iter(self._running.values()))[0].info.path)
            done = wait(self._running, TICK_S, FIRST_COMPLETED).done
            for future in [each for each in self._running if each in done]:
                job, span = self._running.pop(future)
                if not job.error:
                    self._save(job, span, future)
                    if job.error or not job.missing:
                        on_turn(self._finish(job))
            on_turn(None)

    def _save(self, job: Job, span: Span, future: Future[SpanResult]) -> None:
        error = future.exception()
        if not is_unchanged(job.info.path, job.state):  # the span is of other content
            job.error = f"{job.info.path}: {UNSTEADY}"
            shutil.rmtree(job.work_dir, ignore_errors=True)  # no file will have that content again
        elif isinstance(error, UnreadableVideo):
            job.error = str(error)
        elif isinstance(error, VidkgError):  # about a model or a device: every file would fail
            raise error
        elif isinstance(error, WorkerCrashed):
            job.error = (
                f"{job.info.path}: analysis crashed twice after {span.start_s:.0f} s ({error}); "
                "if memory ran out use --jobs 1, else convert the file"
            )
        elif error:
            cause = one_line(error)
            job.error = f"{job.info.path}: analysis failed after {span.start_s:.0f} s ({cause})"
            if re.search(r"(?i)memory|alloc|can't start new thread", cause):
                job.error += "; memory ran out, so use --jobs 1 or allow it more"
        else:
            result = future.result()
            with self._report.timing("store"):
                write_span(job.span_file(span), result)
            for stage, cost_s in result.cost_s.items():
                self._report.cost_s[stage] += cost_s
            job.missing.remove(span)

    def _finish(self, job: Job) -> Job:
        if job.error:
            return job
        files = [job.span_file(span) for span in job.spans]
        with self._report.timing("store"):
            try:
                if files:
                    write_merged(job.layer_file, merge_spans(map(read_analysis, files)), files)
            except DamagedLayer:
                job.error = f"{job.info.path}: its saved spans were damaged; ingest it again"
                shutil.rmtree(job.work_dir, ignore_errors=True)
        return job


def is_unchanged(path: Path, state: FileState) -> bool:
    try:
        return FileState.of(path) == state
    except OSError:
        return False
