"""A library of made-up motorway traffic, for timing what grows with the number of tracks."""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import DATA, video_in
from tests.builders import FPS, analysis, put_video, tracklet
from vidkg import Library
from vidkg.core.records import Embedding
from vidkg.models.encoder import quantised, unit
from vidkg.storage.analysis import read_embeddings
from vidkg.storage.entries import ANALYSIS

CAMERA = "motorway"
SHOULDER = [(0.05, 0.86), (0.95, 0.86), (0.95, 1.0), (0.05, 1.0)]
FILE_S = 300
TRACKS_PER_FILE = 625  # 7,500 an hour
LANES_Y = (0.2, 0.35, 0.55, 0.7)  # the upper two run leftwards
STOPS_X = (0.25, 0.5, 0.75)


def large_library(path: Path, tracks: int = 100_000, with_looks: bool = False) -> Library:
    """Builds it, unless it is there. Three vehicles in each file stop on the SHOULDER.

    `with_looks`, the objects wear the embeddings and colours of real vehicles, with noise.
    """
    library = Library(path)
    library.folder.create()
    missing = range(len(library.videos()), tracks // TRACKS_PER_FILE)
    real = _real_looks() if with_looks and missing else {}
    with library.index.editing() if missing else nullcontext() as catalogue:
        for number in missing:
            random = np.random.default_rng(number)
            made = analysis(*traffic(random), duration_s=FILE_S)
            looks = _worn(real, made.tracklets, random) if real else None
            start = datetime(2026, 3, 14, 6) + timedelta(seconds=number * FILE_S)
            put_video(library, catalogue, made, f"{number:04}.mp4", CAMERA, start, looks=looks)
    return library


def add_library_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--library",
        type=lambda path: large_library(Path(path), with_looks=True),
        required=True,
        help="the made-up library, which is built if it is missing; the run works on a copy",
    )


@contextmanager
def working_copy(library: Library) -> Iterator[Library]:
    with library.index.graph():  # brings the index up to date, once for all copies
        pass
    with TemporaryDirectory(dir=library.folder.path.parent) as scratch:
        yield Library(shutil.copytree(library.folder.path, Path(scratch) / "library"))


def noisy(embeddings, level: float, random: np.random.Generator):
    noise = random.standard_normal(embeddings.shape, np.float32)
    return quantised(unit(embeddings) + level * unit(noise))


def _real_looks() -> dict[str, Embedding]:
    with TemporaryDirectory() as scratch:
        library = Library(scratch)
        library.ingest(video_in(DATA / "clips" / "motorway-720p"))
        return read_embeddings(library.folder.layer_file(library.videos()[0].layers[ANALYSIS]))


def _worn(
    real: dict[str, Embedding], tracklets, random: np.random.Generator
) -> dict[str, Embedding]:
    scene = next(look for key, look in real.items() if key.startswith("k"))
    vehicles = [look for key, look in real.items() if not key.startswith("k")]
    return {"k0": scene} | {
        each.key: Embedding(noisy(look.embedding, 0.1, random), look.swatch)
        for each, look in zip(tracklets, random.choice(vehicles, len(tracklets)), strict=True)
    }


def traffic(random: np.random.Generator) -> list:
    passing = TRACKS_PER_FILE - len(STOPS_X)
    tracklets = []
    for number, start_s in enumerate(np.linspace(1, FILE_S - 6, passing)):
        y = LANES_Y[number % len(LANES_Y)]
        path = [(0.03, y), (0.97, y)][:: 1 if y > 0.5 else -1]
        concept = random.choice(["Car", "Truck", "Bus", "Motorcycle"], p=[0.8, 0.15, 0.03, 0.02])
        end_s = start_s + random.uniform(3, 4)
        seen = {"look": number % 16, "confidence": 1 - 0.02 * random.random() ** 3}
        tracklets.append(tracklet(start_s, end_s, *path, str(concept), 0.06, **seen))
    return tracklets + [_stopping(random, x, 10 + 95 * turn) for turn, x in enumerate(STOPS_X)]


def _stopping(random: np.random.Generator, x: float, start_s: float):
    end_s = start_s + round(random.uniform(40, 90) * FPS) / FPS
    made = tracklet(
        start_s, end_s, (x, 0.9), concept=str(random.choice(["Car", "Truck"])), size=0.06
    )
    centres = np.interp(made.times_s, [start_s, start_s + 3, end_s - 3, end_s], [0.03, x, x, 0.97])
    made.boxes_xyxy[:, ::2] = np.c_[centres - 0.03, centres + 0.03]
    return made
