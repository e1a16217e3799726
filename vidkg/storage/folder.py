"""The folder of a library: where each thing lies, and who may write."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from vidkg.errors import VidkgError
from vidkg.storage.catalogue import Catalogue, create_catalogue
from vidkg.storage.entries import Layer, Video, VideoName


class LibraryFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.catalogue_file = path / "catalogue.sqlite"
        self.layers_dir = path / "layers"
        self.pushes_file = path / "pushes.sqlite"
        self.work_dir = path / "work"  # finished spans of unfinished videos
        self.features_dir = path / "features"  # a cache of what learned models need
        self.index_dir = path / "index"  # all that can be derived again

    @cached_property
    def write_lock(self) -> BaseFileLock:
        """Held from an edit of the catalogue until the index shows it."""
        return self._lock("write")

    @cached_property
    def ingest_lock(self) -> BaseFileLock:
        """Held while there may be work and layer files that the catalogue does not yet name."""
        return self._lock("ingest")

    def push_lock(self, store: str) -> BaseFileLock:
        return self._lock(f"push-{store}")

    def ingest_is_idle(self) -> bool:
        try:
            with self.ingest_lock.acquire(blocking=False):
                return True
        except Timeout:
            return False

    def _lock(self, name: str) -> BaseFileLock:
        return FileLock(self.path / "locks" / f"{name}.lock")

    def exists(self) -> bool:
        return self.catalogue_file.is_file()

    def require(self) -> None:
        """Refuses a missing or newer library, before anything is written to it."""
        with self.reading():
            pass

    def create(self) -> None:
        """Makes an empty library, unless there is one."""
        if not self.exists():
            if self.path.exists() and not self.path.is_dir():
                raise VidkgError(f"{self.path} is a file; a library is a folder")
            for taken in (self.layers_dir, self.work_dir, self.index_dir):
                if taken.exists() and not self.exists():
                    raise VidkgError(
                        f"{self.path} holds {taken.name!r} but no {self.catalogue_file.name}; "
                        "restore that file, or choose an empty folder with --library"
                    )
            with self.write_lock:
                if not self.exists():
                    create_catalogue(self.catalogue_file)
        self.require()

    @contextmanager
    def reading(self) -> Iterator[Catalogue]:
        """One consistent state. Keep it short: a writer waits for it."""
        with self._transaction("BEGIN") as catalogue:
            yield catalogue

    @contextmanager
    def writing(self) -> Iterator[Catalogue]:
        """All or nothing. Use `LiveGraph.editing` for whatever the graph should show."""
        self.require()
        with self.write_lock, self._transaction("BEGIN IMMEDIATE") as catalogue:
            yield catalogue

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Catalogue]:
        if not self.exists():
            raise VidkgError(
                f"there is no library at {self.path}; "
                "make one with `vidkg ingest`, or name one with --library"
            )
        catalogue = Catalogue(self.catalogue_file)
        with closing(catalogue.db) as db:
            db.execute(begin)
            yield catalogue
            db.execute("COMMIT")

    def videos(self, camera: str | None = None) -> list[Video]:
        with self.reading() as catalogue:
            return catalogue.videos(None if camera is None else catalogue.camera(camera))

    def video(self, name: VideoName) -> Video:
        with self.reading() as catalogue:
            return catalogue.video(name)

    def layer_file(self, layer: Layer) -> Path:
        return self.layer_file_for(layer.video_id, layer.stage, layer.key)

    def spans_dir(self, layer_file: Path) -> Path:
        return self.work_dir / layer_file.stem

    def layer_file_for(self, video_id: str, stage: str, key: str) -> Path:
        return self.layers_dir / f"{video_id}.{stage}.{key}.sqlar"
