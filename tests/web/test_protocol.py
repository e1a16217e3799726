import csv
import io
import signal
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from subprocess import PIPE, Popen
from urllib.parse import urlencode

import psutil
import pytest
from rdflib import RDF, Graph, Namespace, URIRef
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result
from SPARQLWrapper import GET, JSON, POST, POSTDIRECTLY, URLENCODED, SPARQLWrapper

from tests.web.footage import MARKUP
from tests.web.serving import serving
from vidkg.graph import iris
from vidkg.web.protocol import TABLE_TYPES, preferred

VK = Namespace("https://w3id.org/vidkg/ontology#")
SD = Namespace("http://www.w3.org/ns/sparql-service-description#")
CARS = "SELECT (COUNT(*) AS ?n) { ?car a vk:Car }"
ENDLESS = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


@pytest.fixture
def ask(site, http):
    def get(query, accept="*/*", url=site, **more):
        return http.get(
            f"{url}/sparql", params={"query": query, **more}, headers={"Accept": accept}
        )

    return get


def number(response):
    return int(response.json()["results"]["bindings"][0]["n"]["value"])


def workers():
    commands = {
        each.pid: each.as_dict(["cmdline"])["cmdline"] for each in psutil.Process().children()
    }
    return {pid for pid, words in commands.items() if "vidkg.web.answering" in (words or ())}


@pytest.mark.parametrize(
    ("method", "body"), [(GET, URLENCODED), (POST, URLENCODED), (POST, POSTDIRECTLY)]
)
def test_sparqlwrapper_asks_in_all_three_ways(site, method, body):
    client = SPARQLWrapper(f"{site}/sparql", returnFormat=JSON)
    client.setMethod(method)
    client.setRequestMethod(body)
    client.setQuery('SELECT ?class { ?class rdfs:label "汽车"@zh FILTER (1 + 1 = 2) }')
    assert [row["class"]["value"] for row in client.queryAndConvert()["results"]["bindings"]] == [
        str(VK.Car)
    ]


def test_sparqlwrapper_reads_triples_in_its_default_format(site):
    client = SPARQLWrapper(f"{site}/sparql")
    client.setQuery("CONSTRUCT WHERE { ?truck a vk:Truck }")
    assert len(client.queryAndConvert()) == 2


def test_rdflib_reads_the_whole_graph_or_one_video(site, site_library):
    store = SPARQLStore(f"{site}/sparql")
    assert [int(row.n) for row in store.query(CARS)] == [4]
    one = Graph(store, URIRef(iris.video(site_library.video("new.mp4").id).value))
    assert len(list(one.subjects(RDF.type, VK.Car))) == 2
    assert one.query("ASK { ?s a vk:Truck }").askAnswer


def test_the_dataset_of_the_request_outranks_that_of_the_query(ask, site_library):
    first, second = (iris.video(video.id).value for video in site_library.videos())
    both = f"SELECT (COUNT(*) AS ?n) FROM <{first}> FROM <{second}> {{ ?car a vk:Car }}"
    in_graphs = "SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?car a vk:Car } }"
    assert number(ask(both)) == 4
    assert number(ask(both, **{"default-graph-uri": first})) == 2
    assert number(ask(in_graphs, **{"named-graph-uri": first})) == 2
    assert number(ask(CARS, **{"named-graph-uri": first})) == 0
    assert ask(CARS, **{"default-graph-uri": "no iri"}).status_code == 400


@pytest.mark.parametrize(
    ("media_type", "format"), [*zip(TABLE_TYPES, ["json", "xml", "csv", "tsv"], strict=False)]
)
def test_tables_come_in_the_format_asked_for(ask, media_type, format):
    response = ask(CARS, f"text/html, {media_type};q=0.9, */*;q=0.1")
    assert response.headers["content-type"].startswith(media_type)
    assert [int(row[0]) for row in Result.parse(io.BytesIO(response.content), format=format)] == [4]


@pytest.mark.parametrize(
    "media_type",
    ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"],
)
def test_triples_come_in_the_format_asked_for(ask, media_type):
    response = ask("CONSTRUCT WHERE { ?car a vk:Car }", media_type)
    assert len(Graph().parse(data=response.text, format=media_type)) == 4


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("", "a/x"),
        ("*/*, b/y", "b/y"),
        ("a/x;q=0.2, B/*; q=0.5", "b/y"),
        ("*/*, a/x;q=0", "b/y"),
        ("a/x;charset=utf-8;q=nonsense", "a/x"),
        ("c/z", None),
    ],
)
def test_the_most_liked_type_wins(accept, expected):
    assert preferred(accept, ["a/x", "b/y"]) == expected


def test_a_name_in_csv_is_no_formula(ask):
    text = ask("SELECT ?name { ?v a vk:Video ; rdfs:label ?name } ORDER BY ?name", "text/csv").text
    assert list(csv.reader(io.StringIO(text))) == [["name"], [f"'={MARKUP}.avi"], ["new.mp4"]]


