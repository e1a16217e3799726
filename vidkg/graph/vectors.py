"""The embeddings of a generation, in a few files that can be mapped and scanned whole.

A video's id and encoder choose its shard. Adding a video writes that shard again, and the others
are hard links to the last generation's.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkg.graph.index import DamagedIndex
from vidkg.storage.files import fingerprint, sync

SHARDS = 32
FOLDER = "vectors"
PALETTE_SIZE = 22
NUMBERS = np.dtype(
    [
        ("time_s", "f4"),  # of the picture
        ("size_px", "f4"),  # the side of a square as large as the object's box; 0 for a scene
        ("length", "f4"),  # of the stored embedding
        ("ordinary", "f4"),  # how well everyday phrases fit it, as a logit
        ("palette", "u1", PALETTE_SIZE),
    ]
)


class Rows(NamedTuple):
    names: NDArray[np.bytes_]  # an object's or shot's IRI from the video's id on; sorted in a shard
    numbers: NDArray[Any]
    embeddings: NDArray[np.int8]


class Shard(NamedTuple):
    encoder: str
    number: int
    rows: Rows


def shard_numbers(names: NDArray[np.bytes_]) -> NDArray[np.intp]:
    starts = [f"{number * 256 // SHARDS:02x}" for number in range(1, SHARDS)]
    return np.searchsorted(np.array(starts, "S2"), names.astype("S2"), side="right")


def open_shards(generation: Path) -> list[Shard]:
    folder = generation / FOLDER
    shards = {_stem(video, held): (held[0], video) for video, held in _contents(folder).items()}
    return [
        Shard(encoder, _number(video), _read(folder / stem))
        for stem, (encoder, video) in sorted(shards.items())
    ]


def embedded_videos(generation: Path) -> list[str]:
    return list(_contents(generation / FOLDER))


class VectorDraft:
    def __init__(self, draft: Path, base: Path | None) -> None:
        self._folder = draft / FOLDER
        self._base = base and base / FOLDER
        self._before = _contents(self._base) if self._base else {}
        self._after = dict(self._before)
        self._folder.mkdir()

    def put(self, video_id: str, encoder: str, inputs: object, make: Callable[[], Rows]) -> None:
        """`make` is called only if the inputs have changed."""
        self._after[video_id] = [encoder, fingerprint(inputs)]
        if self._after[video_id] != self._before.get(video_id):
            _write(self._folder / video_id, make())  # until `finish`, so that memory stays flat

    def drop(self, video_id: str) -> None:
        self._after.pop(video_id, None)

    def finish(self) -> None:
        before, after = _by_shard(self._before), _by_shard(self._after)
        for stem, videos in after.items():
            if self._base and videos == before.get(stem):
                for old, new in zip(
                    _files(self._base / stem), _files(self._folder / stem), strict=True
                ):
                    _link(old, new)
                continue
            kept = [video for video, held in videos.items() if held == self._before.get(video)]
            fresh = [self._folder / video for video in videos.keys() - kept]
            parts = [_read(path, mapped=False) for path in fresh]
            if kept and self._base:
                old_rows = _read(self._base / stem)
                stays = np.isin(old_rows.names.astype(f"S{len(kept[0])}"), np.array(kept, "S"))
                parts.append(Rows._make(column[stays] for column in old_rows))
            _write(self._folder / stem, _sorted_together(parts))
            for file in _files(self._folder / stem):
                sync(file)
            for file in (file for path in fresh for file in _files(path)):
                file.unlink()
        (self._folder / "videos.json").write_text(json.dumps(self._after))
        sync(self._folder / "videos.json")
        sync(self._folder)


def _contents(folder: Path) -> dict[str, list[str]]:
    """Each video's encoder, and a fingerprint of what its rows were made from."""
    try:
        return dict(json.loads((folder / "videos.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise DamagedIndex(error) from error


def _by_shard(contents: dict[str, list[str]]) -> dict[str, dict[str, list[str]]]:
    shards: dict[str, dict[str, list[str]]] = {}
    for video, held in contents.items():
        shards.setdefault(_stem(video, held), {})[video] = held
    return shards


def _number(video_id: str) -> int:
    return int(video_id[:2], 16) * SHARDS // 256


def _stem(video_id: str, held: list[str]) -> str:
    return f"{fingerprint(held[0])[:8]}-{_number(video_id):02}"


def _files(stem: Path) -> list[Path]:
    return [stem.with_suffix(f".{column}.npy") for column in Rows._fields]


def _read(stem: Path, mapped: bool = True) -> Rows:
    try:
        names, numbers, embeddings = _files(stem)
        load = (lambda file: np.asarray(np.load(file, mmap_mode="r"))) if mapped else np.load
        return Rows(load(names), np.load(numbers), load(embeddings))
    except (OSError, ValueError, EOFError) as error:
        raise DamagedIndex(error) from error


def _write(stem: Path, rows: Rows) -> None:
    for file, column in zip(_files(stem), rows, strict=True):
        np.save(file, column, allow_pickle=False)


def _sorted_together(parts: Iterable[Rows]) -> Rows:
    names, numbers, embeddings = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((numbers["time_s"], names))
    return Rows(names[order], numbers[order], embeddings[order])


def _link(old: Path, new: Path) -> None:
    try:
        os.link(old, new)
    except FileNotFoundError as error:
        raise DamagedIndex(error) from error
    except OSError:  # a file system without hard links
        shutil.copyfile(old, new)
