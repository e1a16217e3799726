"""`push` and `query --endpoint`, against real Oxigraph and Virtuoso servers."""

import json
import os

import httpx2 as httpx
import pytest

from tests.builders import add_video, analysis
from tests.export.towns import AWKWARD_NAME, LONG_STOP, the
from tests.servers import Oxigraph, Virtuoso
from vidkg import Library, VidkgError
from vidkg.export import rdf, remote, triple_store
from vidkg.graph import iris
from vidkg.graph.resources import named_queries

COUNTS = """SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o }
    FILTER (STRSTARTS(STR(?g), "https://w3id.org/vidkg/")) } GROUP BY ?g"""


@pytest.fixture(scope="module", params=[Oxigraph, Virtuoso])
def server(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def store(server, monkeypatch):
    """With no vidkg graph in it."""
    monkeypatch.setattr(remote, "RETRY_AFTER_S", (0.0,))
    for name, value in server.credentials:
        monkeypatch.setenv(name, value)
    for graph in counts(Library(), endpoint=server.query_url):
        by_hand(server, "DELETE", graph)
    return server


def counts(library, **where):
    return {row["g"]: row["n"] for row in library.query(COUNTS, **where)}


def in_step(library, store):
    return counts(library, endpoint=store.query_url) == counts(library)


def by_hand(store, method, graph, turtle=None):
    auth = httpx.DigestAuth(*dict(store.credentials).values()) if store.credentials else None
    options = {"params": {"graph": graph}, "headers": {"Content-Type": "text/turtle"}}
    httpx.request(method, store.graph_url, content=turtle, auth=auth, **options).raise_for_status()


def graph_of(library, name):
    return iris.video(library.video(name).id).value


def test_named_queries_give_the_same_answers(town, store):
    town.push(store.graph_url)
    assert in_step(town, store)
    limits = [
        {},
        {"camera": "gate"},
        {"since": "2026-03-14 08:59:10", "until": "2026-03-14 09:00:06"},
    ]
    differing = {}
    for name in named_queries():
        assert town.query(name), name
        for limit in limits:
            ours, theirs = (
                town.query(name, endpoint=at, **limit) for at in (None, store.query_url)
            )
            if theirs != ours:
                differing[name, str(limit)] = ours, theirs
    assert not differing


def test_every_form_of_query_works_there(town, store, vidkg):
    assert "holds no vidkg graph" in vidkg("query", "videos", "--endpoint", store.query_url).err
    assert "Sent 8 graphs" in vidkg("push", store.graph_url, "--media-base", "https://x.test/f").out

    def ask(text):
        return town.query(text, endpoint=store.query_url)

    assert (ask("ASK { ?x a vk:Bus }"), ask("ASK { ?x a vk:Dog }")) == (True, False)
    construct = "CONSTRUCT { ?v rdfs:label ?name } { ?v a vk:Video ; rdfs:label ?name }"
    assert sorted(ask(construct)) == sorted(town.query(construct))
    assert len(ask(f"DESCRIBE <{the(town, 'Bus')}>")) > 10
    assert ask("SELECT ?l { [] a vk:Bus ; vk:link ?l }") == [
        {"l": "https://x.test/f/2.mp4#t=5.000,8.000"}
    ]
    assert not town.push(store.graph_url).sent  # it remembers where the links lead
    shown = vidkg("query", "gaps", "--endpoint", store.query_url, "--format", "json").out
    assert json.loads(shown)["results"]["bindings"][0]["name"]["value"] == AWKWARD_NAME
    for text, cause in [("ASK { ?x a vk:Trukc }", "vk:Truck"), ("DROP ALL", "read-only")]:
        with pytest.raises(VidkgError, match=cause):
            ask(text)
    assert town.push(store.graph_url, media_base="").sent
    assert ask("SELECT ?l { [] a vk:Bus ; vk:link ?l }")[0]["l"].startswith(iris.BASE)
    if isinstance(store, Virtuoso):
        with pytest.raises(VidkgError, match="cut the answer at 1000 rows"):
            ask("SELECT * { ?s ?p ?o }")
        with pytest.raises(VidkgError, match="cut the answer at 1001 triples"):
            ask("CONSTRUCT WHERE { ?s ?p ?o }")
    assert len(ask("SELECT * { ?s ?p ?o } LIMIT 1000")) == 1000
    assert len(ask("CONSTRUCT WHERE { ?s ?p ?o } LIMIT 1000")) > 900
    flags = "SELECT DISTINCT ?flag { [] vk:cameraMoves ?flag }"
    shown = vidkg("query", flags, "--endpoint", store.query_url, "--format", "csv").out
    assert sorted(shown.split()) == ["false", "flag", "true"]


def test_only_what_changed_is_sent(town, store, tmp_path):
    def sent():
        report = town.push(store.graph_url)
        assert in_step(town, store)
        return set(report.sent)

    assert len(town.push(store.graph_url, dry_run=True).sent) == 8
    assert not counts(town, endpoint=store.query_url)
    assert len(sent()) == 8
    town.index.refresh(rebuild=True)
    assert not sent()

    (tmp_path / "depot.ttl").write_text(LONG_STOP)
    town.ontology.add(tmp_path / "depot.ttl")
    assert sent() == {f"{iris.BASE}ontology/depot", graph_of(town, "1.mp4")}

    town.corrections.relabel(the(town, "UnknownObject"), "Dog")
    assert sent() == {graph_of(town, AWKWARD_NAME)}
    assert town.query("ASK { ?x a vk:Dog }", endpoint=store.query_url)

    by_hand(store, "DELETE", graph_of(town, "2.mp4"))
    assert sent() == {graph_of(town, "2.mp4")}

    town.ontology.remove("depot")
    assert sent() == {graph_of(town, "1.mp4")}


def test_it_removes_only_what_it_put_there(town, store, tmp_path):
    other = Library(tmp_path / "other")
    add_video(other, analysis(view=None), "lane.mp4", "lane", "2026-03-15 12:00")
    add_video(other, analysis(), "pier.mp4", "pier")
    other.push(store.graph_url)
    town.push(store.graph_url)
    yard, replaced = graph_of(town, AWKWARD_NAME), iris.camera("@yard 一").value
    by_hand(store, "PUT", replaced, "<urn:a> <urn:b> <urn:c> .")
    town.remove(AWKWARD_NAME, "lane.mp4")
    report = town.push(store.graph_url + "/")
    assert report.removed == [yard]
    assert set(report.left) == {replaced, graph_of(other, "lane.mp4"), iris.camera("lane").value}
    assert counts(town, endpoint=store.query_url) == counts(other) | counts(town) | {replaced: 1}
    assert not town.push(store.graph_url).left


def test_a_server_killed_in_mid_graph_loses_nothing(town, store, monkeypatch):
    monkeypatch.setattr(rdf, "PIECE_TRIPLES", 50)
    request, victim = remote.Remote.request, graph_of(town, "1.mp4")

    def fatal(self, method, url, *rest):
        if method == "POST" and url.params.get("graph") == victim:
            store.kill()
        return request(self, method, url, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(remote.Remote, "request", fatal)
        with pytest.raises(VidkgError, match="does not answer"):
            town.push(store.graph_url)
    store.start()
    assert not in_step(town, store)
    report = town.push(store.graph_url)
    assert victim in report.sent
    assert len(report.unchanged) >= 4  # the ontology and the cameras went first
    assert in_step(town, store)
    town.remove("1.mp4")
    assert town.push(store.graph_url).removed == [victim]


def test_wrong_addresses_and_passwords_are_one_line(town, store, vidkg, monkeypatch):
    outcome = vidkg("push", store.query_url)
    assert outcome.status == 1
    assert outcome.err.count("\n") == 1
    if store.credentials:
        monkeypatch.setitem(os.environ, remote.PASSWORD, "not-this-one")
        outcome = vidkg("push", store.graph_url)
        assert "401" in outcome.err
        assert "not-this-one" not in outcome.err


def test_a_store_with_no_query_address_is_counted_by_download(town, tmp_path, monkeypatch):
    monkeypatch.setattr(triple_store, "_QUERY_PATHS", {"/store": "/nothing-here"})
    with Oxigraph(tmp_path) as store:
        town.push(store.graph_url)
        town.remove("2.mp4")
        assert len(town.push(store.graph_url).removed) == 1
        assert in_step(town, store)
        assert not town.push(store.graph_url).sent


def test_a_store_without_a_union_graph_is_named(town, tmp_path):
    with Oxigraph(tmp_path, union=False) as store:
        town.push(store.graph_url)
        with pytest.raises(VidkgError, match="union of its graphs"):
            town.query("videos", endpoint=store.query_url)
        assert town.query("videos", endpoint=f"{store.query_url}?union-default-graph")


LINES = """SELECT ?video ?line { [] a vk:Video ; vk:camera ?camera ; rdfs:label ?video .
    [] a vk:Line ; vk:camera ?camera ; rdfs:label ?line } ORDER BY ?video"""


def test_libraries_with_the_same_names_share_a_store(store, tmp_path):
    north, south = libraries = [Library(tmp_path / name) for name in ("north", "south")]
    for view, each in enumerate(libraries):
        add_video(each, analysis(view=view), each.folder.path.name)
        each.camera().add_line(f"line {view}", (0, 0.5), (1, 0.5))
        (tmp_path / "depot.ttl").write_text(f"{LONG_STOP} :Limit{view} <urn:is> 60, 60.0 .")
        each.ontology.add(tmp_path / "depot.ttl")
    for _ in range(2):
        reports = [each.push(store.graph_url) for each in libraries]
        rows = north.query(LINES, endpoint=store.query_url)
        assert [[*row.values()] for row in rows] == [["north", "line 0"], ["south", "line 1"]]
        limits = north.query("SELECT DISTINCT ?s { ?s <urn:is> ?n }", endpoint=store.query_url)
        assert len(limits) == 2
    assert [report.sent for report in reports] == [[], []]
    south.camera().remove("line", "line 1")
    south.ontology.remove("depot")
    south.remove("south")
    south.push(store.graph_url)
    assert counts(north, endpoint=store.query_url).keys() == counts(north).keys()

    for graph in counts(north, endpoint=store.query_url):  # emptied, and then south comes first
        by_hand(store, "DELETE", graph)
    add_video(south, analysis(view=1), "south")
    south.camera().add_line("line 1", (0, 0.5), (1, 0.5))
    south.push(store.graph_url)
    north.push(store.graph_url)
    assert north.query(LINES, endpoint=store.query_url) == rows


def test_removals_reach_a_store_however_its_address_is_spelt(town, store):
    spellings = [store.graph_url, store.graph_url.replace("127.0.0.1", "localhost")]
    town.push(spellings[0], media_base="https://x.test/")
    for turn, name in enumerate(["2.mp4", "lane.mp4", "late.mp4"], 1):
        town.remove(name)
        if turn == 1:
            add_video(town, analysis(), "late.mp4")
        report = town.push(spellings[turn % 2])
        assert (report.left, report.renamed, in_step(town, store)) == ([], {}, True)
    assert town.query("SELECT ?l { [] a vk:Car ; vk:link ?l }", endpoint=store.query_url)[0][
        "l"
    ].startswith("https://x.test/")
