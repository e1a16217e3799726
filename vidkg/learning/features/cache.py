"""Costly features of one file, kept under its content id until they are needed again."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from vidkg.storage.files import PRIVATE_FOLDER

_SETUP = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS features (recipe, key, value, PRIMARY KEY (recipe, key));
"""


class FeatureCache:
    """A recipe stands for all that went into a value, so none is ever out of date."""

    def __init__(self, folder: Path, content_id: str, recipe: str) -> None:
        self._file = folder / f"{content_id}.sqlite"
        self._recipe = recipe

    def get(self, keys: Iterable[int]) -> dict[int, bytes]:
        """Those that it has. A damaged file is deleted, to be filled again."""
        query = "SELECT key, value FROM features WHERE recipe = ? AND key = ?"
        try:
            with closing(self._connect()) as db:
                return dict(row for key in keys for row in db.execute(query, [self._recipe, key]))
        except sqlite3.OperationalError:  # busy or unwritable
            return {}
        except sqlite3.DatabaseError:
            self._file.unlink(missing_ok=True)
            return {}

    def put(self, values: Mapping[int, bytes]) -> None:
        rows = [(self._recipe, key, value) for key, value in values.items()]
        with suppress(sqlite3.DatabaseError), closing(self._connect()) as db, db:
            db.executemany("REPLACE INTO features VALUES (?, ?, ?)", rows)

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        db = sqlite3.connect(self._file)
        db.executescript(_SETUP)
        return db
