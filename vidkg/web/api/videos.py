"""Videos: the list, the timeline, the boxes, the footage itself and clips of it."""

from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.storage.entries import Video
from vidkg.storage.files import printable
from vidkg.web.site import TheSite
from vidkg.web.views.playback import PIECE_S, plays_directly
from vidkg.web.views.tracks import Drawn, Lane, lanes_of, tracks_between

router = APIRouter(tags=["Videos"])

Seconds = Annotated[float, Query(allow_inf_nan=False)]


@dataclass(frozen=True)
class Status:
    version: str
    videos: int
    cameras: int
    duration_s: float


@dataclass(frozen=True)
class Listed:
    id: str
    iri: str
    name: str
    camera: str
    started_at: datetime | None
    time_trusted: bool
    duration_s: float
    frame_count: int
    width: int
    height: int
    codec: str
    coverage: float

    @classmethod
    def of(cls, video: Video) -> "Listed":
        alike = {each.name for each in fields(cls)} - {"iri", "camera"}
        facts = {name: getattr(video, name) for name in alike}
        return cls(iri=iris.video(video.id).value, camera=video.camera.name, **facts)


@dataclass(frozen=True)
class VideoPage:
    total: int
    videos: list[Listed]
    failed: dict[str, str]


@dataclass(frozen=True)
class Playable:
    video: Listed
    direct: bool
    piece_s: float
    problem: str | None
    previous_id: str | None
    next_id: str | None


@router.get("/status")
def status(site: TheSite) -> Status:
    """What the library holds. `version` changes whenever the library does."""
    videos = site.videos()
    cameras, duration_s = {each.camera for each in videos}, sum(each.duration_s for each in videos)
    return Status(site.version(), len(videos), len(cameras), duration_s)


@router.get("/videos")
def videos(
    site: TheSite,
    camera: str | None = None,
    name: str = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=0, le=10_000)] = 60,
) -> VideoPage:
    """The videos, by camera and time. `name` is a part of theirs. `failed` has reasons by file."""
    own = (video for video in site.videos() if camera in (None, video.camera.name))
    found = [video for video in own if name.casefold() in video.name.casefold()]
    failed = {printable(path): reason for path, reason in site.library.failures().items()}
    return VideoPage(len(found), list(map(Listed.of, found[offset : offset + limit])), failed)


@router.get("/videos/{id}")
def video(site: TheSite, id: str) -> Playable:
    """A video, and how to play it. If `direct`, from its file; else from pieces of `piece_s`."""
    chosen, direct, problem = site.video(id), False, None
    try:
        direct = plays_directly(chosen)
    except VidkgError as error:
        problem = printable(str(error))
    ids = [None, *(each.id for each in site.videos() if each.camera == chosen.camera), None]
    at = ids.index(id) if id in ids else 0
    return Playable(Listed.of(chosen), direct, PIECE_S, problem, ids[at - 1], ids[at + 1])


@router.get("/videos/{id}/timeline")
def timeline(site: TheSite, id: str) -> list[Lane]:
    """Its objects and events by class, and its gaps."""
    return lanes_of(site.library, site.video(id))


@router.get("/videos/{id}/tracks")
def tracks(
    site: TheSite, id: str, start: Seconds = 0, end: Seconds = 10, doubtful: bool = False
) -> list[Drawn]:
    """The boxes and outlines of the objects that are in view between two times.

    With `doubtful`, the doubtful objects are among them.
    """
    return tracks_between(site.library, site.video(id), start, end, doubtful)


@router.get("/videos/{id}/file", response_class=FileResponse)
def file(site: TheSite, id: str) -> Response:
    """The source file, if browsers can play it. It takes Range requests."""
    chosen = site.video(id)
    if not plays_directly(chosen):
        raise VidkgError(f"browsers cannot play {chosen.name} as it is; ask for its pieces")
    return FileResponse(chosen.path, media_type="video/mp4")


@router.get("/videos/{id}/pieces/{number}", response_class=Response)
def piece(site: TheSite, id: str, number: int) -> Response:
    """A piece as H.264 in fragmented MP4, numbered from 0."""
    return Response(site.playback.piece(site.video(id), number), media_type="video/mp4")


@router.get("/clip", response_class=FileResponse)
def clip(site: TheSite, iri: str, pad: Seconds = 2, overlay: bool = False) -> Response:
    """An object, an event, or a video's IRI followed by #t=START,END, cut out as an MP4."""
    folder = TemporaryDirectory(prefix="vidkg-")  # it also goes when nothing refers to it
    path = Path(folder.name) / "clip.mp4"
    first, *_ = site.library.clip(iri, path, pad, overlay)
    name = f"{Path(first.file).stem}-{first.start_s:.0f}s.mp4"
    return FileResponse(path, filename=name, background=BackgroundTask(folder.cleanup))
