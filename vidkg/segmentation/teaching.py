"""Label masks that a user made for some frames of a camera, to learn from instead of tracks."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Image
from vidkg.errors import VidkgError
from vidkg.media import Size, VideoInfo, frames_between
from vidkg.segmentation.candidates import Candidate
from vidkg.segmentation.output import BACKGROUND, LEGEND_FILE
from vidkg.segmentation.scene import covered
from vidkg.vision import blobs

MOST_FRAMES = 100  # of more, this many are spread evenly: a few thousand pixels fit a mixture
MOST_LEGEND_BYTES = 1 << 20
MOST_CONCEPTS = 32
SIZE_SPREAD = 0.5  # of log width and log height, since a few frames show few sizes
ODDEST_SIZE = -4.0  # log odds; a blob may be several objects, or part of one


@dataclass(frozen=True, eq=False)
class ExampleFrame:
    number: int  # of the frame, from 1
    picture: Image
    labels: Image  # indices into `names`; any other value is unlabelled
    names: Sequence[str]  # BACKGROUND first

    @property
    def regions(self) -> dict[str, Flags]:
        return {name: self.labels == i for i, name in enumerate(self.names) if i}

    @property
    def objects(self) -> Flags:
        return (self.labels > 0) & (self.labels < len(self.names))

    @property
    def ground(self) -> Flags:
        """Background near the objects, where their shadows fall."""
        found = [box for box, _ in blobs.components(self.objects.view(np.uint8))]
        return covered(np.reshape(found, (-1, 4)), self.labels.shape, 0.5) & (self.labels < 1)


def read_lessons(
    folder: Path, info: VideoInfo, size: Size, known: Sequence[str]
) -> list[ExampleFrame]:
    """The masks in a folder with their frames. A name is spelled as in `known` if it is there."""
    files = _mask_files(folder, info)
    legend = _read_legend(folder / LEGEND_FILE, known)
    names = [BACKGROUND, *sorted(set(legend.values()) - {BACKGROUND})]
    table = np.full(1 << 16, 255, np.uint8)
    table[list(legend)] = [names.index(name) for name in legend.values()]
    lessons = []
    for number, frame in enumerate(frames_between(info, 0, info.duration_s), 1):
        if number in files:
            labels = table[_read_mask(files[number], info)]
            small = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
            lessons.append(
                ExampleFrame(number, frame.bgr(size), np.asarray(small, np.uint8), names)
            )
        if number >= max(files):
            break
    if not any(blobs.cleaned(lesson.objects).any() for lesson in lessons):
        raise VidkgError(f"{folder}: no mask marks an object with a value from {LEGEND_FILE}")
    return lessons


def _mask_files(folder: Path, info: VideoInfo) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for path in sorted(folder.iterdir()):
        named = re.fullmatch(r"[^\d.]*(\d{1,9})\.png", path.name, re.IGNORECASE)
        if not named:
            continue
        number = int(named[1])
        if not 1 <= number <= info.frame_count:
            raise VidkgError(f"{path}: {info.path.name} has frames 1 to {info.frame_count}")
        if files.setdefault(number, path) != path:
            raise VidkgError(f"{path}: {files[number].name} is also frame {number}; remove one")
    if not files:
        raise VidkgError(f"{folder} holds no masks; name them by frame, as 000123.png")
    numbers = sorted(files)
    # In pairs, so that neighbouring frames stay to show how labels change over time.
    firsts = np.linspace(0, len(numbers) - 2, MOST_FRAMES // 2).astype(int)
    kept = numbers if len(numbers) <= MOST_FRAMES else [numbers[i] for i in {*firsts, *firsts + 1}]
    return {number: files[number] for number in kept}


def _read_legend(path: Path, known: Sequence[str]) -> dict[int, str]:
    cure = 'write one such as {"0": "Background", "255": "Car"}'
    if not path.is_file():
        raise VidkgError(f"{path} is missing; {cure}")
    if path.stat().st_size > MOST_LEGEND_BYTES:
        raise VidkgError(f"{path} is over the limit of 1 MB; {cure}")
    spelled = {name.lower(): name for name in [*known, BACKGROUND]}
    try:
        given = {int(v): name.strip() for v, name in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError, RecursionError):
        raise VidkgError(f"{path} is not a legend; {cure}") from None
    legend = {0: BACKGROUND} | {v: spelled.setdefault(n.lower(), n) for v, n in given.items()}
    if not all(0 <= value < 1 << 16 and name for value, name in legend.items()):
        raise VidkgError(f"{path} needs a name for each value, from 0 to 65535; {cure}")
    if len(set(legend.values())) > MOST_CONCEPTS + 1:
        raise VidkgError(f"{path} names over {MOST_CONCEPTS} concepts; merge some")
    return legend


def _read_mask(path: Path, info: VideoInfo) -> NDArray[np.uint16]:
    """Grey levels or, from a picture with a palette, its indices."""
    try:
        with PIL.Image.open(path, formats=["PNG"]) as image:
            if image.size != (info.width, info.height):
                raise VidkgError(
                    f"{path} is {image.width}x{image.height}; "
                    f"masks must be the video's size, {info.width}x{info.height}"
                )
            values = np.array(image.convert("L") if image.mode in ("1", "LA") else image)
    except (OSError, PIL.Image.DecompressionBombError):
        raise VidkgError(f"{path} cannot be read; save it as a PNG") from None
    if values.ndim == 3:
        if np.ptp(values[..., :3], axis=2).any():
            raise VidkgError(f"{path} is in colour; save it as grey levels or with a palette")
        values = values[..., 0]
    return values.astype(np.uint16)


class Taught:
    """Candidates without tracks: any blob may be any concept whose objects are about its size."""

    def __init__(self, lessons: Sequence[ExampleFrame]) -> None:
        sizes = defaultdict(list)
        for lesson in lessons:
            for concept, pixels in lesson.regions.items():
                for box, _ in blobs.components(pixels.view(np.uint8)):
                    sizes[concept].append(np.log(boxes.sizes(box)))
        self._log_sizes = {concept: np.array(rows) for concept, rows in sizes.items()}

    def occupied(self, time_s: float) -> Floats:
        return np.empty((0, 4))

    def candidates(self, time_s: float, found_xyxy: Floats) -> list[Candidate]:
        return [
            Candidate(0, concept, blob, blob, _size_odds(blob, log_sizes))
            for blob in blobs.merged(found_xyxy)
            for concept, log_sizes in self._log_sizes.items()
        ]


def _size_odds(box_xyxy: Floats, log_sizes: Floats) -> float:
    """0 for a size that was taught, and lower the further it is from any."""
    misses = (log_sizes - np.log(boxes.sizes(box_xyxy))) / SIZE_SPREAD
    return max(-float(np.square(misses).sum(1).min()) / 2, ODDEST_SIZE)
