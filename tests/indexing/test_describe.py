from datetime import datetime

import numpy as np
import pytest

from tests.builders import add_video, analysis, quads, tracklet
from vidkg.graph import ontology


def facts(library, pattern):
    """Of the one thing that matches, by property; a set where there are several values."""
    found = {}
    for row in library.query(f"SELECT ?p ?o {{ ?it {pattern} ; ?p ?o }}"):
        value = row["o"].rpartition("ontology#")[2] if isinstance(row["o"], str) else row["o"]
        found.setdefault(row["p"].rpartition("#")[2], set()).add(value)
    return {name: values.pop() if len(values) == 1 else values for name, values in found.items()}


def test_an_object_has_its_classes_times_and_motion(street_library):
    car, video = facts(street_library, "a vk:Car"), street_library.videos()[0]
    assert {"Car", "Vehicle", "Object"} <= car["type"]
    assert (car["class"], car["direction"]) == ("Car", "right")
    assert (car["start"], car["end"], car["duration"]) == (1, 4, 3)
    assert car["startedAt"].isoformat() == "2026-03-14T08:30:59+08:00"
    assert car["endedAt"] == datetime.fromisoformat("2026-03-14T00:31:02Z")
    assert car["link"] == f"https://w3id.org/vidkg/id/video/{video.id}#t=1.000,4.000"
    assert {slot[-14:] for slot in car["slot"]} == {"20260314T0030Z", "20260314T0031Z"}
    assert car["imageSpeed"] == pytest.approx(0.8 / 3, rel=0.05)
    assert facts(street_library, "a vk:Bus")["direction"] == "up"
    assert "direction" not in facts(street_library, "a vk:Person")


def test_a_gap_lowers_the_coverage(street_library):
    gap, video = facts(street_library, "a vk:Gap"), facts(street_library, "a vk:Video")
    assert (gap["start"], gap["end"], gap["reason"]) == (8, 9, "damaged")
    assert (video["coverage"], video["label"], video["timeSource"]) == (0.9, "street.mp4", "name")


def test_a_region_lies_in_the_keyframe_of_the_best_view(library):
    outline = np.array([[0.15, 0.45], [0.25, 0.45], [0.2, 0.55]])
    add_video(library, analysis(tracklet(1, 3, outline_xy=outline, mask_area=0.005)))
    region = facts(library, "vk:depicts [ a vk:Car ] ; vk:keyframe [ vk:time 2.0 ; vk:shot [] ]")
    assert region["box"] == "0.1500,0.4500,0.1000,0.1000"
    assert region["outline"] == "0.1500,0.4500 0.2500,0.4500 0.2000,0.5500"
    assert (region["area"], region["class"]) == (0.005, "Car")
    assert region["link"].endswith("#t=2.000,2.100&xywh=192,324,128,72")


def test_what_comes_straight_on_goes_down_although_perspective_sweeps_it_aside(library):
    oncoming = tracklet(1, 4)
    nearness = np.linspace(0.1, 0.4, len(oncoming.times_s))[:, None]
    oncoming.boxes_xyxy[:] = (0.5, 0.3, 0.5, 0.3) + nearness * (0.8, 0.5, 1.1, 1.0)
    add_video(library, analysis(oncoming))
    assert facts(library, "a vk:Car")["direction"] == "down"


def test_no_time_and_no_direction_is_invented(library):
    add_video(library, analysis(tracklet(1, 3, (0.1, 0.5), (0.9, 0.5)), view=None))
    assert not {"startedAt", "direction", "imageSpeed"} & facts(library, "a vk:Car").keys()
    assert not {"startedAt", "timeSource"} & facts(library, "a vk:Video").keys()


def test_files_exported_at_one_moment_share_no_slot(library):
    for name, place in ("a.mp4", (0.2, 0.5)), ("b.mp4", (0.7, 0.5)):
        parked = analysis(tracklet(1, 3, place))
        add_video(library, parked, name, start="2026-01-01 12:00Z", source="container")
    assert len(library.query("SELECT DISTINCT ?slot { ?o a vk:Car ; vk:slot ?slot }")) == 2


def test_the_graph_is_well_formed(street):
    add_video(street, analysis(tracklet(1, 3)), 'a "b" #1 %20\n车.mp4', camera="north/gate #1 <车>")
    statements = quads(street)
    assert not [each for each in statements if "_:" in each or "/footage" in each]
    assert not street.query("ASK { GRAPH ?g { ?s ?p ?o } GRAPH ?h { ?s ?p ?o } FILTER (?g != ?h) }")
    used = {term.partition(">")[0] for each in statements for term in each.split("ontology#")[1:]}
    assert used <= ontology.known_terms()
