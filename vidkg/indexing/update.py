"""Bringing the facts up to date, for the videos that have changed and those that depend on them.

The facts note how far in time each video's rows reach: through the files beside it, and those into
which its objects and lasting events run. A change makes stale every video that reaches it. Should
it turn out to bear on more, as a new view or a new verdict on the day's flow does, it is widened.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from vidkg.attributes.concepts import visual_concepts
from vidkg.core.times import ALWAYS, Interval
from vidkg.events.registry import Scope
from vidkg.facts.rows import IndexedVideo, Part
from vidkg.facts.writer import FactWriter
from vidkg.graph import iris
from vidkg.indexing.attribute_facts import AttributeFacts
from vidkg.indexing.catalogue_facts import camera_parts, video_part
from vidkg.indexing.encoders import is_available
from vidkg.indexing.event_facts import EventFacts
from vidkg.indexing.footage import CONTEXT_S, Footage, camera_footage
from vidkg.indexing.joins import MAX_PAUSE_S
from vidkg.indexing.object_facts import object_rows
from vidkg.indexing.observing import Observer
from vidkg.indexing.stored import forget_videos
from vidkg.indexing.surveys import Surveys
from vidkg.indexing.views import Setup
from vidkg.storage import learned
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import ANALYSIS, Camera, Video
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder

MARGIN_S = CONTEXT_S + MAX_PAUSE_S


class Update:
    """One pass over a library. Afterwards it knows which graphs it looked at."""

    def __init__(self, folder: LibraryFolder, catalogue: Catalogue, facts: FactWriter) -> None:
        self._folder, self._catalogue, self._facts = folder, catalogue, facts
        self._concepts = visual_concepts(catalogue.ontologies())
        self._models = learned.models(catalogue.db)
        self.stale: set[str] = set()
        self.opened: set[str] = set()  # those, and the ones on which they depend

    def run(self, changes: Mapping[int, Interval] | None) -> None:
        """`changes` is the stale time by camera id. Without it, everything is looked at."""
        facts, cameras = self._facts, {camera.id: camera for camera in self._catalogue.cameras()}
        if changes is None or facts.state.visual_concepts != fingerprint(self._concepts):
            known = facts.column("SELECT DISTINCT camera_id FROM videos")
            changes = dict.fromkeys([*known, *cameras], ALWAYS)
            facts.state.visual_concepts = fingerprint(self._concepts)
        # Each looks first at the videos that it had, before another takes any over.
        kept = [key for key in changes if key in cameras]
        surveys = {key: self._surveys(cameras[key], changes[key]) for key in kept}
        for key in changes.keys() - cameras.keys():
            self._drop(facts.column("SELECT id FROM videos WHERE camera_id = ?", key))
            facts.db.execute("DELETE FROM views WHERE camera_id = ?", [key])
            facts.db.execute("DELETE FROM days WHERE json_extract(day, '$[0]') = ?", [key])
        for key, own in surveys.items():
            self._update(own, changes[key])
        graphs = {iris.of_camera(camera.name) for camera in cameras.values()}
        held = facts.column("SELECT graph FROM parts WHERE graph GLOB 'camera/*'")
        for graph in set(held) - graphs:
            facts.drop(graph)

    def _surveys(self, camera: Camera, changed: Interval) -> Surveys:
        surveys = Surveys(self._folder, self._catalogue, self._facts, camera)
        surveys.reaching(changed)
        return surveys

    def _update(self, surveys: Surveys, changed: Interval) -> None:
        camera, setup = surveys.camera, surveys.setup
        changed = self._with_videos(camera, changed, MAX_PAUSE_S)  # they may now count more or less
        needed, stale, videos = changed, set[str](), None
        while True:
            reaching = surveys.reaching(changed.widened(MARGIN_S))
            needed = needed.hull(changed, *reaching.values())
            # Twice, since what a video counts depends on those that it overlaps.
            around = self._with_videos(camera, needed, MARGIN_S)
            around = self._with_videos(camera, around, MARGIN_S)
            if around == ALWAYS and changed != ALWAYS:  # a video of unknown time may copy any other
                changed = ALWAYS
                continue
            before, videos = videos, self._catalogue.videos_from(camera, around)
            if videos == before:
                break
            self._drop(reaching.keys() - {video.id for video in videos})
            stale.update(reaching, (v.id for v in videos if changed.overlaps(*v.recorded)))
            with camera_footage(self._folder, videos, surveys.recent(videos)) as run:
                own = [each for each in run if each.video.id in stale]
                if more := self._survey(surveys, run, own, changed):
                    changed, videos = changed.hull(more), None
                else:
                    needed = needed.hull(*self._derive(surveys, run, own))
        self.stale |= {f"video/{key}" for key in stale}
        self.opened |= {f"video/{v.id}" for v in videos if needed.overlaps(*v.recorded)}
        query = "SELECT DISTINCT view FROM videos WHERE camera_id = ? ORDER BY view"
        drawn_on = filter(None, (self._facts.video(each.video_id) for each in setup.drawings))
        view_of = {video.id: video.view for video in drawn_on if video.camera_id == camera.id}
        parts = camera_parts(camera, self._facts.column(query, camera.id), setup.drawings, view_of)
        self._facts.put(iris.of_camera(camera.name), parts)

    def _with_videos(self, camera: Camera, time: Interval, within_s: float) -> Interval:
        """Returns the time, widened to hold the videos that lie so near it."""
        during = self._catalogue.videos_during
        return time if time == ALWAYS else _hull(time, during(time.widened(within_s), camera))

    def _drop(self, video_ids: Collection[str]) -> None:
        for key in video_ids:
            self._facts.drop_video(key)
        forget_videos(self._folder, [k for k in video_ids if not self._catalogue.video_by_id(k)])

    def _survey(
        self, surveys: Surveys, run: Sequence[Footage], own: Sequence[Footage], changed: Interval
    ) -> Interval | None:
        """Notes what the stale videos tell of their views. Returns any more time that is stale."""
        stale = set(own)
        if moved := [each for each in run if each not in stale and not surveys.has_views_of(each)]:
            more = _hull(changed, [each.video for each in moved])
            # A view follows from the one before, so the change may run on for long.
            return more.hull(more.shifted(more.duration_s)) if moved[-1] is run[-1] else more
        surveys.begin(run[0].stored.videos_in_memory if run else 1)
        for each in own:
            self._facts.put_video(_indexed(each))
            surveys.put(each)
        ids = {each.video.id for each in own}
        if not (others := [*surveys.settle_layouts(ids), *surveys.settle_horizons(ids)]):
            for each in own:
                surveys.put_traffic(each)
                surveys.observer.pieces(each, Scope.CROWD, Scope.CAMERA)  # while it is in memory
            others = list(surveys.settle_flows(ids))
        return _hull(changed, others) if others else None

    def _derive(
        self, surveys: Surveys, run: Sequence[Footage], own: Sequence[Footage]
    ) -> list[Interval]:
        """Writes the stale videos' rows. Returns how far each reaches."""
        attributes, reaches = AttributeFacts(self._folder, run, self._concepts), []
        for footage in own:
            parts = self._parts(surveys.observer, attributes, surveys.setup, footage)
            self._facts.put(f"video/{footage.video.id}", parts)
            reaches.append(surveys.observer.reach(footage))
            surveys.put_reach(footage, reaches[-1])
            if (name := footage.video.encoder) and not is_available(name):
                self._facts.state.lacking = sorted({*self._facts.state.lacking, name})
        return reaches

    def _parts(
        self, observer: Observer, attributes: AttributeFacts, setup: Setup, footage: Footage
    ) -> dict[str, Part]:
        """The one place that says which rows a video gets."""
        video, (scenes, scenes_at) = footage.video, attributes.scenes(footage)
        events = EventFacts(observer, footage, scenes_at)
        findings = learned.findings(self._catalogue.db, video.id) if self._models else {}
        observed = {"objects": Part((), lambda: object_rows(observer, footage, scenes_at))}
        observed |= events.parts(setup.drawings) | events.learned_parts(self._models, findings)
        inputs = fingerprint(observer.inputs(footage), scenes)
        parts = {key: part._replace(inputs=(inputs, part.inputs)) for key, part in observed.items()}
        parts |= attributes.parts(footage, partial(observer.recast, footage))
        return {"video": video_part(video, _indexed(footage))} | parts


def _hull(time: Interval, videos: Iterable[Video]) -> Interval:
    return time.hull(*(video.recorded for video in videos))


def _indexed(footage: Footage) -> IndexedVideo:
    video, camera = footage.video, footage.video.camera
    where = video.id, video.name, camera.id, camera.name, camera.timezone, footage.view
    when = video.start_posix, video.time_source, video.duration_s, *footage.share
    layer = video.layers.get(ANALYSIS)
    return IndexedVideo(*where, *when, layer.key if layer else None)
