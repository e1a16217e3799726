"""What the derivation reads about each video, with only a few videos in memory at a time."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import lru_cache

import numpy as np

from vidkg.core.records import Analysis, Background, Flags, Floats, Gap, Signals, Track, Tracklet
from vidkg.graph.ontology import load_vocabulary
from vidkg.indexing.cache import Cache
from vidkg.indexing.corrected_tracks import Reshaped, reshape, reshapes
from vidkg.storage.analysis import read_analysis, read_backgrounds
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

VIDEOS_IN_MEMORY = 3
STILL_STEP_S = 2.0  # a still object keeps one box in this long, in a piece
STILL_SIZES = 0.1  # it is still if no side of its box moves further than this share of its size


class Stored:
    def __init__(self, folder: LibraryFolder, videos: Sequence[Video]) -> None:
        self.cache = Cache(folder)
        self._folder = folder
        self._layers = {video.id: video.layers.get(ANALYSIS) for video in videos}
        self._videos = {video.id: video for video in videos}
        self.analysis = lru_cache(VIDEOS_IN_MEMORY)(self._analysis)
        self.reshaped = lru_cache(VIDEOS_IN_MEMORY)(self._reshaped)

    def close(self) -> None:
        self.cache.close()
        self.analysis.cache_clear()
        self.reshaped.cache_clear()

    def stamp(self, video_id: str) -> str:
        """Stands for the video's analysis and tracks in the inputs of what is made from them."""
        edits = (each.id for each in self._videos[video_id].corrections if reshapes(each))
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

        pieces = self.cache.tracks(video_id, (self.stamp(video_id), keys), make)
        return {piece.key: piece for piece in pieces}

    def _analysis(self, video_id: str) -> Analysis:
        if layer := self._layers[video_id]:
            return read_analysis(self._folder.layer_file(layer))
        empty = {each.name: np.empty(0) for each in fields(Signals)}
        signals = Signals(**empty | {"shift_xy": np.empty((0, 2))})
        gaps = tuple(Gap(*gap) for gap in self._videos[video_id].gaps)
        return Analysis(np.empty(0), (), gaps, (), (), (), (), signals)

    def _reshaped(self, video_id: str) -> Reshaped:
        analysis = self.analysis(video_id)
        if not analysis.tracklets:
            return Reshaped([])

        def make() -> list[Track]:
            from vidkg.tracking.stitching import stitch  # slow to import, and seldom needed

            return stitch(analysis, load_vocabulary())

        tracks = self.cache.tracks(
            video_id, self._analysis_stamp(video_id), make, analysis.tracklets
        )
        return reshape(tracks, self._videos[video_id].corrections, video_id)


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
    """Every sample while it moves, and one now and then while it stands still."""
    _, firsts, steps = np.unique(times_s // STILL_STEP_S, return_index=True, return_inverse=True)
    spread = np.maximum.reduceat(boxes_xyxy, firsts) - np.minimum.reduceat(boxes_xyxy, firsts)
    sizes = np.tile(boxes_xyxy[firsts, 2:] - boxes_xyxy[firsts, :2], 2)
    kept = np.asarray((spread > STILL_SIZES * sizes).any(axis=1))[steps]
    kept[firsts] = kept[-1] = True
    return kept
