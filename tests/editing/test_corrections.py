import json
from dataclasses import replace

import pytest

from tests.builders import add_video, analysis, quads, tracklet
from vidkg.errors import VidkgError

CAR = tracklet(1, 5, (0.1, 0.5), (0.9, 0.5), "Car", look=0)
BUS = tracklet(2, 8, (0.1, 0.8), (0.9, 0.8), "Bus", look=1)


def objects(library):
    rows = library.query("SELECT * { ?o a vk:Object ; vk:class ?c ; vk:start ?a ; vk:end ?b }")
    rows.sort(key=lambda row: row["a"])
    return {str(r["o"]): (str(r["c"]).split("#")[1], float(r["a"]), float(r["b"])) for r in rows}


def members(library, name):
    rows = library.query(f"SELECT ?e {{ ?e a vk:{name} ; vk:start ?s }} ORDER BY ?s")
    return [str(row["e"]) for row in rows]


def counts(library):
    """As `count` gives them, which must agree with the graph."""
    counted = {row.concept: row.count for row in library.count(line="mid") if row.count}
    assert sum(counted.values()) == len(members(library, "LineCrossing"))
    return counted


def road(library, *tracklets, duration_s=10.0):
    add_video(library, analysis(*tracklets, duration_s=duration_s))
    library.camera("gate").add_line("mid", (0.5, 0.05), (0.5, 0.95))
    return list(objects(library))


def seen_again(part, key, shift=0.008):
    """As another analysis might have it: renamed, shorter and a little off."""
    columns = {"times_s": part.times_s[2:], "detected": part.detected[2:]}
    return replace(part, key=key, boxes_xyxy=part.boxes_xyxy[2:] + shift, **columns)


def test_a_relabelled_object_has_its_new_class_everywhere_until_undone(library):
    car, _ = road(library, CAR, BUS)
    before = quads(library)
    library.corrections.relabel(car, "delivery van", author="desk 3")
    assert objects(library)[car][0] == "Van"
    assert members(library, "Van") == [car] and not members(library, "Car")
    assert car in members(library, "MotorVehicle")
    assert counts(library) == {"Van": 1, "Bus": 1}
    assert library.query(f'ASK {{ <{car}> vk:correction [ vk:author "desk 3" ; vk:madeAt ?t ] }}')
    library.corrections.undo()
    assert quads(library) == before


def test_relabelling_as_a_class_of_the_users(library, tmp_path):
    car, _ = road(library, CAR, BUS)
    (tmp_path / "own.ttl").write_text(
        "<urn:x:Float> a <http://www.w3.org/2002/07/owl#Class> ; "
        "<http://www.w3.org/2000/01/rdf-schema#label> 'milk float' ; "
        "<http://www.w3.org/2000/01/rdf-schema#subClassOf> <https://w3id.org/vidkg/ontology#Van> ."
    )
    library.ontology.add(tmp_path / "own.ttl")
    library.corrections.relabel(car, "milk float")
    assert library.query(f"ASK {{ <{car}> a <urn:x:Float>, vk:Van }}")


def test_a_rejected_object_leaves_no_trace_but_the_correction(library):
    car, bus = road(library, CAR, BUS)
    library.corrections.reject(car)
    assert list(objects(library)) == [bus]
    assert counts(library) == {"Bus": 1}
    assert not any(car in quad for quad in quads(library))


def test_corrections_survive_another_analysis(library):
    car, bus = road(library, CAR, BUS)
    library.corrections.relabel(car, "taxi")
    library.corrections.reject(bus)
    add_video(library, analysis(seen_again(CAR, "c"), seen_again(BUS, "b")))
    assert [concept for concept, *_ in objects(library).values()] == ["Taxi"]


def test_rejecting_a_duplicate_never_takes_the_real_object(library):
    twin = replace(seen_again(CAR, "twin", shift=0.015), votes={"Person": 3.0})
    car, duplicate = road(library, CAR, twin)
    library.corrections.reject(duplicate)
    assert list(objects(library)) == [car]
    add_video(library, analysis(CAR))
    assert list(objects(library)) == [car]


def test_merging_bridges_a_short_occlusion(library):
    first = tracklet(1, 3, (0.1, 0.5), (0.4, 0.5), look=0)
    second = tracklet(5, 7, (0.6, 0.5), (0.9, 0.5), look=1)
    a, b = road(library, first, second)
    assert counts(library) == {}
    library.corrections.merge(b, a)
    assert objects(library) == {a: ("Car", 1, 7)}
    assert counts(library) == {"Car": 1}


