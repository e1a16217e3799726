import json

import cv2
import numpy as np
import pytest

from tests.builders import add_video, analysis, quads, tracklet
from vidkg import Library
from vidkg.reports.overlay import LINE_COLOUR

SQUARE = "0.3,0.3", "0.7,0.3", "0.7,0.7", "0.3,0.7"
GROUND = "0,0=0,0", "1,0=40,0", "1,1=40,-22.5", "0,1=0,-22.5"


def halting_truck(wait_s):
    """It arrives, stands and leaves."""
    truck = tracklet(0, wait_s + 6, concept="Truck")
    x = np.interp(truck.times_s, [0, 3, wait_s + 3, wait_s + 6], [0.1, 0.5, 0.5, 0.9])
    truck.boxes_xyxy[:, ::2] = x[:, None] + (-0.05, 0.05)
    return truck


def count_of(library, pattern):
    return library.query(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}")[0]["n"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("zone", "add", "z", "0,0", "1,1", "1,0", "0,1"), "crosses itself"),
        (("zone", "add", "z", *SQUARE, "--type", "Car"), "Zone"),
        (("line", "add", "l", "0,0.5", "640,360"), "outside the picture"),
        (("line", "add", "l", "-0.1,0.5", "1,0.5"), "outside the picture"),
        (("line", "add", "l", "0,5,0,5", "1,1"), "not a point"),
        (("line", "add", "l", "0,0", "1,1", "--camera", "gaet"), "did you mean 'gate'"),
        (("line", "remove", "l"), "no line named"),
        (("camera", "calibrate", *GROUND[:3]), "4 to 200 points"),
        (("camera", "set", "stop.mins=3"), "did you mean stop.min_s"),
        (("camera", "set", "stop.min_s=3", "gathering.min_people=2.5"), "whole number"),
        (("camera", "set", "stop.min_s=nan"), "cannot be nan"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(street, vidkg, arguments, cause):
    before = street.folder.catalogue_file.read_bytes()
    outcome = vidkg(*arguments)
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert cause in outcome.err
    assert street.folder.catalogue_file.read_bytes() == before


def test_geometry_is_listed_drawn_and_removed_without_trace(street, vidkg, tmp_path):
    before = quads(street)
    vidkg("line", "add", "门 <1>", "(0.4, 0.9) (0.4, 0.1)", "--directions", "east,west")
    vidkg("zone", "add", "box", *SQUARE, "--type", "no-stopping zone", "--camera", "gate")
    (line,) = json.loads(vidkg("line", "list", "--format", "json").out)
    assert (line["name"], line["points"]) == ("门 <1>", "0.4,0.9 0.4,0.1")
    assert json.loads(vidkg("zone", "list", "--format", "json").out)[0]["type"] == "NoStoppingZone"
    assert street.query(
        "SELECT ?way ?class { ?e vk:line/rdfs:label '门 <1>' ; vk:crossingDirection ?way ; "
        "vk:zone/rdfs:label 'box' ; vk:participant/vk:class ?class }"
    ) == [{"way": "east", "class": "https://w3id.org/vidkg/ontology#Car"}]
    assert vidkg("camera", "snapshot", "gate", "-o", tmp_path / "view.png").status == 0
    assert tuple(cv2.imread(str(tmp_path / "view.png"))[150, 512]) == pytest.approx(
        LINE_COLOUR, abs=20
    )
    vidkg("line", "remove", "门 <1>")
    vidkg("zone", "remove", "box")
    assert quads(street) == before


def test_a_zone_drawn_today_makes_an_old_stop_illegal(library):
    add_video(library, analysis(halting_truck(20), duration_s=30))
    assert (count_of(library, "?e a vk:Stop"), count_of(library, "?e a vk:IllegalStop")) == (1, 0)
    square = [(0.3, 0.3), (0.7, 0.3), (0.7, 0.7), (0.3, 0.7)]
    library.camera().add_zone("kerb", square, type="NoStoppingZone")
    assert count_of(library, "?e a vk:IllegalStop") == 1


def test_a_zone_may_be_of_the_users_own_class(street, tmp_path):
    (tmp_path / "mine.ttl").write_text(
        "<urn:x:Zebra2> a <http://www.w3.org/2002/07/owl#Class> ; "
        "<http://www.w3.org/2000/01/rdf-schema#subClassOf> "
        "<https://w3id.org/vidkg/ontology#CrossingZone> ."
    )
    street.ontology.add(tmp_path / "mine.ttl")
    zone = street.camera().add_zone("z", [(0, 0), (1, 0), (1, 1)], type="urn:x:Zebra2")
    assert zone.lineage == ("urn:x:Zebra2", "CrossingZone", "Zone")
    assert count_of(street, "?z a <urn:x:Zebra2>, vk:CrossingZone") == 1


def test_thresholds_are_set_for_one_camera(library, vidkg):
    for camera in ("gate", "yard"):
        add_video(library, analysis(halting_truck(8), duration_s=20), f"{camera}.mp4", camera)
    vidkg("camera", "set", "yard", "stop.min_s=15")
    assert library.query("SELECT ?c { ?e a vk:Stop ; vk:camera/rdfs:label ?c }") == [{"c": "gate"}]
    assert "stop.min_s,5.0,15.0" in vidkg("camera", "show", "yard", "--format", "csv").out
    vidkg("camera", "set", "--camera", "yard", "stop.min_s=default")
    assert count_of(library, "?e a vk:Stop") == 2


def test_metric_speed_comes_and_goes_with_the_calibration(street, vidkg):
    speed = "SELECT ?kmh { ?o a vk:Car ; vk:speedKmh ?kmh }"
    assert street.query(speed) == []
    assert vidkg("camera", "calibrate", *GROUND).status == 0
    assert street.query(speed) == [{"kmh": pytest.approx(32 / 3 * 3.6, rel=0.01)}]
    vidkg("camera", "calibrate", "--remove")
    assert street.query(speed) == []


def test_a_rider_is_a_cyclist_in_the_graph(library):
    bicycle = tracklet(1, 5, (0.1, 0.55), (0.9, 0.55), "Bicycle")
    add_video(library, analysis(tracklet(1, 5, (0.1, 0.5), (0.9, 0.5), "Person", look=1), bicycle))
    assert count_of(library, "?p vk:class vk:Cyclist ; a vk:Person ; vk:rides/a vk:Bicycle") == 1
    assert count_of(library, "?p a vk:Object ; vk:class vk:Person") == 0
    assert count_of(library, "?r a vk:Riding ; vk:start 1.0 ; vk:agent/a vk:Cyclist") == 1


def test_a_stop_that_runs_through_files_is_one_event_in_any_order(tmp_path):
    files = [
        tracklet(37, 39.9, (0.1, 0.5), (0.39, 0.5)),
        tracklet(0, 39.9, (0.5, 0.5)),
        *(tracklet(0, 39.9, (0.5, 0.5)) for _ in range(4)),
    ]
    files[1].boxes_xyxy[:10, ::2] += [[-0.01 * (10 - n)] for n in range(10)]
    libraries = Library(tmp_path / "forwards"), Library(tmp_path / "backwards")
    for library, order in zip(libraries, (range(6), reversed(range(6))), strict=True):
        for n in order:
            start = f"2026-03-14 08:{40 * n // 60:02}:{40 * n % 60:02}"
            add_video(library, analysis(files[n], duration_s=40), f"{n}.mp4", start=start)
    stops = libraries[0].query(
        "SELECT ?in ?s { ?e a vk:Stop ; vk:duration ?s ; vk:video/rdfs:label ?in }"
    )
    assert [(stop["in"], float(stop["s"])) for stop in stops] == [
        ("1.mp4", pytest.approx(199, abs=1))
    ]
    assert quads(libraries[0]) == quads(libraries[1])


def test_the_flow_is_learned_from_the_other_files_of_that_day(library):
    def traffic(count, ys):
        cars = (
            tracklet(5 * n, 5 * n + 3, (0.5, ys[0]), (0.5, ys[1]), size=0.06, look=n)
            for n in range(count)
        )
        return analysis(*cars, duration_s=50)

    add_video(library, traffic(1, (0.9, 0.1)), "a.mp4", start="2026-03-14 08:00:00")
    add_video(library, traffic(8, (0.1, 0.9)), "b.mp4", start="2026-03-15 09:00:00")
    unassessed = "?n vk:eventClass vk:WrongWay ; vk:video/rdfs:label 'a.mp4'"
    assert (count_of(library, "?e a vk:WrongWay"), count_of(library, unassessed)) == (0, 1)
    add_video(library, traffic(8, (0.1, 0.9)), "c.mp4", start="2026-03-14 09:00:00")
    assert (count_of(library, "?e a vk:WrongWay"), count_of(library, unassessed)) == (1, 0)
