"""`vidkg merge`: brings all that another library holds into this one.

Rows are copied with whatever columns they have, and every table has a rule in `_Merge.run`, so
nothing that a later version stores can be left behind unnoticed.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vidkg.errors import VidkgError
from vidkg.indexing.index import Index
from vidkg.indexing.views import same_scene, scenes_of
from vidkg.ingest.naming import camera_name
from vidkg.reasoning.checking import checked_program
from vidkg.reasoning.documents import Document, documents_of
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, Camera, Video
from vidkg.storage.files import file_sha256, replacing
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.tombstones import is_buried

Row = dict[str, Any]


@dataclass
class MergeReport:
    videos: list[Video] = field(default_factory=list)  # those that came, as the other has them
    already_here: int = 0
    removed_before: int = 0  # videos that were removed from this library, and stay out
    corrections: int = 0
    conflicts: list[str] = field(default_factory=list)  # one line each


def merge(folder: LibraryFolder, other: LibraryFolder) -> MergeReport:
    """All or nothing. The other library is only read."""
    if not other.exists():
        raise VidkgError(f"there is no library at {other.path}; name the folder of one")
    if folder.exists() and folder.path.samefile(other.path):
        raise VidkgError("a library cannot be merged into itself; name this one with --library")
    with other.reading() as catalogue:
        tables, their_videos = _read_tables(catalogue), catalogue.videos()
    folder.create()
    with folder.ingest_lock:  # or `check` would take the copied layers for leftovers
        with folder.reading() as catalogue:
            known = {video.id: video for video in catalogue.videos()}
            wanted = [v for v in their_videos if not is_buried(catalogue.db, "video", v.id)]
            cameras = match_cameras(folder, catalogue, other, their_videos, tables["camera_uids"])
        coming = [video for video in wanted if _is_wanted(video, known.get(video.id))]
        _copy_layers(other, folder, coming)
        index = Index(folder)
        index.refresh(with_graph=True)  # only an index that is up to date can refuse a new ontology
        with index.editing() as catalogue:
            report = _Merge(catalogue, tables, wanted, coming, cameras, other.path.name).run()
    return replace(report, removed_before=len(their_videos) - len(wanted))


def _read_tables(catalogue: Catalogue) -> dict[str, list[Row]]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return {
        name: [dict(row) for row in catalogue.db.execute(f"SELECT * FROM {_quoted(name)}")]
        for (name,) in catalogue.db.execute(query).fetchall()
    }


def _is_wanted(theirs: Video, ours: Video | None) -> bool:
    return ours is None or (ANALYSIS in theirs.layers and ANALYSIS not in ours.layers)


def _copy_layers(source: LibraryFolder, target: LibraryFolder, videos: Iterable[Video]) -> None:
    """Those that an interrupted merge has copied are not copied again."""
    target.layers_dir.mkdir(exist_ok=True)
    for video in videos:
        for layer in video.layers.values():
            original, copy = source.layer_file(layer), target.layer_file(layer)
            if copy.exists() and file_sha256(copy) == layer.sha256:
                continue
            if copy.parent != target.layers_dir or not _holds(original, layer.sha256):
                raise VidkgError(
                    f"the analysis of {video.name} in {source.path} is damaged; "
                    "run `vidkg check` on that library, then merge again"
                )
            with replacing(copy) as temporary:
                shutil.copyfile(original, temporary)


def _holds(file: Path, sha256: str) -> bool:
    return file.is_file() and file_sha256(file) == sha256


class _Merge:
    """Where the two disagree, this library's version stays, and the report says so."""

    def __init__(
        self,
        catalogue: Catalogue,
        tables: dict[str, list[Row]],
        their_videos: list[Video],
        coming: list[Video],
        same_cameras: Mapping[int, Camera],
        their_name: str,
    ) -> None:
        self._catalogue = catalogue
        self._tables = tables
        self._same_cameras = same_cameras
        self._their_name = their_name
        self._their_videos = their_videos
        self._coming = {video.id: video for video in coming}
        self._report = MergeReport(coming, already_here=len(their_videos) - len(coming))
        self._cameras: dict[int, Camera] = {}  # ours, by the id of theirs
        self._corrections: set[str] = set()  # the new ones
        held = (row for row in tables["anchors"] if not self._was_removed("video", row["video_id"]))
        self._anchored = {row["correction_id"] for row in held}
        self._models: set[str] = set()  # those that are now the same in both

    def run(self) -> MergeReport:
        rules: dict[str, Callable[[str, Row], object]] = {  # a table comes after those it names
            "library": lambda table, row: None,
            "changes": lambda table, row: None,
            "cameras": self._camera,
            "camera_aliases": self._alias,
            "camera_uids": self._of_camera,
            "camera_sources": self._of_camera,
            "tombstones": lambda table, row: None,  # each library's removals are its own
            "videos": self._video,
            "layers": self._layer,
            "files": self._file,
            "failures": self._failure,
            "ontologies": self._ontology,
            "pictures": lambda table, row: None,  # each comes with its drawing
            "drawings": self._drawing,
            "thresholds": self._threshold,
            "corrections": self._correction,
            "anchors": self._anchor,
            "models": self._model,
            "findings": self._finding,
        }
        if unknown := sorted(self._tables.keys() - rules.keys()):
            raise VidkgError(f"this vidkg cannot merge the table {unknown[0]!r}; upgrade vidkg")
        before = self._catalogue.ontologies()
        for table, rule in rules.items():
            for row in self._tables.get(table, ()):
                rule(table, row)
        for camera in self._catalogue.cameras():
            self._catalogue.save_camera(camera)  # the videos that came now go by its zone
        if (ontologies := self._catalogue.ontologies()) != before:
            _check_together(ontologies)
        self._compare_shared_videos()
        self._catalogue.mark_stale()  # corrections and findings may bear on any camera
        self._report.corrections = len(self._corrections)
        return self._report

    def _camera(self, table: str, row: Row) -> None:
        name, zone = row["name"], row["timezone"]
        ours = self._same_cameras.get(row["id"])
        if ours is None and not self._brings_something(row["id"]):
            return
        if ours is None:
            if self._catalogue.camera_once_named(name):
                name = self._catalogue.unused_camera_name(camera_name(f"{self._their_name}-{name}"))
                self._report.conflicts.append(
                    f"nothing shows that the camera {row['name']!r} there is the one here, so it "
                    f"comes as {name!r}; if they are one, join them with `vidkg camera merge`"
                )
            self._insert(table, row | {"id": None, "name": name})
        elif ours.timezone_assumed and not row["timezone_assumed"]:
            self._catalogue.save_camera(replace(ours, timezone=zone, timezone_assumed=False))
        elif ours.timezone != zone:
            fate = "take this one" if row["timezone_assumed"] else "keep their moments"
            self._report.conflicts.append(
                f"camera {ours.name!r} has the time zone {ours.timezone} here and {zone} there; "
                f"the videos from there {fate}"
            )
        self._cameras[row["id"]] = self._catalogue.camera(ours.name if ours else name)

    def _brings_something(self, camera_id: int) -> bool:
        """It does not if all its videos are here under another camera's name."""
        drawn = (*self._tables["drawings"], *self._tables["thresholds"])
        return any(video.camera.id == camera_id for video in self._coming.values()) or any(
            row["camera_id"] == camera_id for row in drawn
        )

    def _alias(self, table: str, row: Row) -> None:
        if row["camera_id"] in self._cameras and not self._catalogue.camera_once_named(row["name"]):
            self._insert(table, row)

    def _of_camera(self, table: str, row: Row) -> None:
        if row["camera_id"] in self._cameras:
            self._insert(table, row)

    def _file(self, table: str, row: Row) -> None:
        if not self._was_removed("video", row["video_id"]):
            self._insert(table, row)

    def _video(self, table: str, row: Row) -> None:
        if video := self._coming.get(row["id"]):
            theirs, ours = video.camera, self._cameras[row["camera_id"]]
            if theirs.timezone != ours.timezone and not theirs.timezone_assumed:
                row = row | {"timezone": video.timezone or theirs.timezone}
            if not self._insert(table, row):  # it is here, with no analysis
                self._catalogue.db.execute("UPDATE videos SET gaps = :gaps WHERE id = :id", row)

    def _layer(self, table: str, row: Row) -> None:
        if row["video_id"] in self._coming:
            self._insert(table, row)

    def _failure(self, table: str, row: Row) -> None:
        if self._held("files", row, "path") is None:
            self._insert(table, row)

    def _ontology(self, table: str, row: Row) -> None:
        new = Document(row["name"], row["ntriples"])
        held = documents_of(self._catalogue.ontologies())
        ours = next((o for o in held if o.name == new.name or (new.iri and o.iri == new.iri)), None)
        if ours is None:
            if not self._was_removed("ontology", new.name, new.ntriples):
                self._insert(table, row)
        elif Document.of(ours.name, new.triples) != Document.of(ours.name, ours.triples):
            self._kept(f"the ontology {ours.name!r}")

    def _drawing(self, table: str, row: Row) -> None:
        camera, shape = self._cameras[row["camera_id"]], json.loads(row["shape"])
        if any(self._was_removed("drawing", u, shape) for u in self._catalogue.camera_uids(camera)):
            return
        query = "SELECT * FROM drawings WHERE camera_id = ?"
        for ours in self._catalogue.db.execute(query, [camera.id]).fetchall():
            alike = (ours["kind"] == "calibration") == (row["kind"] == "calibration")
            if alike and ours["name"].casefold() == row["name"].casefold():
                if ours["shape"] != row["shape"]:
                    self._kept(f"the {ours['kind']} {ours['name']!r} of {camera.name!r}")
                return
        for picture in self._tables["pictures"]:
            if picture["id"] == row["picture_id"]:
                self._insert("pictures", picture)
        self._insert(table, row)

    def _threshold(self, table: str, row: Row) -> None:
        self._insert(table, row)
        if self._held(table, row, "camera_id", "name")["value"] != row["value"]:
            self._kept(f"the threshold {row['name']} of {self._cameras[row['camera_id']].name!r}")

    def _correction(self, table: str, row: Row) -> None:
        is_wanted = row["id"] in self._anchored and not self._was_removed("correction", row["id"])
        if is_wanted and self._insert(table, row):
            self._corrections.add(row["id"])

    def _anchor(self, table: str, row: Row) -> None:
        is_new = row["correction_id"] in self._corrections
        if is_new and not self._was_removed("video", row["video_id"]):
            self._insert(table, row)

    def _model(self, table: str, row: Row) -> None:
        if self._was_removed("model", row["stamp"]) and not self._held(table, row, "name"):
            return
        self._insert(table, row)
        if self._held(table, row, "name")["stamp"] == row["stamp"]:
            self._models.add(row["name"])
        else:
            self._kept(f"the learned model {row['name']!r}")

    def _finding(self, table: str, row: Row) -> None:
        if row["model"] in self._models and not self._was_removed("video", row["video_id"]):
            self._insert(table, row)

    def _compare_shared_videos(self) -> None:
        ours_by_id = {video.id: video for video in self._catalogue.videos()}
        for theirs in self._their_videos:
            ours = ours_by_id.get(theirs.id)
            if ours and theirs.id not in self._coming:
                if ours.camera != self._cameras.get(theirs.camera.id):
                    self._kept(f"the camera of {ours.name}")
                if ours.started_at != theirs.started_at:
                    self._kept(f"the recording time of {ours.name}")

    def _was_removed(self, kind: str, *identity: object) -> bool:
        return is_buried(self._catalogue.db, kind, *identity)

    def _kept(self, what: str) -> None:
        self._report.conflicts.append(f"{what} differs there; this library's was kept")

    def _insert(self, table: str, row: Row) -> bool:
        """False if a row with its key is here."""
        columns, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        return self._catalogue.db.execute(statement, [*self._ours(row).values()]).rowcount > 0

    def _held(self, table: str, row: Row, *key: str) -> Any:
        query = f"SELECT * FROM {table} WHERE {' AND '.join(f'{name} = :{name}' for name in key)}"
        return self._catalogue.db.execute(query, self._ours(row)).fetchone()

    def _ours(self, row: Row) -> Row:
        """Camera ids are the only ones that differ between libraries."""
        return (
            row | {"camera_id": self._cameras[row["camera_id"]].id} if "camera_id" in row else row
        )


