"""Cutting an object or an event out of its source files."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import chain
from math import isfinite
from pathlib import Path

import numpy as np

from vidkg.core.records import Image
from vidkg.errors import VidkgError
from vidkg.export.output import refuse_to_overwrite, writing_to
from vidkg.graph.moments import Moment
from vidkg.indexing.footage import Footage, camera_footage
from vidkg.indexing.layout import Layout, Setup
from vidkg.indexing.overlaps import NAME_RESOLUTION_S
from vidkg.indexing.watching import CameraWatch
from vidkg.ingest.sources import open_source
from vidkg.media import Frame, VideoWriter, frames_between
from vidkg.reports.overlay import Canvas
from vidkg.storage.entries import Video
from vidkg.storage.files import replacing
from vidkg.storage.folder import LibraryFolder

MAX_PAD_S = 3600.0


@dataclass(frozen=True)
class Excerpt:
    """The part of one source file that a clip holds."""

    file: str
    sha256: str
    start_s: float  # in the source
    end_s: float
    clip_start_s: float  # where that begins in the clip
    started_at: datetime | None


def write_clip(
    folder: LibraryFolder, moment: Moment, path: Path, pad_s: float, overlay: bool
) -> list[Excerpt]:
    """Writes the MP4, and beside it a note of its sources with the further extension .json."""
    if not (isfinite(pad_s) and 0 <= pad_s <= MAX_PAD_S):
        raise VidkgError(f"--pad cannot be {pad_s:g}; give 0 to {MAX_PAD_S:g} seconds")
    if path.suffix.lower() != ".mp4" or path.is_dir():
        raise VidkgError(f"a clip is an MP4 file, and {path} is not; give a name that ends in .mp4")
    refuse_to_overwrite(folder, path)
    with folder.reading() as catalogue:
        home = catalogue.video(moment.video_id)
        videos, setup = catalogue.videos(home.camera), Setup.of(catalogue, home.camera)
    with camera_footage(folder, videos) as footage:
        # Even an instant, with no padding, gets a frame.
        start_s, end_s = (
            moment.start_s - pad_s,
            moment.end_s + max(pad_s, home.duration_s / home.frame_count),
        )
        pieces = list(_pieces(_on_one_clock(footage, home), start_s, end_s))
        for each, _ in pieces:
            open_source(each.video, verify=True)
        watch = CameraWatch(footage, setup) if overlay else None
        frames = chain.from_iterable(_frames(*piece, home, moment, watch) for piece in pieces)
        first = next(frames, None)
        if first is None:
            raise VidkgError("no frame of that moment can be read; give it a longer --pad")
        excerpts = [excerpt for _, excerpt in pieces]
        note = {"iri": moment.iri, "overlay": overlay, "sources": [asdict(e) for e in excerpts]}
        text = json.dumps(note, indent=2, default=datetime.isoformat, ensure_ascii=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            replacing(path) as temporary,
            VideoWriter(temporary, (home.width, home.height), text) as writer,
        ):
            written_s = -np.inf
            for picture, time_s in chain([first], frames):
                if time_s > written_s + 1e-3:
                    writer.write(picture, written_s := time_s)
    with writing_to(path.with_name(f"{path.name}.json")) as file:
        file.write(f"{text}\n".encode())
    return excerpts


def _on_one_clock(footage: Sequence[Footage], home: Video) -> list[tuple[Footage, float]]:
    """The camera's videos, each with its start on the clock of the moment's own video."""
    own = next(each for each in footage if each.video.id == home.id)
    if not (home.time_trusted and home.started_at):
        return [(own, 0.0)]
    timed = [
        (each, (start - home.started_at).total_seconds())
        for each in footage
        if each.video.time_trusted and (start := each.video.started_at)
    ]
    return [
        (each, offset_s)
        for each, offset_s in timed
        if each is own or (each.view == own.view and not _inside(offset_s, each.video, home))
    ]


def _inside(offset_s: float, video: Video, home: Video) -> bool:
    return offset_s >= 0 and offset_s + video.duration_s <= home.duration_s


def _pieces(
    timed: list[tuple[Footage, float]], start_s: float, end_s: float
) -> Iterator[tuple[Footage, Excerpt]]:
    """End to end: what two files both show is taken once, and time between files is skipped."""
    clip_s, shown_until_s = 0.0, None
    for footage, offset_s in timed:
        video = footage.video
        if shown_until_s is not None and abs(offset_s - shown_until_s) < NAME_RESOLUTION_S:
            offset_s = shown_until_s  # names hold whole seconds only
        from_s = (
            max(start_s, offset_s, start_s if shown_until_s is None else shown_until_s) - offset_s
        )
        to_s = min(end_s - offset_s, video.duration_s)
        if to_s > from_s:
            times_s = round(from_s, 3), round(to_s, 3), round(clip_s, 3)
            yield footage, Excerpt(video.name, video.sha256, *times_s, video.time_at(from_s))
            clip_s, shown_until_s = clip_s + to_s - from_s, offset_s + to_s


def _frames(
    footage: Footage, excerpt: Excerpt, home: Video, moment: Moment, watch: CameraWatch | None
) -> Iterator[tuple[Image, float]]:
    painter = watch and _Painter(watch, footage, moment)
    for frame in frames_between(open_source(footage.video), excerpt.start_s, excerpt.end_s):
        picture = frame.bgr((home.width, home.height), exact=True)
        time_s = excerpt.clip_start_s + frame.time_s - excerpt.start_s
        yield painter.paint(picture, frame) if painter else picture, time_s


class _Painter:
    def __init__(self, watch: CameraWatch, footage: Footage, moment: Moment) -> None:
        watched = watch.watched(footage)
        self._video, self._layout = footage.video, watch.layout(footage)
        self._visibility = watched.observation.video.visibility
        self._tracks = [
            (seen.track, watched.class_of(index))
            for index, seen in enumerate(watched.objects)
            if seen.iri.value in moment.objects
        ]

    def paint(self, picture: Image, frame: Frame) -> Image:
        canvas, at_s = Canvas(picture.copy()), np.array([frame.time_s])
        period = int(self._visibility.period_at(at_s)[0])
        if period >= 0 and (to_view := self._visibility.periods[period].to_view) is not None:
            back = np.linalg.inv(to_view)
            lines = tuple(line.moved(back) for line in self._layout.lines)
            canvas.layout(Layout(lines, tuple(zone.moved(back) for zone in self._layout.zones)))
        for track, concept in self._tracks:
            if track.start_s <= frame.time_s <= track.end_s:
                canvas.box(track.boxes_at(at_s)[0], concept)
        time = self._video.time_at(frame.time_s)
        clock = f"{time:%Y-%m-%d %H:%M:%S}" if time else f"{self._video.name} {frame.time_s:.1f} s"
        canvas.label(f"{self._video.camera.name}  {clock}", (0, 1))
        return canvas.picture
