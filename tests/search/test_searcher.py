import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from tests.builders import add_video, analysis, tracklet
from tests.search.conftest import NOW
from vidkg import Library
from vidkg.errors import VidkgError
from vidkg.media import decode_image, encode_jpeg

BLUE_COAT, LADDER = "person in blue and white @30", "person in red and blue @38"
BY_THE_BUS = "person in white @46"
ANSWERS = {
    "red car": ["red car @1"],
    "RED  Cars!": ["red car @1"],
    "white truck going left": ["white truck @6"],
    "white truck going right": [],
    "red or blue vehicles going up": ["blue motorcycle @11", "red truck @13"],
    "buses and motorbikes": ["blue bus @46", "blue motorcycle @11"],
    "van": ["white van @54"],
    "person in a blue jacket": [BLUE_COAT],
    "blue jeans": [LADDER],
    "person near a bus": [BY_THE_BUS],
    "person near a red bus": [],
    "person in front of a bus": [BY_THE_BUS],
    "a person behind a bus": [],
    "people not near a bus": [BLUE_COAT, LADDER],
    "truck following a motorcycle": ["red truck @13"],
    "motorcycle following a truck": [],
    "motorcycle near a truck": ["blue motorcycle @11"],
    "motorcycle followed by a truck": ["blue motorcycle @11"],
    "car stopped for more than 30 seconds in the tunnel": ["stop: car @3"],
    "car stopped for more than a minute in the tunnel": [],
    "car stopped at a junction": [],
    "cars that did not stop": ["red car @1"],
    "vehicles that are not white or blue": ["red car @1", "red truck @13"],
    "people at the gate yesterday between 8 and 9": [f"zone visit: {BLUE_COAT}"],
    "people at the gate yesterday between 9 and 10": [],
    "people at the gate today": [],
    "people not at the gate": [LADDER, BY_THE_BUS],
    "trucks crossed north": ["line crossing: red truck @16"],
    "southbound trucks": ["line crossing: white truck @24"],
    "bus in the morning": ["blue bus @46"],
    "bus between 10pm and 6am": [],
    "car on camera ch 2": ["car @0"],
    "tunnel": ["outdoor, tunnel @0"],
    "someone carrying a ladder": [LADDER],
    "people without a ladder": [BLUE_COAT, BY_THE_BUS],
    "burning car": [],
    "giraffe": [],
    "helicopter": [],
    "红色的车": ["red car @1", "red truck @13"],
    "公交车旁边的人": [BY_THE_BUS],
    "跟随摩托车的卡车": ["red truck @13"],
    "穿蓝色外套的人": [BLUE_COAT],
    "在隧道里停车超过三十秒的汽车": ["stop: car @3"],
    "昨天上午8点到9点在gate的人": [f"zone visit: {BLUE_COAT}"],
    "向北越线的卡车": ["line crossing: red truck @16"],
}


@pytest.mark.parametrize("text", ANSWERS)
def test_words_find_what_they_say(found, text):
    assert found(text) == ANSWERS[text]


def test_the_explained_sparql_finds_the_same_hits(town):
    for text in ANSWERS:
        results = town.search(text, now=NOW)
        rows = town.query(results.sparql)
        assert [row["hit"] for row in rows] == [hit.iri for hit in results.hits], text
        assert [row["score"] for row in rows] == pytest.approx(
            [h.score for h in results.hits], 1e-3
        )


def test_a_server_that_has_read_ahead_finds_the_same_hits(town):
    served = Library(town.folder.path)
    served.searcher.prepare()
    for text in ANSWERS:
        assert served.search(text, now=NOW).hits == town.search(text, now=NOW).hits, text


def test_how_many(town):
    results = town.search("how many trucks crossed north")
    assert (results.counting, results.total) == (True, 1)
    assert town.query(results.sparql) == [{"count": 1}]


