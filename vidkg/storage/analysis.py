"""The analysis layer: how an Analysis, its thumbnails and its masks are laid out in an archive.

A finished span and a whole video have the same layout.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import (
    Analysis,
    Background,
    DetectionTable,
    Embedding,
    SceneKeyframe,
    Shot,
    Signals,
    SpanResult,
    StillBlob,
    Tracklet,
)
from vidkg.core.times import Gap
from vidkg.storage.archive import (
    Archive,
    Entry,
    array_entry,
    json_entry,
    open_archive,
    write_archive,
)
from vidkg.storage.files import fingerprint

# Each field is one column over all tracklets, since a video holds thousands of them.
_TRACKLET_ARRAYS = ("times_s", "boxes_xyxy", "detected", "appearance", "outline_xy")
_TRACKLET_VALUES = tuple(
    each.name for each in fields(Tracklet) if each.name not in (*_TRACKLET_ARRAYS, "detections")
)
_DETECTION_ARRAYS = tuple(each.name for each in fields(DetectionTable))[1:]


_TILES = "looks/tiles/"


def write_span(path: Path, result: SpanResult) -> None:
    thumbnails = ((f"thumbnails/{key}.jpg", data) for key, data in result.thumbnails.items())
    masks = ((f"masks/{key}", data) for key, data in result.masks.items())
    looks = embedding_entries(result.looks)
    write_archive(path, chain(_analysis_entries(result.analysis), thumbnails, masks, looks))


def write_merged(path: Path, analysis: Analysis, span_files: Iterable[Path]) -> None:
    """Stores a video's analysis with the pictures of its spans, copied one at a time."""

    def pictures() -> Iterator[Entry]:
        for span_file in span_files:
            with open_archive(span_file) as span:
                yield from chain(*map(span.entries, ("thumbnails", "masks", "looks")))

    write_archive(path, chain(_analysis_entries(analysis), pictures()))


def read_analysis(path: Path) -> Analysis:
    with open_archive(path) as archive:
        plain = archive.json("analysis")
        stored = (each.name for each in fields(Signals) if archive.names(f"signals/{each.name}.*"))
        signals = {name: archive.array(f"signals/{name}") for name in stored}
        return Analysis(
            frame_times_s=archive.array("frame_times_s"),
            shots=tuple(Shot(**shot) for shot in plain["shots"]),
            gaps=tuple(Gap(**gap) for gap in plain["gaps"]),
            tracklets=tracklets_in(archive),
            keyframes=tuple(SceneKeyframe(**keyframe) for keyframe in plain["keyframes"]),
            backgrounds=_backgrounds_in(archive),
            still_blobs=tuple(
                StillBlob(**blob | {"box_xyxy": tuple(blob["box_xyxy"])})
                for blob in plain["still_blobs"]
            ),
            signals=Signals(**signals),
        )


def read_backgrounds(path: Path) -> tuple[Background, ...]:
    with open_archive(path) as archive:
        return _backgrounds_in(archive)


def read_gaps(path: Path) -> tuple[Gap, ...]:
    with open_archive(path) as archive:
        return tuple(Gap(**gap) for gap in archive.json("analysis")["gaps"])


def read_thumbnail(path: Path, key: str) -> bytes | None:
    """The JPEG of a tracklet's best view or of a scene keyframe."""
    with open_archive(path) as archive:
        return archive.get(f"thumbnails/{key}.jpg")


def read_mask(path: Path, key: str) -> bytes | None:
    with open_archive(path) as archive:
        return archive.get(f"masks/{key}")


def tracklet_entries(tracklets: Sequence[Tracklet]) -> Iterator[Entry]:
    values = {name: [getattr(each, name) for each in tracklets] for name in _TRACKLET_VALUES}
    yield json_entry("tracklets", values)
    columns = {name: [getattr(each, name) for each in tracklets] for name in _TRACKLET_ARRAYS}
    columns["appearance"] = [each.astype(np.float16) for each in columns["appearance"]]
    for name, arrays in columns.items():
        yield from ragged_entries(f"tracklets/{name}", arrays)
    tables = [each.detections for each in tracklets]
    yield json_entry("detections/concepts", next((t.concepts for t in tables if t), ()))
    for name in _DETECTION_ARRAYS:
        column = [getattr(table, name, None) for table in tables]
        yield from ragged_entries(f"detections/{name}", column)


