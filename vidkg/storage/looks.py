"""Embeddings and swatches in the analysis layer. Each span's stay together in a batch."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from vidkg.records import Look
from vidkg.storage.archive import Entry, array_entry, json_entry, open_archive
from vidkg.storage.files import fingerprint


def look_entries(looks: Mapping[str, Look]) -> Iterator[Entry]:
    if keys := sorted(looks):
        batch = f"looks/{fingerprint(keys)}"
        yield json_entry(f"{batch}/keys", keys)
        yield array_entry(f"{batch}/embeddings", np.stack([looks[key].embedding for key in keys]))
        yield array_entry(f"{batch}/swatches", np.stack([looks[key].swatch for key in keys]))


def read_looks(path: Path) -> dict[str, Look]:
    """By the key of a tracklet or a scene keyframe. Not every tracklet has one."""
    looks: dict[str, Look] = {}
    with open_archive(path) as archive:
        for name in archive.names("looks/*/keys.json"):
            batch = name.removesuffix("/keys.json")
            columns = archive.array(f"{batch}/embeddings"), archive.array(f"{batch}/swatches")
            looks.update(zip(archive.json(f"{batch}/keys"), map(Look, *columns), strict=True))
    return looks
