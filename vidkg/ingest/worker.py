"""A process that decodes and analyses, so that a crash in either costs one file and not the batch.

It is one process with threads, not one a span, because the models are loaded once for all of them.
"""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar, cast

from vidkg.processes import Tell, WorkerCrashed, WorkerProcess

Result = TypeVar("Result")
# Left to itself, glibc raises this threshold, and freed frames then fragment its heap for hours.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "400000", "MALLOC_TRIM_THRESHOLD_": "8000000"}
NO_IDLE_THREADS = {"OPENBLAS_NUM_THREADS": "1"}  # three copies of it would each start some


class Worker:
    """Any number of threads may call at once."""

    def __init__(self) -> None:
        self._process: WorkerProcess | None = None
        self._state = threading.Condition()
        self._calls = 0
        self._suspects = 0
        self._stopped = False

    def call(
        self, function: Callable[..., Result], *given: Any, tell: Tell | None = None
    ) -> Result:
        """`tell` becomes the last argument, and ends the call if it raises.

        Nobody knows which call crashed the process, so each is made once more, alone.
        """
        with suppress(WorkerCrashed), self._turn(alone=False) as process:
            return cast(Result, process.call(function, *given, tell=tell))
        with self._turn(alone=True) as process:
            return cast(Result, process.call(function, *given, tell=tell))

    def release(self) -> None:
        """Gives the process's memory back. The next call starts another."""
        with self._state:
            if process := self._process:
                self._process = None
                process.close()

    def stop(self) -> None:
        with self._state:
            self._stopped = True
            self.release()

    @contextmanager
    def _turn(self, alone: bool) -> Iterator[WorkerProcess]:
        with self._state:
            self._suspects += alone
            self._state.wait_for(lambda: not (self._calls if alone else self._suspects))
            self._calls += 1
        try:
            yield self._running()
        finally:
            with self._state:
                self._calls -= 1
                self._suspects -= alone
                self._state.notify_all()

    def _running(self) -> WorkerProcess:
        with self._state:
            if self._stopped:
                raise WorkerCrashed("it was stopped")
            if self._process is None or self._process.ended:
                self._process = WorkerProcess("vidkg.tracking.span", ALLOCATOR | NO_IDLE_THREADS)
            return self._process


_idle: list[Worker] = []


@contextmanager
def borrowed_worker() -> Iterator[Worker]:
    """One that has its models loaded already, if an earlier ingest of this process left one."""
    try:
        worker = _idle.pop()
        worker.call(_take_environment, dict(os.environ))
    except IndexError:
        worker = Worker()
    try:
        yield worker
    except BaseException:
        worker.stop()
        raise
    _idle.append(worker)


def start_early(module: str) -> None:
    """Has a worker import a module while this process does its own slow imports."""
    if not _idle:
        _idle.append(worker := Worker())
        threading.Thread(target=_warm_up, args=(worker, module), daemon=True).start()


def _warm_up(worker: Worker, module: str) -> None:
    with suppress(Exception):  # the first real call meets the same error, and reports it
        worker.call(_load, module)


def _load(module: str) -> None:
    import_module(module)


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _idle.pop().stop()


def _take_environment(variables: dict[str, str]) -> None:
    for name in [name for name in os.environ if name.startswith("VIDKG_")]:
        del os.environ[name]  # only these: the worker's refusals of telemetry must stay
    os.environ.update(variables)
