from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from tests.builders import analysis, tracklet
from vidkg.core.records import UNKNOWN
from vidkg.graph.ontology import load_vocabulary
from vidkg.models import ModelChoice, load_encoder
from vidkg.tracking import classes
from vidkg.tracking.assembly import assemble
from vidkg.tracking.moments import Moments
from vidkg.tracking.naming import SecondOpinion

VOCABULARY = load_vocabulary()


def crossing(votes, encoder=None, y=0.5, seconds=10, **more):
    """It crosses eight of its own widths."""
    votes = votes if isinstance(votes, dict) else {votes: 1.0}
    part = tracklet(
        0, seconds, (0.1, y), (0.9, y), votes=votes, encoder_scores=encoder or {}, **more
    )
    return replace(assemble([part]), confidence=0.99)


def classified(*tracks, **more):
    return classes.classified(tracks, analysis(**more), VOCABULARY)


def concept_of(*tracks, **more):
    return classified(*tracks, **more)[0].concept


@pytest.mark.parametrize("concept", ["Truck", "Person", "Horse", "CellPhone", "Van", UNKNOWN])
def test_without_the_encoder_the_detectors_class_stays(concept):
    track, _ = classified(crossing(concept, seconds=2), crossing("Car", {"Car": 0.9}, y=0.8))
    assert (track.concept, track.class_scores) == (concept, {concept: 1.0})


@pytest.mark.parametrize(
    ("votes", "encoder", "concept"),
    [
        ("Car", {"Car": 0.6, "Van": 0.3}, "Car"),
        ("Truck", {"Van": 0.9, "Truck": 0.05}, "Van"),
        ("Truck", {"Pickup": 0.95}, "Pickup"),
        ("Person", {"Cyclist": 0.9, "Bicycle": 0.1}, "Cyclist"),
        ("Person", {"Car": 0.99}, "Person"),  # behind a windscreen
        ("Horse", {"Horse": 0.5, "Animal": 0.4}, "Horse"),
        ("Horse", {"Animal": 0.98}, "Animal"),  # a camel
        ("CellPhone", {"Car": 0.8, "CellPhone": 0.1}, "Car"),  # from above
        ("CellPhone", {"Car": 0.1}, UNKNOWN),
        ("SportsBall", {"SportsBall": 0.7}, "SportsBall"),
        (UNKNOWN, {"Dog": 0.9}, "Dog"),
        (UNKNOWN, {"Dog": 0.2, "Bench": 0.3}, UNKNOWN),
    ],
)
def test_the_detector_and_the_encoder_decide_together(votes, encoder, concept):
    (track,) = classified(crossing(votes, encoder, seconds=16))
    assert track.concept == concept
    assert sum(track.class_scores.values()) == pytest.approx(1, abs=0.1)  # the least are dropped


@pytest.mark.parametrize(
    ("votes", "parent"),
    [
        ({"Car": 4, "Truck": 3, "Bus": 3}, "MotorVehicle"),
        ({"Car": 4, "Train": 3, "Boat": 3}, "Vehicle"),
        ({"Dog": 4, "Sheep": 3, "Cow": 3}, "Animal"),
        ({"Pickup": 4, "Truck": 3, "Car": 3}, "Truck"),
        ({"Person": 4, "Cyclist": 3.5, "Motorcyclist": 2.5}, "Cyclist"),
    ],
)
def test_an_unsure_class_gives_way_to_the_one_above(votes, parent):
    assert concept_of(crossing(votes)) == parent


def test_a_thing_keeps_its_class_when_it_is_carried_or_the_camera_moves():
    bag = crossing("Backpack", {"Person": 0.9}, size=0.04)
    assert concept_of(bag) == "Person"
    assert concept_of(bag, crossing("Person")) == "Backpack"
    assert concept_of(bag, view=None) == "Backpack"


def test_speed_or_a_machine_makes_a_rider_of_an_unclear_figure_but_not_of_a_runner():
    unclear = {"Person": 0.3, "Motorcyclist": 0.4}
    walking = crossing("Person", unclear, seconds=16)
    assert concept_of(walking) == "Person"
    assert concept_of(crossing("Person", unclear, seconds=3)) == "Motorcyclist"
    assert concept_of(walking, crossing("Motorcycle", y=0.52, seconds=16)) == "Motorcyclist"
    assert concept_of(crossing("Person", {"Person": 0.8, "Cyclist": 0.1}, seconds=4)) == "Person"


def test_in_time_lapse_footage_speed_makes_no_rider():
    unclear = crossing("Person", {"Person": 0.3, "Motorcyclist": 0.4}, seconds=3)
    walkers = [crossing("Person", {"Person": 0.9}, y=0.8, seconds=3)] * 8
    assert concept_of(unclear, *walkers) == "Person"


def test_size_is_measured_against_cars_at_the_same_distance():
    cars = [crossing("Car", y=y, size=y / 5) for y in np.linspace(0.2, 0.8, 40)]
    large_and_far = crossing("Truck", y=0.27, size=0.12)
    ratios = Moments.of([large_and_far, *cars], ()).size_against(np.r_[0, np.ones(40)])
    assert np.exp(ratios[0]) == pytest.approx([2, 2], rel=0.1)
    assert np.abs(ratios[1:]).max() < 0.02


def test_a_taller_vehicle_is_more_likely_a_van_unless_the_others_are_doubtful():
    vehicle = crossing({"Car": 1, "Truck": 1}, {"Car": 0.4, "Van": 0.5})
    small = [crossing("Car", {"Car": 0.9}, size=0.07)] * 10
    alone, beside_cars, beside_doubtful = (
        classified(vehicle, *others)[0].class_scores["Van"]
        for others in ([], small, [replace(each, confidence=0.2) for each in small])
    )
    assert beside_cars > alone == beside_doubtful


def test_across_files_the_piece_that_the_encoder_saw_counts_most():
    pieces = classified(
        crossing("Car"), crossing("Truck", {"Van": 0.95}), crossing({UNKNOWN: 50}, y=0.8)
    )
    whole = classes.pooled(pieces[0], pieces)
    assert whole.concept == "Van" and UNKNOWN not in whole.class_scores


def test_the_encoder_names_a_cat_and_takes_grass_for_scenery():
    encoder = load_encoder(ModelChoice())
    cat, grass = (
        SecondOpinion(encoder, VOCABULARY).chances(encoder.embed_image(picture, 30))
        for picture in (data.chelsea()[..., ::-1], np.dstack([data.grass()] * 3))
    )
    assert cat["Cat"] > 0.8 and sum(grass.values()) < 0.5
