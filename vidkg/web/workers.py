"""Runs users' SPARQL in other processes, since only killing its process stops Oxigraph.

A request is one line of JSON. The reply is one line of JSON, then as many bytes as that names.
"""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from vidkg.errors import VidkgError

MB = 1_000_000
WATCH_EVERY_S = 0.05


@dataclass(frozen=True)
class Limits:
    time_s: float = 30.0
    result_mb: float = 100.0
    memory_mb: float = 3000.0  # of one query's process, which may hold the text encoder
    at_once: int = 8
    kept_idle: int = 2


@dataclass(frozen=True)
class Question:
    text: str
    default_graphs: list[str]
    named_graphs: list[str]
    table_type: str | None  # the media type for SELECT and ASK; None if the client takes none
    graph_type: str | None  # for CONSTRUCT and DESCRIBE


@dataclass(frozen=True)
class Answer:
    status: int  # of HTTP
    media_type: str
    body: bytes

    @classmethod
    def refusal(cls, status: int, reason: str) -> "Answer":
        return cls(status, "text/plain", f"{reason}\n".encode(errors="replace"))


class Stopped(VidkgError):
    """A query that was given up before it had an answer."""


class Workers:
    def __init__(self, library_path: Path, limits: Limits) -> None:
        self.limits = limits
        self._command = sys.executable, "-P", "-m", "vidkg.web.worker", library_path
        self._turns = asyncio.Semaphore(limits.at_once)
        self._idle: list[asyncio.subprocess.Process] = []
        self._closed = False

    async def ask(self, question: Question, abandoned: Callable[[], Awaitable[bool]]) -> Answer:
        try:
            await asyncio.wait_for(self._turns.acquire(), self.limits.time_s)
        except TimeoutError:
            return Answer.refusal(503, f"{self.limits.at_once} queries are running; try again")
        try:
            return await self._ask(await self._worker(), question, abandoned)
        except Stopped as error:
            return Answer.refusal(503, str(error))
        finally:
            self._turns.release()

    async def close(self) -> None:
        self._closed = True
        while self._idle:
            await _kill(self._idle.pop())

    async def _worker(self) -> asyncio.subprocess.Process:
        while self._idle:
            if (worker := self._idle.pop()).returncode is None:
                return worker
        pipe = asyncio.subprocess.PIPE
        worker = await asyncio.create_subprocess_exec(*self._command, stdin=pipe, stdout=pipe)
        assert worker.stdout
        await worker.stdout.readline()  # starting up does not count against the query's time
        return worker

    async def _ask(
        self,
        worker: asyncio.subprocess.Process,
        question: Question,
        abandoned: Callable[[], Awaitable[bool]],
    ) -> Answer:
        deadline = time.monotonic() + self.limits.time_s
        exchange = asyncio.ensure_future(self._exchange(worker, question))
        try:
            while not (await asyncio.wait([exchange], timeout=WATCH_EVERY_S))[0]:
                if await abandoned():
                    raise Stopped("the query was stopped, since its client has gone")
                self._enforce(worker, deadline)
            answer = exchange.result()
        except BaseException:
            exchange.cancel()
            await _kill(worker)
            raise
        # A process keeps the memory of its largest query.
        worn = _memory_mb(worker) > self.limits.memory_mb / 2
        if worn or self._closed or len(self._idle) >= self.limits.kept_idle:
            await _kill(worker)
        else:
            self._idle.append(worker)
        return answer

    def _enforce(self, worker: asyncio.subprocess.Process, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise Stopped(
                f"the query was stopped at the time limit of {self.limits.time_s:g} s; "
                "narrow it, or serve with a longer --query-timeout"
            )
        if _memory_mb(worker) > self.limits.memory_mb:
            raise Stopped(
                f"the query was stopped at the memory limit of {self.limits.memory_mb:,g} MB; "
                "narrow it, or run it with `vidkg query`"
            )

    async def _exchange(self, worker: asyncio.subprocess.Process, question: Question) -> Answer:
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(f"{json.dumps([asdict(question), asdict(self.limits)])}\n".encode())
            await worker.stdin.drain()
            status, media_type, size = json.loads(await worker.stdout.readuntil())
            return Answer(status, media_type, await worker.stdout.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            raise Stopped(
                "the query's process died; run it with `vidkg query` to see why"
            ) from None


def _memory_mb(worker: asyncio.subprocess.Process) -> float:
    try:
        return float(psutil.Process(worker.pid).memory_info().rss / MB)
    except psutil.Error:
        return 0.0


async def _kill(worker: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
    await worker.communicate()
