"""The formats other than RDF, each read back by a reader that shares no code with its writer."""

import csv
import io
import json
from datetime import UTC, datetime

import cv2
import duckdb
import numpy as np
import pytest
import webvtt
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pyld import jsonld

from tests.export.towns import AWKWARD_NAME, LONG_STOP, the
from vidkg import VidkgError
from vidkg.export import coco
from vidkg.export.output import FORMATS
from vidkg.graph.terms import PREFIXES, VK

OA = PREFIXES["oa"]
ACTIVITY = "http://www.w3.org/ns/activitystreams#"
CONTEXT = {  # what the W3C's context says of the terms in use; tests have no network
    "id": "@id",
    "type": "@type",
    "Annotation": f"{OA}Annotation",
    "value": f"{PREFIXES['rdf']}value",
    **{name: {"@id": ACTIVITY + name, "@type": "@id"} for name in ("first", "items")},
    **{
        name: {"@id": f"{OA}has{name.title()}", "@type": "@id"}
        for name in ("body", "target", "source", "selector")
    },
}


def exported(library, format, **options):
    library.export(output := io.BytesIO(), format, **options)
    return output.getvalue().decode()


def rows(library, table, **options):
    return list(csv.DictReader(io.StringIO(exported(library, "csv", table=table, **options))))


def test_objects_are_listed_once_and_their_text_stays_text(town):
    town.corrections.note(the(town, "Car"), "-2+3\nsecond line")
    listed = {row["class"]: row for row in rows(town, "objects")}
    assert list(listed) == ["UnknownObject", "Truck", "Person", "Car", "Bus"]
    assert len(rows(town, "objects")) == 5
    car, unknown = listed["Car"], listed["UnknownObject"]
    assert (car["started_at"], car["direction"]) == ("2026-03-14T08:59:50.000+08:00", "left")
    assert (float(car["speed_kmh"]), float(listed["Truck"]["duration_s"])) == (36, 67)
    assert car["notes"] == "'-2+3\nsecond line"
    assert (unknown["video"], unknown["camera"]) == (f"'{AWKWARD_NAME}", "'@yard 一")
    assert not unknown["started_at"]


def test_events_have_their_places_and_inferred_classes(town, tmp_path):
    (tmp_path / "depot.ttl").write_text(LONG_STOP)
    town.ontology.add(tmp_path / "depot.ttl")
    assert len(rows(town, "events")) == len(town.query("SELECT ?e { ?e a vk:Event }"))
    (stop,) = rows(town, "events", classes=["delivery"])
    assert (stop["class"], stop["zones"]) == ("Stop", "kerb")
    assert set(stop["other_classes"].split("; ")) >= {"Delivery", "IllegalStop"}
    assert stop["participants"] == the(town, "Truck")
    crossings = rows(town, "events", classes=["LineCrossing"], video="2.mp4")
    assert [(row["line"], row["direction"]) for row in crossings] == [
        ("door", "in"),
        ("door", "out"),
    ]


def test_a_time_range_cuts_within_files(town_library):
    between = {"since": "2026-03-14 08:59:52", "until": "2026-03-14T01:00:02Z"}
    assert [row["class"] for row in rows(town_library, "objects", **between)] == ["Truck", "Car"]
    samples = rows(town_library, "trajectories", classes=["truck"], **between)
    times = [row["time"][11:23] for row in samples]
    assert (times[0], times[-1], len(times)) == ("08:59:52.000", "09:00:01.900", 100)
    assert {row["iri"] for row in samples} == {the(town_library, "Truck")}


@pytest.mark.parametrize("table", ["objects", "events", "trajectories"])
def test_parquet_holds_what_csv_does(town_library, tmp_path, table):
    file = tmp_path / f"gate-{table}.parquet"
    town_library.export(file)
    read, text = duckdb.read_parquet(str(file)), rows(town_library, table)
    assert read.columns == list(text[0])
    time = "time" if table == "trajectories" else "started_at"
    expected = [
        (row["iri"], datetime.fromisoformat(row[time]).timestamp() if row[time] else None)
        for row in text
    ]
    assert read.select(f'iri, epoch("{time}")').fetchall() == expected
    if table == "trajectories":
        first, *_ = (
            read.filter("class = 'UnknownObject'").select('video, "left", bottom').fetchall()
        )
        assert first == (AWKWARD_NAME, 0.15, 0.25)
        assert datetime.fromtimestamp(expected[-1][1], UTC).hour == 1


def test_webvtt_cues_are_in_order_and_escaped(town):
    town.corrections.note(the(town, "Bus"), "a --> <b>\n\nNOTE & more")
    cues = webvtt.from_string(exported(town, "vtt", video="2.mp4"))
    assert [cue.start for cue in cues] == sorted(cue.start for cue in cues)
    (bus,) = (cue for cue in cues if cue.text.startswith("bus"))
    assert (bus.start, bus.end) == ("00:00:05.000", "00:00:08.000")
    assert bus.raw_text == "bus, going left, 48 km/h - a --&gt; &lt;b&gt; NOTE &amp; more"
    assert (cues[0].start, cues[0].text[:5]) == ("00:00:00.000", "truck")
    assert (
        len(webvtt.from_string(exported(town, "vtt", video="2.mp4", classes=["LineCrossing"]))) == 2
    )


