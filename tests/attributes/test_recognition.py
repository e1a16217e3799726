import numpy as np
import pytest

from tests.attributes.looks import BLUE, GREY, RED, embedding, judge, look, scene_look, swatch
from tests.builders import analysis, put_video, quads, tracklet
from vidkg import Library
from vidkg.attributes.colours import colour_cast, colours_of
from vidkg.attributes.concepts import kinds_of, scenes_of, visual_concepts
from vidkg.graph.ontology import superclasses

CONCEPTS = visual_concepts({})
NO_OPINION = np.zeros((1, 768), np.float32)


@pytest.mark.parametrize(
    ("bgr", "ground", "name"),
    [
        ((20, 20, 20), GREY, "Black"),
        ((125, 125, 125), GREY, "Grey"),
        ((235, 235, 235), GREY, "White"),
        ((200, 170, 145), (80, 66, 56), "White"),  # in blue shade
        ((30, 25, 150), GREY, "Red"),
        ((20, 130, 245), GREY, "Orange"),
        ((30, 215, 235), GREY, "Yellow"),
        ((50, 120, 30), GREY, "Green"),
        ((150, 70, 30), (40, 130, 70), "Blue"),  # on grass
        ((140, 40, 110), GREY, "Purple"),
        ((180, 150, 245), GREY, "Pink"),
        ((40, 70, 110), GREY, "Brown"),
    ],
)
def test_pixels_alone_name_a_colour(bgr, ground, name):
    swatches = swatch(bgr, RED, ground)[None]
    (found,) = colours_of(judge(), NO_OPINION, swatches, [("Person",)], [""])
    assert found["upperColour"][name] > 0.5 and found["lowerColour"]["Red"] > 0.5
    assert [sum(scores.values()) for scores in found.values()] == pytest.approx([1, 1])


def test_grey_and_tinted_footage_is_told_from_dull_scenery():
    road, lawn = swatch(GREY), swatch((40, 140, 60), ground=(40, 140, 60))
    sodium = swatch((10, 70, 140), ground=(5, 60, 120))
    assert colour_cast(road, [road], at_night=False) == "grey"
    assert colour_cast(road, [swatch(RED)], at_night=False) == ""
    assert colour_cast(sodium, [sodium], at_night=False) == "tinted"
    assert colour_cast(lawn, [swatch(BLUE, GREY, (40, 140, 60))], at_night=False) == ""


def test_one_odd_keyframe_is_outvoted_but_a_cut_is_not():
    shown = np.stack([embedding(each) for each in ["motorway"] * 3 + ["tunnel"] + ["motorway"] * 3])

    def tunnels(shots):
        scenes = scenes_of(judge(), shown, np.arange(7.0), np.array(shots), CONCEPTS)
        return [any(iri.endswith("#Tunnel") for iri in each) for each in scenes]

    assert not any(tunnels([0] * 7))
    assert tunnels([0, 0, 0, 1, 2, 2, 2]) == [False] * 3 + [True] + [False] * 3


@pytest.mark.parametrize(
    ("picture", "detected", "size_px", "finer"),
    [
        ("farm tractor", "Truck", 100, ["Tractor"]),
        ("farm tractor", "Truck", 20, []),
        ("farm tractor", "Person", 100, []),
        ("delivery van", "Car", 100, []),
        ("delivery van", "Van", 100, []),
        ("tanker truck", "Pickup", 100, []),
        ("fire engine", "Truck", 100, ["FireEngine"]),
        ("white truck", "Truck", 100, []),
        ("car", "Car", 100, []),
    ],
)
def test_a_finer_class_needs_a_clear_picture_and_a_fitting_class(picture, detected, size_px, finer):
    arguments = embedding(picture)[None], np.array([size_px]), [superclasses(detected)], CONCEPTS
    assert [each.lineage[0] for each in kinds_of(judge(), *arguments)[0]] == finer


def test_an_object_is_judged_by_its_best_view_in_any_file_whatever_the_order(tmp_path):
    far = tracklet(6, 9.9, (0.1, 0.5), (0.5, 0.5), best_quality=0.1)
    near = tracklet(0, 4, (0.51, 0.5), (0.9, 0.5))
    files = [
        ("a.mp4", "2026-03-14 08:00:00", far, look("car", GREY)),
        ("b.mp4", "2026-03-14 08:00:10", near, look("red car", RED)),
    ]
    libraries = [Library(tmp_path / name) for name in ("forwards", "backwards")]
    for library, order in zip(libraries, (files, files[::-1]), strict=True):
        library.folder.create()
        for name, start, piece, own in order:
            with library.index.editing() as catalogue:
                looks = {"k0": scene_look("motorway"), piece.key: own}
                put_video(library, catalogue, analysis(piece), name, start=start, looks=looks)
        (hit,) = library.search("red car on the motorway").hits
        assert (hit.video, hit.end_s) == ("a.mp4", 14)
    assert quads(libraries[0]) == quads(libraries[1])
