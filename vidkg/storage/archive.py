"""A layer's file: named entries in the SQLite Archive format, written once.

Unlike a ZIP, it finds one thumbnail among thousands without reading a directory of them all.
"""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkg.errors import VidkgError
from vidkg.storage.files import file_url, replacing

Entry = tuple[str, bytes]

_SETUP = """
PRAGMA page_size = 1024;  -- thumbnails leave larger pages part empty
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
CREATE TABLE sqlar (name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB);
"""
_FILE_MODE = 0o100644


class DamagedLayer(VidkgError):
    pass


def write_archive(path: Path, entries: Iterable[Entry]) -> None:
    """Holds one entry in memory at a time. A later entry replaces an earlier one of its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, closing(sqlite3.connect(temporary)) as db, db:
        db.executescript(_SETUP)
        for name, data in entries:
            packed = data if name.endswith((".jpg", ".png")) else zlib.compress(data, 1)
            row = name, _FILE_MODE, len(data), min(data, packed, key=len)
            db.execute("REPLACE INTO sqlar VALUES (?, ?, 0, ?, ?)", row)


def json_entry(name: str, value: object) -> Entry:
    text = json.dumps(value, separators=(",", ":"), default=lambda number: number.tolist())
    return f"{name}.json", text.encode()


def array_entry(name: str, array: NDArray[Any]) -> Entry:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return f"{name}.npy", buffer.getvalue()


class Archive:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, name: str) -> bytes | None:
        row = self._db.execute("SELECT sz, data FROM sqlar WHERE name = ?", [name]).fetchone()
        return row and _unpacked(*row)

    def read(self, name: str) -> bytes:
        data = self.get(name)
        if data is None:
            raise sqlite3.DatabaseError(f"it lacks {name}")
        return data

    def json(self, name: str) -> Any:
        return json.loads(self.read(f"{name}.json"))

    def array(self, name: str) -> NDArray[Any]:
        return np.asarray(np.load(io.BytesIO(self.read(f"{name}.npy")), allow_pickle=False))

    def names(self, pattern: str) -> list[str]:
        query = "SELECT name FROM sqlar WHERE name GLOB ? ORDER BY name"
        return [name for (name,) in self._db.execute(query, [pattern])]

    def entries(self, folder: str) -> Iterator[Entry]:
        query = "SELECT name, sz, data FROM sqlar WHERE name GLOB ? ORDER BY name"
        for name, size, data in self._db.execute(query, [f"{folder}/*"]):
            yield name, _unpacked(size, data)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        with closing(
            sqlite3.connect(f"{file_url(path.absolute())}?mode=ro&immutable=1", uri=True)
        ) as db:
            yield Archive(db)
    except (sqlite3.DatabaseError, zlib.error) as error:
        raise DamagedLayer(f"{path} is missing or damaged ({error}); run `vidkg check`") from None


def _unpacked(size: int, data: bytes) -> bytes:
    return data if len(data) == size else zlib.decompress(data)
