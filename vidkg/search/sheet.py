"""A contact sheet of hits."""

from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path

import cv2
import numpy as np

from vidkg.core.records import Image
from vidkg.errors import VidkgError
from vidkg.export.output import refuse_to_overwrite, writing_to
from vidkg.media.images import decode_image, resized
from vidkg.search.results import Hit
from vidkg.storage.files import absolute
from vidkg.storage.folder import LibraryFolder

MAX_HITS = 1000
COLUMNS = 6
WIDTH_PX, PICTURE_PX, LINE_PX, GAP_PX = 240, 180, 17, 6
PAPER, INK = 32, (235, 235, 235)
SUFFIXES = (".jpg", ".jpeg", ".png")


def check_sheet(folder: LibraryFolder, path: Path, limit: int, example: object) -> None:
    if isinstance(example, str | Path) and absolute(example) == absolute(path):
        raise VidkgError(f"{path} is the example; write the sheet elsewhere")
    if path.suffix.lower() not in SUFFIXES:
        raise VidkgError(f"{path} does not name a picture; end it in .jpg or .png")
    if limit > MAX_HITS:
        raise VidkgError(f"a sheet holds up to {MAX_HITS:,} hits; lower --limit")
    refuse_to_overwrite(folder, path)


def write_sheet(
    path: Path, hits: Sequence[Hit], thumbnail: Callable[[str], bytes | None], first: int
) -> None:
    """Hits are numbered from `first`. With none it says so, and replaces any earlier sheet."""
    jpegs = [hit.thumbnail.read_bytes() if hit.thumbnail else thumbnail(hit.iri) for hit in hits]
    cells = [
        _cell(jpeg, [f"{number}. {hit.label}", _when(hit), _where(hit)])
        for number, (hit, jpeg) in enumerate(zip(hits, jpegs, strict=True), first)
    ] or [_cell(None, ["Nothing matches", "", ""])]
    columns = min(max(COLUMNS, ceil(len(cells) ** 0.5)), len(cells))
    cells += [np.full_like(cells[0], PAPER)] * (-len(cells) % columns)
    sheet = np.vstack([np.hstack(cells[at : at + columns]) for at in range(0, len(cells), columns)])
    with writing_to(path) as file:
        file.write(cv2.imencode(path.suffix.lower(), sheet)[1].tobytes())


def _where(hit: Hit) -> str:
    """A clock time tells more than a recorder's file name, which would not fit."""
    return hit.camera if hit.started_at else f"{hit.camera}/{hit.video}"


def _when(hit: Hit) -> str:
    clock = f"{hit.started_at:%Y-%m-%d %H:%M:%S}" if hit.started_at else ""
    return f"{clock or f'{hit.start_s:.1f}-{hit.end_s:.1f} s'}   score {hit.score:.2f}"


def _cell(jpeg: bytes | None, lines: list[str]) -> Image:
    cell = np.full((PICTURE_PX + len(lines) * LINE_PX + 2 * GAP_PX, WIDTH_PX, 3), PAPER, np.uint8)
    if jpeg:
        picture = decode_image(jpeg)
        scale = min(WIDTH_PX / picture.shape[1], PICTURE_PX / picture.shape[0])
        width, height = (max(int(side * scale), 1) for side in picture.shape[1::-1])
        left, top = (WIDTH_PX - width) // 2, (PICTURE_PX - height) // 2
        cell[top : top + height, left : left + width] = resized(picture, (width, height))
    for number, line in enumerate(lines, 1):
        at = 2, PICTURE_PX + number * LINE_PX
        cv2.putText(cell, line[:80], at, cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
    return np.pad(cell, ((GAP_PX, 0), (GAP_PX, GAP_PX), (0, 0)), constant_values=PAPER)
