"""Files from which features are taken, and the cache of each one's features."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vidkg.ingest.cataloguing import video_id_of
from vidkg.ingest.sources import open_source
from vidkg.media import VideoInfo, probe
from vidkg.storage.entries import Video
from vidkg.storage.files import PRIVATE_FOLDER, file_sha256

_SETUP = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS features (recipe, key, value, PRIMARY KEY (recipe, key));
"""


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


class FeatureCache:
    """A recipe stands for all that went into a value, so none is ever out of date."""

    def __init__(self, folder: Path, content_id: str, recipe: str) -> None:
        self._file = folder / f"{content_id}.sqlite"
        self._recipe = recipe

    def get(self, keys: Iterable[int]) -> dict[int, bytes]:
        """Those that it has. A damaged file is deleted, to be filled again."""
        query = "SELECT key, value FROM features WHERE recipe = ? AND key = ?"
        try:
            with closing(self._connect()) as db:
                return dict(row for key in keys for row in db.execute(query, [self._recipe, key]))
        except sqlite3.OperationalError:  # busy or unwritable
            return {}
        except sqlite3.DatabaseError:
            self._file.unlink(missing_ok=True)
            return {}

    def put(self, values: Mapping[int, bytes]) -> None:
        rows = [(self._recipe, key, value) for key, value in values.items()]
        with suppress(sqlite3.DatabaseError), closing(self._connect()) as db, db:
            db.executemany("REPLACE INTO features VALUES (?, ?, ?)", rows)

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        db = sqlite3.connect(self._file)
        db.executescript(_SETUP)
        return db
