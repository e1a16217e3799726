"""Opening the source of a video that the library holds."""

from pathlib import Path

from vidkg.errors import UnreadableVideo
from vidkg.media import VideoInfo, probe
from vidkg.storage.entries import Video
from vidkg.storage.files import FileState, file_sha256


def open_source(video: Video, verify: bool = False) -> VideoInfo:
    """Reads it as the ingest did."""
    info = probe(source_path(video, verify), **video.overrides)
    if ":" in video.opening and info.opening != video.opening:  # format 1 has no such digest
        raise _changed(video)
    return info


def source_path(video: Video, verify: bool = False) -> Path:
    """It must have the size that it was indexed with, and with `verify` the same hash."""
    if not video.path.exists():
        raise UnreadableVideo(
            f"the source {video.path} is missing; put it back, or ingest it where it is now"
        )
    resized = FileState.of(video.path).size_bytes != video.size_bytes
    if resized or (verify and file_sha256(video.path) != video.sha256):
        raise _changed(video)
    return video.path


def _changed(video: Video) -> UnreadableVideo:
    return UnreadableVideo(f"{video.path} has changed since it was indexed; ingest it again")
