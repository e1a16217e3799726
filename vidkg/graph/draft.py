"""Editing the next generation of the index, writing only the triples that changed.

Each named graph is the union of named parts. A part is made again only when its fingerprint
changes. Its N-Triples are kept beside the store, so finding what changed is a difference of lines.
"""

import json
import shutil
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from pyoxigraph import NamedNode, RdfFormat, Store, Triple, serialize

from vidkg.graph.index import DamagedIndex, Generation, Index, Stamp
from vidkg.storage.files import fingerprint

LOAD_BATCH = 400_000  # triples held in memory before they are loaded
BULK_LOAD_FROM = 30_000  # fewer triples load faster in a transaction than as new table files
COMPACT_AT_SHARE = 0.25  # of the triples written since the last compaction
COMPACT_AFTER_GENERATIONS = 32
# Compacting rewrites everything, so a larger store waits longer, and a new video's share of the
# cost stays the same. Meanwhile RocksDB merges the newest table files by itself.
COMPACTED_PER_GENERATION = 10_000


class Part(NamedTuple):
    inputs: object  # plain values that change whenever the triples would
    triples: Callable[[], Iterable[Triple]]


@dataclass
class Manifest:
    """What a generation holds."""

    parts: dict[str, dict[str, str]] = field(default_factory=dict)  # graph -> part -> fingerprint
    camera_revisions: dict[str, str] = field(default_factory=dict)  # by camera id
    camera_graphs: dict[str, list[str]] = field(default_factory=dict)
    triples: int = 0
    loose_triples: int = 0  # written or deleted since the last compaction
    loose_generations: int = 0


class Parts:
    """The N-Triples of the newest generation's parts, by fingerprint."""

    def __init__(self, index: Index) -> None:
        self.path = index.path / "parts"

    def file(self, key: str) -> Path:
        return self.path / key

    def write(self, key: str, triples: Iterable[Triple]) -> list[bytes]:
        text = serialize(triples, format=RdfFormat.N_TRIPLES) or b""
        self.file(key).write_bytes(zlib.compress(text, 1))
        return text.splitlines()

    def read(self, key: str) -> list[bytes]:
        try:
            return zlib.decompress(self.file(key).read_bytes()).splitlines()
        except (OSError, zlib.error) as error:
            raise DamagedIndex(error) from error


class Draft:
    def __init__(
        self,
        index: Index,
        base: Generation | None,
        stamp: Stamp,
        before_edit: Callable[[Store, NamedNode], object] | None = None,
    ) -> None:
        self._index = index
        self._stamp = stamp
        self._before_edit = before_edit  # takes out what others added to a graph
        self._parts = Parts(index)
        self.folder = index.begin(base)
        self._parts.path.mkdir(exist_ok=True)
        self._pending: list[bytes] = []
        self._pending_triples = 0
        self._must_compact = False
        self.changed: list[NamedNode] = []
        try:
            self.manifest = manifest_of(base) if base else Manifest()
            self._store = Store(self.folder / "store")
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            raise DamagedIndex(error) from error

    @property
    def store(self) -> Store:
        """With every edit so far. Keep no reference to it: it has to close before publishing."""
        self._load_pending()
        return self._store

    def put(self, graph: NamedNode, parts: Mapping[str, Part]) -> None:
        """Makes the graph the union of these parts. Call it once a graph in a draft."""
        before = self.manifest.parts.get(graph.value, {})
        scope = self._stamp.version, graph.value
        after = {name: fingerprint(scope, name, part.inputs) for name, part in parts.items()}
        if before == after:
            return
        lines = {key: self._parts.read(key) for key in before.values()}
        for name, key in after.items():
            if key not in lines:
                lines[key] = self._parts.write(key, parts[name].triples())
        old, new = (set().union(*map(lines.__getitem__, each.values())) for each in (before, after))
        self.manifest.parts[graph.value] = after
        if self._before_edit and old and old != new:
            self._before_edit(self._store, graph)
        self._apply(graph, deleted=old - new, added=new - old)

    def drop(self, graph: NamedNode) -> None:
        parts = self.manifest.parts.pop(graph.value)
        self.manifest.triples -= len(set().union(*map(self._parts.read, parts.values())))
        self._store.remove_graph(graph)
        self._must_compact = True  # so that what was removed leaves the disk
        self.changed.append(graph)

    def scrub(self) -> None:
        """Copies the triples to a new store: Oxigraph's dictionary never forgets a string."""
        used, dump = self.folder / "store", self.folder / "dump.nq"
        self.store.dump(dump, RdfFormat.N_QUADS)
        self.close()
        shutil.rmtree(used)
        self._store = Store(used)
        self._store.bulk_load(path=dump, format=RdfFormat.N_QUADS, lenient=True)
        dump.unlink()
        self._must_compact = True

    def publish(self) -> None:
        manifest = self.manifest
        manifest.loose_generations += 1
        self.store.flush()
        if (
            self._must_compact
            or manifest.loose_triples > COMPACT_AT_SHARE * manifest.triples
            or manifest.loose_generations
            >= max(COMPACT_AFTER_GENERATIONS, manifest.triples / COMPACTED_PER_GENERATION)
        ):
            self._store.optimize()
            manifest.loose_triples = manifest.loose_generations = 0
        self.close()
        (self.folder / "manifest.json").write_text(json.dumps(asdict(manifest)))
        self._index.publish(self._stamp)
        used = {key for parts in manifest.parts.values() for key in parts.values()}
        for file in self._parts.path.iterdir():
            if file.name not in used:
                file.unlink()

    def close(self) -> None:
        self._store = Store()  # Oxigraph closes a store when its last reference goes

    def _apply(self, graph: NamedNode, deleted: set[bytes], added: set[bytes]) -> None:
        if deleted:
            data = b"\n".join(deleted).decode()
            self._store.update(f"DELETE DATA {{ GRAPH {graph} {{ {data} }} }}")
        if added:
            ending = f"{graph} .\n".encode()
            self._pending.append(ending.join(line[:-1] for line in added) + ending)
            self._pending_triples += len(added)
        if self._pending_triples >= LOAD_BATCH:
            self._load_pending()
        if deleted or added:
            self.changed.append(graph)
        self.manifest.triples += len(added) - len(deleted)
        self.manifest.loose_triples += len(added) + len(deleted)

    def _load_pending(self) -> None:
        if self._pending:
            bulk = self._pending_triples >= BULK_LOAD_FROM
            load = self._store.bulk_load if bulk else self._store.load
            load(b"".join(self._pending), RdfFormat.N_QUADS, lenient=True)
        self._pending, self._pending_triples = [], 0


def manifest_of(generation: Generation) -> Manifest:
    return Manifest(**json.loads((generation.path / "manifest.json").read_bytes()))
