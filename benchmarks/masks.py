"""What the mask benchmarks share: ground truth, tables and altered copies of a video."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from vidkg.media import frames_between, probe


def truth(folder: Path) -> list[np.ndarray]:
    with zipfile.ZipFile(folder / "masks.zip") as archive:
        encoded = (
            np.frombuffer(archive.read(name), np.uint8) for name in sorted(archive.namelist())
        )
        return [cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) for data in encoded]


def written(folder: Path) -> Iterator[np.ndarray]:
    return (cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.glob("*.png")))


def iou(first: np.ndarray, second: np.ndarray) -> float:
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def print_row(name: str, values: Iterable[float | str]) -> None:
    cells = (value if isinstance(value, str) else f"{value:.3f}" for value in values)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def altered(source: Path, target: Path, alter: Callable[[int, np.ndarray], np.ndarray]) -> Path:
    """A lossless copy in which `alter(index, picture)` has changed every frame."""
    info = probe(source)
    with av.open(str(target), "w") as container:
        stream = container.add_stream("utvideo", rate=round(info.fps))
        stream.width, stream.height, stream.pix_fmt = info.width, info.height, "gbrp"
        for index, frame in enumerate(frames_between(info, 0, info.duration_s)):
            picture = av.VideoFrame.from_ndarray(alter(index, frame.bgr().copy()), format="bgr24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return target


def salt_and_pepper(index: int, picture: np.ndarray) -> np.ndarray:
    """One pixel in a hundred turns white, and one black."""
    dice = np.random.default_rng(index).random(picture.shape[:2])
    picture[dice < 0.01], picture[dice > 0.99] = 0, 255
    return picture
