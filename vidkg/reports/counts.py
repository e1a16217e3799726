"""Counting straight from the stored tracks, with the same detectors that fill the graph."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timezone, tzinfo
from itertools import pairwise, product

import numpy as np

from vidkg.core.places import Line
from vidkg.core.records import Floats
from vidkg.core.times import parse_time
from vidkg.errors import VidkgError
from vidkg.events.passages import find_movements
from vidkg.indexing.footage import Footage, camera_footage
from vidkg.indexing.layout import Setup, shape_of
from vidkg.indexing.overlaps import Share
from vidkg.indexing.watching import CameraWatch
from vidkg.reports.classes import Classes
from vidkg.reports.count_request import Count, CountRequest
from vidkg.reports.intervals import clock_edges, parse_every, plain_edges, seconds_within
from vidkg.storage.drawings import Drawing, named
from vidkg.storage.entries import Camera, Video
from vidkg.storage.folder import LibraryFolder

log = logging.getLogger(__name__)

ANY_CLASS = "Object"  # stands in the rows of a place that nothing passed


@dataclass
class _Timeline:
    """What was seen on one clock: a camera's, in POSIX time, or an undated video's own."""

    videos: list[Video] = field(default_factory=list)
    passages: list[tuple[float, str, str]] = field(default_factory=list)  # time, direction, class
    seen: list[tuple[float, float]] = field(default_factory=list)


def count(folder: LibraryFolder, request: CountRequest) -> list[Count]:
    wanted = request.places
    every_s = None if request.every is None else parse_every(request.every)
    with folder.reading() as catalogue:
        cameras = [catalogue.camera(request.camera)] if request.camera else catalogue.cameras()
        setups = [(each, Setup.of(catalogue, each), catalogue.videos(each)) for each in cameras]
    everywhere = [drawing for _, setup, _ in setups for drawing in setup.drawings]
    names = [
        named([d for d in everywhere if d.kind in kind], name, kind).name for kind, name in wanted
    ]
    classes = Classes(folder, request.classes)
    rows: list[Count] = []
    found = False
    for camera, setup, videos in setups:
        own = {d.name: d for d in setup.drawings if d.kind in wanted[0][0]}
        if all(name in own for name in names):
            found = True
            with camera_footage(folder, videos) as footage:
                counter = _Counter(camera, [own[name] for name in names], classes, request, every_s)
                rows += counter.rows(CameraWatch(footage, setup), footage)
    if not found:
        raise VidkgError(f"no one camera has both {names[0]!r} and {names[1]!r}; draw them on one")
    if not rows:
        log.warning("No footage lies in that time; `vidkg camera list` shows what each camera has")
    return rows


class _Counter:
    def __init__(
        self,
        camera: Camera,
        places: list[Drawing],
        classes: Classes,
        request: CountRequest,
        every_s: int | None,
    ) -> None:
        self._camera = camera
        self._names = [place.name for place in places]
        self._label = " to ".join(self._names)
        self._classes = classes
        self._every_s = every_s
        self._since, self._until = (
            _posix(at, camera.zone) for at in (request.since, request.until)
        )
        if self._since is not None and self._until is not None and self._since >= self._until:
            raise VidkgError("--since must come before --until, which is not itself included")
        shape = shape_of(places[0])
        self._directions = [self._label] if len(places) > 1 else ["in"]
        if len(places) == 1 and isinstance(shape, Line):
            self._directions = [shape.forward, shape.backward]

    def rows(self, watch: CameraWatch, footage: Sequence[Footage]) -> Iterator[Count]:
        bounded = self._since is not None or self._until is not None
        dated, undated = _Timeline(), []
        for each in footage:
            if each.share == Share(0.0, 0.0):  # a copy, whose time may be that of its export
                continue
            if start := each.video.started_at:
                dated.videos.append(each.video)
                if self._touches(start.timestamp(), each.video.duration_s):
                    self._watch(watch, each, dated, start.timestamp())
            elif not bounded:
                undated.append(_Timeline([each.video]))
                self._watch(watch, each, undated[-1], 0.0)
        self._warn(footage, bounded)
        timelines = [(each, self._edges_of_video(each.videos[0])) for each in undated]
        if dated.videos or (self._since is not None and self._until is not None):
            timelines.insert(0, (dated, self._edges_by_clock(dated.videos)))
        concepts = sorted({concept for each, _ in timelines for *_, concept in each.passages})
        for timeline, edges in timelines:
            video = None if timeline is dated else timeline.videos[0].name
            yield from self._table(timeline, edges, video, concepts or [ANY_CLASS])

    def _watch(self, watch: CameraWatch, footage: Footage, into: _Timeline, origin: float) -> None:
        found = [watch.layout(footage).place(name) for name in self._names]
        shapes = [shape for shape in found if shape]
        if len(shapes) < len(found):
            return
        watched = watch.watched(footage)
        observation, visibility = watched.observation, watched.observation.video.visibility
        passages = [observation.passages(shape) for shape in shapes]
        detected = watched.own(find_movements(*passages) if len(shapes) > 1 else passages[0])
        for event in [*detected, *watched.review.confirmed_at(self._names)]:
            track = event.tracks[0]
            concept = self._classes.of(watched.objects[track].iri.value, watched.class_of(track))
            direction = str(event.facts.get("crossingDirection", self._directions[0]))
            at = origin + round(event.start_s, 3)  # as the graph has it
            if concept and self._touches(at, 0.0):
                into.passages.append((at, direction, concept))
        unseen = {gap.start_s for shape in shapes for gap in visibility.out_of_sight(shape)}
        from_s, until_s = footage.share
        into.seen += [
            (origin + max(period.start_s, from_s), origin + min(period.end_s, until_s))
            for period in visibility.periods
            if period.start_s not in unseen
        ]

    def _touches(self, start: float, duration_s: float) -> bool:
        after = self._since is None or start + duration_s >= self._since
        return after and (self._until is None or start < self._until)

    def _edges_by_clock(self, videos: list[Video]) -> Floats:
        spans = [(at.timestamp(), each.duration_s) for each in videos if (at := each.started_at)]
        start = min(at for at, _ in spans) if self._since is None else self._since
        end = max(at + length_s for at, length_s in spans) if self._until is None else self._until
        if end <= start:
            return np.empty(0)
        if self._every_s is None:
            return np.array([start, end])
        return clock_edges(start, end - 1e-3, self._every_s, self._camera.zone)

    def _edges_of_video(self, video: Video) -> Floats:
        if self._every_s is None:
            return np.array([0.0, video.duration_s])
        return plain_edges(video.duration_s, self._every_s)

    def _table(
        self, timeline: _Timeline, edges: Floats, video: str | None, concepts: list[str]
    ) -> Iterator[Count]:
        if len(edges) < 2:
            return
        seen = np.clip(
            np.reshape(timeline.seen, (-1, 2)), self._since or -np.inf, self._until or np.inf
        )
        coverage = seconds_within(seen, edges) / np.diff(edges)
        numbers = np.searchsorted(edges[:-1], [at for at, *_ in timeline.passages], "right") - 1
        counts = Counter(
            (n, *rest) for n, (_, *rest) in zip(numbers.tolist(), timeline.passages, strict=True)
        )
        times = [round(at, 3) if video else _local(at, self._camera.zone) for at in edges.tolist()]
        for number, (start, end) in enumerate(pairwise(times)):
            share = float(coverage[number])
            for direction, concept in product(self._directions, concepts):
                tally = counts[number, direction, concept] if share > 0 else None
                where = self._camera.name, self._label, video
                yield Count(*where, start, end, direction, concept, tally, _rounded(share))

    def _warn(self, footage: Sequence[Footage], bounded: bool) -> None:
        sources = Counter(each.video.time_source for each in footage)
        lost_s = [
            gap.end_s - gap.start_s
            for video in (each.video for each in footage)
            for gap in video.gaps
            if not bounded
            or (
                (start := video.time_at(gap.start_s))
                and self._touches(start.timestamp(), gap.end_s - gap.start_s)
            )
        ]
        if lost_s:
            log.warning(
                f"Camera {self._camera.name} has {len(lost_s)} gap(s) of {sum(lost_s):.1f} s in "
                "all that could not be analysed; `vidkg videos` lists them"
            )
        if bounded and sources[None]:
            log.warning(
                f"Left out {sources[None]} video(s) of camera {self._camera.name} whose recording "
                "time is not known; give it with `vidkg retime`"
            )
        if sources["container"] and (bounded or self._every_s):
            log.warning(
                f"{sources['container']} video(s) of camera {self._camera.name} are timed by their "
                "container, which often holds the time of export; correct that with `vidkg retime`"
            )


def _posix(time: str | datetime | None, zone: tzinfo) -> float | None:
    if time is None:
        return None
    parsed = parse_time(time, date_alone=True) if isinstance(time, str) else time
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)).timestamp()


def _local(posix: float, zone: tzinfo) -> datetime:
    """With a fixed offset, so that the two readings of a repeated hour differ."""
    local = datetime.fromtimestamp(round(posix, 3), zone)
    offset = local.utcoffset()
    return local.astimezone(timezone(offset) if offset else UTC)


def _rounded(share: float) -> float:
    """To four places, though never to 0 if anything was seen."""
    return min(max(round(share, 4), 1e-4), 1.0) if share > 0 else 0.0
