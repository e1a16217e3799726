"""Objects, events and trajectories as CSV and Parquet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv, parquet

from vidkg.core.records import Floats, Track
from vidkg.core.track_table import TrackTable
from vidkg.export.csv_text import inert
from vidkg.export.links import Links
from vidkg.export.listing import Listing
from vidkg.facts.things import Thing, Things
from vidkg.graph import iris
from vidkg.storage.entries import Camera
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
    listing: Listing,
    portions: Sequence[Portion],
    links: Links,
    table: str,
    format: str,
    output: BinaryIO,
) -> None:
    schema = pa.schema(COLUMNS[table].items())
    if table == "trajectories":
        batches = _trajectories(listing, portions, schema)
    else:
        batches = _listed(listing, portions, links, table, schema)
    (_write_csv if format == "csv" else _write_parquet)(batches, schema, output)


def _listed(
    listing: Listing, portions: Sequence[Portion], links: Links, table: str, schema: Any
) -> Iterator[Batch]:
    listed: set[str] = set()  # of those that appear more than once
    for portion in portions:
        own = []
        for thing, seen in (listing.objects if table == "objects" else listing.events)(portion):
            if thing.row.iri not in listed:
                own.append(thing)
                listed.update([thing.row.iri] if getattr(seen, "is_one_of_several", False) else ())
        for first in range(0, len(own), BATCH_ROWS):
            columns = _columns(listing.things, own[first : first + BATCH_ROWS], links, schema.names)
            yield portion.video.camera, pa.table(columns, schema)


def _columns(things: Things, own: list[Thing], links: Links, names: list[str]) -> dict[str, Any]:
    """An object that spans files is timed from the start of its first."""
    classes = [list(map(_local_name, things.classes(thing))) for thing in own]
    starts_s, ends_s = np.array([thing.row[2:4] for thing in own], float).T
    origins = np.array([thing.video.start_posix for thing in own], float)

    def joined(name: str, text_of: Callable[[str], str]) -> list[str | None]:
        return [SEPARATOR.join(map(text_of, t.all(name))) if name in t.facts else None for t in own]

    columns = {
        "iri": [thing.iri for thing in own],
        "class": [each[0] for each in classes],
        "other_classes": [SEPARATOR.join(each[1:]) or None for each in classes],
        "camera": [thing.video.camera for thing in own],
        "video": [thing.video.name for thing in own],
        "video_id": [thing.video.id for thing in own],
        "start_s": starts_s,
        "end_s": ends_s,
        "duration_s": (ends_s - starts_s).round(3),
        "started_at": _moments(origins + starts_s),
        "ended_at": _moments(origins + ends_s),
        "confidence": [thing.one("confidence") for thing in own],
        "direction": [thing.one("crossingDirection") or thing.one("direction") for thing in own],
        "speed_kmh": [thing.one("speedKmh") for thing in own],
        "link": [links.link(thing.video.link(*thing.row[2:4])) for thing in own],
        "participants": joined("participant", iris.full),
        "notes": joined("note", str),
    }
    return {n: columns[n] if n in columns else joined(_LABELLED[n], things.name) for n in names}


@cache
def _local_name(name: str) -> str:
    return name.rpartition("#")[2].rpartition("/")[2]


def _moments(posix: Floats) -> Any:
    milliseconds = np.nan_to_num(posix * 1000 + 5e-3).astype(np.int64)  # cut short, as in the graph
    return pa.array(milliseconds, _TIME, mask=np.isnan(posix))


def _trajectories(listing: Listing, portions: Sequence[Portion], schema: Any) -> Iterator[Batch]:
    for portion in portions:
        objects = listing.tracks(portion)
        for first in range(0, len(objects), BATCH_TRACKS):
            columns = _samples(portion, objects[first : first + BATCH_TRACKS])
            yield portion.video.camera, pa.table(columns, schema)


def _samples(portion: Portion, objects: list[tuple[Thing, Track]]) -> dict[str, Any]:
    (video, (from_s, until_s)), table = portion, TrackTable.of([track for _, track in objects])
    times_s = table.times_s.round(3)
    kept = (from_s <= times_s) & (times_s < until_s)
    owners, boxes = table.track[kept], table.boxes_xyxy[kept].astype(float).round(5)
    where = {"camera": video.camera.name, "video": video.name, "video_id": video.id}
    return {
        "iri": pa.array([thing.iri for thing, _ in objects]).take(owners),
        "class": pa.array([thing.row.concept for thing, _ in objects]).take(owners),
        **{column: pa.repeat(text, len(owners)) for column, text in where.items()},
        "time_s": times_s[kept],
        "time": _moments((video.start_posix or np.nan) + times_s[kept]),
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

    def write(camera: Camera, table: Any) -> None:
        cells = pa.table([_for_spreadsheet(each, camera) for each in table.columns], schema.names)
        csv.write_csv(cells, output, csv.WriteOptions(include_header=False))

    with ThreadPoolExecutor(1) as thread:  # Arrow writes one batch while the next is read
        written = thread.submit(lambda: None)
        for batch in batches:
            written.result()
            written = thread.submit(write, *batch)
        written.result()


def _for_spreadsheet(column: Any, camera: Camera) -> Any:
    if column.type == _TIME:
        local = column.cast(pa.timestamp("ms", camera.timezone))
        return compute.strftime(local, "%Y-%m-%dT%H:%M:%S%Ez")
    if column.type == _TEXT:
        texts = column.combine_chunks().dictionary_encode()
        return pa.array(list(map(inert, texts.dictionary.to_pylist())), _TEXT).take(texts.indices)
    return column
