"""Correcting the cameras and times of indexed footage. It needs no source file and no model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isfinite

from vidkg.core.times import MAX_AGE_S, Time, parse_shift, parse_time, parse_timezone
from vidkg.errors import VidkgError
from vidkg.indexing.index import Index
from vidkg.indexing.views import views_of
from vidkg.ingest.placing import settle_repeated_hours, with_fixed_offset
from vidkg.storage import drawings
from vidkg.storage.catalogue import Catalogue, checked_name
from vidkg.storage.entries import Camera, Video, VideoName
from vidkg.storage.selection import Selection

Shift = str | float  # seconds, or text such as "-1h5m"


def set_clock(
    catalogue: Catalogue, camera: Camera, timezone: str | None, offset: Shift | None
) -> Camera:
    """The zone and the offset each replace the camera's own, for all of its footage."""
    changed, videos = camera, catalogue.videos(camera)
    if timezone is not None:
        changed = replace(changed, timezone=parse_timezone(timezone), timezone_assumed=False)
    if offset is not None:
        changed = replace(changed, clock_offset_s=_seconds(offset))
    changed = catalogue.save_camera(changed)
    for video in videos:
        zone = video.timezone if timezone is None else None
        corrected = replace(video, camera=changed, timezone=zone)
        _shift(catalogue, corrected, changed.clock_offset_s - camera.clock_offset_s)
    settle_repeated_hours(catalogue, changed)
    return changed


def retime(
    catalogue: Catalogue, names: Sequence[VideoName], start: Time, shift: Shift | None
) -> list[Video]:
    videos = _distinct(map(catalogue.video, names))
    if (start is None) == (shift is None):
        raise VidkgError("give either --start, the time at which a video begins, or --shift")
    if start is not None and len(videos) != 1:
        raise VidkgError("--start is the time of one video; use --shift to move several")
    for video in videos:
        if start is not None:
            clock = with_fixed_offset(parse_time(start) if isinstance(start, str) else start)
            catalogue.put_video(replace(video, clock=clock, time_source="option", clock_offset_s=0))
        elif video.clock is None:
            raise VidkgError(f"{video.name} has no time to shift; give it one with --start")
        else:
            _shift(catalogue, video, _seconds(shift or 0))
    for camera in {video.camera for video in videos}:
        settle_repeated_hours(catalogue, camera)
    return list(map(catalogue.video, videos))


def merge_cameras(catalogue: Catalogue, camera: Camera, into: Camera) -> None:
    """Videos keep their times. Where both cameras set a threshold, that of `into` holds."""
    if camera.id == into.id:
        raise VidkgError(f"{camera.name!r} cannot be merged into itself; name two cameras")
    own = drawings.thresholds_of(catalogue, camera) | drawings.thresholds_of(catalogue, into)
    for name, value in own.items():
        drawings.put_threshold(catalogue, into, name, value)
        drawings.put_threshold(catalogue, camera, name, None)
    _move_drawings(catalogue, drawings.drawings_of(catalogue, camera), camera, into)
    catalogue.pass_names(camera, into)
    if into.timezone_assumed and not camera.timezone_assumed:
        zoned = replace(into, timezone=camera.timezone, timezone_assumed=False)
        into = catalogue.save_camera(zoned)
    _move_videos(catalogue, catalogue.videos(camera), into)
    catalogue.leave(camera)


def split_camera(
    catalogue: Catalogue, camera: Camera, name: str, videos: Sequence[Video]
) -> list[Video]:
    """Moves videos, with the shapes drawn on them, to a new or an existing camera."""
    name, videos = checked_name(name), list(map(catalogue.video, videos))
    if not videos:
        raise VidkgError(f"none of the videos of {camera.name!r} is chosen; see `vidkg videos`")
    if stranger := next((video for video in videos if video.camera.id != camera.id), None):
        raise VidkgError(f"{stranger.name} is from {stranger.camera.name!r}, not {camera.name!r}")
    if name == camera.name:
        raise VidkgError(f"the videos are from {name!r} already; give another name")
    into = next((each for each in catalogue.cameras() if each.name == name), None)
    if into is None:
        into = catalogue.save_camera(replace(camera, name=name))
        for threshold, value in drawings.thresholds_of(catalogue, camera).items():
            drawings.put_threshold(catalogue, into, threshold, value)
    moving = {video.id for video in videos}
    drawn = [each for each in drawings.drawings_of(catalogue, camera) if each.video_id in moving]
    _move_drawings(catalogue, drawn, camera, into)
    _move_videos(catalogue, videos, into)
    return list(map(catalogue.video, videos))


def videos_to_split(
    index: Index,
    camera: str,
    names: Sequence[VideoName],
    whole_views: bool,
    since: Time,
    until: Time,
) -> list[Video]:
    folder = index.folder
    if bool(names) == bool(since or until):
        raise VidkgError("either name the videos that move, or give --since or --until")
    if not names:
        with folder.reading() as catalogue:
            period = Selection(None, camera, since, until).portions(catalogue)
        return [each.video for each in period]
    videos = list(map(folder.video, names))
    if whole_views:
        with index.facts() as facts:
            own = folder.videos(camera)
            views = views_of(facts, own[0].camera, own).values() if own else []
        shared = [view for view in views if any(video in view for video in videos)]
        videos += [each for view in shared for each in view]
    return _distinct(videos)


def _distinct(videos: Iterable[Video]) -> list[Video]:
    return list({video.id: video for video in videos}.values())


def _move_videos(catalogue: Catalogue, videos: Iterable[Video], into: Camera) -> None:
    for video in videos:
        catalogue.put_video(replace(video, camera=into, timezone=video.zone_on(into)))
    settle_repeated_hours(catalogue, into)


def _move_drawings(
    catalogue: Catalogue, moving: Iterable[drawings.Drawing], camera: Camera, into: Camera
) -> None:
    there = {each.name: each for each in drawings.drawings_of(catalogue, into)}
    for drawing in moving:
        if drawing.name not in there:
            drawings.put_drawing(catalogue, into, drawing)
        elif there[drawing.name].shape != drawing.shape:
            raise VidkgError(
                f"both {camera.name!r} and {into.name!r} have a {drawing.kind} named "
                f"{drawing.name!r}; remove one first"
            )
        drawings.delete_drawing(catalogue, camera, drawing)


def _shift(catalogue: Catalogue, video: Video, by_s: float) -> None:
    offset_s = _seconds(video.clock_offset_s + by_s) if video.clock else 0.0
    catalogue.put_video(replace(video, clock_offset_s=offset_s))


def _seconds(shift: Shift) -> float:
    shift_s = parse_shift(shift) if isinstance(shift, str) else shift
    if not isfinite(shift_s) or abs(shift_s) > MAX_AGE_S:
        raise VidkgError("a clock can be shifted by at most 100 years")
    return round(shift_s, 3)