def test_web_annotations_expand_to_the_standard_terms(town_library):
    text = exported(
        town_library, "annotations", classes=["Truck"], media_base="https://x.test/{camera}/{name}"
    )
    document = json.loads(text)
    assert (document["@context"], document["total"]) == ("http://www.w3.org/ns/anno.jsonld", 2)
    (collection,) = jsonld.expand(document | {"@context": CONTEXT})
    annotations = collection[f"{ACTIVITY}first"][0][f"{ACTIVITY}items"]
    assert [each["@type"] for each in annotations] == [[f"{OA}Annotation"]] * 2
    assert annotations[0]["@id"] != annotations[1]["@id"]
    stretch, picture = annotations[1][f"{OA}hasTarget"]
    assert stretch[f"{OA}hasSource"][0]["@id"] == "https://x.test/gate/2.mp4"
    fragments = [
        t[f"{OA}hasSelector"][0][CONTEXT["value"]][0]["@value"] for t in (stretch, picture)
    ]
    assert fragments == ["t=0.000,8.000", "t=4.000,4.100&xywh=924,324,128,72"]
    bodies = [body.get(f"{OA}hasSource") for body in annotations[1][f"{OA}hasBody"]]
    assert [{"@id": VK.Truck.value}] in bodies


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_has_real_masks_on_real_frames(demo_library, tmp_path):
    demo_library.export(tmp_path / "set.json", "coco", images=tmp_path / "images")
    read = COCO(tmp_path / "set.json")
    assert {each["iscrowd"] for each in read.anns.values()} == {0}
    own = [each for each in read.anns.values() if each["has_mask"]]
    regions = demo_library.query(
        "SELECT * { [] vk:depicts ?object ; vk:area ?area . ?object vk:class ?class }"
    )
    assert len(own) >= len(regions) > 3
    for region in regions:
        (annotation,) = (each for each in own if each["iri"] == region["object"])
        assert read.cats[annotation["category_id"]]["iri"] == region["class"]
        assert read.annToMask(annotation).mean() == pytest.approx(region["area"], rel=0.15)
    for annotation in read.anns.values():
        mask, (x, y, width, height) = read.annToMask(annotation), annotation["bbox"]
        inside = mask[round(y) : round(y + height), round(x) : round(x + width)]
        assert inside.sum() >= 0.7 * mask.sum()
        assert mask.sum() == pytest.approx(annotation["area"], rel=0.05)
    for image in read.imgs.values():
        picture = cv2.imread(str(tmp_path / "images" / image["file_name"]))
        assert picture.shape == (image["height"], image["width"], 3)


@pytest.mark.parametrize("box", [(0, 0, 6, 4), (1, 1, 3, 2), (4, 2, 6, 4), (0, 0, 1, 1)])
def test_a_polygon_covers_exactly_its_pixels(box):
    pixels = np.zeros((4, 6), bool)
    pixels[box[1] : box[3], box[0] : box[2]] = True
    polygons = [each.ravel().tolist() for each in coco._outlines(pixels)]
    drawn = masks.decode(masks.merge(masks.frPyObjects(polygons, 4, 6)))
    np.testing.assert_array_equal(drawn, pixels)


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - {"parquet"}))
def test_no_local_path_unless_asked_for(town_library, format):
    assert "/footage" not in exported(town_library, format, video="1.mp4")
    asked = exported(town_library, format, video="1.mp4", media_base="file:///{path}")
    assert ("file:///footage/gate/1.mp4" in asked) == (format not in ("mot", "vtt"))


@pytest.mark.parametrize("format", ["csv", "vtt", "annotations", "coco", "mot"])
def test_a_video_with_nothing_in_it_exports(town_library, format):
    text = exported(town_library, format, video="lane.mp4")
    assert "/object/" not in text
    if format in ("annotations", "coco"):
        assert json.loads(text)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "vtt"}, "name it with --video"),
        ({"format": "csv", "table": "things"}, "use objects, events"),
        ({"format": "ttl", "table": "events"}, "CSV and Parquet only"),
        ({"format": "csv", "images": "pictures"}, "coco only"),
        ({"format": "csv", "camera": "gat"}, "did you mean 'gate'"),
        ({"format": "csv", "since": "2026-03-14", "until": "2026-03-14"}, "no footage"),
        ({"format": "csv", "media_base": "footage/"}, "must be a URL"),
        ({"format": "csv", "media_base": "https://x.test/{camera}.mp4"}, "the same URL"),
        ({"format": "csv", "media_base": "https://me:secret@x.test/"}, "leave out the password"),
    ],
)
def test_a_wrong_request_names_its_cause(town_library, options, cause):
    with pytest.raises(VidkgError, match=cause):
        town_library.export(io.BytesIO(), **options)
