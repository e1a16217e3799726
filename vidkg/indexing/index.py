"""Keeps the facts and the graph in step with the catalogue. Every read and edit comes here."""

import logging
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Condition

from cachetools import LRUCache, cached
from filelock import Timeout
from pyoxigraph import Store

from vidkg.core.times import Interval
from vidkg.errors import DamagedIndex, VidkgError, noticing_damage
from vidkg.facts.store import Facts, State
from vidkg.facts.things import Things
from vidkg.facts.writer import FactWriter
from vidkg.graph.generations import Generations
from vidkg.indexing.version import code_version, source_digest
from vidkg.storage import upkeep
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS
from vidkg.storage.files import DiskFull, noticing_full_disk
from vidkg.storage.folder import LibraryFolder

log = logging.getLogger(__name__)

NOTICED_BACKLOG = 100_000  # rows


class Index:
    def __init__(self, folder: LibraryFolder) -> None:
        self.folder = folder
        self._file = folder.index_dir / "facts.sqlite"
        self._generations = Generations(folder.index_dir)
        self._store = self._generations.open

    def keep_open(self) -> None:
        """For a server: reads share the current generation's store, and so its warm caches."""
        self._store = cached(LRUCache(1), condition=Condition())(self._generations.open)
        with suppress(DamagedIndex):  # so that the first request need not open it
            self._store(self._state().generation)

    @contextmanager
    def facts(self, with_graph: bool = False) -> Iterator[Facts]:
        """Yields the facts as they are now. It waits for a writer only if they are behind."""
        with self.folder.reading() as catalogue:
            revision, last_removal = catalogue.revision(), catalogue.last_removal()
        facts = self._usable()
        if not _shows(facts, revision, with_graph):
            # On a disk that takes no writes they serve on, but not with removed or missing parts.
            is_clean = facts and facts.state.last_removal == last_removal
            may_serve = is_clean and _shows(facts, None, with_graph)
            if facts:
                facts.close()
            facts = self._caught_up(with_graph, bool(may_serve))
        assert facts
        with closing(facts), noticing_damage():
            yield facts

    @contextmanager
    def things(self) -> Iterator[Things]:
        with self.facts() as facts:
            yield Things(self.folder, facts)

    @contextmanager
    def graph(self) -> Iterator[Store]:
        """Yields the whole graph as it is now, read-only."""
        with self.snapshot() as (facts, store):
            facts.close()
            yield store

    @contextmanager
    def snapshot(self) -> Iterator[tuple[Facts, Store]]:
        """Yields the facts and the graph that shows them."""
        with ExitStack() as held:
            is_rebuilt = False
            while True:
                facts = held.enter_context(self.facts(with_graph=True))
                held.callback(self._delete_outlived, name := facts.state.generation)
                held.enter_context(self._generations.leased(name))
                if self._state().generation == name:  # so the lease came in time
                    with suppress(*[DamagedIndex] * (not is_rebuilt)):
                        store = self._store(name)
                        break
                    self.refresh(rebuild=(is_rebuilt := True))
                held.close()
            yield facts, store

    @contextmanager
    def editing(self, with_graph: bool = False, rebuild: bool = False) -> Iterator[Catalogue]:
        """Edits the catalogue, and derives what that made stale.

        An error in the block or in the derivation changes nothing. After a crash between the two
        commits, the next reader derives again.

        Args:
            with_graph: Also writes the triples that could wait.
            rebuild: Derives everything anew.
        """
        self.folder.require()
        with noticing_full_disk(self.folder.path), self.folder.write_lock, ExitStack() as cleanup:
            with self.folder.writing() as catalogue:
                yield catalogue
                if held := None if rebuild else self._usable():
                    with closing(held):
                        if _shows(held, catalogue.revision(), with_graph):
                            return
                cleanup.callback(lambda: self._generations.delete_unused(self._state().generation))
                changes = catalogue.take_changes(since=held.state.revision if held else "")
                facts = self._derive(catalogue, held, changes, with_graph)
                cleanup.callback(facts.close)
            facts.commit()

    def refresh(self, with_graph: bool = False, rebuild: bool = False) -> None:
        """Derives whatever the catalogue holds and the index does not yet show."""
        with self.editing(with_graph, rebuild):
            pass

    def check(self) -> upkeep.CheckReport:
        """Verifies what is stored, and makes again all that is derived."""
        folder = self.folder
        upkeep.verify_catalogue(folder)
        damaged = list(upkeep.damaged_layers(folder, folder.videos()))  # slow, so before the lock
        with self.editing(rebuild=True) as catalogue:
            for layer in damaged:
                upkeep.forget_layer(folder, catalogue, layer)
            videos = catalogue.videos()
        report = upkeep.CheckReport(
            videos=len(videos),
            lost=[video for video in videos if ANALYSIS not in video.layers],
            absent=[video for video in videos if not video.path.exists()],
        )
        with suppress(Timeout):  # a running ingest's files are not leftovers
            report.deleted = upkeep.delete_leftovers(folder)
        return report

    def discard(self) -> None:
        """Frees the index's space. The next reader builds it again."""
        with self.folder.write_lock:
            for path in self.folder.index_dir.glob("*"):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()

    def _caught_up(self, with_graph: bool, may_serve: bool) -> Facts:
        try:
            with self.folder.write_lock:
                self.refresh(with_graph)
                return Facts.open(self._file)
        except (DiskFull, OSError, sqlite3.OperationalError) as error:
            if not may_serve:
                raise VidkgError(
                    f"the index has to be brought up to date, and cannot be: {error}"
                ) from None
            log.warning(
                "The index cannot be written, so it may lack an interrupted edit: %s", error
            )
            return Facts.open(self._file)

    def _derive(
        self,
        catalogue: Catalogue,
        held: Facts | None,
        changes: dict[int, Interval] | None,
        with_graph: bool,
    ) -> FactWriter:
        """Returns the open transaction. Without facts to go on from, it begins anew."""
        with suppress(DamagedIndex), noticing_damage(), noticing_full_disk(self.folder.path):
            if not held and self._file.exists():
                log.info("Rebuilding the index from the stored analysis")
            return self._transaction(catalogue, not held, changes if held else None, with_graph)
        for file in self._file.parent.glob(f"{self._file.name}*"):
            file.unlink()
        return self._transaction(catalogue, True, None, with_graph)

    def _transaction(
        self,
        catalogue: Catalogue,
        afresh: bool,
        changes: dict[int, Interval] | None,
        with_graph: bool,
    ) -> FactWriter:
        # These bring numpy, which queries do without.
        from vidkg.indexing.graph_update import discard_graph, update_graph
        from vidkg.indexing.update import Update

        version = code_version(self._state())
        with ExitStack() as on_error:
            facts = on_error.enter_context(closing(FactWriter(self._file, afresh)))
            if afresh:
                shutil.rmtree(self.folder.cache_dir, ignore_errors=True)
            (update := Update(self.folder, catalogue, facts)).run(changes)
            state = facts.state
            if state.last_removal != catalogue.last_removal():
                discard_graph(facts)
            if with_graph and not afresh and facts.backlog() > NOTICED_BACKLOG:
                log.info("Bringing the graph up to date")
            near = None if with_graph else (update.stale, update.opened)
            update_graph(facts, self._generations, catalogue.ontologies(), near)
            state.version, state.source = version, source_digest()
            state.revision, state.last_removal = catalogue.revision(), catalogue.last_removal()
            on_error.pop_all()
        return facts

    def _usable(self) -> Facts | None:
        """The facts, unless this code would now derive others."""
        with suppress(DamagedIndex):
            state = (facts := Facts.open(self._file)).state
            if state.version == code_version(state) and not any(map(_has_come, state.lacking)):
                return facts
            facts.close()
        return None

    def _state(self) -> State:
        with suppress(DamagedIndex), closing(Facts.open(self._file)) as facts:
            return facts.state
        return State()

    def _delete_outlived(self, read: str) -> None:
        """A generation that only a reader kept may hold footage that has since been removed."""
        if self._generations.others(read):
            with suppress(Timeout, OSError), self.folder.write_lock.acquire(blocking=False):
                self._generations.delete_unused(self._state().generation)


def _shows(facts: Facts | None, revision: str | None, with_graph: bool) -> bool:
    """Whether there is nothing to derive or to note. With no revision, any will do."""
    if facts is None or (with_graph and (facts.backlog() or not facts.state.generation)):
        return False
    shown = facts.state.revision, facts.state.source
    return revision is None or shown == (revision, source_digest())


def _has_come(encoder: str) -> bool:
    from vidkg.indexing.encoders import is_here, warn_of_lack  # brings numpy

    if not (here := is_here(encoder)):
        warn_of_lack(encoder)
    return here
