"""On random traffic, every reader gives the same answer, and no event hangs on a cut."""

import csv
import io
from collections import Counter, defaultdict

import httpx2
import numpy as np
import pytest
from pyarrow import parquet

from tests.builders import quads
from tests.traffic import DURATION_S, START, Traffic
from tests.web.serving import serving
from vidkg import Library
from vidkg.facts.rows import AS_DOUBTFUL
from vidkg.indexing import graph_update

SEEDS = range(4)
CLASSES = {"Car": "cars", "Truck": "trucks", "Bus": "buses", "Person": "people"}
DOUBTFUL = "a vk:DoubtfulObject ; vk:likelyClass"
# What `count` takes, the words for search, and the columns and properties that hold the places.
QUESTIONS = [
    ({"line": "near"}, "crossed near", {"line": "near"}),
    ({"zone": "gate"}, "at gate", {"visited": "gate"}),
    *(
        ({"origin": a, "destination": b}, f"from {a} to {b}", {"origin": a, "destination": b})
        for a, b in [("far", "near"), ("near", "far"), ("gate", "near")]
    ),
]


def timed_things(library):
    """The times of each object, event and relation, by its classes, actors and places."""
    facts = defaultdict(lambda: defaultdict(set))
    for row in library.query("""SELECT * {
        VALUES ?kind { vk:Object vk:Event vk:Relation vk:DoubtfulObject vk:DoubtfulPassage }
        ?thing a ?kind ; ?property ?value }"""):
        facts[row["thing"]][row["property"].rpartition("#")[2]].add(row["value"])
    found = defaultdict(list)
    for thing, own in facts.items():
        actors = {
            iri.rpartition("-")[2] for iri in own["participant"] or own["passageOf"] or [thing]
        }
        names = ("type", "zone", "line", "origin", "destination", "crossingDirection")
        names += ("likelyClass", "passed", "passedFrom", "passedDirection")
        key = frozenset(actors), *(frozenset(own[name]) for name in names)
        times = (*own["startedAt"], *own["endedAt"])
        found[key].append([(at.replace(tzinfo=None) - START).total_seconds() for at in times])
    return {key: np.array(sorted(times_s)) for key, times_s in found.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_event_depends_on_where_the_files_are_cut(library, tmp_path, seed):
    traffic = Traffic(seed)
    whole = timed_things(traffic.add_to(Library(tmp_path / "whole"), [0, DURATION_S]))
    cut = timed_things(traffic.add_to(library, traffic.cuts()))
    kinds = {iri.rpartition("#")[2] for _, types, *_ in whole for iri in types}
    assert kinds >= {"Stop", "Congestion", "Gathering", "Loitering", "Movement", "Nearness"}
    assert kinds >= {"DoubtfulObject", "DoubtfulPassage"}
    assert cut.keys() == whole.keys()
    for key, times_s in whole.items():  # what stands still is sampled more thinly across a cut
        assert cut[key] == pytest.approx(times_s, abs=1.0)


def correct_at_random(library, random):
    def pick(kind, count=1):
        found = library.query(f"SELECT * {{ ?it a vk:{kind} ; vk:start ?a ; vk:end ?b }}")
        return random.choice(sorted(found, key=lambda row: row["it"]), count, replace=False)

    book = library.corrections
    edits = [
        lambda: book.relabel(pick("Car")[0]["it"], "Bus"),
        lambda: book.reject(pick("Car")[0]["it"]),
        lambda: book.reject(pick("LineCrossing")[0]["it"]),
        lambda: book.reject(pick("Movement")[0]["it"]),
        lambda: book.confirm(pick("LineCrossing")[0]["it"]),
        lambda: book.confirm(pick("Congestion")[0]["it"]),
        lambda: book.merge(*(row["it"] for row in pick("Car", 2))),
        lambda: book.split((row := pick("Car")[0])["it"], int(row["a"]) + 1),
        lambda: book.undo(book.relabel(pick("Person")[0]["it"], "Car").id),
        lambda: book.confirm(pick("DoubtfulObject")[0]["it"]),
        lambda: book.relabel(pick("DoubtfulObject")[0]["it"], "Bus"),
        lambda: library.remove(random.choice([each.name for each in library.videos()])),
    ]
    edits.pop(5)()  # while there is still a queue
    for number in random.permutation(len(edits)):
        edits[number]()


def tables(library, table):
    library.export(text := io.BytesIO(), "csv", table=table)
    library.export(binary := io.BytesIO(), "parquet", table=table)
    rows = csv.DictReader(io.StringIO(text.getvalue().decode()))
    return list(rows), parquet.read_table(binary).to_pylist()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_reader_agrees_after_any_cuts_and_corrections(library, monkeypatch, seed):
    if seed % 2:  # as in a large library, where the graph is written when it is asked
        monkeypatch.setattr(graph_update, "WRITTEN_AT_ONCE", 0)
    traffic = Traffic(seed)
    correct_at_random(traffic.add_to(library, traffic.cuts(12), at_once=False), traffic.random)
    objects, events = tables(library, "objects"), tables(library, "events")
    class_of = {row["iri"]: row["class"] for row in objects[0]}
    with serving(library) as url, httpx2.Client(base_url=url, trust_env=False) as http:

        def searched(text, pattern):
            """Returns the IRIs on which search, its explanation and SPARQL agree."""
            results, query = library.search(text, limit=1000), f"SELECT ?hit {{ {pattern} }}"
            page = http.get("/api/search", params={"q": text, "limit": 1000}).json()
            remote = http.get("/sparql", params={"query": query}).json()["results"]["bindings"]
            found = sorted(row["hit"] for row in library.query(query))
            assert sorted(hit.iri for hit in results.hits) == found, text
            assert sorted(row["hit"] for row in library.query(results.sparql)) == found
            assert sorted(hit["iri"] for hit in page["hits"]) == found
            assert sorted(row["hit"]["value"] for row in remote) == found
            assert library.search(f"how many {text}").total == len(found)
            return found

        for concept, word in CLASSES.items():
            doubtful = searched(f"doubtful {word}", f"?hit {DOUBTFUL} vk:{concept}")
            assert library.search(word).doubtful == len(doubtful)
            found = searched(word, f"?hit a vk:{concept}")
            for rows in objects:
                assert sorted(row["iri"] for row in rows if row["class"] == concept) == found
        for asked, words, places in QUESTIONS:
            names = {"origin": "from", "destination": "to"}
            params = {names.get(name, name): value for name, value in asked.items()}
            counts, remote = Counter(), Counter()
            for row in library.count(**asked, every="1m"):
                counts[row.concept] += row.count or 0
                counts[row.concept, "doubtful"] += row.doubtful or 0
            for row in http.get("/api/counts", params=params).json():
                remote[row["concept"]] += row["count"]
                remote[row["concept"], "doubtful"] += row["doubtful"]
            assert counts == remote and counts["Car"] + counts["Truck"] > 3
            assert counts["Car", "doubtful"] + counts["Truck", "doubtful"] or "origin" in asked
            at = " ; ".join(f"vk:{name}/rdfs:label '{value}'" for name, value in places.items())
            for concept, word in CLASSES.items():
                found = searched(f"{word} {words}", f"?hit {at} ; vk:participant/a vk:{concept}")
                assert len(found) == counts[concept]
                whose = f"vk:passageOf [ {DOUBTFUL} vk:{concept} ]"
                passages = library.query(f"SELECT * {{ ?it {_passed(places)} ; {whose} }}")
                left_out = library.search(f"how many {word} {words}").doubtful
                assert len(passages) == left_out == counts[concept, "doubtful"]
                for rows in events:
                    own = (r for r in rows if class_of.get(r["participants"]) == concept)
                    assert sorted(row["iri"] for row in own if _is_at(row, places)) == found
    edited = quads(library)
    library.check()
    assert quads(library) == edited


def _passed(places):
    kind = {"line": "LineCrossing", "visited": "ZoneVisit", "origin": "Movement"}[
        next(iter(places))
    ]
    at = (f"vk:{AS_DOUBTFUL[name]}/rdfs:label '{value}'" for name, value in places.items())
    return " ; ".join([f"vk:likelyClass vk:{kind}", *at])


def _is_at(row, places):
    if "visited" in places:
        return row["class"] == "ZoneVisit" and row["zones"] == places["visited"]
    return all(row[name] == value for name, value in places.items())
