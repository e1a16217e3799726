"""A video for a browser: the file itself where that plays, else pieces converted on demand."""

import math
from collections.abc import Hashable, Iterator
from threading import Condition, Lock

from cachetools import LRUCache, cached

from vidkg.core.records import Image
from vidkg.errors import VidkgError
from vidkg.ingest.sources import open_source, source_path
from vidkg.media import Frame, VideoInfo, fit_area, frames_between
from vidkg.media.writer import encode_piece, plays_as_it_is
from vidkg.storage.entries import Video

PIECE_S = 1.0
MAX_PIXELS = 1280 * 720
VIDEOS_KEPT = 8
PIECES_KEPT = 60


def plays_directly(video: Video) -> bool:
    path = source_path(video)
    is_plain = path.is_file() and not (video.gaps or video.overrides)
    return is_plain and plays_as_it_is(path, video.duration_s)


class Playback:
    def __init__(self) -> None:
        self._info = cached(LRUCache(VIDEOS_KEPT), _identity, condition=Condition())(open_source)
        once = cached(LRUCache(PIECES_KEPT), lambda v, n: (_identity(v), n), condition=Condition())
        self._piece = once(self._convert)
        self._readers: LRUCache[object, _Reader] = LRUCache(VIDEOS_KEPT)  # by their next piece
        self._lock = Lock()

    def piece(self, video: Video, number: int) -> bytes:
        """The video from `number` times PIECE_S, for that long."""
        if not 0 <= number < math.ceil(video.duration_s / PIECE_S):
            raise VidkgError(f"{video.name} has no piece {number}; it lasts {video.duration_s:g} s")
        return self._piece(video, number)

    def _convert(self, video: Video, number: int) -> bytes:
        key, info = _identity(video), self._info(video)
        start_s = number * PIECE_S
        end_s = min(start_s + PIECE_S, info.duration_s)
        with self._lock:
            reader = self._readers.pop((key, number), None) or _Reader(info, start_s)
        piece = encode_piece(reader.pictures(start_s, end_s), reader.size, end_s - start_s)
        with self._lock:
            self._readers[key, number + 1] = reader
        return piece


def _identity(video: Video) -> Hashable:
    return video.id, source_path(video), *(layer.key for layer in video.layers.values())


class _Reader:
    """Is kept from one piece to the next, which spares decoding again from the last key frame."""

    def __init__(self, info: VideoInfo, start_s: float) -> None:
        self.size = fit_area((info.width, info.height), MAX_PIXELS)
        times_s = info.timeline.frame_times_s
        showing_s = times_s[max(int(times_s.searchsorted(start_s, "right")) - 1, 0)]
        self._frames = frames_between(info, float(showing_s), info.duration_s)
        self._shown: Frame | None = None
        self._waiting: Frame | None = None

    def pictures(self, start_s: float, end_s: float) -> Iterator[tuple[float, Image]]:
        """The frame that is showing at the start, then those that follow, timed from the start."""
        if self._shown:
            yield 0.0, self._shown.bgr(self.size)
        while frame := self._waiting or next(self._frames, None):
            if frame.time_s >= end_s:
                self._waiting = frame
                return
            self._shown, self._waiting = frame, None
            yield frame.time_s - start_s, frame.bgr(self.size)
