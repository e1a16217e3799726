import socket
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import RDF, URIRef

from vidkg import VidkgError
from vidkg.graph.syntax import MAX_LENGTH, MAX_NESTING, MAX_OPERATORS, check_query
from vidkg.graph.terms import VK


def test_the_four_forms_give_python_values(street_library):
    query = street_library.query
    rows = query(
        "SELECT * { ?o a vk:Car ; vk:end ?end ; vk:startedAt ?at OPTIONAL { ?o vk:area ?a } }"
    )
    car = rows[0].pop("o")
    assert rows == [
        {"end": 4.0, "at": datetime.fromisoformat("2026-03-14T08:30:59+08:00"), "a": None}
    ]
    assert query("ASK { ?o a vk:Bus }") is True
    assert query("CONSTRUCT { ?o vk:end 1 } { ?o a vk:Car }") == [(car, VK.end.value, 1)]
    assert (car, VK.direction.value, "right") in query(f"DESCRIBE <{car}>")


def test_from_narrows_the_graph(street_library):
    video = street_library.query("SELECT ?v { ?v a vk:Video }")[0]["v"]
    assert street_library.query(f"ASK FROM <{video}> {{ ?o a vk:Car }}")
    assert not street_library.query(f"ASK from<{video}> {{ ?c a vk:Camera }}")
    assert street_library.query("ASK { ?from a vk:Camera } # from everywhere")


@pytest.mark.parametrize(
    "pattern",
    [
        "SERVICE <URL> { ?s ?p ?o }",
        "service silent <URL> { ?s ?p ?o }",
        "SERVICESILENT<URL>{ ?s ?p ?o }",
        "SERVICE:x { ?s ?p ?o }",
        "?s vk:width 1280SERVICE <URL> { ?s ?p ?o }",
        "FILTER(1<2)SERVICE:x#>\n{ ?s ?p ?o }",
        "VALUES ?u { <URL> } SeRvIcE ?u { ?s ?p ?o }",
        "FILTER EXISTS { SERVICE # why\n <URL> { ?s ?p ?o } }",
        "\\u0053ERVICE <URL> { ?s ?p ?o }",
    ],
)
def test_service_is_refused_and_connects_to_nothing(street_library, pattern):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        with pytest.raises(VidkgError, match="syntax error" if "u0053" in pattern else "SERVICE"):
            street_library.query(f"PREFIX : <{url}> SELECT * {{ {pattern.replace('URL', url)} }}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_word_service_is_fine_where_it_is_no_keyword(street_library):
    query = """PREFIX service: <http://example.org/service#>  # SERVICE <x> { vk:Nonsense }
        SELECT ?service { BIND ("SERVICE vk:Road" AS ?service) BIND (service:road AS ?SERVICE) }"""
    assert street_library.query(query) == [{"service": "SERVICE vk:Road"}]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * {\n  ?s ?p ?o\n  FILTER (?o > ) }", r"line 3, column 16: unexpected '\)'"),
        ("SELECT * { ?s a Car }", "line 1, column 17: unexpected 'Car'"),
        ("SELEC * { ?s ?p ?o }", "line 1, column 1: unexpected 'SELEC'"),
        ("SELECT * { ?s ?p ?o } LIMT 3", "column 23: unexpected 'LIMT'"),
        ("SELECT * { ?s ?p ?o", "ends too early"),
        ("SELECT * { ?s foaf:name ?o }", "column 15: unknown prefix 'foaf:'"),
        ("SELECT ?p { ?s ?p ?o } GROUP BY ?s", "GROUP BY"),
        ("DELETE WHERE { ?s ?p ?o }", "read-only"),
        ("PREFIX a: <a:> INSERT DATA { a:a a:a a:a }", "read-only"),
        ("CLEAR ALL", "read-only"),
        ("ASK { ?o a vk:car }", "vk:car is not in the ontology; did you mean vk:Car"),
        ("ASK { ?o a vk:Lorry }", "did you mean vk:Truck"),
        ("ASK { ?o vk:color ?c }", "vk:colour"),
        (f"ASK {{ ?o a <{VK}Vehicel> }}", "did you mean vk:Vehicle"),
        (f"PREFIX : <{VK}> ASK {{ ?o :strat ?s }}", "did you mean vk:start"),
        ("ASK { FILTER (<http://example.org/f>(1)) }", "cannot be run"),
        ("missing.rq", "not SPARQL, a file or a named query"),
        ("ASK " + "{" * (MAX_NESTING + 1), "deep"),
        ("ASK { FILTER (1" + " || 1" * MAX_OPERATORS + ") }", "VALUES"),
        ("ASK {}" + " " * MAX_LENGTH, "longer"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_one_line_that_names_it(street_library, query, message):
    with pytest.raises(VidkgError, match=message) as caught:
        street_library.query(query)
    assert "\n" not in str(caught.value)


def test_queries_at_the_limits_run(street_library):
    nested = "STR(" * (MAX_NESTING - 2) + "1" + ")" * (MAX_NESTING - 2)
    assert street_library.query(f"ASK {{ FILTER ({nested}) }}")
    assert street_library.query("ASK { FILTER (1" + " + 1" * (MAX_OPERATORS - 2) + ") }")


PIECES = [*"{}()<>'\"#\n\\.;:?x ", "SELECT * ", "ASK", "FILTER", "vk:", "'''", "FROM", "车"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_accepted_or_explained(text):
    try:
        check_query(text)
    except VidkgError as error:
        assert "at line" in str(error)


def test_pasted_spaces_count_as_spaces_outside_strings(street_library):
    pasted = "SELECT\u00a0?x\u3000{ BIND ('a\u00a0b' AS\u200b?x) }"
    assert street_library.query(pasted) == [{"x": "a\u00a0b"}]


def test_a_query_file_may_come_from_windows(street_library, tmp_path):
    file = tmp_path / "my {cars}.rq"
    file.write_bytes("\ufeff# 车\r\nASK { ?o a vk:Car }\r\n".encode())
    assert street_library.query(file) is street_library.query(str(file)) is True


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_dataset_is_a_read_only_snapshot(street):
    dataset = street.dataset()
    street.remove("street.mp4")
    (car,) = dataset.subjects(RDF.type, URIRef(VK.Car.value))
    assert [row.o for row in dataset.query("SELECT ?o { ?o a vk:Car }")] == [car]
    assert len(dataset.graph(dataset.value(car, URIRef(VK.video.value)))) > 50
    with pytest.raises(RuntimeError, match="read-write"):
        dataset.add((car, RDF.type, car))
