"""Keeps the index in step with the catalogue. Every read and edit of the graph comes here."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from filelock import Timeout
from pyoxigraph import Store

from vidkg.graph.draft import Draft
from vidkg.graph.index import DamagedIndex, Generation, Index, Stamp, noticing_damage
from vidkg.indexing.version import code_version
from vidkg.memo import Memo
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.files import DiskFull, noticing_full_disk
from vidkg.storage.folder import LibraryFolder

log = logging.getLogger(__name__)


class LiveGraph:
    def __init__(self, folder: LibraryFolder) -> None:
        self.folder = folder
        self._index = Index(folder.index_dir)
        self._opened: Memo | None = None

    def keep_open(self) -> None:
        """For a server: reads share the newest generation's store, and so its warm caches."""
        self._opened = Memo(1)

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """A read-only snapshot. It does not wait for a writer unless there is no usable index."""
        with self.snapshot() as (store, _):
            yield store

    @contextmanager
    def snapshot(self) -> Iterator[tuple[Store, Generation]]:
        """As `reading`, with the generation, whose folder also holds the embeddings."""
        with self.folder.reading() as catalogue:
            revision, last_removal = catalogue.revision(), catalogue.last_removal()
        stamp = self._usable_stamp()
        if stamp is None or stamp.revision != revision:  # a writer is at work, or was killed
            # On a full or read-only disk an old generation serves on, but not removed footage.
            may_serve = stamp and stamp.last_removal == last_removal
            passing = (DiskFull, OSError, sqlite3.OperationalError) if may_serve else ()
            with suppress(Timeout, *passing), self.folder.write_lock.acquire(blocking=not stamp):
                self.refresh()
        with ExitStack() as leases:
            leases.callback(self._delete_outlived)
            try:
                store = self._open(generation := leases.enter_context(self._index.leased()))
            except DamagedIndex:
                self.rebuild()
                store = self._open(generation := leases.enter_context(self._index.leased()))
            with noticing_damage():
                yield store, generation

    @contextmanager
    def editing(self, rebuild: bool = False) -> Iterator[Catalogue]:
        """Edits the catalogue, derives what that made stale, and publishes it as one generation.

        An error in the block or in the derivation changes nothing. After a crash between the
        commit and the publishing, the next reader derives again.
        """
        self.folder.require()
        with noticing_full_disk(self.folder.path), self.folder.write_lock, ExitStack() as cleanup:
            with self.folder.writing() as catalogue:
                yield catalogue
                published = self._usable_stamp()
                if published and published.revision == catalogue.revision() and not rebuild:
                    return
                draft = self._derive(catalogue, rebuild or published is None)
                cleanup.enter_context(closing(draft))
            with noticing_damage():
                draft.publish()

    def refresh(self) -> None:
        """Publishes whatever the catalogue holds and the index does not yet show."""
        with self.editing():
            pass

    def rebuild(self) -> None:
        with self.editing(rebuild=True):
            pass

    def discard_index(self) -> None:
        """Frees the index's space. The next reader builds it again."""
        with self.folder.write_lock:
            self._index.discard()

    def _open(self, generation: Generation) -> Store:
        if self._opened is None:
            return generation.open()
        # Numbers begin again when the index is deleted, so a path alone could mean another store.
        key = generation, generation.stamp(), generation.path.stat().st_mtime_ns
        return self._opened.get(key, generation.open)

    def _delete_outlived(self) -> None:
        """A generation that only a reader kept may hold footage that has since been removed."""
        if self._index.has_older():
            with suppress(Timeout, OSError), self.folder.write_lock.acquire(blocking=False):
                self._index.delete_unused()

    def _derive(self, catalogue: Catalogue, afresh: bool) -> Draft:
        from vidkg.indexing.pipeline import derive  # brings numpy, which queries do without

        newest = self._index.newest()
        if not afresh:
            with suppress(DamagedIndex), noticing_damage(), noticing_full_disk(self.folder.path):
                return derive(self.folder, catalogue, self._index, newest)
        if newest:
            log.info("Rebuilding the index from the stored analysis")
        return derive(self.folder, catalogue, self._index, None)

    def _usable_stamp(self) -> Stamp | None:
        """Of the newest generation, unless this code would now derive another."""
        with suppress(DamagedIndex), self._index.leased() as generation:
            stamp = generation.stamp()
            if stamp.version == code_version() and not any(
                map(_has_come, stamp.lacking.splitlines())
            ):
                return stamp
        return None


def _has_come(encoder: str) -> bool:
    from vidkg.indexing.encoders import is_here, warn_of_lack  # brings numpy

    if not (here := is_here(encoder)):
        warn_of_lack(encoder)
    return here
