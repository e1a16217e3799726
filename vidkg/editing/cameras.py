"""Setting up one camera: `Library.camera(name)`. A change applies to all its footage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from vidkg.core.places import Calibration, Layout, Line, Point, Shape, Zone, shape_of
from vidkg.editing.ontologies import Ontologies
from vidkg.errors import NameTaken, VidkgError
from vidkg.events.registry import DEFAULT_THRESHOLDS
from vidkg.graph.terms import VK
from vidkg.indexing.index import Index
from vidkg.indexing.views import Setup, layout_of, opening_background, showing, views_of
from vidkg.reasoning.glossary import Glossary
from vidkg.storage import drawings
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.drawings import Drawing, Kind
from vidkg.storage.entries import Camera, Video, VideoName

MAX_PLACES = 100  # on one camera


class CameraSetup:
    """One camera's lines, zones, calibration and thresholds. A change applies to all its footage.

    Points are (x, y) fractions of the picture. Where a method takes a `video`, they refer to the
    view in which that video opens; otherwise to the view with the most footage. With
    `replace=False`, a name that is taken raises `NameTaken`.

    Example:
        library.camera("north-gate").add_line("gate", (0, 0.75), (1, 0.75), ["in", "out"])
    """

    def __init__(self, index: Index, name: str | None) -> None:
        self._index = index
        with index.folder.reading() as catalogue:
            self.name = (_only_camera(catalogue) if name is None else catalogue.camera(name)).name

    def add_line(
        self,
        name: str,
        start: Point,
        end: Point,
        directions: Sequence[str] | None = None,
        video: VideoName | None = None,
        replace: bool = True,
    ) -> Line:
        """Adds or replaces a line from `start` to `end`, whose crossings are counted.

        Args:
            directions: Names for the two ways across. The first is down if it runs left to right.
        """
        line = Line.between(name.strip(), start, end, directions).checked()
        self._draw("line", line.name, line, video, replace)
        return line

    def add_zone(
        self,
        name: str,
        points: Sequence[Point],
        type: str = "Zone",
        flow: tuple[Point, Point] | None = None,
        speed_limit_kmh: float | None = None,
        video: VideoName | None = None,
        replace: bool = True,
    ) -> Zone:
        """Adds or replaces a zone with these corners, whose visits are counted.

        Args:
            type: The name or label of a class under vk:Zone, such as "NoStoppingZone".
            flow: The tail and head of an arrow: the only way that vehicles may go there.
            speed_limit_kmh: It needs a calibration.
        """
        zone = Zone(name.strip(), tuple(points), self._lineage(type), flow, speed_limit_kmh)
        self._draw("zone", zone.name, zone.checked(), video, replace)
        return zone

    def remove(self, kind: Kind, name: str) -> None:
        """Removes the "line" or "zone" of this name, with its events."""
        with self._editing() as (catalogue, camera):
            known = [each for each in drawings.drawings_of(catalogue, camera) if each.kind == kind]
            drawings.delete_drawing(catalogue, camera, drawings.named(known, name, kind))

    def calibrate(
        self,
        picture: Sequence[Point],
        ground_m: Sequence[Point],
        video: VideoName | None = None,
        replace: bool = True,
    ) -> Calibration:
        """Ties the picture to flat ground, in place of the view's earlier points.

        Args:
            picture: Four or more points.
            ground_m: The same points in metres, east and north of any origin.
        """
        calibration = Calibration(tuple(picture), tuple(ground_m)).checked()
        self._draw("calibration", "", calibration, video, replace)
        return calibration

    def remove_calibration(self, video: VideoName | None = None) -> None:
        """Removes a view's calibration. A camera's only one needs no `video`."""
        known = [each for each in self._setup().drawings if each.kind == "calibration"]
        if video is not None or len(known) > 1:
            _, own, _ = self._view(video)
            held = {each.id for each in self._index.folder.videos(self.name)}
            orphans = [each for each in known if each.video_id not in held]
            known = [each for each in known if each.video_id in own] or orphans[:1]
        if not known:
            raise VidkgError(
                "this view has no calibration of its own; name a video of the view that has one"
            )
        with self._editing() as (catalogue, camera):
            for drawing in known:
                drawings.delete_drawing(catalogue, camera, drawing)

    def set_thresholds(self, values: Mapping[str, float | None]) -> None:
        """Sets thresholds by names such as "stop.min_s". None goes back to the default."""
        defaults = DEFAULT_THRESHOLDS.by_name()
        wanted = {name: defaults.get(name, 0) if at is None else at for name, at in values.items()}
        DEFAULT_THRESHOLDS.changed(wanted)  # it refuses what cannot be set
        with self._editing() as (catalogue, camera):
            for name, value in values.items():
                drawings.put_threshold(catalogue, camera, name, value)

    def thresholds(self) -> dict[str, float]:
        """Returns every threshold by name, changed or not."""
        return self._setup().thresholds.by_name()

    def lines(self) -> list[Line]:
        """Returns the lines of all its views."""
        return [shape for shape in self._shapes() if isinstance(shape, Line)]

    def zones(self) -> list[Zone]:
        """Returns the zones of all its views."""
        return [shape for shape in self._shapes() if isinstance(shape, Zone)]

    def calibrations(self) -> list[Calibration]:
        """Returns the calibrations of all its views."""
        return [shape for shape in self._shapes() if isinstance(shape, Calibration)]

    def snapshot(self, path: str | Path, video: VideoName | None = None) -> None:
        """Draws a coordinate grid, the geometry and its arrows on a picture of the view."""
        from vidkg.reports.snapshot import write_snapshot  # slow to import

        layout, _, shown = self._view(video)
        write_snapshot(self._index.folder, Path(path), shown, layout)

    def _draw(
        self, kind: Kind, name: str, shape: Shape, video: VideoName | None, replace: bool
    ) -> None:
        _, own_videos, shown = self._view(video)
        background = opening_background(self._index.folder, shown)
        with self._editing() as (catalogue, camera):
            known = drawings.drawings_of(catalogue, camera)
            for old in known:
                if kind == old.kind == "calibration" and old.video_id in own_videos:
                    if not replace:
                        raise NameTaken("this view is already calibrated")
                    drawings.delete_drawing(catalogue, camera, old)
                elif old.name == name and old.kind not in (kind, "calibration"):
                    raise VidkgError(f"a {old.kind} is already named {name!r}; choose another name")
                elif old.name == name and old.kind == kind:
                    if not replace:
                        where = "" if old.video_id in own_videos else ", on another view"
                        raise NameTaken(f"this camera already has a {kind} named {name!r}{where}")
                    drawings.delete_drawing(catalogue, camera, old)
            if len({old.name for old in known} - {name}) >= MAX_PLACES:
                raise VidkgError(
                    f"a camera holds at most {MAX_PLACES} lines and zones; remove some"
                )
            picture_id = drawings.put_picture(catalogue, background.jpeg) if background else None
            drawing = Drawing(kind, name or shown.id, asdict(shape), shown.id, picture_id)
            drawings.put_drawing(catalogue, camera, drawing)

    def _view(self, video: VideoName | None) -> tuple[Layout, set[str], Video]:
        """A view's shapes, the ids of its videos, and the one that shows it."""
        folder = self._index.folder
        wanted, videos = None if video is None else folder.video(video), folder.videos(self.name)
        if not videos:
            raise VidkgError(f"camera {self.name!r} has no footage to draw on; ingest some")
        with self._index.facts() as facts:
            for name, view in views_of(facts, videos[0].camera, videos).items():
                if wanted is None or wanted in view:
                    layout, ids = layout_of(facts, view[0].camera, name), {each.id for each in view}
                    return layout, ids, wanted or showing(folder, view)[0]
        assert wanted
        raise VidkgError(f"{wanted.name} is from camera {wanted.camera.name!r}, not {self.name!r}")

    @contextmanager
    def _editing(self) -> Iterator[tuple[Catalogue, Camera]]:
        with self._index.editing() as catalogue:
            yield catalogue, catalogue.camera(self.name)

    def _setup(self) -> Setup:
        with self._index.folder.reading() as catalogue:
            return Setup.of(catalogue, catalogue.camera(self.name))

    def _shapes(self) -> list[Shape]:
        return [shape_of(drawing.kind, drawing.shape) for drawing in self._setup().drawings]

    def _lineage(self, word: str) -> tuple[str, ...]:
        glossary = Glossary.uncounted(Ontologies(self._index).documents())
        own, *above = glossary.lineage(VK.Zone, word)
        built_in = (term for term in above if term in VK)
        return tuple(term.value.removeprefix(str(VK)) for term in (own, *built_in))


def _only_camera(catalogue: Catalogue) -> Camera:
    cameras = catalogue.cameras()
    if len(cameras) != 1:
        names = ", ".join(camera.name for camera in cameras[:8]) or "none; ingest some footage"
        raise VidkgError(f"name a camera with --camera; the library has {names}")
    return cameras[0]
