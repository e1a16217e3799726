"""Which camera a new video belongs to, when the user has not said.

Its path suggests one. Its pictures have the last word: two scenes at one moment are two cameras,
however alike their names, and two files of one scene and one moment are one camera.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vidkg.core.times import Interval
from vidkg.indexing.overlaps import Dated
from vidkg.indexing.simultaneous import Likeness, compare, share_much
from vidkg.indexing.stored import Stored
from vidkg.indexing.views import same_scene, scenes_of
from vidkg.ingest.naming import PathSource, camera_name, source_of
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, Video
from vidkg.storage.folder import LibraryFolder

OVERLAPS_COMPARED = 3  # of one camera's files


class CameraNames:
    """Names cameras by their paths alone, for the files of one ingest."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = paths
        self._suggested: dict[PathSource, str] = {}

    def suggested(self, path: Path, catalogue: Catalogue | None) -> str:
        """A folder names its camera, unless the files in it name several devices."""
        source = source_of(path)
        if source not in self._suggested:
            known = cameras_of(catalogue, source) if catalogue else []
            is_shared = source.is_shared_folder or len(self._devices[source[:2]]) > 1
            if is_shared or (catalogue and not known and _holds_another_device(catalogue, source)):
                name = source.name
            else:
                name = source.place
            self._suggested[source] = known[0].name if known else name
        return self._suggested[source]

    @cached_property
    def _devices(self) -> defaultdict[tuple[Path, str], set[str]]:
        devices = defaultdict(set)
        for folder, place, name in map(source_of, self._paths):
            devices[folder, place].add(name)
        return devices


def cameras_of(catalogue: Catalogue, source: PathSource) -> list[Camera]:
    """Returns the cameras that this source's files have gone to, the earliest first."""
    query = "SELECT camera_id FROM camera_sources WHERE name = ? AND folder = ? ORDER BY rowid"
    ids = [key for (key,) in catalogue.db.execute(query, [source.name, os.fsencode(source.folder)])]
    if ids:
        return [camera for key in ids for camera in catalogue.cameras() if camera.id == key]
    # Format 1 noted no sources, and named every camera after its folder.
    camera = catalogue.camera_once_named(source.place)
    return [camera] if camera and source in map(source_of, _paths_of(catalogue, camera)) else []


def _holds_another_device(catalogue: Catalogue, source: PathSource) -> bool:
    camera = catalogue.camera_once_named(source.place)
    others = map(source_of, _paths_of(catalogue, camera)) if camera else ()
    return any(each.folder == source.folder and each.name != source.name for each in others)


def _paths_of(catalogue: Catalogue, camera: Camera) -> Iterable[Path]:
    rows = catalogue.db.execute("SELECT path FROM videos WHERE camera_id = ?", [camera.id])
    return (Path(os.fsdecode(path)) for (path,) in rows.fetchall())


class CameraChoice(NamedTuple):
    name: str
    is_copy: bool = False  # of that camera's footage, which says nothing of the files beside it
    namesakes: Sequence[Camera] = ()  # at other sites


def choose_camera(
    folder: LibraryFolder, catalogue: Catalogue, video: Video, name: str
) -> CameraChoice:
    """Chooses the camera of an analysed video, given the name that its path suggests."""
    source = source_of(video.path)
    own = cameras_of(catalogue, source)
    namesakes = [each for each in _namesakes(catalogue, name) if each not in own]
    start = video.start_posix
    during = catalogue.videos_during(Interval(start, start + video.duration_s)) if start else []
    during = [each for each in during if each.id != video.id and _is_simultaneous(video, each)]

    def likeness(camera: Camera) -> set[Likeness]:
        others = [each for each in during if each.camera == camera][:OVERLAPS_COMPARED]
        with closing(Stored(folder, [video, *others])) as stored:
            return {compare(stored, Dated.of(video), Dated.of(each)) for each in others}

    def shows_scene(camera: Camera) -> bool | None:
        return same_scene(scenes_of(folder, [video]), scenes_of(folder, catalogue.videos(camera)))

    if possible := [each for each in own if likeness(each) != {Likeness.OTHER_SCENE}]:
        showing = (each for each in possible if len(possible) > 1 and shows_scene(each))
        return CameraChoice(next(showing, possible[0]).name)
    for camera in dict.fromkeys(each.camera for each in during):
        if Likeness.SAME_FOOTAGE in likeness(camera):
            return CameraChoice(camera.name, is_copy=camera not in namesakes)
    for camera in namesakes:
        if likeness(camera) != {Likeness.OTHER_SCENE} and shows_scene(camera) is not False:
            return CameraChoice(camera.name)
    if own or not namesakes:
        return CameraChoice(catalogue.unused_camera_name(name))
    name = _with_site(source.folder, name, {_folder_of(catalogue, each) for each in namesakes})
    return CameraChoice(catalogue.unused_camera_name(name), namesakes=namesakes)


def name_by_site(catalogue: Catalogue, camera: Camera, beside: Video) -> None:
    """Renames cam1 to north-cam1, now that there is a south-cam1."""
    folder, other = _folder_of(catalogue, camera), source_of(beside.path).folder
    if (name := _with_site(folder, camera.name, {other})) != camera.name:
        catalogue.rename_camera(camera, catalogue.unused_camera_name(name))


def note_source(catalogue: Catalogue, video: Video) -> None:
    """Sends later files from this video's source to its camera."""
    source = source_of(video.path)
    row = source.name, os.fsencode(source.folder), video.camera.id
    catalogue.db.execute("INSERT OR IGNORE INTO camera_sources VALUES (?, ?, ?)", row)


def _namesakes(catalogue: Catalogue, name: str) -> list[Camera]:
    query = "SELECT camera_id FROM camera_sources WHERE name = ?"
    ids = {key for (key,) in catalogue.db.execute(query, [name])}
    named = catalogue.camera_once_named(name)
    return [each for each in catalogue.cameras() if each.id in ids or each == named]


def _folder_of(catalogue: Catalogue, camera: Camera) -> Path:
    return next((source_of(path).folder for path in _paths_of(catalogue, camera)), Path())


def _with_site(folder: Path, name: str, others: set[Path]) -> str:
    """Puts first the nearest folder that the namesakes do not lie in: south-cam1."""
    common = {name, *(part for other in others for part in other.parts)}
    site = next((part for part in folder.parts[:0:-1] if part not in common), None)
    return camera_name(f"{site}-{name}") if site else name


def _is_simultaneous(one: Video, other: Video) -> bool:
    """In the hour that a clock change repeats, one camera does record each time twice."""
    is_doubtful = one.in_repeated_hour or other.in_repeated_hour
    return not is_doubtful and share_much(Dated.of(one), Dated.of(other))
