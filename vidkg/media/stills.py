"""A folder of numbered pictures as a video."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from vidkg.errors import UnreadableVideo
from vidkg.media.container import TOO_LARGE, check_size
from vidkg.media.decoding import Timed
from vidkg.media.info import VideoInfo, checksum
from vidkg.media.stamps import DEFAULT_FPS, usual_step
from vidkg.media.timeline import EntryPoint, Timeline
from vidkg.storage.files import numbered_stills

LARGEST_COUNTER = 10**8  # a larger number is a time of day, whose steps say nothing
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")


def probe_stills(folder: Path, fps: float | None) -> VideoInfo:
    """A number that is missing leaves a hole in time."""
    files = numbered_stills(folder)
    first = next(filter(None, map(_read, files.values())), None)
    if first is None:
        raise UnreadableVideo(f"{folder}: the folder holds no numbered pictures that can be read")
    counted = max(files) <= LARGEST_COUNTER
    numbers = np.array(list(files) if counted else range(len(files)), float)
    times_s = (numbers - numbers[0]) / (usual_step(numbers) or 1) / (fps or DEFAULT_FPS)
    entries = tuple(map(EntryPoint, range(len(files))))
    timeline = Timeline(times_s.round(6), entries, by_order=False, estimated=True)
    return VideoInfo(
        path=folder,
        width=first.width,
        height=first.height,
        quarter_turns=0,
        duration_s=timeline.end_s,
        codec="stills",
        created_at=None,
        timeline=timeline,
        checksums=b"".join(checksum(file.read_bytes()) for file in files.values()),
        stills=tuple(file.name for file in files.values()),
    )


def decode_stills(info: VideoInfo, entry: EntryPoint) -> Iterator[Timed]:
    for index in range(entry.index, len(info.stills)):
        if frame := _read(info.path / info.stills[index]):
            yield float(info.timeline.packet_times_s[index]), frame


def _read(file: Path) -> av.VideoFrame | None:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file, formats=_FORMATS) as picture,
        ):
            check_size(file, *picture.size)
            upright = ImageOps.exif_transpose(picture)
            if upright.mode.startswith("I;16"):  # converting would clip it to white
                return av.VideoFrame.from_ndarray(np.asarray(upright, np.uint16), "gray16le")
            return av.VideoFrame.from_ndarray(np.asarray(upright.convert("RGB")), "rgb24")
    except Image.DecompressionBombError:
        raise UnreadableVideo(f"{file}: {TOO_LARGE}") from None
    except (OSError, SyntaxError, ValueError):
        return None
