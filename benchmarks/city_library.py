"""A made-up library of several cameras and days: some 370,000 objects, 13 million triples."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.large_library import FILE_S, SHOULDER, traffic
from tests.builders import add_video, analysis, put_video, tracklet
from vidkg import Library
from vidkg.core.records import UNKNOWN, Analysis
from vidkg.core.times import Gap

CAMERAS = ("north", "east", "south", "west", "centre", "bridge", "harbour", "airport")
FIRST_DAY = datetime(2026, 3, 14)
DAYS = 5
LAST_CAMERA_DAYS = 2
FILES_PER_DAY = 16  # which hold about 10,000 objects


def city_library(path: Path) -> Library:
    """Builds it, unless it is there. The first camera has a line, a zone and a calibration."""
    library = Library(path)
    if not library.folder.exists():
        add_video(library, analysis(), "survey.mp4", CAMERAS[0])
        setup = library.camera(CAMERAS[0])
        setup.add_zone("shoulder", SHOULDER, "no-stopping")
        setup.add_line("gantry", (0.4, 1), (0.4, 0))
        setup.calibrate([(0, 0), (1, 0), (1, 1), (0, 1)], [(0, 0), (90, 0), (90, 50), (0, 50)])
    for seed, camera in enumerate(CAMERAS):
        with library.index.editing() as catalogue:
            known = {video.name for video in catalogue.videos()}
            days = LAST_CAMERA_DAYS if camera == CAMERAS[-1] else DAYS
            for number in range(days * FILES_PER_DAY):
                if (name := f"{camera}-{number:03}.mp4") not in known:
                    made = street(np.random.default_rng([seed, number]))
                    put_video(library, catalogue, made, name, camera, start_of(number))
    return library


def start_of(number: int) -> datetime:
    day, turn = divmod(number, FILES_PER_DAY)
    return FIRST_DAY + timedelta(days=day, hours=7, seconds=turn * FILE_S)


def street(random: np.random.Generator) -> Analysis:
    """Traffic with a few walkers, something unnamed and a second of damage."""
    walkers = [
        tracklet(start_s, start_s + 15, (0.1, 0.06), (0.5, 0.06), "Person", 0.04, look=turn)
        for turn, start_s in enumerate(range(5, FILE_S - 20, 30))
    ]
    others = [*walkers, tracklet(100, 103, (0.6, 0.08), (0.9, 0.08), UNKNOWN, 0.04)]
    tracklets = [
        replace(each, confidence=random.uniform(0.96, 1.0))
        for each in [*traffic(random)[len(others) :], *others]
    ]
    return analysis(*tracklets, duration_s=FILE_S, gaps=(Gap(0.2, 1.2, "damaged"),))
