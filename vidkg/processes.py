"""The one way to run work in another process, which can crash, be killed or give back its memory.

A worker process ends when its parent does, however that happens: its input closes.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from itertools import count
from queue import SimpleQueue
from typing import IO, Any

from vidkg.errors import VidkgError, one_line

Tell = Callable[[float], None]

_ENDED: tuple[str, Any] = ("ended", None)


class WorkerCrashed(Exception):
    """The process died, or was stopped, during a call."""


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


class WorkerProcess:
    """It imports one module, and then runs each call on a thread of its own."""

    def __init__(self, module: str, defaults: Mapping[str, str] = {}) -> None:
        """`defaults` are for variables that the environment does not set."""
        path = os.pathsep.join(map(os.fspath, sys.path))
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**defaults, **os.environ, "PYTHONPATH": path},
            process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent to act on
        )
        assert self._child.stdin and self._child.stdout
        self._channel = _Channel(self._child.stdout, self._child.stdin)
        self._replies: dict[int, SimpleQueue[tuple[str, Any]]] = {}
        self._numbers = count()
        self.pid, self.ended = self._child.pid, False
        threading.Thread(target=self._listen, daemon=True).start()

    def call(
        self, function: Callable[..., Any] | str, *given: Any, tell: Tell | None = None
    ) -> Any:
        """Returns what a function returns there, or raises what it raises.

        Args:
            function: Or the name of one in its module, which this process then need not import.
            given: The arguments.
            tell: Becomes the last argument, and ends the call if it raises.
        """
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
        return value

    def close(self) -> None:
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
                self.close()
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
    module = import_module(sys.argv[1])
    abandoned: set[int] = set()

    def answer(number: int, function: Any, given: list[Any], tells: bool) -> None:
        def tell(value: float) -> None:
            if number in abandoned:
                raise InterruptedError
            channel.send(number, "told", value)

        try:
            function = getattr(module, function) if isinstance(function, str) else function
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
