"""From a user's paths and options to the batches to ingest. It is quick to import."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

from vidkg.errors import VidkgError
from vidkg.ingest.finding import FoundFiles, find_files
from vidkg.ingest.options import IngestKeywords, IngestOptions
from vidkg.ingest.patterns import name_pattern
from vidkg.ingest.worker import start_early
from vidkg.storage.files import FileState, absolute
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.tombstones import is_file_buried

MIN_MEMORY_BYTES = 3_500_000_000

LOOK_EVERY_S = 1.0
MAX_LOOKING_SHARE = 0.05  # of the time; a large tree is looked through less often
SETTLE_S = 5.0  # a file that has not changed for this long is taken to be complete


class IngestRequest(NamedTuple):
    found: FoundFiles
    options: IngestOptions


def request_for(
    folder: LibraryFolder, paths: Sequence[str | Path], given: IngestKeywords
) -> IngestRequest:
    options, found = IngestOptions(**given).checked(), find_files(paths, folder.path)
    if options.start and len(found.files) > 1:
        raise VidkgError(
            f"--start is the time of one file, and there are {len(found.files)}; "
            "ingest them one by one, or put the times in their names"
        )
    if options.name_pattern and found.files:
        name_pattern(options.name_pattern).require_match(found.files)
    return IngestRequest(found, options)


def arriving_requests(
    folder: LibraryFolder, paths: Sequence[str | Path], given: IngestKeywords, stop: Event
) -> Iterator[IngestRequest]:
    """A mistake is raised at once, not when the first batch is asked for."""
    options = IngestOptions(**given).checked()
    if options.start:
        raise VidkgError("--start is the time of one file, so it cannot go with --watch")
    if missing := [path for path in map(absolute, paths) if not path.is_dir()]:
        raise VidkgError(f"{missing[0]} is not a folder; --watch follows folders")
    folder.create()
    look = partial(find_files, paths, folder.path, may_be_empty=True)
    return (IngestRequest(found, options) for found in arrivals(look, stop))


def warm_up(folder: LibraryFolder, request: IngestRequest) -> None:
    """Starts the worker, if it will be needed, so that its imports run beside ours."""
    _require_memory()
    if not request.options.cluster and _has_new(folder, request.found):
        start_early("vidkg.tracking.stages")


def _require_memory() -> None:
    """Short of it, the libraries that we load may hang or abort, and not say why."""
    if sys.platform != "win32":
        import resource

        if 0 <= (allowed := resource.getrlimit(resource.RLIMIT_AS)[0]) < MIN_MEMORY_BYTES:
            raise VidkgError(
                f"an ingest needs {MIN_MEMORY_BYTES / 1e9:g} GB of address space, and `ulimit -v` "
                f"allows {allowed / 1e9:.1f} GB; raise that limit"
            )


def _has_new(folder: LibraryFolder, found: FoundFiles) -> bool:
    if not folder.exists():
        return bool(found.files)
    with folder.reading() as catalogue:
        failed = catalogue.failures()
        files = (file for file in found.files.items() if file[0] not in failed)
        return not all(catalogue.video_in(*f) or is_file_buried(catalogue.db, *f) for f in files)


def arrivals(look: Callable[[], FoundFiles], stop: threading.Event) -> Iterator[FoundFiles]:
    """Each batch of files that are new or changed, and that nothing is writing to any more.

    Whether a file has settled is judged by our own clock, since a recorder's may be wrong.
    """
    since_s: dict[tuple[Path, FileState], float] = {}
    done: set[tuple[Path, FileState]] = set()
    told: set[Path] = set()
    while not stop.is_set():
        began_s = time.monotonic()
        found, now_s = look(), time.monotonic()
        since_s = {file: since_s.get(file, now_s) for file in found.files.items()}
        settled = [file for file, at_s in since_s.items() if now_s - at_s >= SETTLE_S]
        ready = dict(file for file in settled if file not in done)
        failed = {path: why for path, why in found.failed.items() if path not in told}
        done, told = set(settled), set(found.failed)
        if ready or failed:
            yield FoundFiles(ready, failed)
        stop.wait(max(LOOK_EVERY_S, (now_s - began_s) / MAX_LOOKING_SHARE))
