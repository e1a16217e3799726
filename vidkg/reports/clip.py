"""Cutting an object or an event out of its source files."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import chain
from math import isfinite
from pathlib import Path

import numpy as np

from vidkg.core.places import Layout
from vidkg.core.records import Image
from vidkg.core.times import Interval
from vidkg.errors import VidkgError
from vidkg.events.visibility import CameraThresholds, assess_visibility
from vidkg.export.output import refuse_to_overwrite, writing_to
from vidkg.facts.things import Thing, Things
from vidkg.indexing.index import Index
from vidkg.indexing.overlaps import NAME_RESOLUTION_S
from vidkg.indexing.stored import Stored, tracks_of
from vidkg.indexing.views import Setup, layout_of
from vidkg.ingest.sources import open_source
from vidkg.media import Frame, VideoWriter, frames_between
from vidkg.reports.overlay import Canvas
from vidkg.storage.entries import Video
from vidkg.storage.files import replacing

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


def write_clip(index: Index, iri: str, path: Path, pad_s: float, overlay: bool) -> list[Excerpt]:
    """Writes the MP4, and beside it a note of its sources with the further extension .json."""
    if not (isfinite(pad_s) and 0 <= pad_s <= MAX_PAD_S):
        raise VidkgError(f"--pad cannot be {pad_s:g}; give 0 to {MAX_PAD_S:g} seconds")
    if path.suffix.lower() != ".mp4" or path.is_dir():
        raise VidkgError(f"a clip is an MP4 file, and {path} is not; give a name that ends in .mp4")
    refuse_to_overwrite(folder := index.folder, path)
    with index.things() as things:
        thing = things.find(iri)
        (home,) = videos = [folder.video(thing.video.id)]
        # Even an instant, with no padding, gets a frame.
        time = Interval(
            thing.row.start_s - pad_s,
            thing.row.end_s + max(pad_s, home.duration_s / home.frame_count),
        )
        if home.time_trusted:
            with folder.reading() as catalogue:
                during = time.shifted(home.recorded.start_s).widened(NAME_RESOLUTION_S)
                videos = catalogue.videos_during(during.hull(home.recorded), home.camera)
        pieces = list(_pieces(_on_one_clock(things, videos, home), *time))
        for video, _ in pieces:
            open_source(video, verify=True)
        painters = (_Painter(things, video, thing) if overlay else None for video, _ in pieces)
        frames = chain.from_iterable(
            _frames(*piece, home, painter) for piece, painter in zip(pieces, painters, strict=True)
        )
        first = next(frames, None)
        if first is None:
            raise VidkgError("no frame of that moment can be read; give it a longer --pad")
        excerpts = [excerpt for _, excerpt in pieces]
        note = {"iri": thing.iri, "overlay": overlay, "sources": [asdict(e) for e in excerpts]}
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


def _on_one_clock(
    things: Things, videos: Sequence[Video], home: Video
) -> Iterator[tuple[Video, float]]:
    """Yields those of the home's view, each with its start on the home's clock."""
    views = {video.id: each.view for video in videos if (each := things.video(video.id))}
    for video in videos:
        offset_s = round(video.recorded.start_s - home.recorded.start_s, 6)
        if video.id == home.id:
            yield video, 0.0
        elif (
            video.time_trusted
            and views.get(video.id) == views[home.id]
            and not _inside(offset_s, video, home)
        ):
            yield video, offset_s


def _inside(offset_s: float, video: Video, home: Video) -> bool:
    return offset_s >= 0 and offset_s + video.duration_s <= home.duration_s


def _pieces(
    timed: Iterable[tuple[Video, float]], start_s: float, end_s: float
) -> Iterator[tuple[Video, Excerpt]]:
    """End to end: what two files both show is taken once, and time between files is skipped."""
    clip_s, shown_until_s = 0.0, None
    for video, offset_s in timed:
        if shown_until_s is not None and abs(offset_s - shown_until_s) < NAME_RESOLUTION_S:
            offset_s = shown_until_s  # names hold whole seconds only
        free_s = start_s if shown_until_s is None else shown_until_s
        from_s = max(start_s, offset_s, free_s) - offset_s
        to_s = min(end_s - offset_s, video.duration_s)
        if to_s > from_s:
            times_s = round(from_s, 3), round(to_s, 3), round(clip_s, 3)
            yield video, Excerpt(video.name, video.sha256, *times_s, video.time_at(from_s))
            clip_s, shown_until_s = clip_s + to_s - from_s, offset_s + to_s


def _frames(
    video: Video, excerpt: Excerpt, home: Video, painter: "_Painter | None"
) -> Iterator[tuple[Image, float]]:
    for frame in frames_between(open_source(video), excerpt.start_s, excerpt.end_s):
        picture = frame.bgr((home.width, home.height), exact=True)
        time_s = excerpt.clip_start_s + frame.time_s - excerpt.start_s
        yield painter.paint(picture, frame) if painter else picture, time_s


class _Painter:
    def __init__(self, things: Things, video: Video, thing: Thing) -> None:
        indexed, folder = things.video(video.id) or thing.video, things.folder
        self._video, self._layout = video, layout_of(things.facts, video.camera, indexed.view)
        with folder.reading() as catalogue, closing(Stored(folder, [video])) as stored:
            limits = Setup.of(catalogue, video.camera).thresholds[CameraThresholds]
            self._visibility = assess_visibility(
                stored.analysis(video.id), video.duration_s, limits
            )
        tracks, shown = tracks_of(folder, video), {*thing.objects, *thing.all("participant")}
        self._tracks = [
            (tracks[seen.key], each.row.concept)
            for each, seen in things.objects_in(indexed, with_doubtful=thing.is_doubtful)
            if seen.object in shown and seen.key in tracks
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
