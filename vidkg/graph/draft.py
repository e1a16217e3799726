"""Editing the next generation of the index, writing only the triples that changed.

Each named graph is the union of named parts. A part is made again only when its fingerprint
changes. Its N-Triples are kept beside the store, so finding what changed is a difference of lines.
"""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pyoxigraph import NamedNode, Store

from vidkg.graph import iris
from vidkg.graph.index import DamagedIndex, Generation, Index, Stamp
from vidkg.graph.parts import Part, Parts
from vidkg.graph.writer import LOAD_BATCH, Writer
from vidkg.storage.files import fingerprint

MAX_LOG_BYTES = 100_000
COMPACT_AT_SHARE = 0.25  # of the triples written since the last compaction
COMPACT_AFTER_GENERATIONS = 32
# Compacting rewrites everything, so a larger store waits longer, and a new video's share of the
# cost stays the same. Meanwhile RocksDB merges the newest table files by itself.
COMPACTED_PER_GENERATION = 10_000


@dataclass
class Manifest:
    """What a generation holds."""

    parts: dict[str, dict[str, str]] = field(default_factory=dict)  # graph -> part -> fingerprint
    camera_revisions: dict[str, str] = field(default_factory=dict)  # by camera id
    camera_graphs: dict[str, list[str]] = field(default_factory=dict)
    triples: int = 0  # one that two parts hold counts twice
    loose_triples: int = 0  # written or deleted since the last compaction
    loose_generations: int = 0

    @property
    def is_loose(self) -> bool:
        patience = max(COMPACT_AFTER_GENERATIONS, self.triples / COMPACTED_PER_GENERATION)
        many = self.loose_triples > COMPACT_AT_SHARE * self.triples
        return many or self.loose_generations >= patience


class Draft:
    def __init__(
        self,
        index: Index,
        base: Generation | None,
        stamp: Stamp,
        before_edit: Callable[[Store, NamedNode], object],
    ) -> None:
        self._index = index
        self._stamp = stamp
        self._before_edit = before_edit  # takes out what others added to a graph
        self._parts = Parts(index)
        self.folder = index.begin(base)
        self._must_compact = False
        self.changed: list[NamedNode] = []
        try:
            self.manifest = manifest_of(base) if base else Manifest()
            self._writer = Writer(self.folder / "store")
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            raise DamagedIndex(error) from error

    @property
    def store(self) -> Store:
        """With every edit so far. Keep no reference to it: it has to close before publishing."""
        return self._writer.finished()

    def put(self, graph: NamedNode, parts: Mapping[str, Part]) -> None:
        """Makes the graph the union of these parts. Call it once a graph in a draft."""
        before = self.manifest.parts.get(graph.value, {})
        scope = self._stamp.version, graph.value
        after = {name: fingerprint(scope, name, part.inputs) for name, part in parts.items()}
        if before == after:
            return
        had, has = set(before.values()), set(after.values())
        for name, key in after.items():
            if key not in had:
                self._parts.write(key, parts[name].triples())
        self.manifest.parts[graph.value] = after
        self._replace(graph, old=had - has, new=has - had, kept=had & has)

    def drop(self, graph: NamedNode) -> None:
        parts = self.manifest.parts.pop(graph.value)
        self.manifest.triples -= sum(map(len, self._parts.blocks(parts.values())))
        self._writer.store.remove_graph(graph)
        if iris.video_id(graph.value):  # so that it leaves the disk; a camera is only renamed
            self._must_compact = True
        self.changed.append(graph)

    def scrub(self) -> None:
        """Loads the parts into a new store, since Oxigraph's dictionary never forgets a string.

        What others added to the old store is gone. Reading it back would take as long as the load.
        """
        self._empty_store()
        self.changed = list(map(NamedNode, self.manifest.parts))
        for graph in self.changed:
            for lines in self._parts.blocks(self.manifest.parts[graph.value].values()):
                self._writer.add(graph, lines)
        self._must_compact = True

    def publish(self) -> None:
        manifest = self.manifest
        manifest.loose_generations += 1
        self.store.flush()
        if self._must_compact or manifest.is_loose:
            if manifest.triples <= LOAD_BATCH:
                self._repack()
            self.store.optimize()
            manifest.loose_triples = manifest.loose_generations = 0
        self.close()
        _shed_logs(self.folder / "store")
        (self.folder / "manifest.json").write_text(json.dumps(asdict(manifest)))
        self._index.publish(self._stamp)
        self._parts.keep_only({key for parts in manifest.parts.values() for key in parts.values()})

    def close(self) -> None:
        self._writer.close()

    def _replace(self, graph: NamedNode, old: set[str], new: set[str], kept: set[str]) -> None:
        """Takes out the lines that only old parts have, and adds those that they lack."""
        held: set[bytes] = set()
        for lines in self._parts.blocks(old):
            held.update(lines)
            self.manifest.triples -= len(lines)
        deleted, is_new = set(held), not (old or kept)
        for lines in self._parts.blocks(sorted(new)):
            deleted.difference_update(lines)
            self.manifest.triples += len(lines)
            if added := [line for line in lines if line not in held]:
                self._begin_editing(graph, is_new)
                self._writer.add(graph, added)
                self.manifest.loose_triples += len(added)
        for lines in self._parts.blocks(kept) if deleted else ():
            deleted.difference_update(lines)
        if deleted:
            self._begin_editing(graph, is_new)
            self._writer.delete(graph, deleted)
            self.manifest.loose_triples += len(deleted)

    def _begin_editing(self, graph: NamedNode, is_new: bool) -> None:
        if self.changed[-1:] != [graph]:
            self.changed.append(graph)
            if not is_new:
                self._before_edit(self._writer.store, graph)

    def _repack(self) -> None:
        """RocksDB compresses only very large stores, and tables that are loaded in one piece."""
        quads = list(self.store)  # a dump would come back with other blank nodes
        self._empty_store()
        self.store.bulk_extend(quads)

    def _empty_store(self) -> None:
        self.close()
        shutil.rmtree(self.folder / "store")
        self._writer = Writer(self.folder / "store")


def _shed_logs(store: Path) -> None:
    """Only opening a store deletes its flushed write-ahead log, which every reader would replay."""
    if any(file.stat().st_size > MAX_LOG_BYTES for file in store.glob("*.log")):
        Store(store)
    for file in store.glob("LOG*"):  # RocksDB's notes to its own developers
        file.unlink()


def manifest_of(generation: Generation) -> Manifest:
    return Manifest(**json.loads((generation.path / "manifest.json").read_bytes()))