@pytest.mark.parametrize(
    ("text", "caveat"),
    [
        ("cars that are not white", "colour could not be judged in ch 2/b.mp4: grey"),
        ("car yesterday", "time could not be judged in ch 2/b.mp4"),
        ("car over 50 km/h", "speed could not be judged .* not calibrated"),
        ("speeding cars", "vk:Speeding could not be judged"),
        ("cars going west", "no line has a direction named 'west'"),
        ("cars in the bus lane", "no zone is named or typed 'bus lane'"),
        ("fast car", "'fast' was not used"),
    ],
)
def test_it_says_what_it_could_not_judge(town, text, caveat):
    assert any(re.match(caveat, each) for each in town.search(text).caveats)


def test_caveats_are_about_the_cameras_asked_for(town):
    assert town.search("red car on camera east").caveats == []


def test_pages_do_not_overlap_and_say_what_they_leave_out(town):
    for order in ("score", "time"):
        whole = town.search("vehicle", order=order)
        pages = [town.search("vehicle", order=order, limit=3, offset=at) for at in (0, 3, 6)]
        assert [hit for page in pages for hit in page.hits] == whole.hits
        assert (pages[0].total, pages[0].left_out) == (8, 5)
    assert [hit.start_s for hit in whole.hits] == [1, 6, 11, 13, 21, 46, 54, 0]  # undated last


def test_an_example_finds_its_like_and_not_itself(town):
    first, second = sorted(town.search("white truck").hits, key=lambda hit: hit.start_s)
    alike = town.search(like=first.iri).hits
    assert alike[0].iri == second.iri
    assert first.iri not in [hit.iri for hit in alike]
    assert town.search("red vehicle", like=first.iri).hits[0].label == "red truck"
    assert town.search("crossed south", like=first.iri).hits[0].start_s == pytest.approx(24, abs=1)


def test_a_picture_finds_what_it_shows_in_real_footage(demo_library):
    bicycle = demo_library.search("bicycle").hits[0]
    assert demo_library.search(like=bicycle.thumbnail).hits[0].iri == bicycle.iri
    shot = demo_library.search("street").hits[0]
    assert demo_library.search(like=demo_library.thumbnail(shot.iri)).hits[0].iri == shot.iri


def test_real_footage_answers_what_it_holds_and_nothing_else(demo_library):
    helmet = demo_library.search("person wearing a helmet").hits[0]
    assert helmet.start_s < 5 and helmet.end_s > 4
    assert demo_library.search("bollard").hits[0].kind == "shot"
    for absent in ("giraffe", "burning car", "swimming pool"):
        assert demo_library.search(absent).hits == []


def test_similarity_is_a_sparql_function(town):
    ranked = "SELECT ?c { ?x vk:class ?c } ORDER BY DESC(vk:similarity(?x, 'a bus')) LIMIT 2"
    assert [row["c"][-3:] for row in town.query(ranked)] == ["Bus", "Bus"]  # and its region
    assert town.query("ASK { ?k a vk:Keyframe FILTER (vk:similarity(?k, 'tunnel') > 0.5) }")
    assert town.query("SELECT (vk:similarity(vk:Car, 'car') AS ?s) {}") == [{"s": None}]


def test_without_embeddings_the_graph_still_answers(street):
    assert [hit.label for hit in street.search("bus going up").hits] == ["bus"]
    results = street.search("burning car")
    assert results.hits == []
    assert any("no embeddings" in each for each in results.caveats)
    assert any("could not be analysed" in each for each in results.caveats)


def test_each_camera_has_its_own_yesterday(library):
    for name, zone in (("a", "Asia/Shanghai"), ("b", "America/New_York")):
        add_video(library, analysis(tracklet(1, 4)), f"{name}.mp4", name, "2026-03-14 08:30", zone)
    now = datetime(2026, 3, 15, 1, tzinfo=UTC)  # still the 14th in New York
    assert [hit.camera for hit in library.search("car yesterday at 8", now=now).hits] == ["a"]
    assert [hit.camera for hit in library.search("car today at 8", now=now).hits] == ["b"]


