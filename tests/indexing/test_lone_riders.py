"""Every class that a track may have is counted, found and stated alike."""

import io
import json
from collections import Counter
from dataclasses import replace

import pytest

from tests.attributes.looks import RED, look, scene_look
from tests.builders import analysis, put_video, tracklet
from tests.graph.test_shapes import exported, violations
from vidkg import Library
from vidkg.indexing.stored import Stored

STATED_AS = {"Motorcyclist": "Motorcycle", "Bicycle": "Cyclist"}
TRACKED = "Van", "Pickup", "MotorVehicle", "Animal", "Person", "Cyclist", *STATED_AS


@pytest.fixture
def library_of(tmp_path, monkeypatch):
    """Makes a library with a line, whose tracks have the classes of these tracklets' keys."""
    tracks = Stored.tracks

    def renamed(stored, video_id):
        return [replace(t, concept=t.key.rstrip("0123456789")) for t in tracks(stored, video_id)]

    def make(*tracklets):
        (library := Library(tmp_path / "library")).folder.create()
        looks = {"k0": scene_look("street")} | {t.key: look("red car", RED) for t in tracklets}
        with library.index.editing() as catalogue:
            put_video(library, catalogue, analysis(*tracklets), "a.mp4", looks=looks)
        library.camera().add_line("main", (0, 0.6), (1, 0.6))
        return library

    monkeypatch.setattr(Stored, "tracks", renamed)
    return make


def going_down(key, x, top=0.1, **more):
    return tracklet(1, 5, (x, top), (x, top + 0.8), key=key, size=0.08, **more)


def counted(library, *classes):
    rows = library.count(line="main", classes=classes)
    return Counter({row.concept: row.count for row in rows if row.count})


def test_a_rider_and_machine_with_one_track_are_counted_as_they_would_be_with_two(
    library_of, tmp_path, caplog
):
    moving = (going_down(name, 0.06 + 0.11 * n, look=n) for n, name in enumerate(TRACKED))
    library = library_of(*moving, tracklet(0, 9, (0.95, 0.2), key="Bicycle2", size=0.08, look=9))
    stated = Counter(STATED_AS.get(name, name) for name in TRACKED)
    assert counted(library) == stated
    for name, word in ("Cyclist", "cyclists"), ("Motorcycle", "motorcycles"), ("Van", "vans"):
        crossed = f"SELECT * {{ [] a vk:LineCrossing ; vk:participant/a vk:{name} }}"
        total = library.search(f"how many {word} crossed").total
        assert counted(library, name).total() == len(library.query(crossed)) == total
        assert total >= stated[name]
    for name, total in ("bicycle", 2), ("motorcyclist", 1):
        assert counted(library, name).total() == library.search(f"{name}s crossed").total == total
    assert len(library.query("SELECT * { ?it a vk:Bicycle }")) == 1  # the parked one
    assert library.search("bicycles").total == 3
    runners = library.query("SELECT * { [] a vk:Running ; vk:participant/vk:class ?class }")
    assert {row["class"].rpartition("#")[2] for row in runners} <= {"Person"}
    assert not library.query("SELECT * { ?it a vk:Vehicle ; vk:upperColour [] }")
    assert not violations(exported(library, tmp_path)) and "contradicts" not in caplog.text
    library.export(coco := io.BytesIO(), "coco")
    data = json.loads(coco.getvalue())
    names = {each["id"]: each["name"] for each in data["categories"]}
    assert {names[each["category_id"]] for each in data["annotations"]} == {*stated, "Bicycle"}


@pytest.mark.parametrize(
    ("rider", "machine", "stated"),
    [("Motorcyclist", "Motorcycle", "Motorcycle"), ("Cyclist", "Bicycle", "Cyclist")],
)
def test_with_a_track_each_they_stay_two_objects_and_count_once(library_of, rider, machine, stated):
    astride = going_down(rider, 0.5, 0.06, concept="Person"), going_down(machine, 0.5, look=1)
    library = library_of(*astride)
    assert counted(library) == {stated: 1}
    assert library.query(f"SELECT * {{ [] a vk:{rider} ; vk:rides/a vk:{machine} }}")


@pytest.mark.parametrize(
    ("beside", "stated"), [("Bicycle", {"Person": 1}), ("Cyclist", {"Person": 1, "Cyclist": 1})]
)
def test_a_pedestrian_stands_for_a_pushed_bicycle_but_not_for_a_cyclist(library_of, beside, stated):
    walk = {"start_s": 0, "end_s": 9, "end_xy": (0.5, 0.8), "start_xy": (0.5, 0.3)}
    library = library_of(tracklet(**walk, key="Person"), tracklet(**walk, key=beside, look=1))
    assert counted(library) == stated
    assert library.search("cyclists").total == stated.get("Cyclist", 0)
    assert library.query(f"SELECT * {{ ?it a vk:{beside} }}")
