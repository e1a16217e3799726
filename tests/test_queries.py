"""The named queries give the right answers, in Oxigraph and in another engine."""

import re
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
import rdflib

from tests.builders import add_video, analysis, tracklet
from tests.graph.test_shapes import undeclared, violations
from vidkg import Library, VidkgError
from vidkg.core.records import UNKNOWN
from vidkg.core.times import Gap
from vidkg.graph.resources import named_queries, query_description

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A gate filmed across nine o'clock in two files, an undated yard and an empty lane."""
    library = Library(tmp_path_factory.mktemp("town") / "library")
    first = analysis(
        tracklet(1, 4, (0.1, 0.2), (0.9, 0.2), "Car", look=0),
        tracklet(0.5, 3, (0.9, 0.8), (0.7, 0.8), "Person", look=1),
        tracklet(6, 9.9, (0.1, 0.5), (0.5, 0.5), "Truck", look=2),
    )
    second = analysis(
        tracklet(0, 4, (0.51, 0.5), (0.9, 0.5), "Truck", look=2),
        tracklet(2, 7, (0.1, 0.8), (0.3, 0.8), "Person", look=3),
        tracklet(5, 8, (0.9, 0.2), (0.1, 0.2), "Car", look=4, confidence=0.999),
        tracklet(8, 9, (0.4, 0.9), (0.6, 0.9), "Bus", look=5, confidence=0.3),
    )
    yard = analysis(
        tracklet(1, 2, (0.2, 0.2), (0.8, 0.8), UNKNOWN), view=1, gaps=(Gap(8.0, 9.0, "damaged"),)
    )
    add_video(library, first, "1.mp4", "gate", "2026-03-14 08:59:50", "Asia/Shanghai")
    add_video(library, second, "2.mp4", "gate", "2026-03-14 09:00:00", "Asia/Shanghai")
    add_video(library, yard, "yard.mp4", "yard")
    add_video(library, analysis(view=None), "lane.mp4", "lane")
    return library


def table(library, name, columns):
    def short(value):
        is_iri = isinstance(value, str) and value.startswith("https:")
        return value.replace("#", "/").rpartition("/")[2] if is_iri else value

    return [tuple(short(row[column]) for column in columns.split()) for row in library.query(name)]


OBJECT_ANSWERS = {
    "videos": (
        "name timeSource coverage",
        [
            ("1.mp4", "name", 1),
            ("2.mp4", "name", 1),
            ("lane.mp4", None, 1),
            ("yard.mp4", None, 0.9),
        ],
    ),
    "objects-by-class": ("class objects", [("Car", 2), ("Person", 2), ("Truck", 1), (UNKNOWN, 1)]),
    "objects-by-video": (
        "name class objects",
        [
            *(("1.mp4", name, 1) for name in ("Car", "Person", "Truck")),
            *(("2.mp4", name, 1) for name in ("Car", "Person")),
            ("yard.mp4", UNKNOWN, 1),
        ],
    ),
    "vehicles-per-hour": ("hour vehicles", [("2026-03-14T08:00", 2), ("2026-03-14T09:00", 1)]),
    "vehicles-by-direction": (
        "direction class vehicles",
        [("left", "Car", 1), ("right", "Car", 1), ("right", "Truck", 1)],
    ),
    "busiest-minutes": ("slot objects", [("20260314T0059Z", 3), ("20260314T0100Z", 3), ("0", 1)]),
    "people-with-trucks": ("link", [("t=2.000,7.000",)]),
    "unknown-objects": ("name start seconds", [("yard.mp4", 1, 1)]),
    "objects-across-files": ("class seconds files", [("Truck", 8, 2)]),
    "shots": (
        "name cameraMoves",
        [("1.mp4", False), ("2.mp4", False), ("lane.mp4", True), ("yard.mp4", False)],
    ),
    "gaps": ("name start end reason", [("yard.mp4", 8, 9, "damaged")]),
    "empty-videos": ("name", [("lane.mp4",)]),
    "provenance": ("effort", [("standard",)] * 4),
}


@pytest.mark.parametrize("name", OBJECT_ANSWERS)
def test_answers_about_objects(town, name):
    columns, expected = OBJECT_ANSWERS[name]
    assert table(town, name, columns) == expected


def test_the_least_likely_objects_come_first(town):
    (concept, confidence), *others = table(town, "doubtful-objects", "class confidence")
    assert concept == "Bus" and len(others) == 6
    assert confidence < 0.5 < others[0][1] <= others[-1][1]


@pytest.fixture(scope="module")
def depot(tmp_path_factory):
    """A truck waits 40 s in a no-stopping zone and sets a person down; a car drives past."""
    library = Library(tmp_path_factory.mktemp("depot") / "library")
    truck = tracklet(1, 49, concept="Truck", look=0)
    x = np.interp(truck.times_s, [1, 5, 45, 49], [0.1, 0.5, 0.5, 0.9])
    truck.boxes_xyxy[:, ::2] = np.c_[x - 0.05, x + 0.05]
    person = tracklet(15, 35, (0.5, 0.56), (0.5, 0.9), "Person", size=0.06, look=1)
    car = tracklet(50, 54, (0.9, 0.2), (0.1, 0.2), "Car", look=2)
    add_video(library, analysis(truck, person, car, duration_s=60), start="2026-03-14 09:00:00")
    add_video(library, analysis(view=None), "dashcam.mp4", "van")
    camera = library.camera("gate")
    camera.add_zone("kerb", [(0.4, 0.4), (0.6, 0.4), (0.6, 0.58), (0.4, 0.58)], "no-stopping")
    camera.add_line("door", (0.3, 0.05), (0.3, 0.95), ("out", "in"))
    camera.calibrate([(0, 0), (1, 0), (1, 1), (0, 1)], [(0, 0), (50, 0), (50, 28), (0, 28)])
    return library


