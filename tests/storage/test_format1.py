"""A library of the first release opens, whole, in this one. format1.py says what it holds.

The answers here come from what is stored, and hold however events come to be detected.
"""

import os
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from tests.builders import add_video, analysis, quads, tracklet
from vidkg import Library
from vidkg.storage.analysis import read_embeddings, read_mask
from vidkg.storage.pushes import Pushed, open_ledger
from vidkg.vision.masks import Mask


def unpacked(folder):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), folder)
    return Library(folder)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("format1"))


def answers(library, variables, pattern):
    rows = library.query(f"SELECT {variables} {{ {pattern} }} ORDER BY {variables}")
    return [tuple(str(v).rpartition("#")[2] for v in row.values()) for row in rows]


def test_videos_cameras_and_clocks(old):
    videos = [(v.name, v.camera.name, v.started_at, v.coverage) for v in old.videos()]
    assert videos == [
        ("a.mp4", "gate", datetime.fromisoformat("2026-03-14T08:30:30+01:00"), 1.0),
        ("b.mp4", "gate", datetime.fromisoformat("2026-03-14T08:30:40+01:00"), 0.9),
        ("c.mp4", "yard", None, 1.0),
        ("yard.mp4", "yard", None, 1.0),
    ]
    assert old.failures() == {Path("/footage/empty.mp4"): "the file is empty"}
    assert answers(old, "?s ?why", "[] a vk:Gap ; vk:start ?s ; vk:reason ?why") == [
        ("8.0", "damaged")
    ]


def test_objects_with_their_corrections(old):
    objects = "[] a vk:Object ; vk:class ?class ; vk:start ?start ; vk:end ?end"
    assert answers(old, "?start ?end ?class", objects) == [
        ("1.0", "4.0", "Truck"),  # relabelled
        ("2.0", "6.0", "Bus"),
        ("3.0", "4.9", "Person"),  # split
        ("5.0", "7.0", "Person"),
        ("8.0", "13.0", "Car"),  # through both files; the motorcycle was rejected
    ]
    assert answers(old, "?note", "[] a vk:Bus ; vk:note ?note") == [("late",)]
    assert answers(old, "?c", "[] vk:confirmed true ; vk:participant/vk:class ?c") == [("Bus",)]
    actions = [each.correction.action for each in old.corrections.all()]
    assert actions == ["relabel", "reject", "split", "confirm", "note"]


def test_an_iri_still_means_its_object(old):
    bus = "https://w3id.org/vidkg/id/video/e6d48eabd560bc60/object/t2000-900-300"
    assert old.query("SELECT ?bus { ?bus a vk:Bus }") == [{"bus": bus}]


def test_lines_zones_calibration_and_thresholds(old):
    counts = {(row.direction, row.concept): row.count for row in old.count(line="middle")}
    assert {key: count for key, count in counts.items() if count} == {
        ("east", "Car"): 1,
        ("east", "Truck"): 1,
        ("west", "Bus"): 1,
    }
    assert answers(old, "?kmh", "[] a vk:BusLane ; vk:speedLimitKmh ?kmh") == [("30.0",)]
    (bus,) = old.query("SELECT ?kmh { [] a vk:Bus ; vk:speedKmh ?kmh }")
    assert bus["kmh"] == pytest.approx(0.8 * 30 / 4 * 3.6, rel=0.05)
    assert old.camera("gate").thresholds()["stop.min_s"] == 7


def test_ontologies_and_learned_models(old):
    heavy = "[] a <http://example.org/depot#Heavy> ; vk:class ?class"
    assert answers(old, "?class", heavy) == [("Bus",), ("Truck",)]
    assert old.query("ASK { [] a vk:Jumping ; vk:start ?s FILTER (ABS(?s - 8) <= 1) }")
    assert answers(old, "?time ?tag", "[] vk:tag/rdfs:label ?tag ; vk:time ?time") == [
        ("3.0", "yard")
    ]
    assert old.learning.load("Jumping").window_s == pytest.approx(2, abs=1)
    assert old.learning.load("places").labels == ["hall", "yard"]


def test_pictures_masks_and_embeddings(old):
    (row,) = old.query("SELECT * { ?truck a vk:Truck ; vk:colour vk:Red ; ^vk:depicts/vk:area ?a }")
    assert (old.thumbnail(row["truck"])[:2], row["a"]) == (b"\xff\xd8", 0.005)
    layer = old.folder.layer_file(old.video("a.mp4").layers["analysis"])
    assert Mask.decode(read_mask(layer, "t1000-100-500")).pixels.sum() == 36
    assert read_embeddings(layer)["k0"].tiles.shape == (3, 768)


def test_what_was_pushed_is_remembered(old):
    with open_ledger(old.folder, "store") as ledger:
        assert ledger.entries() == {"urn:graph": Pushed(True, "stamp", "digest", 7)}
        assert ledger.media_base() == "https://example.org/footage/"


def test_it_passes_a_check_and_takes_changes(old, tmp_path):
    library = unpacked(tmp_path)
    assert (library.check().lost, quads(library)) == ([], quads(old))
    added = add_video(library, analysis(tracklet(1, 2)), "d.mp4", "door")
    assert added.camera.name == "gate"  # its former name
    library.remove(added)
    assert quads(library) == quads(old)


def test_listing_or_merging_it_changes_nothing_and_a_write_migrates_it(tmp_path, library, old):
    first = unpacked(tmp_path / "first")
    before = first.folder.catalogue_file.read_bytes()
    library.merge(first)
    assert (first.videos(), quads(library)) == (old.videos(), quads(old))
    assert first.folder.catalogue_file.read_bytes() == before
    first.query("ASK {}")
    assert first.folder.path.stat().st_mode & 0o077 == 0 or os.name != "posix"
    assert library.merge(first).conflicts == []
    with first.folder.reading() as catalogue:
        longer = replace(catalogue.video("a.mp4"), duration_s=15)
        assert [video.name for video in catalogue.videos_during(longer.recorded)] == [
            "a.mp4",
            "b.mp4",
        ]