def test_the_service_describes_itself(site, http):
    described = Graph().parse(data=http.get(f"{site}/sparql").text, format="turtle")
    service = described.value(None, SD.endpoint, URIRef(f"{site}/sparql"))
    assert (service, SD.supportedLanguage, SD.SPARQL11Query) in described
    assert (service, SD.supportedLanguage, SD.SPARQL11Update) not in described


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"data": {"update": "CLEAR ALL"}}, 403, "read-only"),
        (
            {"content": "CLEAR ALL", "headers": {"Content-Type": "application/sparql-update"}},
            403,
            "read-only",
        ),
        ({"data": {"query": "CLEAR ALL"}}, 400, "read-only"),
        ({"data": {"query": "SELECT * { ?s a vk:Carr }"}}, 400, "vk:Car?"),
        ({"data": {"query": "SELECT * { ?s"}}, 400, "syntax error"),
        ({"data": {"query": ["ASK {}", "ASK {}"]}}, 400, "one query"),
        ({"data": {"other": "x"}}, 400, "one query"),
        (
            {"content": b"ASK {} #\xff", "headers": {"Content-Type": "application/sparql-query"}},
            400,
            "UTF-8",
        ),
        (
            {"content": "ASK {}", "headers": {"Content-Type": "text/plain"}},
            415,
            "application/sparql-query",
        ),
        ({"data": {"query": "ASK {}"}, "headers": {"Accept": "image/png"}}, 406, "accept"),
    ],
)
def test_a_refusal_names_its_cause(site, http, request_, status, cause):
    response = http.post(f"{site}/sparql", **request_)
    assert (response.status_code, cause in response.text) == (status, True), response.text


def test_a_query_reaches_no_file_and_no_server(ask, site, tmp_path):
    (tmp_path / "mine.rq").write_text("ASK {}")
    assert ask(str(tmp_path / "mine.rq")).status_code == 400
    assert "SERVICE is refused" in ask(f"ASK {{ SERVICE <{site}/sparql> {{}} }}").text


def test_a_query_past_its_time_is_killed(site_library, ask):
    others = workers()
    with serving(site_library, time_s=0.3) as url:
        response = ask(ENDLESS, url=url)
        assert (response.status_code, "time limit of 0.3 s" in response.text) == (503, True)
        assert workers() <= others


def test_others_are_served_during_a_long_query_which_ends_with_its_client(site_library, ask, http):
    others = workers()
    with serving(site_library, time_s=3600) as url:
        with closing(HTTPConnection(url.removeprefix("http://"))) as patient:
            patient.request("GET", f"/sparql?{urlencode({'query': ENDLESS})}")
            (running,) = eventually(lambda: workers() - others)
            assert number(ask(CARS, url=url)) == 4
            assert http.get(f"{url}/api/status").json()["videos"] == 2
            assert running in workers()
        assert eventually(lambda: not psutil.pid_exists(running))


def test_a_result_is_whole_or_refused(site_library, ask):
    with serving(site_library, result_mb=0.01) as url:
        for query, accept in [
            ("SELECT * { ?s ?p ?o }", "*/*"),
            ("SELECT * { ?s ?p ?o }", "text/csv"),
            ("CONSTRUCT WHERE { ?s ?p ?o }", "*/*"),
        ]:
            response = ask(query, accept, url)
            assert (response.status_code, "size limit of 0.01 MB" in response.text) == (413, True)
        assert number(ask(CARS, url=url)) == 4


def test_a_query_that_fills_the_memory_is_killed(site_library, ask):
    with serving(site_library, memory_mb=120, time_s=3600) as url:
        response = ask("SELECT * { ?a ?b ?c . ?d ?e ?f } ORDER BY ?c", url=url)
        assert (response.status_code, "memory limit" in response.text) == (503, True)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return value


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_the_command_and_its_query_quietly(site_library):
    command = [sys.executable, "-m", "vidkg", "serve", "--port", "0", "--query-timeout", "3600"]
    command += ["--library", site_library.folder.path]
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().removeprefix("http://")
            assert address.startswith("127.0.0.1:")
            with closing(HTTPConnection(address)) as client:
                client.request("GET", f"/sparql?{urlencode({'query': 'ASK {}'})}")
                client.getresponse().read()
                (worker,) = psutil.Process(server.pid).children()
                idle_s = worker.cpu_times().user
                client.request("GET", f"/sparql?{urlencode({'query': ENDLESS})}")
                assert eventually(lambda: worker.cpu_times().user > idle_s + 0.05)
                server.send_signal(signal.SIGINT)
                # The worker shares the pipe, so this returns only when it has ended too.
                assert "Traceback" not in server.communicate(timeout=120)[1]
        finally:
            server.kill()
