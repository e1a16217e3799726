"""Files from which features are taken."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vidkg.ingest.recording import video_id_of
from vidkg.ingest.sources import open_source
from vidkg.media import VideoInfo, probe
from vidkg.storage.entries import Video
from vidkg.storage.files import file_sha256


@dataclass(frozen=True)
class Source:
    """A video, in the library or not. The file is decoded only for what is not yet cached."""

    id: str
    name: str
    path: Path
    duration_s: float
    video: Video | None = field(default=None, compare=False)

    @classmethod
    def of_video(cls, video: Video) -> "Source":
        return cls(video.id, video.name, video.path, video.duration_s, video)

    @classmethod
    def of_file(cls, path: Path) -> "Source":
        return cls(video_id_of(file_sha256(path)), path.name, path, probe(path).duration_s)

    @cached_property
    def info(self) -> VideoInfo:
        return open_source(self.video) if self.video else probe(self.path)

    @property
    def overrides(self) -> Mapping[str, float]:
        """How the library reads it differently from what the file says."""
        return self.video.overrides if self.video else {}

    def seconds(self, start_s: float = 0.0, end_s: float | None = None) -> range:
        """The whole seconds that lie mostly in this stretch; at least one."""
        count = max(round(self.duration_s), 1)
        first = min(round(start_s), count - 1)
        return range(first, max(count if end_s is None else min(round(end_s), count), first + 1))
