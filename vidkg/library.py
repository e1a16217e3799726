"""The one entry object. It delegates, and imports what is heavy only when it is needed."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from vidkg.derivation.live import LiveGraph
from vidkg.errors import VidkgError
from vidkg.exchange.output import Destination, format_for
from vidkg.graph.limiting import limited
from vidkg.graph.sparql import Query, Results, python_results, query_text, run_query
from vidkg.graph.terms import VK
from vidkg.ingest.finding import Found, find_files
from vidkg.ingest.options import IngestOptions
from vidkg.ingest.patterns import name_pattern
from vidkg.ingest.report import IngestReport, Progress
from vidkg.storage import learned
from vidkg.storage.entries import Camera, Video
from vidkg.storage.files import absolute
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Selection, Time
from vidkg.storage.upkeep import CheckReport

if TYPE_CHECKING:
    from rdflib import Dataset

    from vidkg.cameras import CameraSetup
    from vidkg.corrections import Corrections
    from vidkg.counting.request import Count
    from vidkg.derivation.footage import Footage
    from vidkg.exchange.clip import Excerpt
    from vidkg.exchange.merge import MergeReport
    from vidkg.exchange.push import PushProgress, PushReport
    from vidkg.ingest.plan import PlannedFile
    from vidkg.learning.trainer import Learning
    from vidkg.reasoning.ontologies import Ontologies
    from vidkg.search.results import Results as SearchResults
    from vidkg.search.searcher import Searcher

VideoName = str | Path | Video  # a path, a file name, an id or the record itself


class Library:
    """Indexed footage in a folder, which the first ingest creates.

    It holds no lock, so threads and processes may use one library at the same time.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        chosen = path or os.environ.get("VIDKG_LIBRARY") or "vidkg-library"
        self.folder = LibraryFolder(Path(chosen).expanduser().absolute())
        self.graph = LiveGraph(self.folder)

    @cached_property
    def ontology(self) -> "Ontologies":
        """The user's own concepts."""
        from vidkg.reasoning.ontologies import Ontologies

        return Ontologies(self.folder, self.graph)

    @cached_property
    def corrections(self) -> "Corrections":
        """What people have said about objects and events. It outranks the models."""
        from vidkg.corrections import Corrections

        return Corrections(self)

    @cached_property
    def learning(self) -> "Learning":
        """Tags and events learned from the user's examples."""
        from vidkg.learning.trainer import Learning

        return Learning(self)

    def __repr__(self) -> str:
        return f"Library({str(self.folder.path)!r})"

    # Adding and removing footage

    def ingest(
        self, *paths: str | Path, progress: Progress | None = None, **options: Any
    ) -> IngestReport:
        """Indexes files and folders. `options` are the fields of `IngestOptions`.

        A file that cannot be read does not raise: it is in the report's `failed`.
        """
        return self._ingest(*self._request(paths, options), progress)

    def watch(
        self,
        *paths: str | Path,
        stop: Event | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Iterator[IngestReport]:
        """Indexes files as a recorder finishes them, with a report for each batch, until `stop`."""
        from vidkg.ingest.watch import arrivals

        checked = IngestOptions(**options).checked()
        if checked.start:
            raise VidkgError("--start is the time of one file, so it cannot go with --watch")
        if missing := [path for path in map(absolute, paths) if not path.is_dir()]:
            raise VidkgError(f"{missing[0]} is not a folder; --watch follows folders")
        self.folder.create()
        look = partial(find_files, paths, self.folder.path, may_be_empty=True)
        return (self._ingest(found, checked, progress) for found in arrivals(look, stop or Event()))

    def _ingest(
        self, found: Found, options: IngestOptions, progress: Progress | None
    ) -> IngestReport:
        from vidkg.ingest.worker import start_early

        if not options.cluster and self._has_new(found):
            start_early("vidkg.perception.stages")
        from vidkg.ingest.run import ingest

        report = ingest(self.folder, found, options, progress or Progress())
        self._apply_learned()
        return report

    def _has_new(self, found: Found) -> bool:
        if not self.folder.exists():
            return bool(found.files)
        with self.folder.reading() as catalogue:
            failed = catalogue.failures()
            files = (file for file in found.files.items() if file[0] not in failed)
            return not all(catalogue.video_in(*file) for file in files)

    def _apply_learned(self) -> None:
        if self.folder.exists():
            with self.folder.reading() as catalogue:
                any_learned = bool(learned.models(catalogue.db))
            for failure in self.learning.apply() if any_learned else ():
                logging.getLogger(__name__).warning(failure)

    def plan(self, *paths: str | Path, **options: Any) -> "list[PlannedFile]":
        """What `ingest` would do."""
        request = self._request(paths, options)
        from vidkg.ingest.plan import plan

        return list(plan(self.folder, *request))

    def _request(self, paths: Iterable[str | Path], given: Any) -> tuple[Found, IngestOptions]:
        options, found = IngestOptions(**given).checked(), find_files(paths, self.folder.path)
        if options.start and len(found.files) > 1:
            raise VidkgError(
                f"--start is the time of one file, and there are {len(found.files)}; "
                "ingest them one by one, or put the times in their names"
            )
        if options.name_pattern and found.files:
            name_pattern(options.name_pattern).require_match(found.files)
        return found, options

    def remove(
        self, *videos: VideoName, before: str | datetime | None = None, camera: str | None = None
    ) -> list[Video]:
        """Takes out the named videos, or all that ended `before`. Their source files stay."""
        from vidkg.removal import ended_before, remove

        if bool(videos) == (before is not None) or (videos and camera):
            raise VidkgError("either name the videos, or give --before DATE and perhaps --camera")
        chosen = list({video.id: video for video in map(self.video, videos)}.values())
        if before is not None:
            chosen = ended_before(self.videos(camera), before)
        remove(self.folder, chosen, expired=before is not None)
        return chosen

    def retime(
        self,
        *videos: VideoName,
        start: str | datetime | None = None,
        shift: str | float | None = None,
    ) -> list[Video]:
        """Says when one video begins, or moves videos in time by seconds or such as "-1h"."""
        from vidkg.arranging import retime

        ids = dict.fromkeys(self.video(name).id for name in videos)
        with self.graph.editing() as catalogue:
            retime(catalogue, list(map(catalogue.video, ids)), start, shift)
        return list(map(self.video, ids))

    def check(self) -> CheckReport:
        """Verifies what is stored, and rebuilds what is derived."""
        from vidkg.derivation.check import check

        return check(self.folder)

    # What it holds

    def videos(self, camera: str | None = None) -> list[Video]:
        with self.folder.reading() as catalogue:
            return catalogue.videos(None if camera is None else catalogue.camera(camera))

    def video(self, name: VideoName) -> Video:
        with self.folder.reading() as catalogue:
            return catalogue.video(name.id if isinstance(name, Video) else name)

    def failures(self) -> dict[Path, str]:
        """The files that could not be indexed, and why."""
        with self.folder.reading() as catalogue:
            return catalogue.failures()

    def cameras(self) -> list[Camera]:
        with self.folder.reading() as catalogue:
            return catalogue.cameras()

    def camera(self, name: str | None = None) -> "CameraSetup":
        """A camera's lines, zones, calibration and thresholds. The only one needs no name."""
        from vidkg.cameras import CameraSetup

        return CameraSetup(self, name)

    def rename_camera(self, name: str, new_name: str) -> None:
        with self.graph.editing() as catalogue:
            catalogue.rename_camera(catalogue.camera(name), new_name)

    def set_clock(
        self, camera: str, timezone: str | None = None, offset: str | float | None = None
    ) -> Camera:
        """Corrects a camera's zone, or says what to add to its clock, for all its footage."""
        from vidkg.arranging import set_clock

        with self.graph.editing() as catalogue:
            return set_clock(catalogue, catalogue.camera(camera), timezone, offset)

    def merge_cameras(self, *names: str, into: str) -> None:
        from vidkg.arranging import merge_cameras

        with self.graph.editing() as catalogue:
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
        """Moves the named videos, or their whole views, or a period's, to another camera."""
        from vidkg.arranging import split_camera

        if bool(videos) == bool(since or until):
            raise VidkgError("either name the videos that move, or give --since or --until")
        ids = {self.video(video).id for video in videos}
        if whole_views:
            with self.footage(name) as footage:
                views = {each.view for each in footage if each.video.id in ids}
                ids |= {each.video.id for each in footage if each.view in views}
        with self.graph.editing() as catalogue:
            period = [] if ids else Selection(None, name, since, until).portions(catalogue)
            chosen = [*map(catalogue.video, sorted(ids)), *(each.video for each in period)]
            split_camera(catalogue, catalogue.camera(name), new_name, chosen)
        return list(map(self.video, chosen))

    @contextmanager
    def footage(self, camera: str) -> "Iterator[list[Footage]]":
        """A camera's videos in order of recording, with their views, analyses and tracks."""
        from vidkg.derivation.footage import camera_footage

        with camera_footage(self.folder, self.videos(camera)) as footage:
            yield footage

    # Asking

    def query(self, query: str | Path, **where: Any) -> Any:
        """Runs SPARQL, given as text, a file or a built-in query's name.

        SELECT gives a list of dicts of Python values, ASK a bool, and the others a list of triples.
        `where` is as for `results`.
        """
        with self.results(query, **where) as results:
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
        """As `query`, but streamed, as pyoxigraph's terms. Read them inside the block.

        With `endpoint`, a triple store answers. The others limit a named query to some footage.
        """
        query = query if isinstance(query, Query) else Query(query_text(query))
        text, selection = query.text, self._selection(video, camera, since, until)
        if not selection.is_everything:
            with self.folder.reading() as catalogue:
                text = limited(text, selection.portions(catalogue))
        if endpoint is not None:
            from vidkg.exchange.endpoint import query_endpoint

            yield query_endpoint(endpoint, text)
        elif "similarity" in text:
            with self._searcher.with_similarity() as (store, similarity):
                yield run_query(store, text, {VK.similarity: similarity}, query.dataset)
        else:
            with self.graph.reading() as store:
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

        `like` is a picture's file or bytes, or a hit's IRI. `now` is what "yesterday" counts from.
        With `narrow`, which gives the allowed values by facet and may be empty, the results count
        their facets, no text means every object, and pictures come from `thumbnail`.
        """
        if sheet is None:
            return self._searcher.search(text, like, order, limit, offset, now, narrow)
        from vidkg.exchange.export import refuse_to_overwrite
        from vidkg.search.sheet import check_sheet, write_sheet

        check_sheet(Path(sheet), limit, like)
        refuse_to_overwrite(self.folder, sheet)
        results = self._searcher.search(text, like, order, limit, offset, now, narrow)
        jpegs = [
            hit.thumbnail.read_bytes() if hit.thumbnail else self.thumbnail(hit.iri)
            for hit in results.hits
        ]
        write_sheet(Path(sheet), results.hits, jpegs, first=offset + 1)
        return results

    def suggest(self, prefix: str, limit: int = 10) -> list[tuple[str, str]]:
        """Phrases that search knows and that begin so, each with its role."""
        return self._searcher.suggest(prefix, limit)

    def thumbnail(self, iri: str) -> bytes | None:
        """The JPEG that stands for an object, an event, a shot, a region or a keyframe."""
        return self._searcher.thumbnail(iri)

    @cached_property
    def _searcher(self) -> "Searcher":
        from vidkg.search.searcher import Searcher

        return Searcher(self.folder, self.graph)

    def count(
        self, *, classes: Iterable[str] = (), plot: str | Path | None = None, **request: Any
    ) -> "list[Count]":
        """Counts by class, direction and interval. `request` holds the fields of `CountRequest`."""
        from vidkg.counting.request import CountRequest
        from vidkg.counting.tally import count

        rows = count(self.folder, CountRequest(**request, classes=tuple(classes)))
        if plot is not None:
            from vidkg.counting.plot import plot_counts

            plot_counts(rows, plot)
        return rows

    def clip(
        self, iri: str, path: str | Path, pad_s: float = 2.0, overlay: bool = False
    ) -> "list[Excerpt]":
        """Cuts an object or an event out as an MP4, and notes its sources in `path`.json."""
        from vidkg.exchange.clip import find_moment, write_clip

        with self.graph.reading() as store:
            moment = find_moment(store, iri)
        return write_clip(self.folder, moment, Path(path).expanduser(), pad_s, overlay)

    def dataset(self) -> "Dataset":
        """The graph as it is now, as a read-only rdflib Dataset."""
        from vidkg.graph.dataset import as_dataset

        return as_dataset(self.graph.reading())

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
        """Writes the graph as RDF, or its objects and events in a format for other tools."""
        from vidkg.exchange.export import ExportRequest, export

        request = ExportRequest(
            format_for(destination, format),
            self._selection(video, camera, since, until),
            list(classes),
            table,
            media_base,
            None if images is None else Path(images).expanduser(),
        )
        export(self.folder, destination, request)

    def push(
        self,
        url: str,
        *,
        endpoint: str | None = None,
        media_base: str | None = None,
        dry_run: bool = False,
        progress: "PushProgress" = lambda done, total: None,
    ) -> "PushReport":
        """Brings the triple store whose Graph Store Protocol address is `url` in step."""
        from vidkg.exchange.push import push

        return push(self.folder, url, endpoint, media_base, dry_run, progress)

    def merge(self, other: "str | Path | Library") -> "MergeReport":
        """Brings in all that another library holds. Where the two disagree, this one prevails."""
        from vidkg.exchange.merge import merge

        report = merge(
            self.folder, (other if isinstance(other, Library) else Library(other)).folder
        )
        self._apply_learned()
        return report

    def _selection(
        self, video: VideoName | None, camera: str | None, since: Time, until: Time
    ) -> Selection:
        return Selection(None if video is None else self.video(video), camera, since, until)