def test_merging_visits_far_apart_invents_no_path_between_them(library, vidkg, tmp_path):
    first = tracklet(1, 3, (0.1, 0.5), (0.4, 0.5), look=0)
    second = tracklet(25, 27, (0.6, 0.5), (0.9, 0.5), "Truck", look=1)
    a, b = road(library, first, second, duration_s=30)
    library.corrections.merge(a, b)
    assert objects(library) == {a: ("Car", 1, 27)}
    assert counts(library) == {}
    assert len(members(library, "Appearance")) == 2
    library.export(tmp_path / "mot.txt", "mot", "a.mp4")
    assert {row.split(",")[1] for row in (tmp_path / "mot.txt").read_text().split()} == {"1"}
    library.corrections.reject(a)
    assert not objects(library)


def test_the_halves_of_a_split_are_corrected_apart_and_can_be_merged_again(library):
    (car,) = road(library, CAR)
    library.corrections.split(car, 4.0)
    first, second = objects(library)
    assert first == car  # it holds the best view
    library.corrections.relabel(second, "bus")
    assert list(objects(library).values()) == [("Car", 1, 3.9), ("Bus", 4, 5)]
    library.corrections.merge(first, second)
    assert [times for _, *times in objects(library).values()] == [[1, 5]]
    library.corrections.split(car, 2.0)
    assert len(objects(library)) == 2


def test_an_object_is_corrected_in_all_its_files(library):
    for minute in range(3):
        parked = analysis(tracklet(0, 59.9, (0.5, 0.5)), duration_s=60)
        add_video(library, parked, f"{minute}.mp4", start=f"2026-03-14 08:0{minute}:00")
    (car,) = objects(library)
    library.corrections.relabel(car, "van")
    assert {str(r["c"])[-3:] for r in library.query("SELECT ?c { ?x vk:class ?c }")} == {"Van"}
    split = library.corrections.split(car, 90)
    assert sorted(round(b - a) for _, a, b in objects(library).values()) == [90, 90]
    library.corrections.undo(split)
    library.remove("0.mp4")
    assert [concept for concept, *_ in objects(library).values()] == ["Van"]


def test_a_rejected_event_is_not_counted_after_another_analysis_either(library):
    road(library, CAR, BUS)
    library.corrections.reject(members(library, "LineCrossing")[0])
    assert counts(library) == {"Bus": 1}
    add_video(library, analysis(seen_again(CAR, "c"), seen_again(BUS, "b")))
    assert counts(library) == {"Bus": 1}
    assert len(objects(library)) == 2


def test_a_confirmed_event_stays_when_its_detector_loses_it(library):
    road(library, CAR, BUS)
    crossing = members(library, "LineCrossing")[0]
    library.corrections.confirm(crossing)
    library.corrections.note(crossing, 'plate "X} #1"')
    assert counts(library) == {"Car": 1, "Bus": 1}
    library.camera("gate").add_line("mid", (0.5, 0.05), (0.5, 0.2))
    assert counts(library) == {"Car": 1}
    facts = f"SELECT * {{ <{crossing}> vk:confirmed true ; vk:confidence ?c ; vk:note ?n }}"
    assert library.query(facts) == [{"c": 1.0, "n": 'plate "X} #1"'}]
    library.corrections.reject(crossing)
    assert counts(library) == {}


def test_the_commands_and_a_correction_whose_subject_is_gone(library, vidkg):
    car, bus = road(library, CAR, BUS)
    assert vidkg("correct", "split", bus, "0:04.5").status == 0
    assert vidkg("correct", "note", car, "=stolen", "--author", "desk 3").status == 0
    assert vidkg("correct", "note", car.split("/object")[0] + "#t=2,3", "glare").status == 0
    add_video(library, analysis(BUS))
    rows = json.loads(vidkg("correct", "list", "--format", "json").out)
    assert [(row["what"], row["status"]) for row in rows] == [
        ("at 4.5 s", "applied"),
        ("=stolen", "subject not found"),
        ("glare", "applied"),
    ]
    assert vidkg("correct", "undo", rows[0]["id"]).status == 0
    assert list(objects(library)) == [bus]


def test_refusals_name_the_cause_and_change_nothing(library):
    car, _ = road(library, CAR, BUS)
    add_video(library, analysis(BUS), "b.mp4", camera="yard")
    elsewhere = next(iri for iri in objects(library) if iri.split("/")[-3] != car.split("/")[-3])
    corrections = library.corrections
    for cause, attempt in {
        "no kind of": lambda: corrections.relabel(car, "tunnel"),
        "only an object or an event": lambda: corrections.confirm(car.partition("/object")[0]),
        "no object or event": lambda: corrections.reject(car + "x"),
        "from 1 to 5 s": lambda: corrections.split(car, 7),
        "different objects": lambda: corrections.merge(car, car),
        "one camera": lambda: corrections.merge(car, elsewhere),
        "characters": lambda: corrections.note(car, " "),
        "no correction": lambda: corrections.undo("feed"),
    }.items():
        with pytest.raises(VidkgError, match=cause):
            attempt()
    assert corrections.all() == []
