"""What a library has sent to each triple store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from filelock import Timeout

from vidkg.errors import VidkgError
from vidkg.storage.files import PRIVATE_FILE
from vidkg.storage.folder import LibraryFolder

_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS graphs (
    store TEXT NOT NULL, graph TEXT NOT NULL, ours INTEGER NOT NULL,
    stamp TEXT, digest TEXT, triples INTEGER, PRIMARY KEY (store, graph)
);
CREATE TABLE IF NOT EXISTS stores (store TEXT PRIMARY KEY, media_base TEXT NOT NULL);
"""


class Pushed(NamedTuple):
    """The last three are None from before a change is sent until it has been verified."""

    ours: bool  # the store had no such graph before this library sent it
    stamp: str | None = None
    digest: str | None = None
    triples: int | None = None  # as the store counts them


class Ledger:
    """What went to one address. Each change is on disk when its call returns."""

    def __init__(self, db: sqlite3.Connection, store: str) -> None:
        self._db = db
        self._store = store

    def entries(self) -> dict[str, Pushed]:
        query = "SELECT graph, ours, stamp, digest, triples FROM graphs WHERE store = ?"
        rows = self._db.execute(query, [self._store])
        return {graph: Pushed(bool(ours), *rest) for graph, ours, *rest in rows}

    def others(self) -> list["Ledger"]:
        """Those of other addresses, any of which may lead to the same store."""
        query = "SELECT DISTINCT store FROM graphs WHERE store != ? ORDER BY 1"
        return [Ledger(self._db, store) for (store,) in self._db.execute(query, [self._store])]

    def put(self, graph: str, entry: Pushed) -> None:
        row = self._store, graph, *entry
        self._db.execute("REPLACE INTO graphs VALUES (?, ?, ?, ?, ?, ?)", row)

    def media_base(self) -> str | None:
        query = "SELECT media_base FROM stores WHERE store = ?"
        return next((base for (base,) in self._db.execute(query, [self._store])), None)

    def put_media_base(self, media_base: str) -> None:
        self._db.execute("REPLACE INTO stores VALUES (?, ?)", [self._store, media_base])

    def forget(self, graph: str) -> None:
        self._db.execute("DELETE FROM graphs WHERE store = ? AND graph = ?", [self._store, graph])


@contextmanager
def open_ledger(folder: LibraryFolder, store: str) -> Iterator[Ledger]:
    folder.require()
    file = folder.pushes_file
    file.touch(PRIVATE_FILE)
    try:
        with (
            folder.push_lock(store).acquire(blocking=False),
            closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as db,
        ):
            try:
                db.executescript(_SCHEMA)
            except sqlite3.DatabaseError as error:
                raise VidkgError(f"{file} cannot be used ({error}); restore or delete it") from None
            yield Ledger(db, store)
    except Timeout:
        raise VidkgError("another push to that store is running; wait for it to end") from None
