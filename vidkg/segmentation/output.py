"""What both methods give for a frame, and the files that `segment` writes of it."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Image, Shot
from vidkg.core.times import Gap
from vidkg.errors import VidkgError
from vidkg.media import Frame, VideoInfo, VideoWriter
from vidkg.vision.masks.mask import bounds_px

BACKGROUND = "Background"
LEGEND_FILE = "legend.json"
Numbers = NDArray[np.uint32]

RECORD_FILE = "segment.json"  # written last, so a newer file beside it has been edited
OBJECTS_FOLDER = "objects"
OBJECT_NUMBERS = 65535  # a 16-bit picture's; later objects begin again at 1

TINT = 0.45


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    frame: Frame
    objects: Numbers  # at full size: 0 for background, else the number of the pixel's object
    concepts: Mapping[int, str]  # by object number


def stretches(info: VideoInfo, shots: Sequence[Shot], most_frames: int) -> Iterator[Shot]:
    """Each shot in near-equal pieces. Together they hold every frame of the video."""
    times_s = info.timeline.frame_times_s
    ends_s = [*(shot.start_s for shot in shots[1:]), info.duration_s]
    for shot, start_s, end_s in zip(shots, [0.0, *ends_s], ends_s, strict=False):
        own_s = times_s[slice(*np.searchsorted(times_s, [start_s, end_s]))]
        pieces = np.array_split(own_s, max(-(-len(own_s) // most_frames), 1))
        for from_s, to_s in pairwise([start_s, *(float(p[0]) for p in pieces[1:]), end_s]):
            yield replace(shot, start_s=from_s, end_s=to_s)


@dataclass(frozen=True)
class Segmentation:
    folder: Path
    frame_count: int
    legend: dict[int, str]  # pixel value -> concept, for those that occur
    gaps: tuple[Gap, ...]  # footage that could not be read, and so has no masks


def replaceable_files(folder: Path) -> list[Path]:
    """What an earlier run left in the folder. Masks that anyone else made or edited are refused."""
    if folder.exists() and not folder.is_dir():
        raise VidkgError(f"{folder} is a file; give -o a folder")
    record = folder / RECORD_FILE
    masks = [*folder.glob("*.png"), *folder.glob(f"{OBJECTS_FOLDER}/*.png")]
    files = [path for path in masks if re.fullmatch(r"\d{6,}", path.stem)]
    files += folder.glob(LEGEND_FILE)
    written_ns = record.stat().st_mtime_ns if record.exists() else -1
    for path in files:
        if path.stat().st_mtime_ns > written_ns:
            raise VidkgError(
                f"{path} would be lost, and is not as `vidkg segment` left it; "
                "choose another folder, or empty this one"
            )
    return files


def write_frames(
    frames: Iterable[LabelledFrame],
    folder: Path,
    info: VideoInfo,
    concepts: Sequence[str],
    gaps: tuple[Gap, ...],
    *,
    objects: bool,
    overlay: Path | None,
) -> Segmentation:
    """A concept's value follows from its place in `concepts`, so it is the same in every video."""
    step = 254 // len(concepts)
    values = {name: 255 - step * index for index, name in enumerate(concepts)}
    legend, times_s, complete = {0: BACKGROUND}, [], False
    for path in replaceable_files(folder):
        path.unlink()
    (folder / OBJECTS_FOLDER if objects else folder).mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            video = overlay and stack.enter_context(VideoWriter(overlay, (info.width, info.height)))
            for number, labelled in enumerate(frames, 1):
                name = f"{number:06}.png"
                mask = np.zeros(labelled.objects.shape, np.uint8)
                inside = labelled.objects > 0
                found, which = np.unique(labelled.objects[inside], return_inverse=True)
                names = [labelled.concepts[each] for each in found]
                mask[inside] = np.array([values[each] for each in names], np.uint8)[which]
                legend |= {values[each]: each for each in names}
                _write_png(folder / name, mask)
                if objects:
                    numbers = np.where(inside, (labelled.objects - 1) % OBJECT_NUMBERS + 1, 0)
                    _write_png(folder / OBJECTS_FOLDER / name, numbers.astype(np.uint16))
                if video:
                    video.write(overlaid(labelled), labelled.frame.time_s)
                times_s.append(round(labelled.frame.time_s, 3))
        complete = True
    finally:
        legend = dict(sorted(legend.items()))
        (folder / LEGEND_FILE).write_text(json.dumps(legend, indent=1) + "\n")
        record = {
            "video": info.path.name,
            "complete": complete,
            "gaps": [gap._asdict() for gap in gaps],
            "frame_times_s": times_s,
        }
        (folder / RECORD_FILE).write_text(json.dumps(record) + "\n")
    return Segmentation(folder, len(times_s), legend, gaps)


def _write_png(path: Path, pixels: NDArray[np.uint8] | NDArray[np.uint16]) -> None:
    path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())


def overlaid(labelled: LabelledFrame) -> Image:
    """Each object tinted in its concept's colour, outlined and named."""
    picture = labelled.frame.bgr().copy()
    text_scale = max(picture.shape[0] / 1400, 0.3)
    for number, concept in labelled.concepts.items():
        pixels = labelled.objects == number
        if not pixels.any():
            continue
        colour = _colour(concept)
        picture[pixels] = (1 - TINT) * picture[pixels] + TINT * np.array(colour)
        edges = cv2.findContours(pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, edges, -1, (255, 255, 255), max(round(text_scale * 2), 1))
        left, top, _, _ = bounds_px(pixels).astype(int)
        corner = left, max(top - 3, round(30 * text_scale))
        cv2.putText(picture, concept, corner, cv2.FONT_HERSHEY_SIMPLEX, text_scale, colour)
    return picture


def _colour(concept: str) -> list[int]:
    hue = np.array([[[zlib.crc32(concept.encode()) % 180, 220, 255]]], np.uint8)
    return [int(level) for level in cv2.cvtColor(hue, cv2.COLOR_HSV2BGR).ravel()]
