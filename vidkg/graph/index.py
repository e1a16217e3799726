"""The Oxigraph index, published as closed generations.

Oxigraph has one writer, and reading beside it is not safe. So the writer edits a hard-linked copy
of the newest generation and renames it when done. Readers open only finished generations, and hold
a lease that keeps theirs from being deleted.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pyoxigraph import Store

from vidkg.errors import VidkgError
from vidkg.storage.files import sync, token


class DamagedIndex(VidkgError):
    """Nothing is lost: the index is rebuilt from the catalogue and the layers."""

    def __str__(self) -> str:
        return f"the index is damaged ({self.args[0]}); `vidkg check` rebuilds it"


@contextmanager
def noticing_damage() -> Iterator[None]:
    """A bad block inside a table file shows only when it is read."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if "corrupt" in str(error).lower():
            raise DamagedIndex(error) from error
        raise


class Stamp(NamedTuple):
    version: str  # of the code that derived it
    revision: str  # of the catalogue that it shows
    lacking: str = ""  # the encoders that could not be had, one a line; their findings are left out
    last_removal: str = ""  # as the catalogue had it; nothing of what went by then is in its files


class Generation(NamedTuple):
    path: Path

    def stamp(self) -> Stamp:
        try:
            return Stamp(*json.loads((self.path / "stamp.json").read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise DamagedIndex(error) from error

    def open(self) -> Store:
        try:
            return Store.read_only(str(self.path / "store"))
        except (OSError, RuntimeError) as error:
            raise DamagedIndex(error) from error


class Index:
    """Anyone may call `newest` and `leased`. The rest needs the library's write lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._generations = path / "generations"
        self._leases = path / "leases"
        self._draft = path / "draft"

    def newest(self) -> Generation | None:
        return max(self._finished(), default=None)

    def has_older(self) -> bool:
        return len(self._finished()) > 1

    def _finished(self) -> list[Generation]:
        return [Generation(path) for path in self._generations.glob("[0-9]*")]

    @contextmanager
    def leased(self) -> Iterator[Generation]:
        """The newest generation, which stays on disk until the block or the process ends."""
        while True:
            generation = self.newest()
            if generation is None:
                raise DamagedIndex("there is no index")
            with self._lease(generation):
                # Only older generations are deleted, so if it is still the newest, we were in time.
                if self.newest() == generation:
                    yield generation
                    return

    @contextmanager
    def _lease(self, generation: Generation) -> Iterator[None]:
        file = self._leases / f"{generation.path.name}.{token()}"
        with ExitStack() as held:
            with suppress(OSError):  # on a read-only disk there is no writer to fear
                held.callback(_remove_quietly, file)
                held.enter_context(FileLock(file, thread_local=False))
            yield

    def begin(self, base: Generation | None) -> Path:
        """A folder whose `store` may be edited: empty, or a copy of `base`."""
        shutil.rmtree(self._draft, ignore_errors=True)
        self._draft.mkdir(parents=True)
        if base:
            try:
                base.open().backup(self._draft / "store")
            except (OSError, RuntimeError) as error:
                raise DamagedIndex(error) from error
        return self._draft

    def publish(self, stamp: Stamp) -> None:
        """Makes the draft, whose store must be closed, the newest generation."""
        (self._draft / "stamp.json").write_text(json.dumps(stamp))
        for written in (*self._draft.glob("*.json"), self._draft):
            sync(written)
        newest = self.newest()
        number = int(newest.path.name) + 1 if newest else 1
        self._generations.mkdir(exist_ok=True)
        self._draft.rename(self._generations / f"{number:09}")
        sync(self._generations)
        self.delete_unused()

    def discard(self) -> None:
        for path in self.path.glob("*"):
            shutil.rmtree(path, ignore_errors=True)

    def delete_unused(self) -> None:
        for generation in sorted(self._finished())[:-1]:
            leases = list(self._leases.glob(f"{generation.path.name}.*"))
            if all(map(_expired, leases)):
                shutil.rmtree(generation.path, ignore_errors=True)
                for lease in leases:
                    _remove_quietly(lease)


def _expired(lease: Path) -> bool:
    try:
        with FileLock(lease, blocking=False):
            return True
    except Timeout:
        return False


def _remove_quietly(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
