"""Finding the file, and the stretch of it, that an example names."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.indexing.index import Index
from vidkg.learning.features.sources import Source
from vidkg.storage.entries import Video

END_SLACK_S = 1.0  # people round an end up


class Located(NamedTuple):
    file: Path | Video
    start_s: float | None
    end_s: float | None


class Locator:
    """`base` is the folder of the CSV, to which relative paths refer first."""

    def __init__(self, index: Index, base: Path) -> None:
        self._index = index
        self._base = base
        self._opened = cache(self._open)

    def locate(self, name: str | Path, start_s: float | None, end_s: float | None) -> Located:
        text = str(name)
        if iris.BASE not in text:
            return Located(self._file(text), start_s, end_s)
        with self._index.things() as things:
            moment, indexed, _ = things.find(text)
        video = self._index.folder.video(indexed.id)
        if start_s is None and end_s is None:  # an object may run on into later files
            return Located(video, moment.start_s, min(moment.end_s, video.duration_s))
        return Located(video, start_s, end_s)

    def stretch(self, located: Located) -> tuple[Source, float, float]:
        file, start_s, end_s = located
        source = Source.of_video(file) if isinstance(file, Video) else self._opened(file)
        start_s, end_s = start_s or 0.0, source.duration_s if end_s is None else end_s
        if not (math.isfinite(end_s) and 0 <= start_s <= source.duration_s >= end_s - END_SLACK_S):
            raise VidkgError(
                f"{source.name} is {source.duration_s:.1f} s long and has no moment at "
                f"{start_s if start_s < 0 else max(start_s, end_s):g} s; count from its beginning"
            )
        if end_s < start_s:
            raise VidkgError(f"the end, {end_s:g} s, comes before the start, {start_s:g} s")
        return source, start_s, min(end_s, source.duration_s)

    def _open(self, path: Path) -> Source:
        """A file that the library holds is read as it was at ingest, at the same rate."""
        source = Source.of_file(path)
        if self._index.folder.exists():
            with self._index.folder.reading() as catalogue:
                if video := catalogue.video_by_id(source.id):
                    return Source.of_video(replace(video, path=path))
        return source

    def _file(self, text: str) -> Path | Video:
        typed = PureWindowsPath(text)
        paths = [Path(text).expanduser(), Path(typed.as_posix())]
        if typed.drive:  # from another computer: its end may still lead to the file
            paths += [Path(*typed.parts[first:]) for first in range(1, len(typed.parts))]
        for path in (folder / path for path in paths for folder in (self._base, Path.cwd())):
            if path.is_file():
                return path
        if self._index.folder.exists():
            with self._index.folder.reading() as catalogue:
                with suppress(VidkgError):
                    return catalogue.video(self._base / paths[1])
                name = typed.name if typed.drive else text
                known = "SELECT 1 FROM videos WHERE ? IN (name, id)"
                if catalogue.db.execute(known, [name]).fetchone():
                    return catalogue.video(name)
        raise VidkgError(
            f"there is no file {text!r}; give a path from the CSV's folder, or the name of a "
            "video in the library"
        )
