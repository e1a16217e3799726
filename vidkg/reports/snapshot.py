"""A picture of a view from which users read the coordinates for their geometry."""

from contextlib import suppress
from pathlib import Path

import cv2

from vidkg.core.places import Layout
from vidkg.core.records import Image
from vidkg.errors import UnreadableVideo, VidkgError
from vidkg.export.output import refuse_to_overwrite, writing_to
from vidkg.indexing.views import opening_background
from vidkg.ingest.sources import open_source
from vidkg.media import decode_image, frames_between
from vidkg.reports.overlay import Canvas
from vidkg.storage.entries import Video
from vidkg.storage.folder import LibraryFolder

MIN_WIDTH_PX = 1280


def write_snapshot(folder: LibraryFolder, path: Path, video: Video, layout: Layout) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".png", ".jpg", ".jpeg"):
        raise VidkgError(f"{path} does not name a picture; end it in .png or .jpg")
    refuse_to_overwrite(folder, path)
    scale = max(MIN_WIDTH_PX / video.width, 1)
    size = round(video.width * scale), round(video.height * scale)
    picture = cv2.resize(_picture(folder, video), size, interpolation=cv2.INTER_CUBIC)
    canvas = Canvas(picture.astype("uint8"))
    canvas.grid()
    canvas.layout(layout)
    if layout.calibration:
        canvas.calibration(layout.calibration)
    with writing_to(path) as file:
        file.write(cv2.imencode(suffix, canvas.picture)[1].tobytes())


def _picture(folder: LibraryFolder, video: Video) -> Image:
    """A frame of the source, which is sharper, or the stored background if the source is away."""
    background = opening_background(folder, video)
    start_s, end_s = (background.start_s, background.end_s) if background else (0.0, 0.0)
    with suppress(UnreadableVideo, OSError):
        at_s = min(start_s + 1, (start_s + end_s) / 2)
        for frame in frames_between(open_source(video), at_s, video.duration_s):
            return frame.bgr()
    if not background:
        raise VidkgError(f"{video.path} cannot be read; put it back, or choose another --video")
    return decode_image(background.jpeg)
