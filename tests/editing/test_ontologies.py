"""Users' ontologies in a library, from Python and from the command line."""

import json
import shutil

import pytest

from tests.builders import add_video, analysis, tracklet
from tests.reasoning.worlds import HEADER, MY, both, defined, either, some, within
from vidkg.errors import VidkgError

HEAVY = defined(":Heavy", either("vk:Bus", "vk:Truck"))
SLOW = defined(":Slow", both("vk:Object", some("vk:duration", within(minExclusive=3.5))))
BUS_AFTER_CAR = f"""PREFIX : <{MY}>
CONSTRUCT {{
  [] a :Convoy, vk:Event ; vk:participant ?car, ?bus ; vk:video ?video ; vk:start ?a ; vk:end ?d
}} WHERE {{
  ?car a vk:Car ; vk:video ?video ; vk:slot ?slot ; vk:start ?a .
  ?bus a vk:Bus ; vk:video ?video ; vk:slot ?slot ; vk:start ?c ; vk:end ?d .
  FILTER (?a < ?c)
}}"""


@pytest.fixture
def write(tmp_path):
    def file(turtle, name="mine.ttl"):
        (tmp_path / name).write_text(HEADER + turtle, encoding="utf-8")
        return tmp_path / name

    return file


def classes_in(library, name):
    rows = library.query(f"SELECT ?class {{ ?x a <{MY}{name}> ; vk:class ?class }}")
    return sorted(row["class"].rpartition("#")[2] for row in rows)


def everything(library):
    with library.index.graph() as store:
        return set(store)


def add_truck(library, name="later.mp4"):
    return add_video(library, analysis(tracklet(1, 3, (0.1, 0.5), (0.9, 0.5), "Truck")), name)


def test_a_concept_applies_to_old_and_future_footage_and_survives_a_rebuild(street, write):
    file = write(HEAVY + ":in owl:inverseOf vk:camera .")
    added = street.ontology.add(file)
    assert [(term.name, term.count) for term in added.terms if term.kind == "class"] == [
        ("Heavy", 1)
    ]
    file.unlink()
    truck = add_truck(street)
    assert classes_in(street, "Heavy") == ["Bus", "Truck"]
    before = everything(street)
    shutil.rmtree(street.folder.index_dir)
    assert everything(street) == before
    street.remove(truck)
    assert classes_in(street, "Heavy") == ["Bus"]
    assert not any(truck.id in str(quad) for quad in everything(street))


def test_it_may_come_before_any_footage(library, write):
    library.ontology.add(write(HEAVY))
    add_truck(library)
    assert classes_in(library, "Heavy") == ["Truck"]


def test_adding_again_replaces_and_removing_retracts(street, write):
    before = everything(street)
    header = "<http://example.org/my> a owl:Ontology ."
    street.ontology.add(write(HEAVY))
    assert street.ontology.add(write(header + defined(":Heavy", "vk:Car"))).replaced == ("mine",)
    assert classes_in(street, "Heavy") == ["Car"]
    assert street.ontology.add(write(header + SLOW, "renamed.owl")).replaced == ("mine",)
    assert (classes_in(street, "Heavy"), classes_in(street, "Slow")) == ([], ["Bus", "Person"])
    assert street.ontology.remove("some/folder/renamed.owl") == "renamed"
    assert everything(street) == before


def test_one_file_may_build_on_another(street, write):
    street.ontology.add(write(defined(":SlowHeavy", both(":Slow", ":Heavy")) + SLOW, "a.ttl"))
    street.ontology.add(write(HEAVY, "b.ttl"))
    assert classes_in(street, "SlowHeavy") == ["Bus"]
    with pytest.raises(VidkgError, match="nothing can be a SlowHeavy"):
        street.ontology.add(write(":Slow owl:disjointWith :Heavy .", "c.ttl"))


@pytest.mark.parametrize("index_is_lost", [False, True])
def test_an_ontology_that_the_footage_contradicts_changes_nothing(street, write, index_is_lost):
    street.ontology.add(write(HEAVY))
    before, documents = everything(street), street.ontology.documents()
    if index_is_lost:
        shutil.rmtree(street.folder.index_dir)
    with pytest.raises(VidkgError, match=r"mine.ttl: .*/object/.*both vk:Person and vk:Vehicle"):
        street.ontology.add(write(SLOW + ":Slow rdfs:subClassOf vk:Vehicle ."))
    assert (everything(street), street.ontology.documents()) == (before, documents)


