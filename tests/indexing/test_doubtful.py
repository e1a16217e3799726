"""Doubtful tracks are kept and shown, and bear on nothing until someone vouches for them."""

import csv
import io
import json
import shutil

import pytest
from openpyxl import load_workbook

from tests.attributes.looks import RED, look, scene_look
from tests.builders import add_video, analysis, put_video, quads, tracklet
from tests.graph.test_shapes import exported, undeclared, violations
from vidkg import Library

START = "2026-03-14 08:00:00"
SURE = tracklet(1, 5, (0.2, 0.1), (0.2, 0.9))
DOUBTFUL = (
    tracklet(2, 6, (0.35, 0.1), (0.35, 0.9), look=1, confidence=0.3),
    tracklet(3, 7, (0.6, 0.9), (0.6, 0.1), "Bus", look=2, confidence=0.4),
    tracklet(0, 9, (0.85, 0.3), concept="UnknownObject", look=3, confidence=0.2, misses=60),
)
LISTED = """SELECT * { ?it a vk:DoubtfulObject ; vk:likelyClass ?class ; vk:confidence ?confidence ;
    vk:startedAt [] . [] vk:depicts ?it ; vk:box [] } ORDER BY DESC(?confidence)"""


def drawn_on(library):
    library.camera().add_line("main", (0, 0.6), (1, 0.6), directions=("south", "north"))
    library.camera().add_zone("yard", [(0, 0), (0.7, 0), (0.7, 0.3), (0, 0.3)])
    return library


@pytest.fixture(scope="module")
def roads(tmp_path_factory):
    """Read them only. One road with the doubtful tracks, and without."""
    both = [Library(tmp_path_factory.mktemp("road") / "library") for _ in range(2)]
    for library, doubtful in zip(both, (DOUBTFUL, ()), strict=True):
        add_video(library, analysis(SURE, *doubtful), start=START)
    return [*map(drawn_on, both)]


@pytest.fixture
def road(library, roads):
    shutil.copytree(roads[0].folder.path, library.folder.path)
    return library


def counted(library, **asked):
    rows = library.count(**asked or {"line": "main"})
    return {(r.direction, r.concept): (r.count, r.doubtful) for r in rows if r.count or r.doubtful}


def found(library, text):
    results = library.search(text)
    explained = [row["hit"] for row in library.query(results.sparql)]
    assert explained == [hit.iri for hit in results.hits]
    return [hit.label for hit in results.hits]


def doubtful_car(library):
    return library.search("doubtful cars").hits[0].iri


def test_the_graph_lists_them_and_says_the_same_of_all_else(roads, tmp_path):
    road, without = roads
    rows = road.query(LISTED)
    assert [row["class"].rpartition("#")[2] for row in rows] == ["Bus", "Car", "UnknownObject"]
    assert all(row["confidence"] < 0.5 for row in rows)
    added = quads(road) - quads(without)
    assert quads(without) <= quads(road)
    assert not any("/event/" in quad or "/relation/" in quad or SURE.key in quad for quad in added)
    assert len(road.query("SELECT * { ?it a vk:Object }")) == 1
    graph = exported(road, tmp_path)
    assert not violations(graph) and not undeclared(graph)


def test_each_count_says_how_many_it_left_out(road, vidkg, tmp_path):
    assert counted(road) == {("south", "Car"): (1, 1), ("north", "Bus"): (0, 1)}
    assert counted(road, zone="yard") == {("in", "Car"): (1, 1), ("in", "Bus"): (0, 1)}
    assert counted(road, origin="main", destination="yard") == {("main to yard", "Bus"): (0, 1)}
    assert counted(road, line="main", classes=["bus"]) == {("north", "Bus"): (0, 1)}
    unseen = road.count(line="main", every="10s", until="2026-03-14 08:00:20")[-1]
    assert (unseen.count, unseen.doubtful) == (None, None)
    lines = vidkg("count", "--line", "main", "--format", "csv").out.splitlines()
    assert lines[0].endswith(",count,coverage,doubtful") and lines[2].endswith(",Car,1,1.0,1")
    told = vidkg("count", "--line", "main", "-o", tmp_path / "a.xlsx").out
    assert "1 counted, 2 doubtful left out" in told
    assert [row[-5:] for row in load_workbook(tmp_path / "a.xlsx").active.values] == [
        ("Bus", "Car", "total", "coverage", "doubtful"),
        (0, 1, 1, 1, 1),
        (0, 0, 0, 1, 1),
    ]


