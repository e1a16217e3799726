"""The Oxigraph store, as a series of closed generations.

Oxigraph has one writer, and reading beside it is not safe. So the writer edits a hard-linked copy
of the current generation, which the facts name once it is done. A reader holds a lease that keeps
its generation from being deleted.
"""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from pyoxigraph import NamedNode, RdfFormat, Store

from vidkg.errors import DamagedIndex
from vidkg.storage.files import sync, token

LOAD_BATCH = 120_000  # triples; loading takes 1 kB of memory for each
BULK_LOAD_FROM = 30_000  # fewer triples load faster in a transaction than as new table files
THREADS = 2
MAX_LOG_BYTES = 100_000


class Generations:
    """Anyone may call `open` and `leased`. The rest needs the library's write lock."""

    def __init__(self, index_dir: Path) -> None:
        self.path = index_dir / "generations"
        self._leases = index_dir / "leases"

    def open(self, name: str) -> Store:
        try:
            return Store.read_only(str(self.path / name))
        except (OSError, RuntimeError) as error:
            raise DamagedIndex(error) from error

    @contextmanager
    def leased(self, name: str) -> Iterator[None]:
        """Keeps it on disk, if it is still there, until the block or the process ends."""
        file = self._leases / f"{name}.{token()}"
        with ExitStack() as held:
            with suppress(OSError):  # on a read-only disk there is no writer to fear
                held.callback(_remove_quietly, file)
                held.enter_context(FileLock(file, thread_local=False))
            yield

    def others(self, current: str) -> list[Path]:
        return [path for path in self.path.glob("*") if path.name != current]

    def delete_unused(self, current: str) -> None:
        for path in self.others(current):
            leases = list(self._leases.glob(f"{path.name}.*"))
            if all(map(_expired, leases)):
                shutil.rmtree(path, ignore_errors=True)
                for lease in leases:
                    _remove_quietly(lease)


class Draft:
    """The next generation. Edits land in any order, so none may add what another deletes."""

    def __init__(self, generations: Generations, base: str) -> None:
        generations.path.mkdir(exist_ok=True)
        self.path = generations.path / token()
        try:
            if base:
                generations.open(base).backup(self.path)
            self.store = Store(self.path)  # as far as the edits have got
        except (OSError, RuntimeError) as error:
            raise DamagedIndex(error) from error
        self._threads = ThreadPoolExecutor(THREADS)
        self._running: deque[Future[None]] = deque()
        self._quads: list[bytes] = []
        self._count = 0

    def add(self, graph: NamedNode, lines: list[bytes]) -> None:
        """Loads lines of N-Triples on other threads, while the next ones are made."""
        ending = f"{graph} .\n".encode()
        self._quads.append(b"".join([line[:-1] + ending for line in lines]))
        self._count += len(lines)
        if self._count >= LOAD_BATCH:
            self._load()

    def delete(self, graph: NamedNode, lines: Iterable[bytes]) -> None:
        data = b"\n".join(lines).decode()
        self._start(partial(self.store.update, f"DELETE DATA {{ GRAPH {graph} {{ {data} }} }}"))

    def wait(self) -> None:
        """Returns once the store holds every edit so far."""
        self._load()
        while self._running:
            self._running.popleft().result()

    def finish(self, compact: bool, is_small: bool) -> str:
        """Closes the store, and returns the generation's name."""
        self.store.flush()
        if compact and is_small:  # RocksDB compresses only large stores, and tables loaded whole
            quads = list(self.store)  # a dump would come back with other blank nodes
            self.close()
            shutil.rmtree(self.path)
            self.store = Store(self.path)
            self.store.bulk_extend(quads)
        if compact:
            self.store.optimize()
        self.close()
        # Only opening a store deletes its flushed write-ahead log, which every reader would replay.
        if any(file.stat().st_size > MAX_LOG_BYTES for file in self.path.glob("*.log")):
            Store(self.path)
        for file in self.path.glob("LOG*"):  # RocksDB's notes to its own developers
            file.unlink()
        sync(self.path.parent)
        return self.path.name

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


def _expired(lease: Path) -> bool:
    try:
        with FileLock(lease, blocking=False):
            return True
    except Timeout:
        return False


def _remove_quietly(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
