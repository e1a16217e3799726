"""The commands of the guides and the README, as printed, on real footage with the real models."""

import csv
import io
import json
import re
import shlex
import sys
from collections import Counter
from contextlib import ExitStack
from datetime import datetime
from fractions import Fraction
from itertools import count, takewhile
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from openpyxl import load_workbook

from tests.servers import HOST, Server, free_port
from vidkg import Library
from vidkg.media import frames_between, probe

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?:Save this as `(\S+)`[^`]*)?```(\w+)\n(.*?)```", re.DOTALL)
RED_CAR_S = 8.4  # when it is near the camera, at RED_CAR_XY
RED_CAR_XY = np.array([0.37, 0.72])
RECORDINGS = {  # the seconds of the motorway clip, and the part of its picture
    "NVR_ch1_main_20260316081450_20260316081500.mp4": (0, 10, None),
    "NVR_ch1_main_20260316081500_20260316081513.mp4": (10, 24, None),
    "NVR_ch2_main_20260316092000_20260316092004.mp4": (6.5, 10.5, np.s_[300:, :640]),
}


def record(source, target, start_s, end_s, part):
    with av.open(source) as original, av.open(target, "w") as recording:
        stream = recording.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "18"})
        numbers = count()
        for frame in takewhile(lambda frame: frame.time < end_s, original.decode(video=0)):
            if frame.time >= start_s:
                if part:
                    picture = frame.to_ndarray(format="rgb24")[part].copy()
                    frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
                if not stream.codec_context.is_open:
                    stream.width, stream.height = frame.width, frame.height
                frame.pts, frame.time_base = next(numbers), Fraction(1, 25)
                recording.mux(stream.encode(frame))
        recording.mux(stream.encode())


@pytest.fixture(scope="module")
def office(shared, tmp_path_factory):
    """A folder with a recorder's files. The guides share it, so the footage is analysed once."""
    folder = tmp_path_factory.mktemp("office")
    (day := folder / "recorder" / "2026-03-16").mkdir(parents=True)
    for name, part in RECORDINGS.items():
        record(shared / "clips/motorway-720p/video.mp4", day / name, *part)
    return folder


@pytest.fixture
def library(office, monkeypatch):
    monkeypatch.chdir(office)
    return Library(office / "vidkg-library")


@pytest.fixture
def follow(vidkg, office):
    """Does what a page says, and gives what each command printed, by its text."""
    with ExitStack() as servers:

        def follow(page, iri=None):
            port, printed = free_port(), {}
            for file, language, text in BLOCK.findall((ROOT / page).read_text("utf-8")):
                if file:
                    Path(file).write_text(text, "utf-8")
                for line in text.splitlines() if language == "sh" else ():
                    typed = line.replace("localhost:7878", f"{HOST}:{port}")
                    program, *words = shlex.split(typed, comments=True)
                    if program == "oxigraph":
                        command = [Path(sys.executable).with_name(program), *words]
                        servers.enter_context(Server(office, port, command))
                    elif program == "vidkg" and words != ["serve"]:
                        outcome = vidkg(*(iri() if word == "IRI" else word for word in words))
                        assert outcome.status == 0, (line, outcome.err)
                        printed[line] = outcome.out
            return printed

        yield follow


def of(printed, words):
    (output,) = (output for line, output in printed.items() if words in line)
    return output


def test_a_traffic_engineer_gets_counts_in_a_spreadsheet(follow):
    printed = follow("docs/guide-counts.md")
    headings, *lines = load_workbook("counts.xlsx").active.values
    rows = [dict(zip(headings, line, strict=True)) for line in lines]
    assert [(row["start"], row["direction"]) for row in rows] == [
        (datetime(2026, 3, 16, 8, minute), way) for minute in (0, 15) for way in ("south", "north")
    ]
    assert [row["coverage"] * 900 for row in rows] == pytest.approx([10, 10, 13, 13], abs=0.5)
    south, north = (sum(row["total"] for row in rows[first::2]) for first in (0, 1))
    assert (south, north) == pytest.approx((25, 27), abs=3)  # model-labelled from a time slice
    assert sum(row["Car"] for row in rows) > sum(row["Truck"] for row in rows) > 0
    by_class = Counter()
    for row in csv.DictReader(io.StringIO(of(printed, "--class Van"))):
        by_class[row["class"]] += int(row["count"])
    assert 0 < by_class["Van"] < by_class["Car"]
    assert by_class.total() == pytest.approx(south + north, abs=2)  # less any unknown objects
    assert all(cv2.imread(name).std() > 10 for name in ("road.png", "counts.png"))


def test_an_investigator_follows_a_red_car_and_saves_the_clip(follow, library):
    def red_car():
        with library.footage("recorder-ch1") as (first, _):
            there = [o for o in first.objects() if o.track.start_s < RED_CAR_S < o.track.end_s]
            boxes = np.vstack([each.track.boxes_at(np.array([RED_CAR_S])) for each in there])
        middles = (boxes[:, :2] + boxes[:, 2:]) / 2
        return there[np.linalg.norm(middles - RED_CAR_XY, axis=1).argmin()].iri.value

    printed = follow("docs/guide-search.md", red_car)
    assert red_car() in of(printed, "red-cars.jpg")
    assert "recorder-ch2" not in of(printed, "red-cars.jpg")  # it was there after nine
    assert "recorder-ch2" in of(printed, "--like").splitlines()[2]
    sources = json.loads(Path("red-car.mp4.json").read_text())["sources"]
    assert [each["file"] for each in sources] == list(RECORDINGS)[:2]
    at_s = RED_CAR_S - sources[0]["start_s"]
    picture = next(frames_between(probe(Path("red-car.mp4")), at_s, at_s + 1)).bgr()
    x, y = (RED_CAR_XY * picture.shape[1::-1]).astype(int)
    _, green, red = picture[y - 30 : y + 30, x - 40 : x + 40].mean((0, 1))
    assert red > 1.15 * green


def test_an_archivist_adds_a_concept_and_finds_it_in_a_triple_store(follow):
    printed = follow("docs/guide-ontology.md")
    here, there = (
        [line.split() for line in printed[command].splitlines()[2:]]
        for command in printed
        if "freight.rq" in command
    )
    assert 3 <= len(here) <= 20
    assert sorted(row[:2] for row in there) == sorted(row[:2] for row in here)
    assert all(row[2].startswith("https://example.org/footage/NVR_ch1_main_") for row in there)
    assert "oncoming freight" in of(printed, "vidkg search")


def test_the_examples_of_the_readme_find_something(follow):
    printed = follow("README.md")
    assert "red car" in of(printed, "vidkg search")
    assert "vk:Truck" in of(printed, "vidkg query")
    assert "Car" in of(printed, "vidkg count")
