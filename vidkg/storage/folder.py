"""The folder of a library: where each thing lies, and who may write."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from vidkg.errors import VidkgError
from vidkg.storage.catalogue import FORMAT, Catalogue, create_catalogue
from vidkg.storage.entries import Layer, Video, VideoName
from vidkg.storage.files import PRIVATE_FILE, PRIVATE_FOLDER


class LibraryFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.catalogue_file = path / "catalogue.sqlite"
        self.layers_dir = path / "layers"
        self.pushes_file = path / "pushes.sqlite"
        self.work_dir = path / "work"  # finished spans of unfinished videos
        self.features_dir = path / "features"  # a cache of what learned models need
        self.index_dir = path / "index"  # all that can be derived again
        self.cache_dir = self.index_dir / "cache"
        self.locks_dir = path / "locks"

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
        return FileLock(self.locks_dir / f"{name}.lock")

    def exists(self) -> bool:
        return self.catalogue_file.is_file()

    def require(self) -> None:
        """Refuses a missing or newer library, before anything is written to it."""
        self._open().db.close()

    def create(self) -> None:
        """Makes an empty library, or migrates the one that there is."""
        if not self.exists():
            if self.path.exists() and not self.path.is_dir():
                raise VidkgError(f"{self.path} is a file; a library is a folder")
            for taken in (self.layers_dir, self.work_dir, self.index_dir):
                if taken.exists() and not self.exists():
                    raise VidkgError(
                        f"{self.path} holds {taken.name!r} but no {self.catalogue_file.name}; "
                        "restore that file, or choose an empty folder with --library"
                    )
            self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            with self.write_lock:
                if not self.exists():
                    create_catalogue(self.catalogue_file)
                    self._make_private()
        with closing((catalogue := self._open()).db):
            is_old = catalogue.format < FORMAT
        if is_old:
            with self.writing():
                pass

    def _make_private(self) -> None:
        """Shuts other accounts out. A folder that also holds other things stays as it is."""
        folders = self.layers_dir, self.work_dir, self.features_dir, self.index_dir, self.locks_dir
        for folder in folders:
            folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        own = [*folders, *self.path.glob("catalogue.sqlite*"), *self.path.glob("pushes.sqlite*")]
        is_alone = all(each in own or each.name.startswith(".") for each in self.path.iterdir())
        for path in own + [self.path] * is_alone:
            with suppress(PermissionError):  # its owner shares it, or the disk has no modes
                path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE_FILE)

    @contextmanager
    def reading(self) -> Iterator[Catalogue]:
        """One consistent state. Keep it short: a writer waits for it."""
        catalogue = self._open()
        if catalogue.format < FORMAT:
            catalogue.migrate_in_memory()
        with closing(catalogue.db) as db:
            db.execute("BEGIN")
            yield catalogue

    @contextmanager
    def writing(self) -> Iterator[Catalogue]:
        """All or nothing. Use `Index.editing` for whatever the facts should show."""
        self.require()
        with self.write_lock, closing((catalogue := self._open()).db) as db:
            if catalogue.format < FORMAT:
                self._make_private()
                catalogue.migrate()
            self.index_dir.mkdir(PRIVATE_FOLDER, exist_ok=True)  # users may delete it
            db.execute("BEGIN IMMEDIATE")
            yield catalogue
            db.execute("COMMIT")

    def _open(self) -> Catalogue:
        if not self.exists():
            raise VidkgError(
                f"there is no library at {self.path}; "
                "make one with `vidkg ingest`, or name one with --library"
            )
        return Catalogue(self.catalogue_file)

    def videos(self, camera: str | None = None) -> list[Video]:
        with self.reading() as catalogue:
            return catalogue.videos(None if camera is None else catalogue.camera(camera))

    def video(self, name: VideoName) -> Video:
        with self.reading() as catalogue:
            return catalogue.video(name)

    def layer_file(self, layer: Layer) -> Path:
        return self.layer_file_for(layer.video_id, layer.stage, layer.key)

    def thumbnails_dir(self, video_id: str) -> Path:
        """Where those that searches have shown lie as files."""
        return self.cache_dir / "thumbnails" / video_id

    def spans_dir(self, layer_file: Path) -> Path:
        return self.work_dir / layer_file.stem

    def layer_file_for(self, video_id: str, stage: str, key: str) -> Path:
        return self.layers_dir / f"{video_id}.{stage}.{key}.sqlar"
