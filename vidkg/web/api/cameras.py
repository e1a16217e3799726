"""Cameras: their views, what users draw on them, and counts.

Names travel as parameters, since they may hold slashes.
"""

import io
from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response

from vidkg.core.places import Point
from vidkg.export.csv_text import write_csv
from vidkg.reports.count_request import COLUMNS, Count
from vidkg.storage.entries import Video
from vidkg.web.api.videos import Listed
from vidkg.web.site import TheSite
from vidkg.web.views import traffic
from vidkg.web.views.traffic import Concept, Layer, View

router = APIRouter(tags=["Cameras"])


@dataclass(frozen=True)
class CameraSummary:
    name: str
    timezone: str
    videos: int
    duration_s: float
    first: Listed
    last: Listed

    @classmethod
    def of(cls, videos: list[Video]) -> "CameraSummary":
        camera, duration_s = videos[0].camera, sum(each.duration_s for each in videos)
        ends = Listed.of(videos[0]), Listed.of(videos[-1])
        return cls(camera.name, camera.timezone, len(videos), duration_s, *ends)


@dataclass(frozen=True)
class NewLine:
    name: str
    start: Point
    end: Point
    directions: tuple[str, str] | None = None


@dataclass(frozen=True)
class NewZone:
    name: str
    points: list[Point]
    type: str = "Zone"
    flow: tuple[Point, Point] | None = None
    speed_limit_kmh: float | None = None


@dataclass(frozen=True)
class NewCalibration:
    picture: list[Point]
    ground_m: list[Point]


@router.get("/cameras")
def cameras(site: TheSite) -> list[CameraSummary]:
    """The cameras that have footage."""
    by_camera = defaultdict(list)
    for video in site.videos():
        by_camera[video.camera].append(video)
    return [CameraSummary.of(videos) for videos in by_camera.values()]


@router.get("/camera/views")
def views(site: TheSite, camera: str) -> list[View]:
    """A camera's views, each with its lines, zones and calibration."""
    return site.remembered(traffic.views, site.library, camera)


@router.get("/camera/background", response_class=Response)
def background(site: TheSite, camera: str, view: str) -> Response:
    """The view without its moving objects, as a JPEG."""
    if jpeg := site.remembered(traffic.background, site.library, camera, view):
        return Response(jpeg, media_type="image/jpeg")
    raise HTTPException(404, "the camera moves in this view, so it has no background")


@router.get("/camera/layer", response_class=Response)
def layer(
    site: TheSite, camera: str, view: str, layer: Layer, concept: Concept = "Object"
) -> Response:
    """All the view's paths, or their heat map, as a transparent PNG."""
    paths = site.remembered(traffic.paths, site.library, camera, view)
    return Response(site.remembered(traffic.layer, paths, layer, concept), media_type="image/png")


@router.post("/camera/lines", status_code=204)
def add_line(
    site: TheSite, camera: str, line: NewLine, video: str | None = None, replace: bool = False
) -> None:
    """Adds a line, on the view of the video with that id. A name that is taken needs `replace`."""
    where = video and site.video(video)
    site.library.camera(camera).add_line(**vars(line), video=where, replace=replace)


@router.post("/camera/zones", status_code=204)
def add_zone(
    site: TheSite, camera: str, zone: NewZone, video: str | None = None, replace: bool = False
) -> None:
    """Adds a zone. A name that is taken needs `replace`."""
    where = video and site.video(video)
    site.library.camera(camera).add_zone(**vars(zone), video=where, replace=replace)


@router.post("/camera/calibration", status_code=204)
def calibrate(
    site: TheSite,
    camera: str,
    points: NewCalibration,
    video: str | None = None,
    replace: bool = False,
) -> None:
    """Ties four or more points to flat ground, for speeds. Doing it again needs `replace`."""
    where = video and site.video(video)
    site.library.camera(camera).calibrate(**vars(points), video=where, replace=replace)


@router.delete("/camera/drawing", status_code=204)
def remove(
    site: TheSite,
    camera: str,
    kind: Literal["line", "zone", "calibration"],
    name: str = "",
    video: str | None = None,
) -> None:
    """Removes a line or a zone by its name, or the calibration of a video's view."""
    setup = site.library.camera(camera)
    if kind == "calibration":
        setup.remove_calibration(video and site.video(video))
    else:
        setup.remove(kind, name)


@router.get("/camera/names")
def names(site: TheSite, camera: str) -> list[str]:
    """The names of a camera's lines and zones, on all its views."""
    setup = site.library.camera(camera)
    return [line.name for line in setup.lines()] + [zone.name for zone in setup.zones()]


def _counts(
    site: TheSite,
    camera: str | None = None,
    line: Annotated[list[str] | None, Query()] = None,
    zone: Annotated[list[str] | None, Query()] = None,
    origin: Annotated[str | None, Query(alias="from")] = None,
    destination: Annotated[str | None, Query(alias="to")] = None,
    every: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> list[Count]:
    places = {"line": tuple(line or ()), "zone": tuple(zone or ())}
    asked: dict[str, Any] = places | {"origin": origin, "destination": destination}
    asked |= {"every": every, "since": since, "until": until}
    return site.remembered(site.library.count, camera=camera, **asked)


Counts = Annotated[list[Count], Depends(_counts)]


@router.get("/counts")
def counts(rows: Counts) -> list[Count]:
    """As `vidkg count`. `count` and `doubtful` are null where the place was not seen.

    `unseen` says for how long and why an interval's footage did not show it.
    """
    return rows


@router.get("/counts.csv", response_class=Response)
def counts_csv(rows: Counts) -> Response:
    """The same, for a spreadsheet."""
    text = io.StringIO()
    write_csv(text, list(COLUMNS), ([getattr(row, at) for at in COLUMNS.values()] for row in rows))
    saved_as = {"Content-Disposition": 'attachment; filename="counts.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), 200, saved_as, "text/csv")
