"""Footage that several files show is counted once."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from tests.builders import add_video, analysis, put_video, quads, tracklet
from vidkg import Library
from vidkg.core.times import Gap

CROSSINGS_S = [2.5 + 3 * number for number in range(9)]  # in a recording of 30 s
CARS = "SELECT ?at { ?car a vk:Car ; vk:startedAt ?at } ORDER BY ?at"


def cut(from_s, to_s, gaps=()):
    """Part of one recording, in which a car is parked and others pass."""
    tracks = [tracklet(0, to_s - from_s - 0.1, (0.8, 0.1), look=15, confidence=0.99)]
    edges_s = [0, *(at_s for gap in gaps for at_s in gap), to_s - from_s]
    for number, at_s in enumerate(each - from_s for each in CROSSINGS_S):
        for first_s, last_s in zip(edges_s[::2], edges_s[1::2], strict=True):
            ends_s = max(at_s - 2, first_s), min(at_s + 2, last_s - 0.1)
            if ends_s[1] - ends_s[0] > 0.3:
                places = [(0.5 + 0.2 * (end_s - at_s), 0.5) for end_s in ends_s]
                tracks.append(tracklet(*ends_s, *places, look=number))
    lost = tuple(Gap(*gap, "damaged") for gap in gaps)
    return analysis(*tracks, duration_s=to_s - from_s, gaps=lost)


def fill(library, files):
    """Each file is (from_s, to_s) and perhaps a width and gaps. Names hold whole seconds."""
    library.folder.create()
    for from_s, to_s, width, gaps in ((*file, *(1280, ())[len(file) - 2 :]) for file in files):
        with library.index.editing() as catalogue:
            name, start = f"{from_s}-{to_s}-{width}-{gaps}", f"2026-03-14 08:00:{int(from_s):02}"
            video = put_video(library, catalogue, cut(from_s, to_s, gaps), name, start=start)
            catalogue.put_video(replace(video, width=width, height=width * 9 // 16))
    return library


@pytest.mark.parametrize(
    "files",
    [
        pytest.param([(0, 15), (9, 30)], id="pre-roll"),
        pytest.param([(0, 14.3), (7.8, 30)], id="pre-roll with a name 0.8 s early"),
        pytest.param([(0.8, 14.8), (8, 30)], id="pre-roll after a name 0.8 s early"),
        pytest.param([(0, 30), (0, 30, 640)], id="sub-stream"),
        pytest.param([(0, 15), (15, 30), (0, 10, 640), (10, 30, 640)], id="staggered sub-stream"),
        pytest.param([(0, 15), (15, 30), (10, 20)], id="export across a join"),
        pytest.param([(0, 12), (0, 30)], id="grown under another name"),
        pytest.param([(0, 30, 1280, [(9, 14)]), (0, 30)], id="sound copy of a damaged file"),
        pytest.param([(0, 20, 1280, [(12, 20)]), (10, 30)], id="pre-roll over a lost end"),
    ],
)
def test_each_object_and_crossing_counts_once(library, files):
    fill(library, files).camera().add_line("gate", (0.5, 0.3), (0.5, 0.7))
    assert len(library.query(CARS)) == 1 + len(CROSSINGS_S)
    assert len(library.query("SELECT ?e { ?e a vk:LineCrossing }")) == len(CROSSINGS_S)
    rows = library.count(line="gate")
    assert sum(row.count for row in rows) == len(CROSSINGS_S)
    assert rows[0].coverage > 0.97


def test_an_excerpt_fills_a_gap(library):
    fill(library, [(0, 30, 1280, [(10, 16)]), (7, 19)])
    library.camera().add_line("gate", (0.5, 0.3), (0.5, 0.7))
    rows = library.count(line="gate")
    assert (sum(row.count for row in rows), rows[0].coverage) == (len(CROSSINGS_S), 1.0)


def test_the_main_stream_tells_it_until_it_is_removed(library):
    fill(library, [(0, 30, 640), (0, 30)])
    widths = "SELECT DISTINCT ?w { [] a vk:Car ; vk:video/vk:width ?w }"
    assert library.query(widths) == [{"w": 1280}]
    repeated = library.query("SELECT ?w ?s { [] vk:repeatedDuration ?s ; vk:width ?w }")
    assert repeated == [{"w": 640, "s": 30.0}]
    library.remove("0-30-1280-()")
    assert (library.query(widths), len(library.query(CARS))) == ([{"w": 640}], 10)


def test_the_order_of_ingest_does_not_matter(tmp_path):
    orders = list(permutations([(0, 15), (9, 30), (5, 20, 640)]))[::2]
    graphs = [quads(fill(Library(tmp_path / str(n)), order)) for n, order in enumerate(orders)]
    assert graphs[0] == graphs[1] == graphs[2]


def test_cameras_that_the_user_has_told_apart_both_count(library):
    add_video(library, cut(0, 30), "a", start="2026-03-14 08:00")
    add_video(library, cut(0, 30), "b", "door", start="2026-03-14 08:00")
    assert len(library.query(CARS)) == 20


def crossings(library):
    library.camera().add_line("gate", (0.5, 0.3), (0.5, 0.7))
    counted = sum(row.count or 0 for row in library.count(line="gate"))
    assert counted == len(library.query("SELECT ?e { ?e a vk:LineCrossing }"))
    return counted


NAMED, EXPORTED = (
    {"start": "2026-03-14 08:00"},
    {"start": "2026-05-01 12:00Z", "source": "container"},
)


@pytest.mark.parametrize("stretch", [(0, 30), (7.3, 21)])
@pytest.mark.parametrize(
    ("first", "second"),
    [(EXPORTED, EXPORTED), (NAMED, EXPORTED), (NAMED, {}), ({}, NAMED), ({}, {})],
)
def test_a_copy_counts_once_whatever_time_it_claims(library, first, second, stretch):
    add_video(library, cut(0, 30), "a", **first)
    add_video(library, cut(*stretch), "b", **second)
    assert crossings(library) == len(CROSSINGS_S)
    assert library.count(line="gate")[0].coverage == 1.0


def test_exports_that_overlap_in_part_count_once(library):
    add_video(library, cut(0, 22), "a")
    add_video(library, cut(8.4, 30), "b")
    assert crossings(library) == len(CROSSINGS_S)


@pytest.mark.parametrize(
    ("timed", "look", "expected"), [({}, 0, 2), (EXPORTED, 1, 2), (EXPORTED, 0, 1)]
)
def test_one_car_that_drives_like_another_is_no_copy_of_it(library, timed, look, expected):
    """Clips that motion set off all have their car at the same moment."""
    for name, colours in ("a", 0), ("b", look):
        add_video(
            library, analysis(tracklet(2, 6, (0.1, 0.5), (0.9, 0.5), look=colours)), name, **timed
        )
    assert crossings(library) == expected


def test_a_quiet_copy_is_known_by_its_light(library):
    quiet = analysis(tracklet(2, 6, (0.1, 0.5), (0.9, 0.5)))
    for name, seed in ("a", 0), ("copy of a", 0), ("b", 1):
        light = 0.5 + 0.01 * np.random.default_rng(seed).normal(size=10)
        add_video(library, replace(quiet, signals=replace(quiet.signals, brightness=light)), name)
    assert crossings(library) == 2


def test_a_moving_cameras_second_stream_counts_once(library):
    for name in "high", "low":
        add_video(library, replace(cut(0, 30), backgrounds=()), name, **NAMED)
    assert len(library.query(CARS)) == 10


@pytest.mark.parametrize("start", ["08:00:00", "08:00:12"])
def test_other_traffic_under_the_same_time_counts_too(library, start):
    """As when a recorder's clock is set back."""
    leftwards = [tracklet(at_s, at_s + 3, (0.9, 0.4), (0.1, 0.4)) for at_s in (1, 6, 13, 22)]
    add_video(library, cut(0, 30), "a", start="2026-03-14 08:00")
    add_video(library, analysis(*leftwards, duration_s=30), "b", start=f"2026-03-14 {start}")
    library.camera().add_line("gate", (0.5, 0.3), (0.5, 0.7))
    assert sum(row.count for row in library.count(line="gate")) == len(CROSSINGS_S) + 4
    assert library.query("SELECT * { [] vk:repeatedDuration ?s }") == []


def test_a_car_parked_through_a_hundred_files_is_one_object(library):
    parked = analysis(tracklet(0, 9.9, (0.5, 0.15), confidence=0.99))
    library.folder.create()
    for batch in (range(99, 0, -2), range(0, 100, 2)):
        with library.index.editing() as catalogue:
            for n in batch:
                put_video(
                    library, catalogue, parked, f"{n}", start=f"2026-03-14 08:{n // 6:02}:{n % 6}0"
                )
    assert library.query("SELECT ?s { [] a vk:Car ; vk:duration ?s }") == [{"s": 999.9}]
