"""The SQLite file of the facts, and reading one state of it.

Every row belongs to a part, and every part to a video's or a camera's graph. Rows never change: a
part that is derived again gets a new id. So a reader can tell what it already has by the ids.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from vidkg.errors import DamagedIndex
from vidkg.facts.rows import TABLES, IndexedVideo, Row, Triples
from vidkg.storage.files import file_url, token

AnyRow = TypeVar("AnyRow", bound=Row)

INFERRED = "inferred"  # the name of the part that holds what reasoning added to a graph
IN_GRAPH = "part IN (SELECT id FROM parts WHERE graph = ?)"
BUSY_TIMEOUT_S = 120.0
BACKLOG_COUNTED = 5000  # parts


@dataclass
class State:
    """What the facts were derived from, and how far the graph shows them."""

    epoch: str = field(default_factory=token)  # part ids are unique within it
    edition: str = ""  # changes with every write
    version: str = ""  # of the code that derived them
    source: str = ""  # a digest of that code's files, which is quicker to check
    revision: str = ""  # of the catalogue
    last_removal: str = ""  # as the catalogue had it; nothing of what went by then is in the index
    lacking: list[str] = field(default_factory=list)  # encoders whose findings are left out
    visual_concepts: str = ""
    reasoned_with: str = ""  # a digest of the user's ontologies
    generation: str = ""  # of the graph
    triples: int = 0  # in it; one that two parts hold counts twice
    loose_triples: int = 0  # written or deleted since it was last compacted
    loose_generations: int = 0


class Facts:
    """One state of the tables, which writers leave as it is until it is closed."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.state = State(**json.loads(db.execute("SELECT * FROM state").fetchone()[0]))

    @classmethod
    def open(cls, path: Path) -> Self:
        """On a full or read-only disk SQLite cannot share the file, and nobody writes to it."""
        for mode in ("mode=rw", "mode=ro&immutable=1"):
            db = None
            try:
                (db := connect(path, mode)).execute("BEGIN")
                return cls(db)
            except (sqlite3.DatabaseError, TypeError, ValueError) as error:
                failure = DamagedIndex(error)
                if db:
                    db.close()
        raise failure

    def close(self) -> None:
        self.db.close()

    def rows(
        self, kind: type[AnyRow], graph: str, where: str = "TRUE", *values: Any
    ) -> list[AnyRow]:
        """Returns a table's rows in one graph."""
        return list(self.select(kind, f"{IN_GRAPH} AND {where}", graph, *values))

    def select(self, kind: Any, where: str, *values: Any) -> Iterator[Any]:
        query = f"SELECT {', '.join(kind._fields)} FROM {TABLES[kind][0]} WHERE {where}"
        return map(kind._make, self.db.execute(query, values))

    def videos(self, where: str = "TRUE", *values: Any, limit: int = -1) -> list[IndexedVideo]:
        """Returns them by camera, then in order of recording."""
        order = "camera, start_posix IS NULL, start_posix, name, id"
        query = f"SELECT * FROM videos WHERE {where} ORDER BY {order} LIMIT {limit}"
        return list(map(IndexedVideo._make, self.db.execute(query, values)))

    def video(self, video_id: str | None) -> IndexedVideo | None:
        return next(iter(self.videos("id = ?", video_id)), None)

    def column(self, query: str, *values: Any) -> list[Any]:
        return [value for value, *_ in self.db.execute(query, values)]

    def written(self, parts: Iterable[int]) -> Iterator[list[bytes]]:
        """Yields the N-Triples that the graph has from these parts, some thousands at a time."""
        for key in parts:
            for row in self.db.execute("SELECT packed FROM written WHERE part = ?", [key]):
                yield Triples(*row).text.splitlines()

    def backlog(self) -> int:
        """Returns about how many rows the graph has yet to gain or lose; 0 if it is complete."""
        waiting = f"SELECT size FROM parts WHERE state != 'written' LIMIT {BACKLOG_COUNTED}"
        return int(self.column(f"SELECT total(size + 10) FROM ({waiting})")[0])


def connect(path: Path, mode: str) -> sqlite3.Connection:
    url = f"{file_url(path)}?{mode}"
    return sqlite3.connect(url, BUSY_TIMEOUT_S, 0, None, check_same_thread=False, uri=True)
