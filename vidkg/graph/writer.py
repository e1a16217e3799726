"""Loading and deleting lines of N-Triples on other threads, while the next ones are derived."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pyoxigraph import NamedNode, RdfFormat, Store

LOAD_BATCH = 120_000  # triples; loading takes 1 kB of memory for each
BULK_LOAD_FROM = 30_000  # fewer triples load faster in a transaction than as new table files
THREADS = 2


class Writer:
    """Edits land in any order, so none may add a triple that another deletes."""

    def __init__(self, path: Path) -> None:
        self.store = Store(path)  # as far as the edits have got
        self._threads = ThreadPoolExecutor(THREADS)
        self._running: deque[Future[None]] = deque()
        self._quads: list[bytes] = []
        self._count = 0

    def add(self, graph: NamedNode, lines: list[bytes]) -> None:
        ending = f"{graph} .\n".encode()
        self._quads.append(ending.join(line[:-1] for line in lines) + ending)
        self._count += len(lines)
        if self._count >= LOAD_BATCH:
            self._load()

    def delete(self, graph: NamedNode, lines: Iterable[bytes]) -> None:
        data = b"\n".join(lines).decode()
        self._start(partial(self.store.update, f"DELETE DATA {{ GRAPH {graph} {{ {data} }} }}"))

    def finished(self) -> Store:
        """With every edit so far."""
        self._load()
        while self._running:
            self._running.popleft().result()
        return self.store

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._running.clear()
        self.store = Store()  # Oxigraph closes a store when its last reference goes

    def _load(self) -> None:
        if self._count:
            load = self.store.bulk_load if self._count >= BULK_LOAD_FROM else self.store.load
            data, self._quads, self._count = b"".join(self._quads), [], 0
            self._start(partial(load, data, RdfFormat.N_QUADS, lenient=True))

    def _start(self, edit: Callable[[], None]) -> None:
        if len(self._running) >= THREADS:  # so that waiting edits do not fill the memory
            self._running.popleft().result()
        self._running.append(self._threads.submit(edit))
