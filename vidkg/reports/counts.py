"""Counting the crossings, visits and movements that the facts hold, by class and interval."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import accumulate, pairwise, product
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from vidkg.core.records import Floats
from vidkg.core.times import ALWAYS, DAY_S, Gap, Interval, duration_in, local_time, time_range
from vidkg.errors import VidkgError
from vidkg.facts import rows
from vidkg.facts.rows import IndexedVideo
from vidkg.facts.store import IN_GRAPH, Facts
from vidkg.graph import iris
from vidkg.graph.ontology import subclasses
from vidkg.graph.terms import VK, local_name
from vidkg.indexing.index import Index
from vidkg.indexing.lone_riders import COUNTED_AS
from vidkg.reports.count_request import Count, CountRequest, Unseen
from vidkg.reports.lapses import WHOLE_SCENE
from vidkg.reports.lengths import by_reason
from vidkg.storage.drawings import Drawing, drawings_of, named
from vidkg.storage.entries import Camera

log = logging.getLogger(__name__)

ANY_CLASS = "Object"  # stands in the rows of a place that nothing passed

MAX_INTERVALS = 200_000  # more than five years of quarter hours
MAX_EVERY_S = 366 * DAY_S


class _Timeline(NamedTuple):
    """What was seen on one clock: a camera's, in POSIX time, or an undated video's own."""

    videos: list[IndexedVideo]
    passages: list[tuple[float, str, str, bool]]  # time, direction, class, whether doubtful
    seen: list[Interval]
    unseen: dict[str, list[Interval]]  # by reason


def count(index: Index, request: CountRequest) -> list[Count]:
    wanted = request.places
    every_s = None if request.every is None else parse_every(request.every)
    with index.folder.reading() as catalogue:
        cameras = [catalogue.camera(request.camera)] if request.camera else catalogue.cameras()
        drawn = {camera: drawings_of(catalogue, camera) for camera in cameras}
        ontologies = catalogue.ontologies()
    everywhere = [drawing for drawings in drawn.values() for drawing in drawings]
    names = [
        named([d for d in everywhere if d.kind in kind], name, kind).name for kind, name in wanted
    ]
    by_name = {c: {d.name: d for d in own if d.kind in wanted[0][0]} for c, own in drawn.items()}
    places = {c: [own[n] for n in names] for c, own in by_name.items() if own.keys() >= {*names}}
    if not places:
        raise VidkgError(f"no one camera has both {names[0]!r} and {names[1]!r}; draw them on one")
    with index.facts() as facts:
        classes = _Classes(facts, ontologies, request.classes)
        counters = (_Counter(facts, *each, classes, request, every_s) for each in places.items())
        counts = [row for counter in counters for row in counter.rows()]
    if not counts:
        log.warning("No footage lies in that time; `vidkg camera list` shows what each camera has")
    return counts


class _Classes:
    """Which objects a count takes, and under which class. With no words, each under its own."""

    def __init__(self, facts: Facts, ontologies: dict[str, str], words: Sequence[str]) -> None:
        self._facts, self._wanted = facts, list[tuple[str, list[str]]]()
        self._by_video: dict[str | None, dict[str, str]] = {}
        if words:
            from vidkg.reasoning.documents import documents_of  # slow to import
            from vidkg.reasoning.glossary import Glossary

            glossary = Glossary.uncounted(documents_of(ontologies))
            for term in (glossary.subclass(VK.Object, word) for word in words):
                name = iris.short(term.value)
                self._wanted.append((local_name(term), [name, *subclasses(name)]))

    def of(self, name: str) -> str | None:
        if (video_id := name[6 : name.find("/", 6)]) not in self._by_video:
            self._by_video[video_id] = self._in(f"video/{video_id}")
        return self._by_video[video_id].get(name)

    def _in(self, graph: str) -> dict[str, str]:
        query = f"""SELECT iri, concept FROM objects WHERE {IN_GRAPH}
            UNION ALL SELECT iri, likely_class FROM doubtful_objects WHERE {IN_GRAPH}"""
        own = dict(self._facts.db.execute(query, [graph, graph]))
        if not self._wanted:
            return own
        found: dict[str, str] = {}
        finer = self._facts.rows(rows.Attribute, graph, "name = 'type'")
        for label, below in self._wanted[::-1]:  # a van is one, though it was detected as a truck
            members = (each.iri for each in finer if each.value in below)
            found |= {name: label for name in members if own.get(name) not in below}
        detected = {c for label, below in self._wanted for c in (*below, COUNTED_AS.get(label))}
        return {name: concept for name, concept in own.items() if concept in detected} | found


class _Counter:
    def __init__(
        self,
        facts: Facts,
        camera: Camera,
        places: list[Drawing],
        classes: _Classes,
        request: CountRequest,
        every_s: int | None,
    ) -> None:
        self._facts, self._camera, self._classes, self._every_s = facts, camera, classes, every_s
        self._places = [iris.place(camera.name, place.name) for place in places]
        self._unseen_s = defaultdict[str, float](float)  # by reason, in the rows so far
        self._label = " to ".join(place.name for place in places)
        self._time = time_range(request.since, request.until, camera.timezone)
        if self._time.duration_s <= 0:
            raise VidkgError("--since must come before --until, which is not itself included")
        self._where, self._directions = "visited = ?", ["in"]
        self._where_doubtful = "passed = ? AND passed_from IS NULL"
        if len(places) > 1:
            self._where, self._directions = "origin = ? AND destination = ?", [self._label]
            self._where_doubtful = "passed_from = ? AND passed = ?"
        elif places[0].kind == "line":
            self._where = "line = ?"
            self._directions = [places[0].shape[way] for way in ("forward", "backward")]

    def rows(self) -> Iterator[Count]:
        videos = self._facts.videos("camera_id = ?", self._camera.id)
        dated, undated = _Timeline([], [], [], {}), []
        for video in videos:
            if not video.counted.duration_s:  # a copy, whose time may be that of its export
                continue
            if video.start_posix is not None:
                dated.videos.append(video)
                if self._time.overlaps(*_recorded(video)):
                    self._add(video, dated, video.start_posix)
            elif self._time == ALWAYS:
                undated.append(_Timeline([video], [], [], {}))
                self._add(video, undated[-1], 0.0)
        timelines = [(each, self._edges_of_video(each.videos[0])) for each in undated]
        if dated.videos or self._time.duration_s < np.inf:
            timelines.insert(0, (dated, self._edges_by_clock(dated.videos)))
        concepts = sorted({passage[2] for each, _ in timelines for passage in each.passages})
        for timeline, edges in timelines:
            name = None if timeline is dated else timeline.videos[0].name
            yield from self._table(timeline, edges, name, concepts or [ANY_CLASS])
        self._warn(videos)

    def _add(self, video: IndexedVideo, into: _Timeline, origin: float) -> None:
        query = f"""SELECT start_s, coalesce(crossing_direction, ?), value, FALSE
            FROM events JOIN roles USING (part, iri) WHERE {IN_GRAPH} AND {self._where}
            UNION ALL SELECT start_s, coalesce(passed_direction, ?), passage_of, TRUE
            FROM doubtful_passages WHERE {IN_GRAPH} AND {self._where_doubtful}"""
        values = [self._directions[0], video.graph, *self._places]
        (since, until), class_of = self._time, self._classes.of
        for start_s, direction, name, is_doubtful in self._facts.db.execute(query, values * 2):
            if since <= (at := origin + start_s) < until and (concept := class_of(name)):
                into.passages.append((at, direction, concept, is_doubtful))
        unseen = f"({WHOLE_SCENE} OR coalesce(line, zone) IN (?, ?)) ORDER BY start_s"
        from_s, until_s = counted = video.counted
        for lapse in self._facts.rows(rows.Coverage, video.graph, unseen, *(self._places * 2)[:2]):
            into.seen.append(Interval(from_s, lapse.start_s).within(counted).shifted(origin))
            lost = Interval(lapse.start_s, lapse.end_s).within(counted).shifted(origin)
            into.unseen.setdefault(lapse.reason, []).append(lost)
            is_last = lapse.end_s + 5e-4 >= until_s  # it is rounded
            from_s = max(from_s, lapse.end_s + 5e-4 * is_last)
        into.seen.append(Interval(from_s, until_s).within(counted).shifted(origin))

    def _edges_by_clock(self, videos: list[IndexedVideo]) -> Floats:
        recorded = Interval.hull(*map(_recorded, videos)) if videos else self._time
        start, end = np.where(np.isfinite(self._time), self._time, recorded).tolist()
        if end <= start:
            return np.empty(0)
        if self._every_s is None:
            return np.array([start, end])
        return clock_edges(start, end - 1e-3, self._every_s, self._camera.zone)

    def _edges_of_video(self, video: IndexedVideo) -> Floats:
        if self._every_s is None:
            return np.array([0.0, video.duration_s])
        return plain_edges(video.duration_s, self._every_s)

    def _table(
        self, timeline: _Timeline, edges: Floats, video: str | None, concepts: list[str]
    ) -> Iterator[Count]:
        if len(edges) < 2:
            return
        seen_s, unseen_s = self._seconds(timeline, edges)
        coverage = seen_s / np.diff(edges)
        for reason, seconds in unseen_s.items():
            self._unseen_s[reason] += sum(seconds)
        numbers = np.searchsorted(edges[:-1], [each[0] for each in timeline.passages], "right") - 1
        numbered = zip(numbers.tolist(), timeline.passages, strict=True)
        counts = Counter((number, *passage[1:]) for number, passage in numbered)
        rounded = (round(at, 3) for at in edges.tolist())
        times = [at if video else local_time(at, self._camera.timezone) for at in rounded]
        for number, (start, end) in enumerate(pairwise(times)):
            share = float(coverage[number])
            unseen = tuple(Unseen(why, s[number]) for why, s in unseen_s.items() if s[number])
            for direction, concept in product(self._directions, concepts):
                tally = counts[number, direction, concept, False] if share > 0 else None
                doubtful = counts[number, direction, concept, True] if share > 0 else None
                where = self._camera.name, self._label, video, start, end
                yield Count(*where, direction, concept, tally, _rounded(share), doubtful, unseen)

    def _seconds(self, timeline: _Timeline, edges: Floats) -> tuple[Floats, dict[str, list[float]]]:
        """How long the place was seen in each interval, and how long not, by reason.

        A moment has only one reason, and none if another video shows the place then.
        """
        stretches = accumulate(timeline.unseen.values(), initial=timeline.seen)
        asked = (np.reshape(each, (-1, 2)).clip(*self._time) for each in stretches)
        so_far_s = np.array([seconds_within(each, edges) for each in asked])
        unseen_s = np.diff(so_far_s, axis=0).round(2).tolist()
        return so_far_s[0], dict(zip(timeline.unseen, unseen_s, strict=True))

    def _warn(self, videos: Sequence[IndexedVideo]) -> None:
        sources, bounded = Counter(each.time_source for each in videos), self._time != ALWAYS
        query = """SELECT start_posix, start_s, end_s, reason FROM coverage
            JOIN parts ON parts.id = part JOIN videos ON videos.id = substr(graph, 7)
            WHERE concept = 'Gap' AND camera_id = ?"""
        gaps = [
            Gap(start_s, end_s, why)
            for origin, start_s, end_s, why in self._facts.db.execute(query, [self._camera.id])
            if not bounded or (origin and self._time.overlaps(origin + start_s, origin + end_s))
        ]
        if lost_s := [gap.end_s - gap.start_s for gap in gaps]:
            log.warning(
                f"Camera {self._camera.name} has {len(lost_s)} gap(s) of {sum(lost_s):.1f} s in "
                "all that could not be analysed; `vidkg videos` lists them"
            )
        told = {gap.reason for gap in gaps}
        if unseen_s := {why: s for why, s in self._unseen_s.items() if s and why not in told}:
            log.warning(
                f"Camera {self._camera.name} did not see {self._label} for {by_reason(unseen_s)}; "
                "what passed then is not counted"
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


def _recorded(video: IndexedVideo) -> Interval:
    return Interval(0.0, video.duration_s).shifted(video.start_posix or 0.0)


def _rounded(share: float) -> float:
    """To four places, though never to 0 if anything was seen."""
    return min(max(round(share, 4), 1e-4), 1.0) if share > 0 else 0.0


def parse_every(every: str | timedelta) -> int:
    """Seconds, from text such as "15m", "1h 30min" or "day"."""
    seconds = every.total_seconds() if isinstance(every, timedelta) else duration_in(every)
    if seconds is None:
        raise VidkgError(
            f"{str(every)[:40]!r} is not an interval; write it like 30s, 15m, 1h or 1d"
        )
    if not 1 <= seconds <= MAX_EVERY_S or seconds % (DAY_S if seconds > DAY_S else 1):
        raise VidkgError(
            f"an interval of {every} cannot follow the clock; use whole seconds up to a day, or "
            "whole days up to a year"
        )
    return int(seconds)


def clock_edges(start: float, end: float, every_s: int, zone: tzinfo) -> Floats:
    """POSIX times, from the last edge at or before `start` to the first at or after `end`.

    Each day's intervals start at local midnight, so where the clocks change a day is shorter or
    longer, a skipped hour has no intervals and a repeated one has them twice.
    """
    _check_count((end - start) / every_s)
    first, last = (datetime.fromtimestamp(at, zone).toordinal() for at in (start, end))
    days = max(every_s // DAY_S, 1)  # day 1 of the calendar is a Monday, so weeks start on one
    edges: set[float] = set()
    for day in range(first - (first - 1) % days, last + days + 1, days):
        midnight = datetime.combine(datetime.fromordinal(day), time(), zone)
        edges.add(midnight.timestamp())
        # Only the part of the day that is asked for, and an hour for a change of the clocks.
        from_s, to_s = start - midnight.timestamp() - 7200, end - midnight.timestamp() + 7200
        numbers = range(max(floor(from_s / every_s), 1), ceil(min(to_s + every_s, DAY_S) / every_s))
        for number in numbers:
            wall = midnight + timedelta(seconds=number * every_s)
            for reading in (wall, wall.replace(fold=1)):
                if reading.astimezone(UTC).astimezone(zone).time() == wall.time():  # it exists
                    edges.add(reading.timestamp())
    found = np.array(sorted(edges))
    return found[np.searchsorted(found, start, "right") - 1 : np.searchsorted(found, end) + 1]


def plain_edges(duration_s: float, every_s: int) -> Floats:
    """For footage whose time of day is not known: from its own start to its end."""
    _check_count(duration_s / every_s)
    return np.arange(ceil(duration_s / every_s - 1e-6) + 1, dtype=float) * every_s


def seconds_within(stretches: Floats, edges: Floats) -> Floats:
    """How much of each interval the (start, end) stretches cover. Overlaps count once."""
    stretches = stretches[stretches[:, 1] > stretches[:, 0]]
    if not len(stretches):
        return np.zeros(len(edges) - 1)
    starts, ends = stretches[np.argsort(stretches[:, 0])].T
    ends = np.maximum.accumulate(ends)
    starts = np.maximum(starts, np.r_[-np.inf, ends[:-1]])
    total = np.cumsum(ends - starts)
    knots = np.stack([starts, ends], -1).ravel()
    so_far = np.stack([total - (ends - starts), total], -1).ravel()
    return np.asarray(np.diff(np.interp(edges, knots, so_far)))


def _check_count(count: float) -> None:
    if count > MAX_INTERVALS:
        raise VidkgError(
            f"that makes {count:,.0f} intervals, over the limit of {MAX_INTERVALS:,}; use a longer "
            "--every, or --since and --until"
        )
