"""What an ingest would do. It changes nothing and loads no model."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from vidkg.errors import UnreadableVideo
from vidkg.ingest.cameras import CameraNames
from vidkg.ingest.cataloguing import still_holds, video_id_of
from vidkg.ingest.finding import FoundFiles
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.placing import place
from vidkg.ingest.recipe import Recipes
from vidkg.media import probe
from vidkg.models.runtime import core_count
from vidkg.storage.entries import Camera, TimeSource, Video
from vidkg.storage.files import FileState, file_sha256
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.tombstones import is_buried, is_file_buried

# Rough core-seconds for a second of busy footage. Quiet footage costs several times less.
BUSY_COST = {"fast": 0.27, "standard": 0.33, "thorough": 0.44}


@dataclass(frozen=True)
class PlannedFile:
    path: Path
    problem: str | None = None  # why it cannot be indexed
    camera: Camera | None = None
    started_at: datetime | None = None
    time_source: TimeSource | None = None
    duration_s: float | None = None
    already_indexed: bool = False
    expected_s: float = 0.0  # on this machine, if the footage is busy


def plan(folder: LibraryFolder, found: FoundFiles, options: IngestOptions) -> Iterator[PlannedFile]:
    for path, message in found.failed.items():
        yield PlannedFile(path, message)
    recipes, names = Recipes(folder, options), CameraNames(found.files)
    for path, state in found.files.items():
        try:
            known, is_removed = _known(folder, path, state)
            if not is_removed or path in found.named:
                yield from _plan_file(folder, path, known, options, recipes, names)
        except UnreadableVideo as error:
            yield PlannedFile(path, str(error))


def _known(folder: LibraryFolder, path: Path, state: FileState) -> tuple[Video | None, bool]:
    """The video that the library has of the file, and whether it was removed."""
    if not folder.exists():
        return None, False
    with folder.reading() as catalogue:
        known = catalogue.video_in(path, state)
        if known or not catalogue.has_video_of_size(state.size_bytes):
            return known, is_file_buried(catalogue.db, path, state)
    video_id = video_id_of(file_sha256(path))
    with folder.reading() as catalogue:
        return catalogue.video_by_id(video_id), is_buried(catalogue.db, "video", video_id)


def _plan_file(
    folder: LibraryFolder,
    path: Path,
    known: Video | None,
    options: IngestOptions,
    recipes: Recipes,
    names: CameraNames,
) -> Iterator[PlannedFile]:
    recipe, done = recipes.for_video(known), bool(known and recipes.is_current(known))
    if known and known.overrides == dict(recipe.overrides):
        duration_s, created_at = known.duration_s, None
    else:
        info = probe(path, **dict(recipe.overrides))
        duration_s, created_at = info.duration_s, info.created_at
    with folder.reading() if folder.exists() else nullcontext() as catalogue:
        timed_by = known.path if known and catalogue and still_holds(catalogue, known) else path
        camera = "" if known else names.suggested(path, catalogue)
        placed = place(timed_by, created_at, known, options, catalogue, camera)
    expected_s = 0.0 if done else duration_s * BUSY_COST[recipe.settings.effort] / core_count()
    if known or placed.time_source == "container" or not placed.is_before(options.since):
        where = placed.camera, placed.started_at, placed.time_source
        yield PlannedFile(path, None, *where, duration_s, done, expected_s)
