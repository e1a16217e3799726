"""What a camera's videos tell of their views: where its shapes lie, the horizon and the flow.

Each video's share of the evidence is kept with the facts, so that an update need not open it.
"""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from functools import cache, lru_cache
from typing import Any

import numpy as np

from vidkg.core.places import Layout
from vidkg.core.times import Interval
from vidkg.events.flow import SURVEY, Flow, FlowThresholds, Survey
from vidkg.events.perspective import TRACKS_FITTED, fit_horizon
from vidkg.facts.writer import FactWriter
from vidkg.indexing.footage import CONTEXT_S, Footage
from vidkg.indexing.observing import Observer
from vidkg.indexing.views import SPREAD, Setup, find_shapes, layout_of, spread
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, Video
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder

UNDATED_STEP_S = 1e6  # undated videos share a clock, but nothing runs from one into the next

_OF_DAY = "FROM surveys JOIN videos USING (id) WHERE day = ? {} ORDER BY start_posix, name, id"


class Surveys:
    """Of one camera. Each `settle` returns the videos, beside the stale ones, that it changes."""

    observer: Observer

    def __init__(
        self, folder: LibraryFolder, catalogue: Catalogue, facts: FactWriter, camera: Camera
    ) -> None:
        self._folder, self._catalogue, self._facts, self._db = folder, catalogue, facts, facts.db
        self.camera, self.setup = camera, Setup.of(catalogue, camera)
        self._days: set[str] = set()  # those that have gained or lost a video

    def reaching(self, time: Interval) -> dict[str, Interval]:
        """Returns the reach of each video whose facts depend on some of this time."""
        query = """SELECT id, day, reach_from, reach_until FROM surveys
            WHERE camera_id = ? AND reach_until >= ? AND reach_from <= ?"""
        rows = self._db.execute(query, [self.camera.id, *time]).fetchall()
        self._days |= {day for _, day, *_ in rows}
        return {key: Interval(*reach) for key, _, *reach in rows}

    def recent(self, run: Sequence[Video]) -> list[tuple[Video, str]]:
        """Returns the latest video of each view before these, with the view's name."""
        before = self._catalogue.video_before(run[0]) if run else None
        views = json.loads(self._row(before.id, "recent_views")) if before else {}
        return list(zip(self._catalogue.videos_by_id(views), views.values(), strict=True))

    def begin(self, videos_in_memory: int) -> None:
        """Forgets what it has worked out for an earlier run of videos."""
        self.observer = Observer(self.setup.thresholds, self, videos_in_memory)
        self._layout = cache(lambda view: layout_of(self._facts, self.camera, view))
        self._learned, self._flow = lru_cache(4)(self._learn), lru_cache(64)(self._concerning)

    def layout(self, footage: Footage) -> Layout:
        return self._layout(footage.view)

    def horizon_y(self, footage: Footage) -> float:
        return float(self._of_day(self._day(footage), "horizon_y"))

    def flow(self, footage: Footage) -> Flow:
        return self._flow(self._day(footage), footage.video.id)

    def has_views_of(self, footage: Footage) -> bool:
        return bool(self._row(footage.video.id, "recent_views") == json.dumps(footage.recent_views))

    def put(self, footage: Footage) -> None:
        video, day = footage.video, self._day(footage)
        self._days.add(day)
        self._db.execute("INSERT OR IGNORE INTO surveys (id) VALUES (?)", [video.id])
        self._set(video.id, camera_id=self.camera.id, day=day, aspect=video.width / video.height)
        self._set(video.id, recent_views=json.dumps(footage.recent_views))
        self.put_reach(footage, footage.reach)
        inputs = fingerprint(footage.inputs, self.observer.limits_stamp)
        if self._row(video.id, "sizes_inputs") != inputs:
            sizes = self.observer.size_samples(footage).tobytes()
            self._set(video.id, sizes_inputs=inputs, sizes=sizes)

    def put_traffic(self, footage: Footage) -> None:
        key, inputs = footage.video.id, self.observer.inputs(footage)
        if self._row(key, "traffic_inputs") != inputs:
            survey = self.observer.observed(footage).observation.survey(footage.counted)
            self._set(key, traffic_inputs=inputs, traffic=zlib.compress(survey.tobytes(), 1))

    def put_reach(self, footage: Footage, reach: Interval) -> None:
        self._set(footage.video.id, reach_from=reach.start_s, reach_until=reach.end_s)

    def settle_layouts(self, stale: Collection[str]) -> Iterator[Video]:
        own = "camera_id = ? AND view = ?"
        for view in {json.loads(day)[1] for day in self._days}:
            key = self.camera.id, view
            members = f"SELECT id FROM videos WHERE {own} ORDER BY start_posix, name, id"
            ids = self._facts.column(f"{members} LIMIT {SPREAD[-1]}", *key)
            if not ids:
                self._db.execute("DELETE FROM views WHERE camera_id = ? AND name = ?", key)
                continue
            drawn = (self._facts.video(each.video_id) for each in self.setup.drawings)
            own_ids = {each.id for each in drawn if each and (each.camera_id, each.view) == key}
            samples = self._catalogue.videos_by_id(spread(ids))
            shapes = find_shapes(self._folder, self.setup, own_ids, samples)
            text = json.dumps([(kind, asdict(shape)) for kind, shape in shapes])
            held = "SELECT layout FROM views WHERE camera_id = ? AND name = ?"
            if self._facts.column(held, *key) != [text]:
                self._db.execute("REPLACE INTO views VALUES (?, ?, ?)", [*key, text])
                yield from self._videos(self._facts.column(members, *key), stale)

    def settle_horizons(self, stale: Collection[str]) -> Iterator[Video]:
        for day in list(self._days):
            samples, query = np.empty((0, 6)), f"SELECT sizes {_OF_DAY.format('AND length(sizes)')}"
            for (sizes,) in self._db.execute(query, [day]):
                samples = np.vstack([samples, np.frombuffer(sizes).reshape(-1, 6)])
                if len(samples) >= TRACKS_FITTED:
                    break
            ids = self._facts.column(f"SELECT id {_OF_DAY.format('')}", day)
            if not ids:
                self._days.remove(day)
                self._db.execute("DELETE FROM days WHERE day = ?", [day])
            elif self._renew(day, "horizon_y", fit_horizon(samples[:TRACKS_FITTED])):
                yield from self._videos(ids, stale)

    def settle_flows(self, stale: Collection[str]) -> Iterator[Video]:
        for day in self._days:
            flow, surveys = self._learned(day)
            is_new = self._renew(day, "flow", flow.digest())
            for key in surveys if is_new else surveys.keys() & stale:
                if self._row(key, "flow") != (digest := self._flow(day, key).digest()):
                    self._set(key, flow=digest)
                    yield from self._videos([key], stale)

    def _learn(self, day: str) -> tuple[Flow, dict[str, tuple[Survey, float, float]]]:
        """Also returns each video's survey, its start on the day's clock, and its duration."""
        query = f"SELECT id, traffic, start_posix, duration_s, aspect {_OF_DAY.format('')}"
        rows, (_, view, date) = self._db.execute(query, [day]).fetchall(), json.loads(day)
        found = {}
        for at, (key, packed, start, length_s, _) in enumerate(rows):
            survey = np.frombuffer(zlib.decompress(packed), SURVEY)
            found[key] = survey, start if date else at * UNDATED_STEP_S, length_s
        surveys, starts_s, _ = zip(*found.values(), strict=True)
        origins_s = np.repeat(starts_s, [*map(len, surveys)])
        together = np.frombuffer(b"".join(surveys), SURVEY), origins_s
        zones, limits = self._layout(view).zones, self.setup.thresholds[FlowThresholds]
        return Flow.learn(*together, zones, rows[0][-1], limits), found

    def _concerning(self, day: str, video_id: str) -> Flow:
        flow, surveys = self._learned(day)
        survey, start_s, duration_s = surveys[video_id]
        return flow.concerning(survey, start_s, Interval(0.0, duration_s).widened(CONTEXT_S))

    def _day(self, footage: Footage) -> str:
        """A view's local day. Its videos with no trusted time count as one."""
        start = footage.video.started_at if footage.video.time_trusted else None
        return json.dumps([self.camera.id, footage.view, start and str(start.date())])

    def _videos(self, ids: list[str], but: Collection[str]) -> list[Video]:
        """The first and the last of those that are not stale, which stand for all between."""
        others = [key for key in ids if key not in but]
        return self._catalogue.videos_by_id([*others[:1], *others[-1:]])

    def _renew(self, day: str, column: str, value: object) -> bool:
        if is_new := self._of_day(day, column) != value:
            self._db.execute("INSERT OR IGNORE INTO days (day) VALUES (?)", [day])
            self._db.execute(f"UPDATE days SET {column} = ? WHERE day = ?", [value, day])
        return bool(is_new)

    def _of_day(self, day: str, column: str) -> Any:
        return next(iter(self._facts.column(f"SELECT {column} FROM days WHERE day = ?", day)), None)

    def _row(self, video_id: str, column: str) -> Any:
        query = f"SELECT {column} FROM surveys WHERE id = ?"
        return next(iter(self._facts.column(query, video_id)), None)

    def _set(self, video_id: str, **values: object) -> None:
        columns, marks = ", ".join(values), ", ".join(f":{name}" for name in values)
        query = f"""UPDATE surveys SET ({columns}) = ({marks})
            WHERE id = :id AND ({columns}) IS NOT ({marks})"""
        self._db.execute(query, {"id": video_id, **values})