@pytest.fixture
def own_town(town, library):
    shutil.copytree(town.folder.path, library.folder.path)
    return library


def test_a_removed_video_leaves_no_hit_vector_or_thumbnail(own_town):
    (hit,) = own_town.search("car in the tunnel").hits
    own_town.remove("b.mp4")
    assert own_town.search("tunnel").total == 0
    assert not hit.thumbnail.exists()
    stored = b"".join(file.read_bytes() for file in own_town.folder.path.rglob("vectors/*"))
    assert hit.video_id.encode() not in stored
    assert own_town.search("someone carrying a ladder").total == 1


def test_damaged_vectors_are_made_again(own_town):
    for file in own_town.folder.path.rglob("*.embeddings.npy"):
        file.write_bytes(b"")
    assert Library(own_town.folder.path).search("someone carrying a ladder").total == 1


def test_a_users_visual_concepts_apply_to_old_footage(own_town, tmp_path):
    (tmp_path / "mine.ttl").write_text("""
        @prefix vk: <https://w3id.org/vidkg/ontology#> . @prefix : <urn:mine#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        @prefix owl: <http://www.w3.org/2002/07/owl#> .
        :Roofer a owl:Class ; rdfs:subClassOf vk:Person ; vk:visual "person carrying a ladder" .
        :Subway a owl:Class ; rdfs:subClassOf vk:Scene ; rdfs:label "tube" ; vk:visual "tunnel" .
        :Chopper a owl:Class ; rdfs:label "helicopter" ; vk:visual true .
    """)
    own_town.ontology.add(tmp_path / "mine.ttl")
    assert [hit.start_s for hit in own_town.search("roofers").hits] == [38]
    assert [hit.camera for hit in own_town.search("car in the tube").hits] == ["ch 2"]
    assert not own_town.query("ASK { ?x a <urn:mine#Chopper> }")
    own_town.ontology.remove("mine")
    assert not own_town.query("ASK { ?x ?p <urn:mine#Roofer> }")


def test_suggestions_come_from_the_ontology_and_the_library(town):
    assert {("gate", "zone"), ("gathering", "event")} <= set(town.suggest("Gat"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": " the "}, "say what to look for"),
        ({"text": "car " * 200}, "longer than"),
        ({"text": "car on 31 February"}, "not a date"),
        ({"like": "missing.jpg"}, "neither a picture"),
        ({"like": b"junk"}, "not a picture"),
        ({"like": "https://w3id.org/vidkg/id/video/00/object/1"}, "no object or event here"),
        ({"text": "car", "sheet": "a.txt"}, "does not name a picture"),
    ],
)
def test_mistakes_are_named(town, arguments, cause):
    with pytest.raises(VidkgError, match=cause):
        town.search(**arguments)


def test_the_command(town, vidkg, tmp_path):
    def search(*arguments):
        return vidkg("search", *arguments, "--library", town.folder.path)

    listed = search("trucks", "--format", "json", "--limit", 2, "--sheet", tmp_path / "a.jpg")
    hits = json.loads(listed.out)
    assert {"iri", "label", "video", "start", "end", "score", "thumbnail"} <= hits[0].keys()
    assert len(hits) == 2 and "3 hits, 1 left out" in listed.err
    assert decode_image((tmp_path / "a.jpg").read_bytes()).shape[1] > 400
    assert (search("giraffe", "--format", "json").out, search("giraffe").out) == ("[]\n", "")
    assert search("how", "many", "trucks").out == "3\n"
    explained = search("red", "car", "--explain", "--limit", 0).out
    assert "# 'red': colour" in explained and len(town.query(explained)) == 1


def test_a_sheet_never_replaces_the_example(town, tmp_path):
    example = tmp_path / "a.jpg"
    example.write_bytes(encode_jpeg(decode_image(town.thumbnail(town.search("bus").hits[0].iri))))
    with pytest.raises(VidkgError, match="is the example"):
        town.search(like=example, sheet=example)
