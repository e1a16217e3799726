import io

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from tests.builders import add_video, analysis, tracklet
from tests.web.footage import DURATION_S, MARKUP, add_footage

VK = "https://w3id.org/vidkg/ontology#"


@pytest.fixture
def get(site, http):
    def json(path, url=site, **params):
        response = http.get(f"{url}/api/{path}", params=params)
        assert response.status_code == 200, response.text
        return response.json()

    return json


def counts(found, facet):
    return {each["label"]: each["count"] for each in found["facets"][facet]}


def test_no_words_list_every_object_newest_first(get):
    found = get("search")
    assert [hit["label"] for hit in found["hits"]] == ["white truck", "blue car", "red car"] * 2
    assert [hit["camera"] for hit in found["hits"]] == [MARKUP] * 3 + ["gate"] * 3
    assert counts(found, "class") == {"car": 4, "truck": 2}
    assert counts(found, "hour") == {"08:00": 3, "17:00": 3}
    assert get("search", order="time")["hits"] == found["hits"][::-1]
    assert get("search", offset=4, limit=5)["hits"] == found["hits"][4:]


def test_a_facet_is_counted_under_the_other_choices(get):
    found = get("search", q="vehicle", camera="gate", colour=[f"{VK}Red", f"{VK}White"])
    assert sorted(hit["label"] for hit in found["hits"]) == ["red car", "white truck"]
    assert counts(found, "colour") == {"red": 1, "white": 1, "blue": 1}
    assert counts(found, "camera") == {"gate": 2, MARKUP: 2}
    assert counts(found, "day") == {"2026-03-14": 2}
    assert get("search", camera="nowhere")["total"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "car",
        "red car",
        "truck going left",
        "vehicles that are not white",
        "burning car",
        "car on 2026-03-14",
        "street",
    ],
)
def test_it_finds_what_the_library_finds(get, site_library, text):
    expected = {hit.iri: hit.score for hit in site_library.search(text).hits}
    assert {hit["iri"]: hit["score"] for hit in get("search", q=text)["hits"]} == expected


def test_suggestions_complete_the_last_words(get):
    assert "white truck" in [each["text"] for each in get("suggestions", q="white tru")]
    assert "a traffic light" in [each["text"] for each in get("suggestions", q="a traffic li")]
    assert get("suggestions", q="zzz") == get("suggestions", q="") == []


def test_pieces_cover_the_video_without_a_hole(site, http, get, site_library):
    video = site_library.videos(MARKUP)[0]
    assert not get(f"videos/{video.id}")["direct"]
    for number in (3, 4, DURATION_S - 1):
        piece = http.get(f"{site}/api/videos/{video.id}/pieces/{number}").content
        with av.open(io.BytesIO(piece)) as container:
            times_s = [frame.time for frame in container.decode()]
        assert times_s == pytest.approx(np.arange(10) / 10)
    assert http.get(f"{site}/api/videos/{video.id}/pieces/{DURATION_S}").status_code == 400


def test_a_playable_file_is_served_in_ranges(site, http, get, site_library):
    video = site_library.video("new.mp4")
    assert get(f"videos/{video.id}")["direct"]
    part = http.get(f"{site}/api/videos/{video.id}/file", headers={"Range": "bytes=4-99"})
    assert (part.status_code, part.content) == (206, video.path.read_bytes()[4:100])


def test_a_source_that_was_replaced_is_not_served(own_site, library, footage, tmp_path, http, get):
    (path := tmp_path / "third.mp4").write_bytes((footage / "new.mp4").read_bytes())
    add_footage(library, path, "third.mp4", "yard", None)
    path.write_text("something private")
    video = library.video("third.mp4").id
    assert "has changed" in get(f"videos/{video}", own_site)["problem"]
    for part in ("file", "pieces/0"):
        assert "has changed" in http.get(f"{own_site}/api/videos/{video}/{part}").json()["error"]


def test_the_timeline_has_objects_and_gaps(get, site_library):
    lanes = get(f"videos/{site_library.videos(MARKUP)[0].id}/timeline")
    spans = {lane["label"]: [span[:2] for span in lane["spans"]] for lane in lanes}
    assert spans == {"car": [[1, 5], [2, 6]], "truck": [[5, 9]], "not analysed": [[9.2, 9.8]]}


