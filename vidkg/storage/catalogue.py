"""The SQLite catalogue: which videos and cameras a library holds."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import datetime
from difflib import get_close_matches
from itertools import chain, count
from pathlib import Path
from typing import Any

from vidkg.core.times import ALWAYS, Gap, Interval
from vidkg.errors import VidkgError
from vidkg.storage import tombstones
from vidkg.storage.corrections import by_video, read_corrections
from vidkg.storage.entries import Camera, Layer, Video, VideoName
from vidkg.storage.files import PRIVATE_FILE, FileState, absolute, printable, replacing, token

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"VDKG")
BUSY_TIMEOUT_S = 120.0
MAX_NAME_LENGTH = 200
MIN_ID_PREFIX = 6

_FORMATS = Path(__file__).with_name("formats")


def create_catalogue(path: Path) -> None:
    with replacing(path) as temporary, closing(sqlite3.connect(temporary)) as db:
        temporary.chmod(PRIVATE_FILE)
        db.executescript(
            f"BEGIN; PRAGMA application_id = {APPLICATION_ID}; {_migration_from(0)}"
            f"UPDATE library SET revision = '{token()}', uid = '{token()}'; COMMIT;"
        )


def _migration_from(format: int) -> str:
    files = (_FORMATS / f"{number}.sql" for number in range(format + 1, FORMAT + 1))
    scripts = "".join(file.read_text(encoding="utf-8") for file in files)
    return f"{scripts} PRAGMA user_version = {FORMAT};"


class Catalogue:
    """One connection. `LibraryFolder` hands it out, inside a transaction."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None)
        try:
            self.format = self._checked_format(path)
        except BaseException:
            self.db.close()
            raise
        self._configure()

    def _configure(self) -> None:
        self.db.row_factory = sqlite3.Row
        self.db.executescript(  # a spill would lock readers out until the commit
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF;"
        )

    def migrate(self) -> None:
        """Brings an older format up to date, in one transaction."""
        self.db.executescript(f"BEGIN IMMEDIATE; {_migration_from(self.format)}")
        for camera in self.cameras():
            self._update_starts(camera)
        self.db.execute("COMMIT")

    def migrate_in_memory(self) -> None:
        """Goes on with a migrated copy, so that reading leaves an older library as it is."""
        with closing(self.db) as stored:
            self.db = sqlite3.connect(":memory:", isolation_level=None)
            stored.backup(self.db)
        self._configure()
        (self.format,) = self.db.execute("PRAGMA user_version").fetchone()
        self.migrate()

    def _checked_format(self, path: Path) -> int:
        try:
            (application,) = self.db.execute("PRAGMA application_id").fetchone()
            (version,) = self.db.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise VidkgError(f"{path} cannot be read ({error}); restore it from a backup") from None
        if application != APPLICATION_ID:
            raise VidkgError(f"{path} is not a vidkg catalogue; choose another --library")
        if version > FORMAT:
            raise VidkgError(
                f"the library at {path.parent} has format {version}, and this vidkg reads up to "
                f"{FORMAT}; upgrade vidkg"
            )
        return int(version)

    def uid(self) -> str:
        return str(self.db.execute("SELECT uid FROM library").fetchone()[0])

    # What the index compares to learn that it is out of date

    def revision(self) -> str:
        return str(self.db.execute("SELECT revision FROM library").fetchone()[0])

    def last_removal(self) -> str:
        return str(self.db.execute("SELECT last_removal FROM library").fetchone()[0])

    def mark_stale(self, camera: Camera | None = None, time: Interval = ALWAYS) -> None:
        """Has the index look again at this POSIX time of a camera, or at all cameras."""
        self._revise()
        self.db.execute(
            "INSERT INTO changes SELECT id, ?, ? FROM cameras WHERE id = coalesce(?, id) "
            "ON CONFLICT (camera_id) DO UPDATE SET "
            "start_posix = min(start_posix, excluded.start_posix), "
            "end_posix = max(end_posix, excluded.end_posix)",
            [*time, camera and camera.id],
        )

    def take_changes(self, since: str) -> dict[int, Interval] | None:
        """The stale time by camera id, unless it is not known for that revision. It is cleared."""
        (indexed,) = self.db.execute("SELECT indexed FROM library").fetchone()
        rows = self.db.execute("SELECT * FROM changes").fetchall()
        self.db.execute("DELETE FROM changes WHERE TRUE")
        self.db.execute("UPDATE library SET indexed = revision WHERE indexed != revision")
        return {key: Interval(*time) for key, *time in rows} if since == indexed else None

    def _revise(self) -> None:
        self.db.execute("UPDATE library SET revision = ?", [token()])

    # Cameras

    def cameras(self) -> list[Camera]:
        rows = self.db.execute("SELECT * FROM cameras ORDER BY name")
        return [
            Camera(key, name, zone, bool(assumed), offset_s)
            for key, name, zone, assumed, _, offset_s in rows
        ]

    def camera(self, name: str) -> Camera:
        cameras = {camera.name: camera for camera in self.cameras()}
        alike = [other for other in cameras if other.casefold() == name.casefold()]
        if name in cameras or len(alike) == 1:
            return cameras.get(name) or cameras[alike[0]]
        raise VidkgError(f"no camera is named {name!r}; {_hint(name, [*cameras], 'camera list')}")

    def camera_once_named(self, name: str) -> Camera | None:
        """The camera that has this name, or had it before it was renamed."""
        row = self.db.execute(
            "SELECT id FROM cameras WHERE name = :name "
            "UNION ALL SELECT camera_id FROM camera_aliases WHERE name = :name",
            {"name": name},
        ).fetchone()
        return next((camera for camera in self.cameras() if row and camera.id == row[0]), None)

    def save_camera(self, camera: Camera) -> Camera:
        """Adds or updates the camera of that name, and gives it back with its id."""
        is_new = all(other.name != camera.name for other in self.cameras())
        self.db.execute(
            "INSERT INTO cameras "
            "VALUES (NULL, :name, :timezone, :timezone_assumed, '', :clock_offset_s) "
            "ON CONFLICT (name) DO UPDATE SET timezone = :timezone, "
            "timezone_assumed = :timezone_assumed, clock_offset_s = :clock_offset_s",
            vars(camera),
        )
        camera = self.camera(camera.name)
        if is_new:
            self.db.execute("INSERT INTO camera_uids VALUES (?, ?)", [token(), camera.id])
        self._update_starts(camera)
        self.mark_stale(camera)
        return camera

    def _update_starts(self, camera: Camera) -> None:
        starts = [(video.start_posix, video.id) for video in self.videos(camera)]
        self.db.executemany("UPDATE videos SET start_posix = ? WHERE id = ?", starts)

    def camera_uids(self, camera: Camera) -> list[str]:
        """Its own first, then those of the cameras that were merged into it."""
        query = "SELECT uid FROM camera_uids WHERE camera_id = ? ORDER BY rowid"
        return [uid for (uid,) in self.db.execute(query, [camera.id])]

    def unused_camera_name(self, name: str) -> str:
        """The name itself or, if a camera has or once had it, with a number."""
        numbered = (f"{name}-{number}" for number in count(2))
        return next(n for n in chain([name], numbered) if not self.camera_once_named(n))

    def rename_camera(self, camera: Camera, name: str) -> None:
        name = checked_name(name)
        if any(other.name == name and other != camera for other in self.cameras()):
            raise VidkgError(f"a camera is already named {name!r}; choose another name")
        self.db.execute("REPLACE INTO camera_aliases VALUES (?, ?)", [camera.name, camera.id])
        self.db.execute("DELETE FROM camera_aliases WHERE name = ?", [name])
        self.db.execute("UPDATE cameras SET name = ? WHERE id = ?", [name, camera.id])
        self.mark_stale(camera)

    def pass_names(self, camera: Camera, heir: Camera) -> None:
        """New files that would have gone to one camera go to the other, once the first is gone."""
        self.db.execute("REPLACE INTO camera_aliases VALUES (?, ?)", [camera.name, heir.id])
        for table in ("camera_aliases", "camera_uids", "camera_sources"):
            query = f"UPDATE OR IGNORE {table} SET camera_id = ? WHERE camera_id = ?"
            self.db.execute(query, [heir.id, camera.id])

    def leave(self, camera: Camera, time: Interval = ALWAYS) -> None:
        self.mark_stale(camera, time)
        with suppress(sqlite3.IntegrityError):  # it stays while a video or a zone refers to it
            self.db.execute("DELETE FROM cameras WHERE id = ?", [camera.id])

    # Videos

    def videos(self, camera: Camera | None = None) -> list[Video]:
        """By camera, then in order of recording; those of unknown time come last, by name."""
        videos = self._videos("camera_id = ?", camera.id) if camera else self._videos("?", True)
        return sorted(videos, key=_recording_order)

    def video_by_id(self, video_id: str) -> Video | None:
        return next(iter(self._videos("id = ?", video_id)), None)

    def videos_by_id(self, video_ids: Iterable[str]) -> list[Video]:
        return [video for key in video_ids for video in self._videos("id = ?", key)]

    def videos_from(self, camera: Camera, time: Interval) -> list[Video]:
        """Returns a camera's videos that start within this POSIX time, and the next ones."""
        if time == ALWAYS:
            return self.videos(camera)
        later = "SELECT min(start_posix) FROM videos WHERE camera_id = ?1 AND start_posix > ?3"
        chosen = f"camera_id = ?1 AND start_posix BETWEEN ?2 AND coalesce(({later}), ?3)"
        return sorted(self._videos(chosen, camera.id, *time), key=_recording_order)

    def video_before(self, video: Video) -> Video | None:
        """Returns the last of its camera's videos that start earlier."""
        earlier = "SELECT id FROM videos WHERE camera_id = ? AND start_posix < ?"
        last = f"id = ({earlier} ORDER BY start_posix DESC, name DESC, id DESC LIMIT 1)"
        return next(iter(self._videos(last, video.camera.id, video.start_posix)), None)

    def videos_during(self, time: Interval, camera: Camera | None = None) -> list[Video]:
        """Those, of any camera or of one, that were recorded during some of this POSIX time."""
        longest = "(SELECT max(duration_s) FROM videos)"  # bounds the search of the index
        overlaps = f"start_posix BETWEEN ?1 - {longest} AND ?2 AND start_posix + duration_s > ?1"
        own = "+camera_id = coalesce(?3, camera_id)"
        found = self._videos(f"{overlaps} AND {own}", *time, camera and camera.id)
        return sorted(found, key=_recording_order)

    def has_video_of_size(self, size_bytes: int) -> bool:
        query = "SELECT 1 FROM videos WHERE size_bytes = ?"
        return self.db.execute(query, [size_bytes]).fetchone() is not None

    def video(self, reference: VideoName) -> Video:
        """The video with this path, file name, id (or its beginning) or IRI."""
        reference = reference.id if isinstance(reference, Video) else reference
        text, path = printable(reference), os.fsencode(absolute(reference))
        prefix = text.rpartition("/")[2] if "://" in text else text
        found = (
            self._videos("id IN (SELECT video_id FROM files WHERE path = ?)", path)
            or self._videos("path = ?", path)
            or self._videos("name = ?", text)
            or (self._videos("instr(id, ?) = 1", prefix) if len(prefix) >= MIN_ID_PREFIX else [])
        )
        if len(found) > 1:
            choices = ", ".join(f"{video.id} ({video.camera.name})" for video in found[:5])
            raise VidkgError(f"{len(found)} videos match {text!r}; use a path or an id: {choices}")
        if not found:
            names = [name for (name,) in self.db.execute("SELECT name FROM videos")]
            hint = _hint(Path(text).name, names, "videos")
            raise VidkgError(f"the library has no video {text!r}; {hint}")
        return found[0]

    def put_video(self, video: Video) -> None:
        """Adds or updates it, with exactly the layers that it names."""
        before = self.video_by_id(video.id)
        row = {name: value for name, value in vars(video).items() if name not in _JOINED} | {
            "path": os.fsencode(video.path),
            "camera_id": video.camera.id,
            "clock": video.clock and video.clock.isoformat(),
            "gaps": json.dumps(video.gaps),
            "start_posix": video.start_posix,
        }
        self.db.execute(
            f"INSERT INTO videos ({', '.join(row)}) VALUES (:{', :'.join(row)}) ON CONFLICT (id) "
            f"DO UPDATE SET {', '.join(f'{name} = :{name}' for name in row if name != 'id')}",
            row,
        )
        tombstones.restore_video(self.db, video.id)
        self.db.execute("DELETE FROM layers WHERE video_id = ?", [video.id])
        for layer in video.layers.values():
            details = json.dumps(layer.settings), json.dumps(layer.provenance)
            self.db.execute(
                "INSERT INTO layers VALUES (?, ?, ?, ?, ?, ?)",
                [video.id, layer.stage, layer.key, *details, layer.sha256],
            )
        self.mark_stale(video.camera, video.recorded)
        if before:
            self.leave(before.camera, before.recorded)

    def remove_video(self, video: Video, keep_camera: bool = False) -> None:
        """Removes it for good: only `put_video` brings it back."""
        tombstones.bury_video(self.db, video.id)
        self.db.execute("UPDATE library SET last_removal = ?", [token()])
        self._delete_video(video, keep_camera)

    def _delete_video(self, video: Video, keep_camera: bool = False) -> None:
        self.db.execute("DELETE FROM videos WHERE id = ?", [video.id])
        (self.mark_stale if keep_camera else self.leave)(video.camera, video.recorded)

    def supersede(self, video: Video, by: Video) -> None:
        """Removes a video, and hands what people said about it to its longer version."""
        for table in ("anchors", "drawings"):
            query = f"UPDATE {table} SET video_id = ? WHERE video_id = ?"
            self.db.execute(query, [by.id, video.id])
        self._delete_video(video)

    def _videos(self, condition: str, *values: object) -> list[Video]:
        rows = self.db.execute(f"SELECT * FROM videos WHERE {condition}", values).fetchall()
        if not rows:
            return []
        cameras = {camera.id: camera for camera in self.cameras()}
        layers: defaultdict[str, dict[str, Layer]] = defaultdict(dict)
        chosen = f"video_id IN (SELECT id FROM videos WHERE {condition})"
        for row in self.db.execute(f"SELECT * FROM layers WHERE {chosen}", values):
            details = {name: json.loads(row[name]) for name in ("settings", "provenance")}
            layers[row["video_id"]][row["stage"]] = Layer(**dict(row) | details)
        corrections = by_video(read_corrections(self.db, chosen, *values))
        corrected = ({**row, "corrections": corrections.get(row["id"], ())} for row in rows)
        return [_video(row, cameras[row["camera_id"]], layers[row["id"]]) for row in corrected]

    # The user's ontologies

    def ontologies(self) -> dict[str, str]:
        """N-Triples by name."""
        return dict(map(tuple, self.db.execute("SELECT * FROM ontologies ORDER BY name")))

    def put_ontology(self, name: str, ntriples: str) -> None:
        self.db.execute("REPLACE INTO ontologies VALUES (?, ?)", [name, ntriples])
        self._revise()

    def delete_ontology(self, name: str) -> None:
        tombstones.bury(self.db, "ontology", name, self.ontologies().get(name))
        self.db.execute("DELETE FROM ontologies WHERE name = ?", [name])
        self._revise()

    # Source files

    def video_in(self, path: Path, state: FileState) -> Video | None:
        """The video that this file is known to hold, if the file has not changed since."""
        row = self.db.execute(
            "SELECT video_id FROM files WHERE path = ? AND size_bytes = ? AND modified_ns = ?",
            [os.fsencode(path), *state],
        ).fetchone()
        return row and self.video_by_id(row[0])

    def video_last_in(self, path: Path) -> Video | None:
        """What the file held when it was last read."""
        chosen = "id = (SELECT video_id FROM files WHERE path = ?)"
        return next(iter(self._videos(chosen, os.fsencode(path))), None)

    def first_written_s(self, video: Video) -> float:
        """The POSIX time at which the oldest of its files was last modified; else infinity."""
        query = "SELECT coalesce(min(modified_ns) / 1e9, 9e999) FROM files WHERE video_id = ?"
        return float(self.db.execute(query, [video.id]).fetchone()[0])

    def put_file(self, path: Path, state: FileState, video_id: str) -> None:
        row = os.fsencode(path), *state, video_id
        self.db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", row)
        self.delete_failure(path)

    def put_failure(self, path: Path, message: str) -> None:
        row = os.fsencode(path), printable(message)
        self.db.execute("REPLACE INTO failures VALUES (?, ?)", row)

    def delete_failure(self, path: Path) -> None:
        self.db.execute("DELETE FROM failures WHERE path = ?", [os.fsencode(path)])

    def failures(self) -> dict[Path, str]:
        rows = self.db.execute("SELECT path, message FROM failures ORDER BY path")
        return {Path(os.fsdecode(path)): message for path, message in rows}


_JOINED = ("camera", "layers", "corrections")  # fields of a Video that come from other tables


def checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise VidkgError(
            f"{name[:40]!r} cannot be a name; use 1 to {MAX_NAME_LENGTH} printable characters"
        )
    return name


def _video(row: dict[str, Any], camera: Camera, layers: dict[str, Layer]) -> Video:
    del row["camera_id"], row["start_posix"]
    row |= {
        "path": Path(os.fsdecode(row["path"])),
        "times_estimated": bool(row["times_estimated"]),
        "second_pass": bool(row["second_pass"]),
        "clock": row["clock"] and datetime.fromisoformat(row["clock"]),
        "gaps": tuple(Gap(*gap) for gap in json.loads(row["gaps"])),
    }
    return Video(**row, camera=camera, layers=layers)


def _recording_order(video: Video) -> tuple[str, float, str, str]:
    start = video.start_posix
    return video.camera.name, float("inf") if start is None else start, video.name, video.id


def _hint(name: str, known: list[str], listing: str) -> str:
    close = get_close_matches(name, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"`vidkg {listing}` lists them"
