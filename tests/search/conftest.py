"""A made-up junction. A picture is stood in for by the embedding of its description."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.attributes.looks import BLUE, GREY, RED, WHITE, look, scene_look
from tests.builders import analysis, put_video, tracklet
from vidkg import Library

NOW = datetime(2026, 3, 15, 12, tzinfo=ZoneInfo("Asia/Shanghai"))


def _stopping_car():
    made = tracklet(0, 50, (0.1, 0.5), look=3)
    centres = np.interp(made.times_s, [0, 3, 45, 50], [0.1, 0.5, 0.5, 0.9])
    made.boxes_xyxy[:, ::2] = np.c_[centres - 0.05, centres + 0.05]
    return made


def _add(library, catalogue, name, camera, start, scene, cast, view):
    looks = {"k0": scene} | {each.key: own for each, own in cast}
    made = analysis(*(each for each, _ in cast), duration_s=60, view=view)
    put_video(library, catalogue, made, name, camera, start, "Asia/Shanghai", looks=looks)


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Read it only."""
    library = Library(tmp_path_factory.mktemp("town") / "library")
    library.folder.create()
    person = {"concept": "Person"}
    junction = [
        (tracklet(1, 5, (0.1, 0.3), (0.9, 0.3), look=0), look("red car", RED)),
        (tracklet(6, 10, (0.9, 0.3), (0.1, 0.3), "Truck", look=1), look("white truck", WHITE)),
        (
            tracklet(11, 17, (0.5, 0.9), (0.5, 0.1), "Motorcycle", look=2),
            look("blue motorcycle", BLUE),
        ),
        (tracklet(13, 19, (0.5, 0.9), (0.5, 0.1), "Truck", look=3), look("red truck", RED)),
        (tracklet(21, 27, (0.5, 0.1), (0.5, 0.9), "Truck", look=4), look("white truck", WHITE)),
        (tracklet(30, 36, (0.1, 0.8), (0.3, 0.8), look=5, **person), look("person", BLUE, WHITE)),
        (
            tracklet(38, 44, (0.9, 0.8), (0.7, 0.8), look=6, **person),
            look("person carrying a ladder", RED, BLUE),
        ),
        (tracklet(46, 52, (0.8, 0.2), concept="Bus", size=0.12, look=7), look("blue bus", BLUE)),
        (tracklet(46, 52, (0.8, 0.26), look=8, **person), look("person", WHITE, WHITE)),
        (
            tracklet(54, 58, (0.1, 0.3), (0.9, 0.3), "Van", look=9),
            look("white delivery van", WHITE),
        ),
    ]
    with library.index.editing() as catalogue:
        crossroads, tunnel = scene_look("street intersection"), scene_look("tunnel", GREY)
        _add(library, catalogue, "a.mp4", "east", "2026-03-14 08:30", crossroads, junction, 0)
        stopping = [(_stopping_car(), look("car", GREY))]
        _add(library, catalogue, "b.mp4", "ch 2", None, tunnel, stopping, 1)
    east = library.camera("east")
    east.add_line("middle", (0.4, 0.55), (0.6, 0.55), directions=("south", "north"))
    east.add_zone("gate", [(0.0, 0.7), (0.35, 0.7), (0.35, 1.0), (0.0, 1.0)])
    return library


@pytest.fixture
def found(town):
    """The labels of a search's hits, each with its starting second."""

    def search(text):
        hits = town.search(text, now=NOW, limit=100).hits
        return sorted(f"{hit.label} @{hit.start_s:.0f}" for hit in hits)

    return search
