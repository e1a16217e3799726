"""What has been removed from a library, kept as hashes so that it does not come back unasked."""

import os
import sqlite3
from pathlib import Path

from vidkg.storage.files import FileState, fingerprint


def bury(db: sqlite3.Connection, kind: str, *identity: object) -> None:
    """Records the removal of the "correction", "drawing" or the like that these values identify."""
    db.execute("INSERT OR IGNORE INTO tombstones VALUES (?, NULL)", [fingerprint(kind, *identity)])


def is_buried(db: sqlite3.Connection, kind: str, *identity: object) -> bool:
    query = "SELECT 1 FROM tombstones WHERE mark = ?"
    return db.execute(query, [fingerprint(kind, *identity)]).fetchone() is not None


def bury_video(db: sqlite3.Connection, video_id: str) -> None:
    """Records a video's removal, with the files that are known to hold it."""
    bury(db, "video", video_id)
    query = "SELECT path, size_bytes, modified_ns FROM files WHERE video_id = ?"
    for path, *state in db.execute(query, [video_id]).fetchall():
        bury_file(db, Path(os.fsdecode(path)), FileState(*state), video_id)


def bury_file(db: sqlite3.Connection, path: Path, state: FileState, video_id: str) -> None:
    """Records that a file holds a removed video, which spares hashing it at every ingest."""
    query = "REPLACE INTO tombstones SELECT ?, mark FROM tombstones WHERE mark = ?"
    db.execute(query, [fingerprint("file", path, state), fingerprint("video", video_id)])


def is_file_buried(db: sqlite3.Connection, path: Path, state: FileState) -> bool:
    return is_buried(db, "file", path, state)


def restore_video(db: sqlite3.Connection, video_id: str) -> None:
    db.execute("DELETE FROM tombstones WHERE mark = ?", [fingerprint("video", video_id)])
