"""What the derivation reads about each video, and the cache of what is slow to make of it."""

import json
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np

from vidkg.core.boxes import STILL_SIZES, STILL_WINDOW_S, moved_sizes, sizes
from vidkg.core.records import Analysis, Background, Flags, Floats, Signals, Track, Tracklet
from vidkg.graph.ontology import load_vocabulary
from vidkg.indexing.corrected_tracks import Reshaped, reshape, reshapes
from vidkg.storage.analysis import (
    ragged_entries,
    ragged_in,
    read_analysis,
    read_backgrounds,
    tracklet_entries,
    tracklets_in,
)
from vidkg.storage.archive import DamagedLayer, json_entry, open_archive, write_archive
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.files import PRIVATE_FOLDER, fingerprint
from vidkg.storage.folder import LibraryFolder

IN_MEMORY_S = 1800.0  # of footage; one video at the least, and those on either side of it
MOST_IN_MEMORY = 64

_SETUP = """
PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS memos (video_id, kind, key, value, PRIMARY KEY (video_id, kind));
"""


class Stored:
    def __init__(self, folder: LibraryFolder, videos: Sequence[Video]) -> None:
        self.cache = Cache(folder)
        self._folder = folder
        self._layers = {video.id: video.layers.get(ANALYSIS) for video in videos}
        self.videos = {video.id: video for video in videos}
        longest_s = max((video.duration_s for video in videos), default=1.0)
        self.videos_in_memory = min(max(int(IN_MEMORY_S / longest_s), 1), MOST_IN_MEMORY)
        self.analysis = lru_cache(self.videos_in_memory + 2)(self._analysis)
        self.reshaped = lru_cache(self.videos_in_memory + 2)(self._reshaped)

    def close(self) -> None:
        self.cache.close()
        self.analysis.cache_clear()
        self.reshaped.cache_clear()

    def stamp(self, video_id: str) -> str:
        """Stands for the video's analysis and tracks in the inputs of what is made from them."""
        edits = (each.id for each in self.videos[video_id].corrections if reshapes(each))
        return ".".join([self._analysis_stamp(video_id), *edits])

    def _analysis_stamp(self, video_id: str) -> str:
        layer = self._layers[video_id]
        return f"{video_id}.{layer and layer.sha256[:16]}"

    def tracks(self, video_id: str) -> list[Track]:
        """Stitched, then split and merged as people have asked."""
        return self.reshaped(video_id).tracks

    def backgrounds(self, video_id: str) -> tuple[Background, ...]:
        layer = self._layers[video_id]
        return read_backgrounds(self._folder.layer_file(layer)) if layer else ()

    def pieces(self, video_id: str, keys: Sequence[str]) -> dict[str, Track]:
        """Light copies of the tracks that go on in other files.

        A parked car runs through thousands of files, which cannot all be loaded to describe it.
        """

        def make() -> list[Track]:
            by_key = {track.key: track for track in self.tracks(video_id)}
            return [_thinned(by_key[key]) for key in keys]

        pieces = self.cache.tracks(video_id, "pieces", (self.stamp(video_id), keys), make)
        return {piece.key: piece for piece in pieces}

    def _analysis(self, video_id: str) -> Analysis:
        if layer := self._layers[video_id]:
            return read_analysis(self._folder.layer_file(layer))
        none = np.empty(0)
        signals = Signals(none, none, none, none, none, none, shift_xy=np.empty((0, 2)))
        gaps = self.videos[video_id].gaps
        return Analysis(np.empty(0), (), gaps, (), (), (), (), signals)

    def _reshaped(self, video_id: str) -> Reshaped:
        analysis = self.analysis(video_id)
        if not analysis.tracklets:
            return Reshaped([])

        def make() -> list[Track]:
            from vidkg.tracking.stitching import stitch  # slow to import, and seldom needed

            return stitch(analysis, load_vocabulary())

        stamp = self._analysis_stamp(video_id)
        tracks = self.cache.tracks(video_id, "tracks", stamp, make, analysis.tracklets)
        return reshape(tracks, self.videos[video_id].corrections, video_id)


def tracks_of(folder: LibraryFolder, video: Video) -> dict[str, Track]:
    """Returns the boxes behind a video's appearances, by their keys."""
    with closing(Stored(folder, [video])) as stored:
        return {track.key: track for track in stored.tracks(video.id)}


def _thinned(track: Track) -> Track:
    kept = _worth_keeping(track.times_s, track.boxes_xyxy)
    parts = tuple(map(_thinned_part, track.parts))
    times_s, boxes_xyxy = track.times_s[kept], track.boxes_xyxy[kept]
    return replace(track, parts=parts, times_s=times_s, boxes_xyxy=boxes_xyxy)


def _thinned_part(part: Tracklet) -> Tracklet:
    kept = _worth_keeping(part.times_s, part.boxes_xyxy) | (part.times_s == part.best_time_s)
    kept[part.detected.argmax()] = True
    columns = {name: getattr(part, name)[kept] for name in ("times_s", "boxes_xyxy", "detected")}
    return replace(part, **columns)


def _worth_keeping(times_s: Floats, boxes_xyxy: Floats) -> Flags:
    """Every sample while it moves, starts or stops, and one now and then while it stands still."""
    _, firsts, steps = np.unique(times_s // STILL_WINDOW_S, return_index=True, return_inverse=True)
    spread = np.maximum.reduceat(boxes_xyxy, firsts) - np.minimum.reduceat(boxes_xyxy, firsts)
    moves = moved_sizes(spread, sizes(boxes_xyxy[firsts])) >= STILL_SIZES
    moves = np.r_[True, moves, True]  # as it may in the files before and after
    kept: Flags = (moves[:-2] | moves[1:-1] | moves[2:])[steps]
    kept[firsts] = True
    return kept


class Cache:
    """One slow result of each kind for a video. On a read-only disk it goes on without storing.

    A key covers all that went into a result, so the cache is never wrong, only out of date.
    """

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
    rows = [
        ([part.key for part in each.parts], each.concept, each.confidence, each.class_scores)
        for each in tracks
    ]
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
        paths = ragged_in(archive, "times_s"), ragged_in(archive, "boxes_xyxy")
        columns = archive.json("tracks"), *paths
        return [
            Track(tuple(parts[name] for name in names), times_s, boxes, *judged)
            for (names, *judged), times_s, boxes in zip(*columns, strict=True)
        ]