def tracklets_in(archive: Archive) -> tuple[Tracklet, ...]:
    columns = archive.json("tracklets")
    for name in _TRACKLET_ARRAYS:
        columns[name] = ragged_in(
            archive, f"tracklets/{name}", "f4" if name == "appearance" else None
        )
    columns["outline_xy"] = [points if len(points) else None for points in columns["outline_xy"]]
    if "misses" in columns:
        columns["detections"] = _detections_in(archive)
    else:
        columns["confidence"] = list(map(_calibrated, columns["confidence"]))
    rows = zip(*columns.values(), strict=True)
    return tuple(Tracklet(**dict(zip(columns, row, strict=True))) for row in rows)


def _calibrated(raw: float) -> float:
    """Analyses before version 4 hold DETR's own scores."""
    return float(1 / (1 + 1.7 * max(1 / max(raw, 1e-3) - 1, 0) ** 0.6))


def _detections_in(archive: Archive) -> list[DetectionTable | None]:
    concepts = tuple(archive.json("detections/concepts"))
    columns = (ragged_in(archive, f"detections/{name}") for name in _DETECTION_ARRAYS)
    rows = zip(*columns, strict=True)
    return [DetectionTable(concepts, *row) if len(row[0]) else None for row in rows]


def ragged_entries(name: str, arrays: Sequence[NDArray[Any] | None]) -> Iterator[Entry]:
    """Arrays of different lengths, end to end. None is stored as an empty one."""
    present = [array for array in arrays if array is not None and len(array)]
    lengths = [0 if array is None else len(array) for array in arrays]
    yield array_entry(name, np.concatenate(present) if present else np.empty(0))
    yield array_entry(f"{name}.offsets", np.cumsum([0, *lengths], dtype=np.int64))


def ragged_in(archive: Archive, name: str, dtype: str | None = None) -> list[NDArray[Any]]:
    joined = np.asarray(archive.array(name), dtype)
    offsets = archive.array(f"{name}.offsets").tolist()
    return [joined[start:end] for start, end in pairwise(offsets)]


def _analysis_entries(analysis: Analysis) -> Iterator[Entry]:
    plain = {
        name: [asdict(each) for each in getattr(analysis, name)]
        for name in ("shots", "keyframes", "still_blobs")
    } | {"gaps": [gap._asdict() for gap in analysis.gaps]}
    yield json_entry("analysis", plain)
    yield array_entry("frame_times_s", analysis.frame_times_s)
    yield from tracklet_entries(analysis.tracklets)
    for name, signal in vars(analysis.signals).items():
        yield array_entry(f"signals/{name}", signal)
    yield json_entry("backgrounds", [[each.start_s, each.end_s] for each in analysis.backgrounds])
    for number, background in enumerate(analysis.backgrounds):
        yield f"backgrounds/{number}.jpg", background.jpeg


def _backgrounds_in(archive: Archive) -> tuple[Background, ...]:
    return tuple(
        Background(start_s, end_s, archive.read(f"backgrounds/{number}.jpg"))
        for number, (start_s, end_s) in enumerate(archive.json("backgrounds"))
    )


def embedding_entries(looks: Mapping[str, Embedding]) -> Iterator[Entry]:
    if keys := sorted(looks):
        batch = f"looks/{fingerprint(keys)}"
        yield json_entry(f"{batch}/keys", keys)
        yield array_entry(f"{batch}/embeddings", np.stack([looks[key].embedding for key in keys]))
        yield array_entry(f"{batch}/swatches", np.stack([looks[key].swatch for key in keys]))
        for key in keys:
            if (tiles := looks[key].tiles) is not None:
                yield array_entry(f"{_TILES}{key}", tiles)


def read_embeddings(path: Path) -> dict[str, Embedding]:
    """By the key of a tracklet or a scene keyframe. Not every tracklet has one."""
    looks: dict[str, Embedding] = {}
    with open_archive(path) as archive:
        for name in archive.names("looks/*/keys.json"):
            batch = name.removesuffix("/keys.json")
            columns = archive.array(f"{batch}/embeddings"), archive.array(f"{batch}/swatches")
            looks.update(zip(archive.json(f"{batch}/keys"), map(Embedding, *columns), strict=True))
        for name in archive.names(f"{_TILES}*"):
            key = name.removeprefix(_TILES).removesuffix(".npy")
            looks[key] = replace(looks[key], tiles=archive.array(_TILES + key))
    return looks
