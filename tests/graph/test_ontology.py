import os
import subprocess
import sys
from collections import Counter
from io import BytesIO

import pytest
from pyoxigraph import NamedNode, RdfFormat, serialize

from vidkg.core.records import UNKNOWN
from vidkg.graph import ontology
from vidkg.graph.terms import SKOS, VK, local_name
from vidkg.reasoning.checking import java_is_installed
from vidkg.reasoning.owl import built_in_axioms
from vidkg.reasoning.program import Program
from vidkg.reasoning.rules import check_rule

COCO = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
fire hydrant, street sign, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,
elephant, bear, zebra, giraffe, hat, backpack, umbrella, shoe, eye glasses, handbag, tie, suitcase,
frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard,
tennis racket, bottle, plate, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,
orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, mirror,
dining table, window, desk, toilet, door, tv, laptop, mouse, remote, keyboard, cell phone,
microwave, oven, toaster, sink, refrigerator, blender, book, clock, vase, scissors, teddy bear,
hair drier, toothbrush, hair brush"""


def test_every_coco_label_has_a_concept_of_its_own():
    by_label = ontology.load_vocabulary().by_label
    concepts = [by_label[label.strip()] for label in COCO.split(",")]
    assert len(set(concepts)) == 91
    assert all("Object" in ontology.superclasses(name) for name in concepts)


@pytest.mark.parametrize(
    ("label", "concept"),
    [
        ("motorbike", "Motorcycle"),
        ("aeroplane", "Airplane"),
        ("sofa", "Couch"),
        ("pottedplant", "PottedPlant"),
        ("diningtable", "DiningTable"),
        ("tvmonitor", "Television"),
        ("traffic_light", "TrafficLight"),
        ("pedestrian", "Person"),
    ],
)
def test_other_detectors_spellings(label, concept):
    assert ontology.load_vocabulary().by_label[label] == concept


def test_no_label_names_two_concepts():
    labels = Counter(t.object for t in ontology.triples() if t.predicate == VK.detectorLabel)
    assert max(labels.values()) == 1


def test_families_and_mobility_are_inherited():
    concepts = ontology.load_vocabulary().concepts

    def family(name):
        return {each.name for each in concepts.values() if each.family == concepts[name].family}

    assert family("Car") == {"Car", "Van", "Pickup", "Truck", "Bus", "MotorVehicle", "Train"}
    assert family("Bicycle") == {"Bicycle", "Motorcycle"}
    assert family("Handbag") == {"Bag", "Backpack", "Handbag", "Suitcase"}
    assert family("Dog") == set(ontology.subclasses("Animal"))
    assert family("Person") == {"Person", "Cyclist", "Motorcyclist"}
    assert all(concepts[name].mobile for name in ("Person", "Boat", "Dog", UNKNOWN))
    assert not any(concepts[name].mobile for name in ("Bench", "Suitcase", "TrafficLight"))


def test_ancestors_come_nearest_first():
    assert ontology.superclasses("SUV") == ("SUV", "Car", "MotorVehicle", "Vehicle", "Object")
    assert ontology.superproperties("agent") == ("agent", "participant")


def test_every_term_is_declared_defined_and_labelled_in_both_languages():
    used = {
        local_name(term)
        for triple in ontology.triples()
        for term in triple
        if isinstance(term, NamedNode) and term in VK
    }
    assert used == ontology.known_terms()
    defined = {
        triple.subject for triple in ontology.triples() if triple.predicate == SKOS.definition
    }
    for name in used:
        assert VK[name] in defined
        assert ontology.label(name).isascii()
        assert not ontology.label(name, "zh").isascii()


def test_the_reasoner_covers_all_of_it_and_finds_the_hierarchy_that_is_stated():
    program = Program([])
    assert not built_in_axioms().skipped
    assert not program.impossible()
    for name in ontology.classes():
        implied = {
            local_name(up) for up in program.terminology.kind([VK[name]]).classes if up in VK
        }
        assert implied == set(ontology.superclasses(name))
    for _, text in built_in_axioms().rules:
        check_rule(text)
        assert "?video" in text  # built-in rules are run a video at a time


@pytest.mark.skipif(not java_is_installed() and not os.environ.get("CI"), reason="needs Java")
def test_owlready2_loads_it_and_hermit_finds_it_consistent():
    import owlready2

    world = owlready2.World()
    ntriples = BytesIO(serialize(ontology.triples(), format=RdfFormat.N_TRIPLES))
    loaded = world.get_ontology(str(VK)).load(fileobj=ntriples, format="ntriples")
    assert {each.name for each in loaded.classes()} >= ontology.classes()
    with loaded:
        rider = loaded.Person("someone", rides=[loaded.Bicycle("something")])
    owlready2.sync_reasoner_hermit(world, debug=0)
    assert not list(world.inconsistent_classes())
    assert isinstance(rider, loaded.Cyclist)


def test_reading_it_imports_nothing_heavy():
    code = (
        "import sys; from vidkg.graph import ontology; ontology.known_terms();"
        "assert not {'rdflib', 'numpy', 'owlready2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
