"""What users set up on a camera: lines, zones, calibrations and thresholds, as plain values."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from vidkg.errors import VidkgError
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera
from vidkg.storage.files import fingerprint
from vidkg.storage.tombstones import bury

Kind = Literal["line", "zone", "calibration"]


@dataclass(frozen=True)
class Drawing:
    """A shape, with the picture that it was drawn on, by which it is found in other views."""

    kind: Kind
    name: str
    shape: Mapping[str, Any]
    video_id: str
    picture_id: str | None


def drawings_of(catalogue: Catalogue, camera: Camera) -> list[Drawing]:
    query = "SELECT kind, name, shape, video_id, picture_id FROM drawings WHERE camera_id = ?"
    rows = catalogue.db.execute(f"{query} ORDER BY kind, name", [camera.id])
    return [Drawing(**dict(row) | {"shape": json.loads(row["shape"])}) for row in rows]


def named(known: Sequence[Drawing], name: str, kind: str) -> Drawing:
    """By its exact name or, if that is unambiguous, in another letter case."""
    name = name.strip()
    alike = [each for each in known if each.name.casefold() == name.casefold()]
    exact = [each for each in alike if each.name == name]
    if exact or len(alike) == 1:
        return (exact or alike)[0]
    names = ", ".join(sorted({each.name for each in known})[:12])
    cure = f"choose from {names}" if known else f"add one with `vidkg {kind.split()[0]} add`"
    raise VidkgError(f"there is no {kind} named {name!r}; {cure}")


def pictures_of(catalogue: Catalogue, camera: Camera) -> dict[str, bytes]:
    query = (
        "SELECT * FROM pictures WHERE id IN (SELECT picture_id FROM drawings WHERE camera_id = ?)"
    )
    return dict(map(tuple, catalogue.db.execute(query, [camera.id])))


def put_picture(catalogue: Catalogue, jpeg: bytes) -> str:
    picture_id = fingerprint(jpeg.hex())
    catalogue.db.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", [picture_id, jpeg])
    return picture_id


def put_drawing(catalogue: Catalogue, camera: Camera, drawing: Drawing) -> None:
    catalogue.db.execute(
        "REPLACE INTO drawings VALUES (:camera_id, :kind, :name, :shape, :video_id, :picture_id)",
        vars(drawing) | {"camera_id": camera.id, "shape": json.dumps(drawing.shape)},
    )
    _tidy(catalogue, camera)


def delete_drawing(catalogue: Catalogue, camera: Camera, drawing: Drawing) -> None:
    bury(catalogue.db, "drawing", catalogue.camera_uids(camera)[0], drawing.shape)
    catalogue.db.execute(
        "DELETE FROM drawings WHERE camera_id = ? AND kind = ? AND name = ?",
        [camera.id, drawing.kind, drawing.name],
    )
    _tidy(catalogue, camera)


def thresholds_of(catalogue: Catalogue, camera: Camera) -> dict[str, float]:
    query = "SELECT name, value FROM thresholds WHERE camera_id = ? ORDER BY name"
    return dict(map(tuple, catalogue.db.execute(query, [camera.id])))


def put_threshold(catalogue: Catalogue, camera: Camera, name: str, value: float | None) -> None:
    """None goes back to the default."""
    place = [camera.id, name]
    catalogue.db.execute("DELETE FROM thresholds WHERE camera_id = ? AND name = ?", place)
    if value is not None:
        catalogue.db.execute("INSERT INTO thresholds VALUES (?, ?, ?)", [*place, value])
    catalogue.mark_stale(camera)


def _tidy(catalogue: Catalogue, camera: Camera) -> None:
    catalogue.db.execute(
        "DELETE FROM pictures WHERE NOT EXISTS (SELECT 1 FROM drawings WHERE picture_id = id)"
    )
    catalogue.mark_stale(camera)
