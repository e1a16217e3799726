"""The footage that a user picks by video, camera and time."""

import logging
from dataclasses import dataclass
from datetime import datetime
from math import inf

from vidkg.core.times import parse_time
from vidkg.errors import VidkgError
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Video, VideoName, in_zone

log = logging.getLogger(__name__)

Time = str | datetime | None  # in each camera's local time, unless it has a zone


@dataclass(frozen=True)
class Portion:
    """A video, or the stretch of it that lies in a time range."""

    video: Video
    from_s: float = -inf
    until_s: float = inf

    @property
    def is_whole(self) -> bool:
        return (self.from_s, self.until_s) == (-inf, inf)

    def overlaps(self, start_s: float, end_s: float) -> bool:
        return start_s < self.until_s and (end_s > self.from_s or start_s >= self.from_s)


@dataclass(frozen=True)
class Selection:
    video: VideoName | None = None
    camera: str | None = None
    since: Time = None
    until: Time = None  # not itself included

    @property
    def is_everything(self) -> bool:
        return self == Selection()

    def portions(self, catalogue: Catalogue) -> list[Portion]:
        """By camera, in order of recording. A choice that leaves nothing is refused."""
        camera = None if self.camera is None else catalogue.camera(self.camera)
        videos = (
            [catalogue.video(self.video)] if self.video is not None else catalogue.videos(camera)
        )
        videos = [video for video in videos if camera in (None, video.camera)]
        since, until = (
            parse_time(time, date_alone=True) if isinstance(time, str) else time
            for time in (self.since, self.until)
        )
        if since or until:
            if undated := sum(video.clock is None for video in videos):
                log.warning("Videos left out because their recording time is unknown: %d", undated)
            cut = (_within(video, since, until) for video in videos)
            portions = [portion for portion in cut if portion]
        else:
            portions = list(map(Portion, videos))
        if not portions and not self.is_everything:
            raise VidkgError(
                "no footage lies in that choice (--until is not itself included); "
                "`vidkg videos` lists the cameras and times"
            )
        return portions


def _within(video: Video, since: datetime | None, until: datetime | None) -> Portion | None:
    start = video.started_at
    if start is None:
        return None
    from_s, until_s = (
        (in_zone(time, video.camera.timezone) - start).total_seconds() if time else default
        for time, default in ((since, -inf), (until, inf))
    )
    if max(from_s, 0) >= min(until_s, video.duration_s):
        return None
    return Portion(
        video, from_s if from_s > 0 else -inf, until_s if until_s < video.duration_s else inf
    )
