import pytest

from tests.search.conftest import NOW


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
        "truck or bus on east",
        "vehicles in the tunnel",
        "vehicles yesterday between 8 and 9",
        "vehicles yesterday between 9 and 10",
        "vehicles not yesterday",
        "tunnel",
    ],
)
def test_the_table_finds_what_the_graph_finds(town, text):
    def hits(**more):
        found = town.search(text, now=NOW, limit=100, **more).hits
        return {hit.iri: (hit.score, hit.time_s) for hit in found}

    assert hits(narrow={}) == hits()


def test_events_and_objects_share_their_facets(town):
    def counts(text, facet):
        return {each.label: each.count for each in town.search(text, narrow={}).facets[facet]}

    assert counts("car", "event")["stop"] == 1
    assert counts("stopped car", "class") == {"car": 1}
    assert counts("car", "day") == {"2026-03-14": 2}  # the third is undated
