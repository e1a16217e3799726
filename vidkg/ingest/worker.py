"""A process that decodes and analyses, so that a crash in either costs one file and not the batch.

It is one process with threads, not one a span, because the models are loaded once for all of them.
It ends when its parent does, however that happens: its input closes.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import count
from queue import SimpleQueue
from typing import IO, Any, TypeVar

from vidkg.errors import VidkgError, one_line

Result = TypeVar("Result")
Tell = Callable[[float], None]
# Left to itself, glibc raises this threshold, and freed frames then fragment its heap for hours.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "400000", "MALLOC_TRIM_THRESHOLD_": "8000000"}
NO_IDLE_THREADS = {"OPENBLAS_NUM_THREADS": "1"}  # three copies of it would each start some

_ENDED: tuple[str, Any] = ("ended", None)


class WorkerCrashed(Exception):
    """The process died, or was stopped, during a call."""


class Worker:
    """Any number of threads may call at once."""

    def __init__(self) -> None:
        self._process: _Process | None = None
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
            return process.call(function, given, tell)
        with self._turn(alone=True) as process:
            return process.call(function, given, tell)

    def release(self) -> None:
        """Gives the process's memory back. The next call starts another."""
        with self._state:
            if process := self._process:
                self._process = None
                process.end()

    def stop(self) -> None:
        with self._state:
            self._stopped = True
            self.release()

    @contextmanager
    def _turn(self, alone: bool) -> Iterator["_Process"]:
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

    def _running(self) -> "_Process":
        with self._state:
            if self._stopped:
                raise WorkerCrashed("it was stopped")
            if self._process is None or self._process.ended:
                self._process = _Process()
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


class _Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()

    def send(self, *message: object) -> None:
        """Says nothing if the other side has gone: `messages` ends, which tells of that."""
        data = pickle.dumps(message)
        with self._sending, suppress(OSError, ValueError):
            self._outgoing.write(data)
            self._outgoing.flush()

    def messages(self) -> Iterator[tuple[int, str, Any]]:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(self._incoming)


class _Process:
    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ALLOCATOR
            | NO_IDLE_THREADS
            | os.environ
            | {"PYTHONPATH": os.pathsep.join(map(os.fspath, sys.path))},
            process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent to act on
        )
        assert self._child.stdin and self._child.stdout
        self._channel = _Channel(self._child.stdout, self._child.stdin)
        self._replies: dict[int, SimpleQueue[tuple[str, Any]]] = {}
        self._numbers = count()
        self.ended = False
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, function: Callable[..., Result], given: object, tell: Tell | None) -> Result:
        number = next(self._numbers)
        replies = self._replies[number] = SimpleQueue()
        try:
            self._channel.send(number, "call", (function, given, tell is not None))
            kind, value = _ENDED if self.ended else replies.get()
            while kind == "told" and tell:
                tell(value)
                kind, value = replies.get()
        except BaseException:
            self._channel.send(number, "abandon", None)
            raise
        finally:
            del self._replies[number]
        if kind == "ended":
            status = self._child.wait()
            raise WorkerCrashed(f"signal {-status}" if status < 0 else f"status {status}")
        if kind == "raised":
            raise value
        result: Result = value
        return result

    def end(self) -> None:
        self._child.kill()
        self._child.wait()

    def _listen(self) -> None:
        with suppress(BrokenPipeError), self._child:
            try:
                for number, kind, value in self._channel.messages():
                    if replies := self._replies.get(number):
                        replies.put((kind, value))
            finally:
                self.ended = True
                self.end()
                for replies in list(self._replies.values()):
                    replies.put(_ENDED)


def serve() -> None:
    """Answers calls until its input closes. A fault that no caller could be told of ends it."""
    threading.excepthook = lambda _: os._exit(1)
    try:
        _answer_calls(_private_channel())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _private_channel() -> _Channel:
    """Takes the pipes off the standard streams, where a library could print into one. On Windows,
    loading SciPy inspects standard input, and would wait for ever behind our read of it.
    """
    channel = _Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return channel


def _answer_calls(channel: _Channel) -> None:
    # Before there are threads: two that enter one package by different modules can break it.
    import_module("vidkg.tracking.span")
    abandoned: set[int] = set()

    def answer(number: int, function: Callable[..., object], given: list[Any], tells: bool) -> None:
        def tell(value: float) -> None:
            if number in abandoned:
                raise InterruptedError
            channel.send(number, "told", value)

        try:
            channel.send(number, "returned", function(*given, *[tell] * tells))
        except BaseException as error:
            plain = isinstance(error, VidkgError) or type(error).__module__ == "builtins"
            sendable = error if plain else RuntimeError(one_line(error))
            channel.send(number, "raised", sendable)

    for number, kind, value in channel.messages():
        if kind == "call":
            threading.Thread(target=answer, args=(number, *value), daemon=True).start()
        else:
            abandoned.add(number)