EVENT_ANSWERS = {
    "longest-in-view": ("class seconds", [("Truck", 48), ("Person", 20)]),
    "incidents": ("class", [("IllegalStop",)]),
    "long-stops": ("class zone seconds", [("Truck", "kerb", pytest.approx(40, abs=3))]),
    "line-crossings": ("direction class crossings", [("in", "Truck", 1), ("out", "Car", 1)]),
    "dwell-times": ("zone visits mean", [("kerb", 1, pytest.approx(42, abs=0.5))]),
    "inferred-classes": ("class things", [("DropOff", 1), ("IllegalStop", 1)]),
}


@pytest.mark.parametrize("name", EVENT_ANSWERS)
def test_answers_about_events(depot, name):
    columns, expected = EVENT_ANSWERS[name]
    assert table(depot, name, columns) == expected


def test_summaries_of_events(depot):
    counts = dict(table(depot, "events-by-class", "class events"))
    assert (counts["LineCrossing"], counts["Stop"], counts["IllegalStop"]) == (2, 1, 1)
    assert dict(table(depot, "speeds", "class mean"))["Car"] == 36
    assert any(
        row[0] == "Stop" and row[1] == 10 for row in table(depot, "not-assessed", "class seconds")
    )


def test_limited_queries_count_each_object_where_it_starts(town):
    def classes(**limits):
        rows = town.query("objects-by-class", **limits)
        return {row["class"].partition("#")[2]: row["objects"] for row in rows}

    assert classes(camera="yard") == {UNKNOWN: 1}
    assert classes(video="2.mp4") == {"Car": 1, "Person": 1}
    assert classes(until="2026-03-14 08:59:56") == {"Car": 1, "Person": 1}
    assert classes(since="2026-03-14 08:59:56") == {"Car": 1, "Person": 1, "Truck": 1}
    assert classes(since="2026-03-14T01:00:03Z") == {"Car": 1}
    assert [row["name"] for row in town.query("videos", since="2026-03-14 09:00:03")] == ["2.mp4"]
    (pair,) = town.query("people-with-trucks", video="2.mp4")  # the truck began in 1.mp4
    assert pair == town.query("people-with-trucks")[0]
    with pytest.raises(VidkgError, match="# limited"):
        town.query('ASK { ?x rdfs:label "{ # limited" }', camera="gate")


@pytest.mark.parametrize("name", sorted(named_queries().keys() - {"not-assessed"}))
def test_limiting_to_all_that_matters_changes_nothing(depot, name):
    whole = [row for row in depot.query(name) if "dashcam.mp4" not in row.values()]
    assert depot.query(name, camera="gate", since="2026-03-14") == whole


def test_the_docs_examples_work(depot, tmp_path):
    library = Library(shutil.copytree(depot.folder.path, tmp_path / "copy"))
    (turtle,) = blocks("ontology.md", "turtle")
    (tmp_path / "depot.ttl").write_text(turtle)
    assert [term.count for term in library.ontology.add(tmp_path / "depot.ttl").terms] == [0]
    (tmp_path / "depot.ttl").write_text(turtle.replace("Exclusive 60", "Exclusive 30"))
    assert [term.count for term in library.ontology.add(tmp_path / "depot.ttl").terms] == [1]
    *queries, rule = blocks("ontology.md", "sparql")
    assert [len(library.query(each)) for each in queries] == [0, 0]
    (tmp_path / "getaway.rq").write_text(rule)
    assert library.ontology.add(tmp_path / "getaway.rq").rules == 1
    (query,) = blocks("queries.md", "sparql")
    assert [row["vehicles"] for row in library.query(query, camera="gate")] == [1, 1]


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="module")
def exports(town, depot, tmp_path_factory):
    def exported(library):
        file = tmp_path_factory.mktemp("export") / "all.nt"
        library.export(file)
        return rdflib.Graph().parse(file)

    return {library: exported(library) for library in (town, depot)}


def test_a_graph_with_events_conforms_to_the_shapes(exports):
    for graph in exports.values():
        assert not violations(graph)
        assert not undeclared(graph)


@pytest.mark.parametrize("name", named_queries())
def test_it_is_documented_and_gives_the_same_in_rdflib(town, depot, exports, name):
    path = named_queries()[name]
    assert f"| `{name}` | {query_description(path)} |" in (DOCS / "queries.md").read_text("utf-8")
    library = town if name in OBJECT_ANSWERS else depot
    ours = [list(row.values()) for row in library.query(name)]
    theirs = exports[library].query(path.read_text("utf-8"), initNs={"none": "urn:none"})
    assert ours
    assert [list(map(plain, row)) for row in theirs] == ours


def plain(term):
    value = None if term is None else term.toPython()
    return float(value) if isinstance(value, Decimal) else value
