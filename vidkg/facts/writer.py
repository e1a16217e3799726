"""Writing the facts, part by part, and noting which parts the graph does not show yet."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from vidkg.facts.rows import TABLES, IndexedVideo, Names, Part, Row
from vidkg.facts.store import INFERRED, Facts, State, connect
from vidkg.storage.files import fingerprint, token

_SETTINGS = """
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON; PRAGMA cache_size = -32000; BEGIN IMMEDIATE
"""
_BOOKKEEPING = """
CREATE TABLE state (json TEXT);
CREATE TABLE parts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, graph TEXT, name TEXT, inputs TEXT, is_inert INTEGER,
    size INTEGER,  -- in rows
    state TEXT  -- 'new' or 'written' to the graph, or 'dead' and without rows but still in it
);
CREATE INDEX parts_by_graph ON parts (graph);
CREATE INDEX parts_waiting ON parts (graph) WHERE state != 'written';
CREATE TABLE written (part INTEGER, packed BLOB);  -- each part's N-Triples, some at a time
CREATE INDEX written_by_part ON written (part);
CREATE INDEX appearances_by_object ON appearances (object) WHERE is_one_of_several;
CREATE INDEX corrected ON attributes (name) WHERE name = 'correction';
CREATE INDEX videos_in_order ON videos (camera_id, start_posix);
CREATE INDEX videos_by_view ON videos (camera_id, view, start_posix);
CREATE TABLE views (camera_id INTEGER, name TEXT, layout TEXT, PRIMARY KEY (camera_id, name));
CREATE TABLE days (day TEXT PRIMARY KEY, horizon_y REAL, flow TEXT);
CREATE TABLE surveys (  -- what an update needs to know of the videos that it does not open
    id TEXT PRIMARY KEY, camera_id INTEGER, day TEXT, recent_views TEXT, aspect REAL,
    reach_from REAL, reach_until REAL, flow TEXT, sizes_inputs TEXT, traffic_inputs TEXT,
    sizes BLOB, traffic BLOB
);
CREATE INDEX surveys_by_reach ON surveys (camera_id, reach_until, reach_from);
CREATE INDEX surveys_by_day ON surveys (day)
"""
_TYPES = {str: "TEXT", Names: "TEXT", float: "REAL", int: "INTEGER", bool: "INTEGER"}


class FactWriter(Facts):
    """One transaction, which needs the library's write lock."""

    def __init__(self, path: Path, afresh: bool) -> None:
        db = connect(path, "mode=rwc")
        try:
            db.executescript(_SETTINGS)
            if afresh:
                _create_tables(db)
            super().__init__(db)
        except BaseException:
            db.close()
            raise
        self.touched: set[str] = set()  # the graphs whose rows have changed
        self.changed: set[str] = set()  # those of them in which reasoning may find something else

    def commit(self) -> None:
        self.state.edition = token()
        self.db.execute("UPDATE state SET json = ?", [json.dumps(asdict(self.state))])
        self.db.execute("COMMIT")

    def put_video(self, video: IndexedVideo) -> None:
        """Its rows go if it has changed, since their triples say when and where they are."""
        if (old := self.video(video.id)) != video:
            if old:
                self.put(video.graph, {})
            self.db.execute(f"REPLACE INTO videos VALUES ({_marks(video)})", video)

    def drop(self, graph: str) -> None:
        self.put(graph, {})
        self.put_inferred(graph, [])

    def drop_video(self, video_id: str) -> None:
        self.drop(f"video/{video_id}")
        for table in ("videos", "surveys"):
            self.db.execute(f"DELETE FROM {table} WHERE id = ?", [video_id])

    def put(self, graph: str, parts: Mapping[str, Part]) -> None:
        """Makes these the graph's parts. Only those whose inputs have changed are derived."""
        query = "SELECT name, id, inputs, is_inert FROM parts WHERE graph = ? AND name != ?"
        held = {name: rest for name, *rest in self.db.execute(query, [graph, INFERRED])}
        for name in held.keys() - parts.keys():
            key, _, is_inert = held[name]
            self._note(graph, self._retire(key), is_inert)
        for name, part in parts.items():
            key, old_inputs, _ = held.get(name, (None, None, None))
            if (inputs := fingerprint(part.inputs)) == old_inputs:
                continue
            rows = list(part.rows())
            if key and self._holds(key, rows):
                self.db.execute("UPDATE parts SET inputs = ? WHERE id = ?", [inputs, key])
            else:
                gone = self._retire(key) if key else 0
                self._insert(rows, graph, name, inputs, part.is_inert, "new" if rows else "written")
                self._note(graph, gone + len(rows), part.is_inert)

    def put_inferred(self, graph: str, rows: list[Row]) -> None:
        """Notes what reasoning has put into the graph itself. The first row is all its triples."""
        query = "SELECT id FROM parts WHERE graph = ? AND name = ?"
        for key in self.column(query, graph, INFERRED):
            if self._holds(key, rows):
                return
            self._retire(key)
            self.forget([key])
        if rows:
            key = self._insert(rows, graph, INFERRED, "", True, "written")
            self.db.execute("INSERT INTO written VALUES (?, ?)", [key, *rows[0]])

    def rows_of(self, part: int) -> Iterator[Row]:
        return (row for kind in TABLES for row in self.select(kind, "part = ?", part))

    def forget(self, parts: Iterable[int]) -> None:
        """Takes dead parts out of the books, once the graph no longer holds them."""
        for key in parts:
            self.db.execute("DELETE FROM written WHERE part = ?", [key])
            self.db.execute("DELETE FROM parts WHERE id = ?", [key])

    def _holds(self, part: int, rows: list[Row]) -> bool:
        (size,) = self.column("SELECT size FROM parts WHERE id = ?", part)
        return size == len(rows) and set(rows) == set(self.rows_of(part))

    def _note(self, graph: str, rows: int, is_inert: bool) -> None:
        if rows:
            self.touched.add(graph)
            self.changed.update(() if is_inert else [graph])

    def _insert(self, rows: list[Row], *part: object) -> int | None:
        query = "INSERT INTO parts (graph, name, inputs, is_inert, state, size) VALUES "
        key = self.db.execute(f"{query} (?, ?, ?, ?, ?, ?)", [*part, len(rows)]).lastrowid
        by_kind = defaultdict(list)
        for row in rows:
            by_kind[type(row)].append(row)
        for kind, own in by_kind.items():
            query = f"INSERT OR IGNORE INTO {TABLES[kind][0]} VALUES ({key}, {_marks(own[0])})"
            self.db.executemany(query, own)
        return key

    def _retire(self, part: int) -> int:
        """Deletes its rows, and returns how many they were."""
        size, state = self.db.execute(f"SELECT size, state FROM parts WHERE id = {part}").fetchone()
        for table, _ in TABLES.values() if size else ():
            self.db.execute(f"DELETE FROM {table} WHERE part = ?", [part])
        self.db.execute("UPDATE parts SET name = NULL, state = 'dead' WHERE id = ?", [part])
        if state == "new" or not size:
            self.forget([part])
        return int(size)


def _create_tables(db: sqlite3.Connection) -> None:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for (name,) in db.execute(query).fetchall():
        db.execute(f'DROP TABLE "{name}"')
    db.execute(f"CREATE TABLE videos ({_columns(IndexedVideo)}, PRIMARY KEY (id))")
    for kind, (table, key) in TABLES.items():
        start = f"CREATE TABLE {table} (part INTEGER, {_columns(kind)}"
        db.execute(f"{start}, PRIMARY KEY (part, {key})) WITHOUT ROWID" if key else f"{start})")
        if not key:
            db.execute(f"CREATE INDEX {table}_by_part ON {table} (part)")
    for statement in _BOOKKEEPING.split(";"):
        db.execute(statement)
    db.execute("INSERT INTO state VALUES (?)", [json.dumps(asdict(State()))])


def _columns(kind: Any) -> str:
    kinds = {name: (*get_args(each), each)[0] for name, each in kind.__annotations__.items()}
    return ", ".join(f"{name} {_TYPES.get(each, 'BLOB')}" for name, each in kinds.items())


def _marks(row: tuple[object, ...]) -> str:
    return ", ".join("?" * len(row))