def test_search_leaves_them_out_unless_asked(road, vidkg):
    left_out = {"cars": 1, "vehicles": 2, "objects": 3, "people": 0, "vehicles after 9": 0}
    left_out |= {"how many crossed north": 1, "cars crossed north": 0, "from yard to main": 1}
    left_out |= {"camera gate": 0, "buses that stopped": 1, "doubtful cars": 0}
    assert {text: road.search(text).doubtful for text in left_out} == left_out
    assert road.search(narrow={}).doubtful == 3
    assert road.search("vehicles", narrow={"camera": ["yard"]}).doubtful == 0
    assert found(road, "cars") == found(road, "not doubtful cars") == ["car"]
    assert found(road, "doubtful") == ["doubtful bus", "doubtful car", "doubtful unknown object"]
    assert found(road, "存疑的汽车") == found(road, "doubtful, not buses") == ["doubtful car"]
    assert found(road, 'doubtful crossed "main" north') == ["doubtful bus"]
    assert not road.search("doubtful cars at yard between 8 and 9").caveats
    assert "told apart only by" in road.search("doubtful red cars").caveats[0]
    assert vidkg("search", "how many cars crossed")[1:] == (
        "1\n",
        "1 doubtful left out; add the word 'doubtful' to see them.\n",
    )
    (hit,) = json.loads(vidkg("search", "doubtful buses", "--format", "json").out)
    assert hit["doubtful"] and hit["kind"] == "object"


@pytest.mark.parametrize(
    ("format", "table"),
    [("csv", "objects"), ("csv", "events"), ("csv", "trajectories"), ("mot", None), ("coco", None)],
)
def test_exports_leave_them_out(roads, format, table):
    roads[0].export(got := io.BytesIO(), format, table=table)
    roads[1].export(wanted := io.BytesIO(), format, table=table)
    assert got.getvalue() == wanted.getvalue()


def test_once_confirmed_or_relabelled_it_is_an_ordinary_object(road, vidkg):
    before, car = quads(road), doubtful_car(road)
    assert vidkg("correct", "confirm", car).status == 0
    assert counted(road)["south", "Car"] == (2, 0)
    crossed = f"""SELECT * {{ <{car}> a vk:Car ; vk:confirmed true ; vk:confidence ?own .
        [] a vk:LineCrossing ; vk:participant <{car}> ; vk:confidence ?crossing }}"""
    assert [dict(row) for row in road.query(crossed)] == [{"own": 1, "crossing": 1}]
    road.export(mot := io.BytesIO(), "mot")
    assert "1.000" in {row[6] for row in csv.reader(io.StringIO(mot.getvalue().decode()))}
    road.corrections.undo()
    assert quads(road) == before
    road.corrections.relabel(car, "van")
    assert counted(road)["south", "Van"] == (1, 0)
    road.corrections.reject(road.search("doubtful buses").hits[0].iri)
    assert found(road, "doubtful") == ["doubtful unknown object"]


def test_a_split_or_a_note_leaves_it_doubtful_and_a_merge_does_not(road):
    road.corrections.note(doubtful_car(road), "a shadow?")
    road.corrections.split(doubtful_car(road), 3)
    halves = [hit.iri for hit in road.search("doubtful cars").hits]
    assert (
        len(halves)
        == 2
        == len(road.query("SELECT * { [] vk:likelyClass vk:Car ; vk:classScores [] }"))
    )
    road.corrections.merge(*halves)
    assert counted(road)["south", "Car"] == (2, 0)


def test_a_confirmed_event_keeps_its_object_when_another_analysis_doubts_it(library):
    add_video(library, analysis(SURE), start=START)
    drawn_on(library).corrections.confirm(library.search("crossed").hits[0].iri)
    doubted = tracklet(1, 5, (0.2, 0.1), (0.2, 0.9), confidence=0.3)
    add_video(library, analysis(doubted), start=START)
    assert counted(library) == {("south", "Car"): (1, 0)}


@pytest.mark.parametrize(
    ("first", "second", "tally"), [(0.3, 0.3, (0, 1)), (0.99, 0.3, (1, 0)), (0.3, 0.99, (1, 0))]
)
def test_an_object_in_two_files_is_judged_whole(library, first, second, tally):
    early = tracklet(7, 9.9, (0.2, 0.1), (0.2, 0.45), confidence=first)
    late = tracklet(0, 3, (0.2, 0.462), (0.2, 0.824), confidence=second)
    add_video(library, analysis(early), "a.mp4", start=START)
    add_video(library, analysis(late), "b.mp4", start="2026-03-14 08:00:10")
    assert counted(drawn_on(library)) == {("south", "Car"): tally}
    if tally == (0, 1):
        assert library.search("doubtful").total == 1
        library.corrections.confirm(doubtful_car(library))
        assert counted(library) == {("south", "Car"): (1, 0)}
    assert len(library.query("SELECT * { [] a vk:Car ; vk:appearance [] }")) == 2


def test_scores_of_classes_and_colours_are_stated_until_a_correction(library):
    car = tracklet(1, 5, (0.2, 0.1), (0.2, 0.9), votes={"Car": 7.0, "Truck": 2.0})
    library.folder.create()
    with library.index.editing() as catalogue:
        looks = {"k0": scene_look("street"), car.key: look("red car", RED)}
        put_video(library, catalogue, analysis(car), "a.mp4", looks=looks)
    query = "SELECT * { ?it vk:classScores ?classes ; vk:colourScores ?colours }"
    (row,) = library.query(query)
    scores = dict(each.split("=") for each in row["classes"].split())
    assert next(iter(scores)) == "Car" and 0.05 <= float(scores["Truck"]) < float(scores["Car"])
    assert row["colours"].startswith("Red=") and "Blue" not in row["colours"]
    library.corrections.relabel(row["it"], "van")
    assert [row["classes"] for row in library.query(query)] == ["Van=1.00"]
