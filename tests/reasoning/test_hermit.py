"""vidkg's reasoner beside HermiT."""

import os
from contextlib import suppress

import pytest

from tests.reasoning.test_inference import INVOLVED, ROAD, TRUCK_STOP, lasting
from tests.reasoning.worlds import (
    MY,
    RandomOntology,
    World,
    both,
    defined,
    document,
    either,
    some,
    triples_of,
    value,
)
from vidkg.errors import VidkgError
from vidkg.graph.terms import VK, Namespace
from vidkg.reasoning.checking import java_is_installed, run_hermit
from vidkg.reasoning.program import Program

pytestmark = pytest.mark.skipif(
    not java_is_installed() and not os.environ.get("CI"), reason="HermiT needs Java"
)


def test_a_road_scene_is_classified_alike():
    axioms = (
        defined(":TruckStop", TRUCK_STOP)
        + defined(":Brief", lasting("integer", maxInclusive=60))
        + defined(":RedOrHeavy", either("vk:Truck", both("vk:Car", value("vk:colour", "vk:Red"))))
        + defined(":Offender", some(":involvedIn", both("vk:IllegalStop", ":Brief")))
        + INVOLVED
        + ":involvedIn a owl:ObjectProperty ."
    )
    verdict, world = run_hermit(triples_of(axioms + ROAD)), World(v=ROAD).add(axioms)
    mine = Namespace(MY)
    for name in ("kerb", "bay", "truck", "car", "walker", "long", "exact", "legal", "byCar"):
        expected = {each for each in verdict.classes_of(mine[name]) if each in VK or each in mine}
        assert world.classes_of(mine[name]) == expected
    assert world.members(":Offender") == ["truck"]
    assert VK.IllegalStop in verdict.classes_of(mine.TruckStop)
    assert VK.IllegalStop in Program([document(axioms)]).terminology.kind([mine.TruckStop]).classes


def answers(seeds, hard):
    """Pairs of (vidkg's, HermiT's) classes for each individual of some consistent ontologies."""
    accepted = []
    for seed in seeds:
        ontology = RandomOntology(seed, hard, disjoint=seed % 2)
        with suppress(VidkgError):
            accepted.append((ontology, World(v=ontology.facts).add(ontology.axioms)))
    verdict = run_hermit(triples_of("".join(each.axioms + each.facts for each, _ in accepted)))
    assert verdict.consistent
    assert len(accepted) > len(seeds) / 2
    for ontology, world in accepted:
        classes = set(ontology.nodes(ontology.classes))
        for node in ontology.nodes(ontology.individuals):
            yield world.classes_of(node) & classes, verdict.classes_of(node) & classes


def test_random_ontologies_give_the_same_members():
    for ours, hermits in answers(range(20), hard=False):
        assert ours == hermits


def test_with_unions_and_values_as_conclusions_nothing_is_wrong_and_little_is_missed():
    pairs = list(answers(range(50, 64), hard=True))
    assert all(ours <= hermits for ours, hermits in pairs)
    assert sum(len(ours) for ours, _ in pairs) > 0.98 * sum(len(hermits) for _, hermits in pairs)


def test_random_ontologies_give_the_same_hierarchy_and_the_same_impossible_classes():
    ontologies = [RandomOntology(seed, disjoint=3) for seed in range(100, 140)]
    verdict = run_hermit(triples_of("".join(each.axioms for each in ontologies)))
    assert len(verdict.impossible) > 10
    for ontology in ontologies:
        terminology = Program([document(ontology.axioms)]).terminology
        classes = set(ontology.nodes(ontology.classes))
        for name in classes:
            kind = terminology.kind([name])
            assert bool(kind.contradiction) == (name in verdict.impossible)
            if not kind.contradiction:
                assert kind.classes == verdict.classes_of(name) & classes | {name}


def test_facts_that_vidkg_finds_contradictory_are_so_for_hermit():
    refused = []
    for seed in range(8):
        ontology = RandomOntology(seed, disjoint=2)
        try:
            World(v=ontology.facts).add(ontology.axioms)
        except VidkgError:
            refused.append(ontology)
    assert len(refused) >= 2
    for ontology in refused[:2]:
        assert not run_hermit(triples_of(ontology.axioms + ontology.facts)).consistent
