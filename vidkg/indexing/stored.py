"""What the derivation reads about each video, with only a few videos in memory at a time."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields, replace
from functools import lru_cache

import numpy as np

from vidkg.core.boxes import STILL_SIZES, STILL_WINDOW_S, moved_sizes, sizes
from vidkg.core.records import Analysis, Background, Flags, Floats, Signals, Track, Tracklet
from vidkg.graph.ontology import load_vocabulary
from vidkg.indexing.cache import Cache
from vidkg.indexing.corrected_tracks import Reshaped, reshape, reshapes
from vidkg.storage.analysis import read_analysis, read_backgrounds
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

IN_MEMORY_S = 1800.0  # of footage; one video at the least, and those on either side of it
MOST_IN_MEMORY = 64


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
        empty = {each.name: np.empty(0) for each in fields(Signals)}
        signals = Signals(**empty | {"shift_xy": np.empty((0, 2))})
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
    return replace(
        track, parts=parts, times_s=track.times_s[kept], boxes_xyxy=track.boxes_xyxy[kept]
    )


def _thinned_part(part: Tracklet) -> Tracklet:
    kept = _worth_keeping(part.times_s, part.boxes_xyxy) | (part.times_s == part.best_time_s)
    kept[part.detected.argmax()] = True
    return replace(
        part,
        times_s=part.times_s[kept],
        boxes_xyxy=part.boxes_xyxy[kept],
        detected=part.detected[kept],
    )


def _worth_keeping(times_s: Floats, boxes_xyxy: Floats) -> Flags:
    """Every sample while it moves, starts or stops, and one now and then while it stands still."""
    _, firsts, steps = np.unique(times_s // STILL_WINDOW_S, return_index=True, return_inverse=True)
    spread = np.maximum.reduceat(boxes_xyxy, firsts) - np.minimum.reduceat(boxes_xyxy, firsts)
    moves = moved_sizes(spread, sizes(boxes_xyxy[firsts])) >= STILL_SIZES
    moves = np.r_[True, moves, True]  # as it may in the files before and after
    kept: Flags = (moves[:-2] | moves[1:-1] | moves[2:])[steps]
    kept[firsts] = True
    return kept