def test_an_event_that_a_rule_makes_is_timed_like_any_other(street, tmp_path):
    (tmp_path / "convoy.rq").write_text(BUS_AFTER_CAR, encoding="utf-8-sig")
    added = street.ontology.add(tmp_path / "convoy.rq")
    assert (added.rules, [(term.name, term.count) for term in added.terms]) == (1, [("Convoy", 1)])
    (event,) = street.query(
        f"""SELECT ?seconds ?at ?link ?rule (COUNT(?slot) AS ?slots) {{ GRAPH ?video {{
            ?e a <{MY}Convoy> ; vk:video ?video ; vk:camera [] ; vk:duration ?seconds ;
                vk:startedAt ?at ; vk:link ?link ; vk:slot ?slot ; vk:inferredBy ?rule
        }} }} GROUP BY ?seconds ?at ?link ?rule"""
    )
    assert (event["seconds"], event["slots"]) == (5, 2)
    assert event["at"].isoformat() == "2026-03-14T08:30:59+08:00"
    assert event["link"].endswith("#t=1.000,6.000")
    assert event["rule"].endswith("/convoy")


def test_a_rule_in_turtle_may_use_the_files_prefixes(street, write):
    street.ontology.add(write(':Heavy vk:rule "CONSTRUCT { ?x a :Heavy } { ?x a vk:Bus }" .'))
    assert classes_in(street, "Heavy") == ["Bus"]


def test_a_concept_may_be_defined_in_the_vk_namespace(street, write):
    street.ontology.add(write(HEAVY.replace(":Heavy", "vk:Heavy")))
    assert len(street.query("SELECT * { ?x a vk:Heavy }")) == 1


def test_axioms_that_are_not_reasoned_over_are_named_and_exported(street, write, vidkg, tmp_path):
    outcome = vidkg("ontology", "add", write(HEAVY + ":before a owl:TransitiveProperty ."))
    assert outcome.status == 0
    assert f"<{MY}Heavy>" in outcome.out
    assert outcome.err == "not reasoned over: before rdf:type owl:TransitiveProperty\n"
    street.export(tmp_path / "all.nt")
    assert "TransitiveProperty" in (tmp_path / "all.nt").read_text(encoding="utf-8")


def test_a_subclass_typed_for_a_definition_gets_a_note(street, write, vidkg):
    outcome = vidkg(
        "ontology", "add", write(SLOW.replace("owl:equivalentClass", "rdfs:subClassOf"))
    )
    assert "owl:equivalentClass" in outcome.err


def test_show_list_and_remove_on_the_command_line(street, write, vidkg):
    vidkg("ontology", "add", write(HEAVY + ':Heavy rdfs:label "重型车"@zh .'))
    tree = [line for line in vidkg("ontology", "show").out.splitlines() if "mine" in line]
    assert tree[0].startswith("      Heavy ")  # under Object, Vehicle and MotorVehicle
    (heavy,) = json.loads(vidkg("ontology", "show", "重型车", "--format", "json").out)
    assert (heavy["count"], heavy["equivalent_to"]) == (1, ["vk:Bus or vk:Truck"])
    assert "vk:Truck" in vidkg("ontology", "show", "Lorry").out
    assert "did you mean vk:Truck?" in vidkg("ontology", "show", "trukc").err
    assert vidkg("ontology", "list", "--format", "csv").out.splitlines()[1].startswith("mine,")
    assert "the library holds mine" in vidkg("ontology", "remove", "yours").err
    assert vidkg("ontology", "remove", "mine").out == "Removed mine\n"


def test_show_and_check_need_no_library_and_make_none(library, write, vidkg, monkeypatch):
    monkeypatch.setenv("PATH", "")  # HermiT has tests of its own
    assert "vk:WrongWay" in vidkg("ontology", "show").out
    assert vidkg("ontology", "check", write(HEAVY)).status == 0
    outcome = vidkg("ontology", "check", write(":X rdfs:subClassOf vk:Car, vk:Dog ."))
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert not library.folder.path.exists()


def test_a_kind_of_zone_is_found_by_any_of_its_names(library, write):
    library.ontology.add(write(":SchoolGate rdfs:subClassOf vk:NoStoppingZone ."))
    for word in ("NoStoppingZone", "vk:NoStoppingZone", "no-stopping", "clearway", "禁停区"):
        assert library.ontology.subclass("Zone", word).endswith("#NoStoppingZone")
    assert library.ontology.subclass("Zone", "school gate") == f"{MY}SchoolGate"
    with pytest.raises(VidkgError, match=r"'car' is no kind of vk:Zone; choose from .*SchoolGate"):
        library.ontology.subclass("Zone", "car")
