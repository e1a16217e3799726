"""Results that are slow to derive again, one of each kind for a video, valid while its key holds.

Since a key covers all that went into a result, the cache is never wrong, only out of date. It
is emptied when the code changes.
"""

import json
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from vidkg.core.records import Track, Tracklet
from vidkg.storage.analysis import ragged_entries, ragged_in, tracklet_entries, tracklets_in
from vidkg.storage.archive import DamagedLayer, json_entry, open_archive, write_archive
from vidkg.storage.files import PRIVATE_FOLDER, fingerprint
from vidkg.storage.folder import LibraryFolder

_SETUP = """
PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS memos (video_id, kind, key, value, PRIMARY KEY (video_id, kind));
"""


class Cache:
    """It goes on without storing where it cannot, as on a read-only disk."""

    def __init__(self, folder: LibraryFolder) -> None:
        self._folder = folder.cache_dir
        try:
            self._db = _connect(self._folder)
        except (OSError, sqlite3.DatabaseError):
            self._db = sqlite3.connect(":memory:", isolation_level=None)
            self._db.executescript(_SETUP)

    def close(self) -> None:
        self._db.close()

    def value(self, video_id: str, kind: str, inputs: object, make: Callable[[], object]) -> Any:
        """A JSON value."""
        place = video_id, kind, fingerprint(inputs)
        with suppress(sqlite3.DatabaseError):
            query = "SELECT value FROM memos WHERE video_id = ? AND kind = ? AND key = ?"
            if row := self._db.execute(query, place).fetchone():
                return json.loads(row[0])
        text = json.dumps(make())
        with suppress(sqlite3.DatabaseError):
            self._db.execute("REPLACE INTO memos VALUES (?, ?, ?, ?)", [*place, text])
        return json.loads(text)

    def tracks(
        self,
        video_id: str,
        kind: Literal["tracks", "pieces"],
        inputs: object,
        make: Callable[[], list[Track]],
        stored: Collection[Tracklet] = (),
    ) -> list[Track]:
        """Those of their parts that are `stored` with the analysis are not written again."""
        path, key = _tracks_file(self._folder, video_id, kind), fingerprint(inputs)
        with suppress(DamagedLayer):
            if (tracks := _read_tracks(path, key, stored)) is not None:
                return tracks
        tracks = make()
        with suppress(OSError, sqlite3.DatabaseError):
            _write_tracks(path, key, tracks, set(stored))
        return tracks


def forget_videos(folder: LibraryFolder, video_ids: Iterable[str]) -> None:
    for video_id in video_ids:
        shutil.rmtree(folder.thumbnails_dir(video_id), ignore_errors=True)
        for kind in ("tracks", "pieces"):
            _tracks_file(folder.cache_dir, video_id, kind).unlink(missing_ok=True)
        with suppress(sqlite3.DatabaseError), closing(_connect(folder.cache_dir)) as db:
            db.execute("DELETE FROM memos WHERE video_id = ?", [video_id])


def _tracks_file(folder: Path, video_id: str, kind: str) -> Path:
    return folder / f"{video_id}.{kind}.sqlar"


def _connect(folder: Path) -> sqlite3.Connection:
    folder.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
    folder.mkdir(exist_ok=True)
    db = sqlite3.connect(folder / "memos.sqlite", isolation_level=None)
    db.executescript(_SETUP)
    return db


def _write_tracks(path: Path, key: str, tracks: list[Track], stored: set[Tracklet]) -> None:
    rows = [([part.key for part in each.parts], each.concept, each.confidence) for each in tracks]
    own_parts = [part for each in tracks for part in each.parts if part not in stored]
    entries = chain(
        [json_entry("key", key), json_entry("tracks", rows)],
        ragged_entries("times_s", [each.times_s for each in tracks]),
        ragged_entries("boxes_xyxy", [each.boxes_xyxy for each in tracks]),
        tracklet_entries(own_parts),
    )
    write_archive(path, entries)


def _read_tracks(path: Path, key: str, stored: Iterable[Tracklet]) -> list[Track] | None:
    with open_archive(path) as archive:
        if archive.json("key") != key:
            return None
        parts = {part.key: part for part in (*stored, *tracklets_in(archive))}
        columns = (
            archive.json("tracks"),
            ragged_in(archive, "times_s"),
            ragged_in(archive, "boxes_xyxy"),
        )
        return [
            Track(tuple(parts[name] for name in names), times_s, boxes, concept, confidence)
            for (names, concept, confidence), times_s, boxes in zip(*columns, strict=True)
        ]