def test_an_object_keeps_its_name_in_its_second_file(own_site, library, get):
    first = analysis(tracklet(5, 9.9, (0.1, 0.5), (0.5, 0.5)))
    second = analysis(tracklet(0, 5, (0.51, 0.5), (0.9, 0.5)))
    add_video(library, first, "1.mp4", "yard", "2026-03-16 10:00:00")
    later = add_video(library, second, "2.mp4", "yard", "2026-03-16 10:00:10").id
    (hit,) = get("search", own_site, camera="yard")["hits"]
    assert [each["iri"] for each in get(f"videos/{later}/tracks", own_site)] == [hit["iri"]]
    assert get(f"videos/{later}/timeline", own_site)[0]["spans"] == [[0, 5, hit["iri"]]]


def test_corrections_reach_the_overlay_and_can_be_undone(own_site, library, http, get):
    def drawn():
        return [each["concept"] for each in get(f"videos/{video}/tracks", own_site)]

    def correct(iri, action, **more):
        return http.post(
            f"{own_site}/api/corrections", json={"iri": iri, "action": action, **more}
        ).json()

    video = library.video("new.mp4").id
    red, blue, _ = (
        hit["iri"] for hit in get("search", own_site, camera="gate", order="time")["hits"]
    )
    rejection = correct(red, "reject")
    assert (rejection["iri"], drawn()) == (None, ["Car", "Truck"])
    assert correct(blue, "split", at_s=4)["iri"] == blue
    assert sorted(drawn()) == ["Car", "Car", "Truck"]
    http.delete(f"{own_site}/api/corrections/{rejection['id']}")
    assert len(drawn()) == 4
    merged = correct(blue, "merge", others=[red])
    assert (merged["iri"], get("search", own_site, camera="gate")["total"]) == (red, 3)
    assert "split it between" in correct(red, "split", at_s=99)["error"]


@pytest.mark.parametrize("layer", ["paths", "heat"])
def test_a_layer_marks_where_the_feet_of_its_class_went(site, http, layer):
    def opacity(concept):
        (view,) = http.get(f"{site}/api/camera/views", params={"camera": "gate"}).json()
        asked = {"camera": "gate", "view": view["name"], "layer": layer, "concept": concept}
        png = http.get(f"{site}/api/camera/layer", params=asked).content
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)[..., 3]

    trucks = opacity("Truck")
    rows = np.flatnonzero(trucks[:, trucks.shape[1] // 2] > 100)
    assert rows.mean() / len(trucks) == pytest.approx(0.85, abs=0.015)
    assert not opacity("Person").any()


def test_a_huge_picture_is_refused_before_it_is_decoded(site, http):
    Image.new("1", (9000, 9000)).save(png := io.BytesIO(), "PNG")
    assert "megapixels" in http.post(f"{site}/api/pictures", content=png.getvalue()).json()["error"]


def test_a_bad_parameter_is_named(site, http):
    response = http.get(f"{site}/api/search", params={"limit": "many"})
    assert (response.status_code, response.json()["error"][:6]) == (400, "limit:")
    assert "not a picture" in http.post(f"{site}/api/pictures", content=b"words").json()["error"]


def test_nothing_is_replaced_or_removed_by_accident(own_site, library, http):
    views = [library.video("new.mp4").id, add_video(library, analysis(view=5), "turned").id]
    line = {"name": "line 1", "start": [0, 0.5], "end": [1, 0.5]}
    square = [[0, 0], [1, 0], [1, 1], [0, 1]]
    points = {"picture": square, "ground_m": [[9 * x, 9 * y] for x, y in square]}

    def post(route, body, view, **more):
        where = {"camera": "gate", "video": views[view], **more}
        return http.post(f"{own_site}/api/camera/{route}", params=where, json=body).status_code

    assert [
        post("lines", line, 0),
        post("lines", line, 1),
        post("lines", line, 1, replace=True),
    ] == [204, 409, 204]
    assert [post("calibration", points, view) for view in (0, 1, 1)] == [204, 204, 409]
    where = {"camera": "gate", "kind": "calibration", "video": views[1]}
    statuses = [
        http.delete(f"{own_site}/api/camera/drawing", params=where).status_code for _ in "12"
    ]
    assert (statuses, len(library.camera("gate").calibrations())) == ([204, 400], 1)
    twice = http.get(f"{own_site}/api/counts", params={"line": "line 1", "every": ["1m", "1h"]})
    assert "every takes one value" in twice.json()["error"]
