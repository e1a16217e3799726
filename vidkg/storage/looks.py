"""Embeddings and swatches in the analysis layer. Each span's stay together in a batch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from vidkg.records import Look
from vidkg.storage.archive import Entry, array_entry, json_entry, open_archive
from vidkg.storage.files import fingerprint

_TILES = "looks/tiles/"


def look_entries(looks: Mapping[str, Look]) -> Iterator[Entry]:
    if keys := sorted(looks):
        batch = f"looks/{fingerprint(keys)}"
        yield json_entry(f"{batch}/keys", keys)
        yield array_entry(f"{batch}/embeddings", np.stack([looks[key].embedding for key in keys]))
        yield array_entry(f"{batch}/swatches", np.stack([looks[key].swatch for key in keys]))
        for key in keys:
            if (tiles := looks[key].tiles) is not None:
                yield array_entry(f"{_TILES}{key}", tiles)


def read_looks(path: Path) -> dict[str, Look]:
    """By the key of a tracklet or a scene keyframe. Not every tracklet has one."""
    looks: dict[str, Look] = {}
    with open_archive(path) as archive:
        for name in archive.names("looks/*/keys.json"):
            batch = name.removesuffix("/keys.json")
            columns = archive.array(f"{batch}/embeddings"), archive.array(f"{batch}/swatches")
            looks.update(zip(archive.json(f"{batch}/keys"), map(Look, *columns), strict=True))
        for name in archive.names(f"{_TILES}*"):
            key = name.removeprefix(_TILES).removesuffix(".npy")
            looks[key] = replace(looks[key], tiles=archive.array(_TILES + key))
    return looks
