"""A library of made-up motorway traffic, for timing what grows with the number of tracks."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from tests.builders import FPS, analysis, put_video, tracklet
from vidkg import Library

CAMERA = "motorway"
SHOULDER = [(0.05, 0.86), (0.95, 0.86), (0.95, 1.0), (0.05, 1.0)]
FILE_S = 300
TRACKS_PER_FILE = 625  # 7,500 an hour
LANES_Y = (0.2, 0.35, 0.55, 0.7)  # the upper two run leftwards
STOPS_X = (0.25, 0.5, 0.75)


def large_library(path: Path, tracks: int = 100_000) -> Library:
    """Builds it, unless it is there. Three vehicles in each file stop on the SHOULDER."""
    library = Library(path)
    library.folder.create()
    with library.graph.editing() as catalogue:
        for number in range(len(catalogue.videos()), tracks // TRACKS_PER_FILE):
            start = datetime(2026, 3, 14, 6) + timedelta(seconds=number * FILE_S)
            made = analysis(*traffic(np.random.default_rng(number)), duration_s=FILE_S)
            put_video(library, catalogue, made, f"{number:04}.mp4", CAMERA, start)
    return library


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
