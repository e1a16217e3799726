from functools import partial

import pytest

from tests.builders import add_video, analysis, tracklet
from tests.search.conftest import NOW
from vidkg import Library

LINGERER = """
@prefix vk: <https://w3id.org/vidkg/ontology#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
<urn:mine#Lingerer> a owl:Class ; owl:equivalentClass [ owl:intersectionOf ( vk:Car [
  a owl:Restriction ; owl:onProperty vk:duration ; owl:someValuesFrom [
    owl:onDatatype xsd:decimal ; owl:withRestrictions ( [ xsd:minExclusive LEAST ] ) ] ] ) ] .
"""


@pytest.mark.parametrize(
    "text",
    [
        "truck",
        "white truck going left",
        "vehicles that are not white",
        "truck following a motorcycle",
        "truck not following a motorcycle",
        "person near a blue bus",
        "person carrying a ladder",
        "car that did not stop",
        "car stopped for more than 30 seconds",
        "white truck crossed south",
        "trucks that are not white crossed middle",
        "person in a blue jacket at the gate",
        "truck or bus on east",
        "vehicles in the tunnel",
        "vehicles yesterday between 8 and 9",
        "vehicles yesterday between 9 and 10",
        "vehicles not yesterday",
        "tunnel",
    ],
)
def test_the_table_finds_what_the_graph_finds(town, text):
    def hits(library, **more):
        found = library.search(text, now=NOW, limit=100, **more).hits
        return {hit.iri: (hit.score, hit.time_s) for hit in found}

    first_search = hits(Library(town.folder.path))
    assert hits(town, narrow={}) == hits(town) == first_search


def test_the_table_follows_every_kind_of_change(library, tmp_path):
    def found(text):
        results = library.search(text, narrow={})
        counts = {each.label: each.count for each in results.facets["class"]}
        assert results.total == len(library.query(results.sparql))
        return counts

    add_video(
        library, analysis(tracklet(1, 4), tracklet(5, 8, (0.8, 0.2), None, "Bus", look=1)), "a.mp4"
    )
    assert found("vehicle") == {"car": 1, "bus": 1}
    add_video(library, analysis(tracklet(1, 9)), "b.mp4", "yard")
    assert found("car") == {"car": 2}
    library.corrections.relabel(library.search("bus").hits[0].iri, "car")
    assert (found("car"), found("bus")) == ({"car": 3}, {})
    for least_s, members in (2, 3), (5, 1):  # only what is inferred changes
        (tmp_path / "mine.ttl").write_text(LINGERER.replace("LEAST", str(least_s)))
        library.ontology.add(tmp_path / "mine.ttl")
        assert found("lingerer") == {"car": members}
    library.remove("a.mp4")
    assert found("car") == {"car": 1}
    library.remove("b.mp4")
    assert found("car") == {}


def test_time_order_interleaves_cameras_that_record_at_once(library):
    for name, start, times_s in ("a", "08:00:00", (1, 7)), ("b", "08:00:03", (1, 6)):
        made = analysis(*(tracklet(at, at + 1, (at / 10, 0.5), look=at) for at in times_s))
        add_video(library, made, f"{name}.mp4", name, f"2026-03-14 {start}")
    for narrow in (None, {}):
        search = partial(library.search, "car", order="time", limit=1, narrow=narrow)
        pages = (search(offset=offset) for offset in range(4))
        assert [page.hits[0].started_at.second for page in pages] == [1, 4, 7, 9]


def test_events_and_objects_share_their_facets(town):
    def counts(text, facet):
        return {each.label: each.count for each in town.search(text, narrow={}).facets[facet]}

    assert counts("car", "event")["stop"] == 1
    assert counts("stopped car", "class") == {"car": 1}
    assert counts("car", "day") == {"2026-03-14": 1}  # the other is undated
