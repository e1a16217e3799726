"""Runs users' SPARQL in other processes, since only killing its process stops Oxigraph."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from vidkg.errors import VidkgError
from vidkg.processes import WorkerCrashed, WorkerProcess
from vidkg.web.answering import MB, Answer, Limits, Question

WATCH_EVERY_S = 0.05


class Stopped(VidkgError):
    """A query that was given up before it had an answer."""


class QueryWorkers:
    def __init__(self, library_path: Path, limits: Limits) -> None:
        self.limits, self._library_path = limits, library_path
        self._turns = asyncio.Semaphore(limits.at_once)
        self._threads = ThreadPoolExecutor(limits.at_once)
        self._idle: list[WorkerProcess] = []
        self._closed = False

    async def ask(self, question: Question, abandoned: Callable[[], Awaitable[bool]]) -> Answer:
        try:
            await asyncio.wait_for(self._turns.acquire(), self.limits.time_s)
        except TimeoutError:
            return Answer.refusal(503, f"{self.limits.at_once} queries are running; try again")
        try:
            return await self._ask(question, abandoned)
        except Stopped as error:
            return Answer.refusal(503, str(error))
        except WorkerCrashed:
            reason = "the query's process died; run it with `vidkg query` to see why"
            return Answer.refusal(503, reason)
        finally:
            self._turns.release()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    async def _ask(self, question: Question, abandoned: Callable[[], Awaitable[bool]]) -> Answer:
        self._idle = [each for each in self._idle if not each.ended]
        worker = self._idle.pop() if self._idle else WorkerProcess("vidkg.web.answering")
        in_thread: Any = asyncio.get_running_loop().run_in_executor
        call = partial(in_thread, self._threads, worker.call)
        with ExitStack() as unless_kept:
            unless_kept.callback(worker.close)
            await call(int)  # starting up is no part of the query's time
            deadline = time.monotonic() + self.limits.time_s
            reply = call("answer", self._library_path, question, self.limits)
            unless_kept.callback(reply.cancel)
            while not (await asyncio.wait([reply], timeout=WATCH_EVERY_S))[0]:
                if await abandoned():
                    raise Stopped("the query was stopped, since its client has gone")
                self._enforce(worker, deadline)
            answer: Answer = reply.result()
            worn = _memory_mb(worker) > self.limits.memory_mb / 2  # it keeps its largest query's
            if not (worn or self._closed or len(self._idle) >= self.limits.kept_idle):
                self._idle.append(worker)
                unless_kept.pop_all()
        return answer

    def _enforce(self, worker: WorkerProcess, deadline: float) -> None:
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


def _memory_mb(worker: WorkerProcess) -> float:
    try:
        return float(psutil.Process(worker.pid).memory_info().rss / MB)
    except psutil.Error:
        return 0.0
