"""Objects, events and trajectories as CSV and Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv, parquet

from vidkg.export.csv_text import inert
from vidkg.export.links import Links
from vidkg.export.things import Thing, Things, name_of
from vidkg.export.tracks import Tracked, tracks_by_video
from vidkg.graph import iris
from vidkg.storage.entries import Camera
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Portion

BATCH_ROWS = 10_000
BATCH_TRACKS = 1_000
SEPARATOR = "; "

Batch = tuple[Camera, Any]  # an Arrow table of one camera's rows

_TEXT, _NUMBER, _TIME = pa.string(), pa.float64(), pa.timestamp("ms", "UTC")
_WHERE = {"camera": _TEXT, "video": _TEXT, "video_id": _TEXT}
_COMMON = {
    "iri": _TEXT,
    "class": _TEXT,
    "other_classes": _TEXT,
    **_WHERE,
    **dict.fromkeys(("start_s", "end_s", "duration_s"), _NUMBER),
    **dict.fromkeys(("started_at", "ended_at"), _TIME),
    "confidence": _NUMBER,
    "direction": _TEXT,
    "speed_kmh": _NUMBER,
}
_LAST = dict.fromkeys(("scenes", "notes", "link"), _TEXT)
_SIDES = ("left", "top", "right", "bottom")
COLUMNS = {
    "objects": _COMMON | dict.fromkeys(("colour", "upper_colour", "lower_colour"), _TEXT) | _LAST,
    "events": _COMMON
    | dict.fromkeys(("participants", "line", "zones", "origin", "destination"), _TEXT)
    | _LAST,
    "trajectories": {"iri": _TEXT, "class": _TEXT, **_WHERE, "time_s": _NUMBER, "time": _TIME}
    | dict.fromkeys(_SIDES, _NUMBER),
}
_LABELLED = {  # column -> the property whose values' labels it holds
    "colour": "colour",
    "upper_colour": "upperColour",
    "lower_colour": "lowerColour",
    "scenes": "scene",
    "line": "line",
    "zones": "zone",
    "origin": "origin",
    "destination": "destination",
}


def write_table(
    folder: LibraryFolder,
    things: Things,
    portions: Sequence[Portion],
    links: Links,
    table: str,
    format: str,
    output: BinaryIO,
) -> None:
    schema = pa.schema(COLUMNS[table].items())
    if table == "trajectories":
        batches = _trajectories(folder, things, portions, schema)
    else:
        kind = "Object" if table == "objects" else "Event"
        batches = _listing(things, portions, links, kind, schema)
    (_write_csv if format == "csv" else _write_parquet)(batches, schema, output)


def _listing(
    things: Things, portions: Sequence[Portion], links: Links, kind: str, schema: Any
) -> Iterator[Batch]:
    listed: set[str] = set()  # of those that appear more than once

    def is_new(thing: Thing) -> bool:
        new = thing.iri not in listed
        if thing.one("appearance"):
            listed.add(thing.iri)
        return new

    for portion in portions:
        rows = (_row(things, each, links) for each in things.within(portion, kind) if is_new(each))
        while batch := list(islice(rows, BATCH_ROWS)):
            yield portion.video.camera, pa.Table.from_pylist(batch, schema)


def _row(things: Things, thing: Thing, links: Links) -> dict[str, object]:
    """An object that spans files is timed from the start of its first."""
    first, *others = map(name_of, things.classes_of(thing))
    lists = {column: list(map(things.label, thing.all(name))) for column, name in _LABELLED.items()}
    lists |= {"other_classes": others, "participants": thing.all("participant")}
    lists |= {"notes": thing.all("note")}
    return {
        "iri": thing.iri,
        "class": first,
        "camera": things.label(thing.one("camera")),
        "video": things.label(thing.one("video")),
        "video_id": iris.video_id(thing.one("video")),
        "start_s": thing.one("start"),
        "end_s": thing.one("end"),
        "duration_s": thing.one("duration"),
        "started_at": thing.one("startedAt"),
        "ended_at": thing.one("endedAt"),
        "confidence": thing.one("confidence"),
        "direction": thing.one("crossingDirection") or thing.one("direction"),
        "speed_kmh": thing.one("speedKmh"),
        "link": links.link(thing.one("link")),
        **{column: SEPARATOR.join(values) or None for column, values in lists.items()},
    }


def _trajectories(
    folder: LibraryFolder, things: Things, portions: Sequence[Portion], schema: Any
) -> Iterator[Batch]:
    for portion, _, objects in tracks_by_video(folder, things, portions):
        for first in range(0, len(objects), BATCH_TRACKS):
            columns = _samples(portion, objects[first : first + BATCH_TRACKS])
            yield portion.video.camera, pa.table(columns, schema)


def _samples(portion: Portion, objects: list[Tracked]) -> dict[str, Any]:
    video, tracks = portion.video, [each.track for each in objects]
    times_s = np.concatenate([track.times_s for track in tracks]).astype(float).round(3)
    kept = (portion.from_s <= times_s) & (times_s < portion.until_s)
    owners = np.repeat(np.arange(len(tracks)), [len(track.times_s) for track in tracks])[kept]
    boxes = np.concatenate([track.boxes_xyxy for track in tracks])[kept].astype(float).round(5)
    times_s, start, rows = times_s[kept], video.started_at, len(owners)
    clock_ms = start and ((start.timestamp() + times_s) * 1000).round().astype(np.int64)
    where = {"camera": video.camera.name, "video": video.name, "video_id": video.id}
    return {
        "iri": pa.array([each.iri for each in objects]).take(owners),
        "class": pa.array([name_of(each.class_iri) for each in objects]).take(owners),
        **{column: pa.repeat(text, rows) for column, text in where.items()},
        "time_s": times_s,
        "time": pa.array(clock_ms, _TIME) if start else pa.nulls(rows, _TIME),
        **dict(zip(_SIDES, boxes.T, strict=True)),
    }


def _write_parquet(batches: Iterable[Batch], schema: Any, output: BinaryIO) -> None:
    """Small batches are gathered: each row group costs memory until the file is closed."""
    with parquet.ParquetWriter(output, schema, compression="zstd") as writer:
        waiting = schema.empty_table()
        for _, table in batches:
            waiting = pa.concat_tables([waiting, table])
            if len(waiting) >= BATCH_ROWS:
                writer.write_table(waiting)
                waiting = schema.empty_table()
        if len(waiting):
            writer.write_table(waiting)


def _write_csv(batches: Iterable[Batch], schema: Any, output: BinaryIO) -> None:
    output.write(",".join(schema.names).encode() + b"\n")
    for camera, table in batches:
        cells = pa.table([_for_spreadsheet(each, camera) for each in table.columns], schema.names)
        csv.write_csv(cells, output, csv.WriteOptions(include_header=False))


def _for_spreadsheet(column: Any, camera: Camera) -> Any:
    if column.type == _TIME:
        local = column.cast(pa.timestamp("ms", camera.timezone))
        return compute.strftime(local, "%Y-%m-%dT%H:%M:%S%Ez")
    if column.type == _TEXT:
        texts = column.combine_chunks().dictionary_encode()
        return pa.array(list(map(inert, texts.dictionary.to_pylist())), _TEXT).take(texts.indices)
    return column
