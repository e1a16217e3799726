"""The one entry object. It delegates, and imports what is heavy only when it is needed."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Unpack

from vidkg.core.times import Gap, Time
from vidkg.export.output import Destination, format_for, refuse_to_overwrite
from vidkg.graph.sparql import (
    Query,
    Results,
    calls_similarity,
    limited_to,
    python_results,
    query_text,
    run_query,
)
from vidkg.graph.terms import VK
from vidkg.indexing.index import Index
from vidkg.ingest.options import IngestKeywords
from vidkg.ingest.report import IngestReport, Progress
from vidkg.reports.lapses import lapses_in
from vidkg.storage import learned
from vidkg.storage.entries import Camera, Video, VideoName
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Selection
from vidkg.storage.upkeep import CheckReport

if TYPE_CHECKING:
    from rdflib import Dataset

    from vidkg.editing.cameras import CameraSetup
    from vidkg.editing.corrections import Corrections
    from vidkg.editing.merging import MergeReport
    from vidkg.editing.ontologies import Ontologies
    from vidkg.export.push import PushProgress, PushReport
    from vidkg.indexing.footage import Footage
    from vidkg.ingest.plan import PlannedFile
    from vidkg.ingest.request import IngestRequest
    from vidkg.learning.trainer import Learning
    from vidkg.reports.clip import Excerpt
    from vidkg.reports.count_request import Count
    from vidkg.search.results import Results as SearchResults
    from vidkg.search.searcher import Searcher


class Library:
    """Indexed footage in a folder, which the first ingest creates.

    Threads and processes may use one library at the same time. A video is named by a path, a file
    name, an id or a `Video`. A time is a `datetime`, text, or an age such as "30d"; without a zone
    it is local to each camera. A mistake in the input raises `VidkgError`.

    Args:
        path: The folder. By default $VIDKG_LIBRARY, else ./vidkg-library.

    Example:
        library = Library("my-library")
        library.ingest("north-gate", timezone="Europe/Berlin")
        for hit in library.search("red car").hits:
            print(hit.started_at, hit.label)
    """

    def __init__(self, path: str | Path | None = None) -> None:
        chosen = path or os.environ.get("VIDKG_LIBRARY") or "vidkg-library"
        self.folder = LibraryFolder(Path(chosen).expanduser().absolute())
        self.index = Index(self.folder)

    @cached_property
    def ontology(self) -> "Ontologies":
        """The user's own concepts."""
        from vidkg.editing.ontologies import Ontologies

        return Ontologies(self.index)

    @cached_property
    def corrections(self) -> "Corrections":
        """What people have said about objects and events. It outranks the models."""
        from vidkg.editing.corrections import Corrections

        return Corrections(self.index)

    @cached_property
    def learning(self) -> "Learning":
        """Tags and events learned from the user's examples."""
        from vidkg.learning.trainer import Learning

        return Learning(self.index)

    def __repr__(self) -> str:
        return f"Library({str(self.folder.path)!r})"

    # Adding and removing footage

    def ingest(
        self,
        *paths: str | Path,
        progress: Progress | None = None,
        **options: Unpack[IngestKeywords],
    ) -> IngestReport:
        """Indexes files and folders. One that cannot be read is in the report's `failed`.

        Args:
            progress: Is told how the work goes.
            **options: Those of `vidkg ingest`, such as `camera`, `start` or `effort`.
        """
        from vidkg.ingest.request import request_for

        return self._ingest(request_for(self.folder, paths, options), progress)

    def watch(
        self,
        *paths: str | Path,
        stop: Event | None = None,
        progress: Progress | None = None,
        **options: Unpack[IngestKeywords],
    ) -> Iterator[IngestReport]:
        """Indexes files as a recorder finishes them, with a report for each batch, until `stop`."""
        from vidkg.ingest.request import arriving_requests

        requests = arriving_requests(self.folder, paths, options, stop or Event())
        return (self._ingest(request, progress) for request in requests)

    def _ingest(self, request: "IngestRequest", progress: Progress | None) -> IngestReport:
        from vidkg.ingest.request import warm_up

        warm_up(self.folder, request)
        from vidkg.ingest.run import ingest

        report = ingest(self.index, *request, progress or Progress())
        self._apply_learned()
        return report

    def _apply_learned(self) -> None:
        if self.folder.exists():
            with self.folder.reading() as catalogue:
                any_learned = bool(learned.models(catalogue.db))
            for failure in self.learning.apply() if any_learned else ():
                logging.getLogger(__name__).warning(failure)

    def plan(self, *paths: str | Path, **options: Unpack[IngestKeywords]) -> "list[PlannedFile]":
        """Returns what `ingest` would do with each file, and changes nothing."""
        from vidkg.ingest.plan import plan
        from vidkg.ingest.request import request_for

        return list(plan(self.folder, *request_for(self.folder, paths, options)))

    def remove(
        self,
        *videos: VideoName,
        before: str | datetime | None = None,
        camera: str | None = None,
        dry_run: bool = False,
    ) -> list[Video]:
        """Takes videos out with their notes, and returns them. Their source files stay.

        Args:
            before: In place of names, all that had ended by then.
            camera: Only this camera's.
            dry_run: Only returns them.
        """
        from vidkg.editing.removal import remove

        return remove(self.index, videos, before, camera, dry_run)

    def retime(
        self,
        *videos: VideoName,
        start: str | datetime | None = None,
        shift: str | float | None = None,
    ) -> list[Video]:
        """Corrects when videos were recorded, and returns them.

        Args:
            start: When the one video begins.
            shift: Or how far to move them all, in seconds or such as "-1h".
        """
        from vidkg.editing.arranging import retime

        with self.index.editing() as catalogue:
            return retime(catalogue, videos, start, shift)

    def check(self) -> CheckReport:
        """Verifies what is stored, and rebuilds what is derived."""
        return self.index.check()

    # What it holds

    def videos(self, camera: str | None = None) -> list[Video]:
        """Returns the videos of one camera or of all, in order of recording."""
        return self.folder.videos(camera)

    def video(self, name: VideoName) -> Video:
        """Returns the video with this path, file name or id."""
        return self.folder.video(name)

    def lapses(self, videos: Iterable[Video]) -> dict[str, list[Gap]]:
        """Returns, by video id, when and why the scene could not be judged. Gaps are included."""
        with self.index.facts() as facts:
            return lapses_in(facts, (video.id for video in videos))

    def failures(self) -> dict[Path, str]:
        """Returns the files that could not be indexed, and why."""
        with self.folder.reading() as catalogue:
            return catalogue.failures()

    def cameras(self) -> list[Camera]:
        """Returns the cameras, in order of name."""
        with self.folder.reading() as catalogue:
            return catalogue.cameras()

    def camera(self, name: str | None = None) -> "CameraSetup":
        """Returns a camera's lines, zones and settings, to edit. The only one needs no name."""
        from vidkg.editing.cameras import CameraSetup

        return CameraSetup(self.index, name)

    def rename_camera(self, name: str, new_name: str) -> None:
        """Renames a camera. New files in its folder still go to it."""
        with self.index.editing() as catalogue:
            catalogue.rename_camera(catalogue.camera(name), new_name)

    def set_clock(
        self, camera: str, timezone: str | None = None, offset: str | float | None = None
    ) -> Camera:
        """Corrects the time of all a camera's footage, past and to come.

        Args:
            timezone: Such as "Asia/Shanghai" or "+08:00".
            offset: What to add to its clock, in seconds or such as "+90s".
        """
        from vidkg.editing.arranging import set_clock

        with self.index.editing() as catalogue:
            return set_clock(catalogue, catalogue.camera(camera), timezone, offset)

    def merge_cameras(self, *names: str, into: str) -> None:
        """Gives the footage, lines and zones of the named cameras to the camera `into`."""
        from vidkg.editing.arranging import merge_cameras

        with self.index.editing() as catalogue:
            for name in dict.fromkeys(names):
                merge_cameras(catalogue, catalogue.camera(name), catalogue.camera(into))

    def split_camera(
        self,
        name: str,
        new_name: str,
        *videos: VideoName,
        whole_views: bool = False,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> list[Video]:
        """Moves videos from the camera `name` to a new or an existing one, and returns them.

        Args:
            whole_views: Also moves all that have the same background as the named videos.
            since, until: In place of names, those of this period.
        """
        from vidkg.editing.arranging import split_camera, videos_to_split

        chosen = videos_to_split(self.index, name, videos, whole_views, since, until)
        with self.index.editing() as catalogue:
            return split_camera(catalogue, catalogue.camera(name), new_name, chosen)

    @contextmanager
    def footage(self, camera: str) -> "Iterator[list[Footage]]":
        """Yields a camera's videos in order of recording, with their views and tracks."""
        from vidkg.indexing.footage import camera_footage

        with self.index.facts():  # so that nothing is kept from an earlier version
            videos = self.videos(camera)
        with camera_footage(self.folder, videos) as footage:
            yield footage

    # Asking

    def query(
        self,
        query: str | Path,
        *,
        endpoint: str | None = None,
        video: VideoName | None = None,
        camera: str | None = None,
        since: Time = None,
        until: Time = None,
    ) -> Any:
        """Runs SPARQL. SELECT gives a list of dicts, ASK a bool, and the others a list of triples.

        Args:
            query: Its text, a file that holds it, or a built-in query's name.
            endpoint: The URL of a triple store, which answers in place of the library.
            video, camera, since, until: Limit a built-in query to some footage.

        Example:
            library.query("SELECT ?at { ?truck a vk:Truck ; vk:startedAt ?at }")
        """
        with self.results(
            query, endpoint=endpoint, video=video, camera=camera, since=since, until=until
        ) as results:
            return python_results(results)

    @contextmanager
    def results(
        self,
        query: str | Path | Query,
        *,
        endpoint: str | None = None,
        video: VideoName | None = None,
        camera: str | None = None,
        since: Time = None,
        until: Time = None,
    ) -> Iterator[Results]:
        """As `query`, but streamed, as pyoxigraph's terms. Read them inside the block."""
        query = query if isinstance(query, Query) else Query(query_text(query))
        text = limited_to(self.folder, Selection(video, camera, since, until), query.text)
        if endpoint is not None:
            from vidkg.export.triple_store import query_endpoint

            yield query_endpoint(endpoint, text)
        elif calls_similarity(text):
            with self.searcher.with_similarity() as (store, similarity):
                yield run_query(store, text, {VK.similarity: similarity}, query.dataset)
        else:
            with self.index.graph() as store:
                yield run_query(store, text, dataset=query.dataset)

    def search(
        self,
        text: str = "",
        like: str | Path | bytes | None = None,
        *,
        order: str = "score",
        limit: int = 20,
        offset: int = 0,
        sheet: str | Path | None = None,
        now: datetime | None = None,
        narrow: Mapping[str, Sequence[str]] | None = None,
    ) -> "SearchResults":
        """Finds objects, events and shots by plain words, by an example, or by both.

        Args:
            text: English or Chinese, such as "trucks that stopped yesterday".
            like: A picture's file or bytes, or a hit's IRI.
            order: "score" or "time".
            limit, offset: The page of hits. The results also give their total.
            sheet: A picture file to write, with the hits side by side.
            now: What "yesterday" counts from.
            narrow: The allowed values by facet. With it, even if empty, the results count their
                facets, no text means every object, and pictures come from `thumbnail`.
        """
        if sheet is not None:
            from vidkg.search.sheet import check_sheet, write_sheet

            check_sheet(self.folder, Path(sheet), limit, like)
        results = self.searcher.search(text, like, (order, limit, offset), now, narrow)
        if sheet is not None:
            write_sheet(Path(sheet), results.hits, self.thumbnail, first=offset + 1)
        return results

    def suggest(self, prefix: str, limit: int = 10) -> list[tuple[str, str]]:
        """Returns up to `limit` known phrases that begin with `prefix`, each with its role."""
        return self.searcher.suggest(prefix, limit)

    def thumbnail(self, iri: str) -> bytes | None:
        """Returns the JPEG that stands for an object, event, shot, region or keyframe."""
        return self.searcher.thumbnail(iri)

    @cached_property
    def searcher(self) -> "Searcher":
        from vidkg.search.searcher import Searcher

        return Searcher(self.index)

    def count(
        self,
        *,
        line: str | Sequence[str] | None = None,
        zone: str | Sequence[str] | None = None,
        origin: str | None = None,
        destination: str | None = None,
        camera: str | None = None,
        every: str | timedelta | None = None,
        since: Time = None,
        until: Time = None,
        classes: Iterable[str] = (),
        plot: str | Path | None = None,
        output: str | Path | None = None,
    ) -> "list[Count]":
        """Counts at lines, in zones or between two places, by class, direction and interval.

        Args:
            line, zone: One name or several.
            origin, destination: Or two lines or zones, for the movements from one to the other.
            camera: By default, every one that has the place.
            every: The length of an interval, such as "15m". By default there is one total.
            since, until: The period, in which `until` is not included.
            classes: Only these, and those below them.
            plot, output: A chart, and a workbook or CSV file, to write as well.

        Example:
            total = sum(row.count or 0 for row in library.count(line="gate", classes=["Truck"]))
        """
        from vidkg.reports.count_request import CountRequest, places_in
        from vidkg.reports.counts import count

        asked = camera, every, since, until, tuple(classes)
        requests = [CountRequest(at, *asked) for at in places_in(line, zone, origin, destination)]
        rows = [row for request in requests for row in count(self.index, request)]
        if output is not None:
            from vidkg.reports.count_sheets import write_counts

            write_counts(rows, output)
        if plot is not None:
            from vidkg.reports.count_plot import plot_counts

            refuse_to_overwrite(self.folder, plot)
            plot_counts(rows, plot)
        return rows

    def clip(
        self, iri: str, path: str | Path, pad_s: float = 2.0, overlay: bool = False
    ) -> "list[Excerpt]":
        """Cuts an object or an event out as an MP4, and notes its sources in `path`.json.

        Args:
            pad_s: Added before and after it.
            overlay: Draws its boxes, the geometry and the time.
        """
        from vidkg.reports.clip import write_clip

        return write_clip(self.index, iri, Path(path).expanduser(), pad_s, overlay)

    def dataset(self) -> "Dataset":
        """Returns the graph as it is now, as a read-only rdflib Dataset."""
        from vidkg.graph.dataset import as_dataset

        return as_dataset(self.index.graph())

    def export(
        self,
        destination: Destination,
        format: str | None = None,
        video: VideoName | None = None,
        classes: Iterable[str] = (),
        *,
        camera: str | None = None,
        since: Time = None,
        until: Time = None,
        table: str | None = None,
        media_base: str | None = None,
        images: str | Path | None = None,
    ) -> None:
        """Writes the graph as RDF, or its objects and events in a format for other tools.

        Args:
            destination: A file or a binary stream.
            format: Such as "ttl", "csv" or "coco". By default the file's extension.
            video, classes, camera, since, until: Only this footage, and these classes.
            table: For CSV and Parquet: "objects", "events" or "trajectories".
            media_base: The URL at which links are to find the footage.
            images: For COCO, a folder in which to save the frames.
        """
        from vidkg.export.formats import ExportRequest, export

        chosen, folder = (
            Selection(video, camera, since, until),
            images and Path(images).expanduser(),
        )
        name = format_for(destination, format)
        request = ExportRequest(name, chosen, list(classes), table, media_base, folder or None)
        export(self.index, destination, request)

    def push(
        self,
        url: str,
        *,
        endpoint: str | None = None,
        media_base: str | None = None,
        dry_run: bool = False,
        progress: "PushProgress" = lambda done, total: None,
    ) -> "PushReport":
        """Brings a triple store in step with the library, and sends only what has changed.

        Args:
            url: Its Graph Store Protocol address.
            endpoint: Its query address, if that does not follow from `url`.
            media_base: As for `export`.
            dry_run: Only reports what would change.
            progress: Is told the graphs done, and how many there are.
        """
        from vidkg.export.push import push

        return push(self.index, url, endpoint, media_base, dry_run, progress)

    def merge(self, other: "str | Path | Library") -> "MergeReport":
        """Brings in all that another library holds. Where the two disagree, this one prevails."""
        from vidkg.editing.merging import merge
        from vidkg.learning.forgetting import forget_removed_examples

        source = other if isinstance(other, Library) else Library(other)
        report = merge(self.folder, source.folder)
        with self.folder.writing() as catalogue:
            forget_removed_examples(catalogue)
        self._apply_learned()
        return report
