"""The footage that a user picks by video, camera and time."""

import logging
from dataclasses import dataclass
from functools import cache, partial
from math import inf
from typing import NamedTuple

from vidkg.core.times import ALWAYS, Interval, Time, time_range
from vidkg.errors import VidkgError
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Video, VideoName

log = logging.getLogger(__name__)


class Portion(NamedTuple):
    """A video, or the stretch of it that lies in a time range."""

    video: Video
    interval: Interval = ALWAYS  # on the video's clock, and open at an end that is not cut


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
        named = None if self.video is None else catalogue.video(self.video)
        videos = [named] if named else catalogue.videos(camera)
        videos = [video for video in videos if camera in (None, video.camera)]
        if self.since or self.until:
            if undated := sum(video.clock is None for video in videos):
                log.warning("Videos left out because their recording time is unknown: %d", undated)
            limits = cache(partial(time_range, self.since, self.until))
            cut = (_within(video, limits(video.camera.timezone)) for video in videos)
            portions = [portion for portion in cut if portion]
        else:
            portions = list(map(Portion, videos))
        if not portions and not self.is_everything:
            raise VidkgError(
                "no footage lies in that choice (--until is not itself included); "
                "`vidkg videos` lists the cameras and times"
            )
        return portions


def _within(video: Video, limits: Interval) -> Portion | None:
    if (start := video.start_posix) is None:
        return None
    from_s, until_s = (round(at - start, 6) for at in limits)
    if max(from_s, 0) >= min(until_s, video.duration_s):
        return None
    cut = from_s if from_s > 0 else -inf, until_s if until_s < video.duration_s else inf
    return Portion(video, Interval(*cut))
