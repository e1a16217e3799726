"""Verifying a library's truth, and deleting what the catalogue does not name."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from vidkg.core.times import Gap
from vidkg.errors import VidkgError
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, Layer, Video
from vidkg.storage.files import file_sha256
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.tombstones import is_buried

LOST = "its stored analysis was damaged; ingest it again"


@dataclass
class CheckReport:
    videos: int = 0
    lost: list[Video] = field(default_factory=list)  # unanalysed until they are ingested again
    absent: list[Video] = field(default_factory=list)  # their source files are not where they were
    deleted: list[Path] = field(default_factory=list)  # left behind by interrupted runs


def verify_catalogue(folder: LibraryFolder) -> None:
    try:
        with folder.reading() as catalogue:
            (verdict,) = catalogue.db.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        cause = " ".join(verdict.split())
        raise VidkgError(f"{folder.catalogue_file} is damaged ({cause}); restore it from a backup")


def damaged_layers(folder: LibraryFolder, videos: Iterable[Video]) -> Iterator[Layer]:
    for layer in (layer for video in videos for layer in video.layers.values()):
        file = folder.layer_file(layer)
        if not file.exists() or file_sha256(file) != layer.sha256:
            yield layer


def forget_layer(folder: LibraryFolder, catalogue: Catalogue, layer: Layer) -> None:
    """The video stays, with its camera and time. Without an analysis it is one long gap."""
    video = catalogue.video_by_id(layer.video_id)
    if video is None or video.layers.get(layer.stage) != layer:
        return
    if layer.stage == ANALYSIS:
        video = replace(video, gaps=(Gap(0.0, video.duration_s, LOST),))
    others = {stage: each for stage, each in video.layers.items() if stage != layer.stage}
    catalogue.put_video(replace(video, layers=others))
    folder.layer_file(layer).unlink(missing_ok=True)


def delete_files_of(folder: LibraryFolder, video_ids: set[str]) -> None:
    homes = folder.layers_dir, folder.work_dir, folder.features_dir
    for path in (path for home in homes for path in home.glob("*")):
        if _video_id(path) in video_ids:
            _delete(path)


def delete_leftovers(folder: LibraryFolder) -> list[Path]:
    """Deletes half-written files, and those of videos that the library does not hold.

    The finished spans of a video that has yet to come stay, to be resumed from.
    """
    with folder.ingest_lock.acquire(blocking=False), folder.writing() as catalogue:
        held = {video.id: video for video in catalogue.videos()}
        layers = (layer for video in held.values() for layer in video.layers.values())
        named = set(map(folder.layer_file, layers))
        leftovers = [path for path in folder.layers_dir.glob("*.sqlar") if path not in named]
        leftovers += [*folder.layers_dir.glob(".*.tmp"), *folder.work_dir.glob("*/.*.tmp")]
        leftovers += set(folder.work_dir.glob("*")) & set(map(folder.spans_dir, named))
        work, features = folder.work_dir.glob("*"), folder.features_dir.glob(f"{'?' * 16}.sqlite*")
        leftovers += [path for path in work if is_buried(catalogue.db, "video", _video_id(path))]
        leftovers += [path for path in features if _video_id(path) not in held]
        for path in leftovers:
            _delete(path)
        for path in catalogue.failures():
            # An empty folder may be where an unplugged disk belongs.
            if not path.exists() and next(path.parent.glob("*"), None):
                catalogue.delete_failure(path)
    return leftovers


def _video_id(path: Path) -> str:
    return path.name.partition(".")[0]


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