def _check_together(ontologies: dict[str, str]) -> None:
    try:
        checked_program(documents_of(ontologies), None)
    except VidkgError as error:
        raise VidkgError(f"the two libraries' ontologies cannot be joined: {error}") from None


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def match_cameras(
    folder: LibraryFolder,
    catalogue: Catalogue,
    other: LibraryFolder,
    their_videos: Sequence[Video],
    their_uids: Iterable[Mapping[str, Any]],
) -> dict[int, Camera]:
    """Returns our cameras by the ids of theirs.

    Two are one if they have been before, or if they share a name and a video or a scene.
    """
    cameras = catalogue.cameras()
    by_uid = {uid: camera for camera in cameras for uid in catalogue.camera_uids(camera)}
    same = {row["camera_id"]: by_uid[row["uid"]] for row in their_uids if row["uid"] in by_uid}
    by_camera = defaultdict(list)
    for video in their_videos:
        by_camera[video.camera].append(video)
    for theirs, videos in by_camera.items():
        if theirs.id not in same and (ours := catalogue.camera_once_named(theirs.name)):
            own = catalogue.videos(ours)
            shares_video = not {video.id for video in own}.isdisjoint(video.id for video in videos)
            if shares_video or same_scene(scenes_of(folder, own), scenes_of(other, videos)):
                same[theirs.id] = ours
    return same
