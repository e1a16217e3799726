"""What `ontology add` takes and refuses, short of looking at footage."""

import os
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reasoning.worlds import HEADER, both, defined, document, either, some, value, within
from vidkg.errors import VidkgError
from vidkg.graph.resources import ONTOLOGY_FILE
from vidkg.reasoning import files
from vidkg.reasoning.checking import checked_program, java_is_installed
from vidkg.reasoning.files import read_file
from vidkg.reasoning.program import Program

SAMPLES = Path(__file__).with_name("samples")
RDF_ROOT = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:x="http://x/">'
needs_java = pytest.mark.skipif(not java_is_installed() and not os.environ.get("CI"), reason="Java")


def axioms_in(path):
    return Program([read_file(path).document]).users


def written(tmp_path, text, name="mine.ttl"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize("name", ["depot.ttl", "depot-rdf.owl", "depot.owx"])
@pytest.mark.parametrize(
    "saved",
    [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n"), "\n {}".format],
    ids=["plain", "windows", "indented"],
)
def test_every_syntax_gives_the_same_axioms_whatever_its_extension(tmp_path, name, saved):
    text = saved((SAMPLES / name).read_text(encoding="utf-8"))
    path = written(tmp_path, text, "depot.OWL")
    axioms = axioms_in(path)
    assert axioms == axioms_in(SAMPLES / "depot.ttl")
    assert len(axioms.inclusions) == 7
    assert axioms.skipped == {
        "TruckOnly rdfs:subClassOf [...] with owl:allValuesFrom",
        "before rdf:type owl:TransitiveProperty",
    }
    assert read_file(path).document.iri == "http://example.org/depot"
    assert '"卡车久停"@zh' in read_file(path).document.ntriples


def test_an_edited_copy_of_the_built_in_ontology_adds_only_the_edits(tmp_path):
    text = ONTOLOGY_FILE.read_text(encoding="utf-8") + "vk:Van rdfs:subClassOf vk:Taxi ."
    axioms = axioms_in(written(tmp_path, text))
    assert (len(axioms.inclusions), axioms.rules, axioms.disjoint) == (1, set(), set())


def nested(depth):
    return "vk:Car" if depth == 0 else some("vk:near", nested(depth - 1))


def doubling(depth):
    levels = (f"_:b{n} owl:intersectionOf ( _:b{n + 1} _:b{n + 1} ) ." for n in range(depth))
    return f":X owl:equivalentClass _:b0 . {' '.join(levels)} _:b{depth} owl:unionOf (vk:Car) ."


@pytest.mark.parametrize(
    ("turtle", "cause"),
    [
        (
            ":X rdfs:subClassOf vk:Car, vk:Person .",
            "a X: it would be both vk:Person and vk:Vehicle",
        ),
        ("vk:Truck rdfs:subClassOf vk:Car .", "a vk:Truck: it would be both vk:Car and vk:Truck"),
        ("vk:Car owl:disjointWith vk:Vehicle .", "nothing can be a vk:Car"),
        (":me a vk:Car, vk:Dog .", "me cannot exist.*vk:Animal and vk:Vehicle"),
        (defined(":X", some("vk:zone", "vk:Car")), "as to its vk:zone.*vk:Object and vk:Zone"),
        (defined(":X", both("vk:Car", some("vk:participant", "vk:Car"))), "none of vk:Event or"),
        (defined(":X", both("vk:Bus", either("vk:Car", "vk:Dog"))), "none of vk:Car or vk:Dog"),
        (defined(":X", some("vk:duration", within(minExclusive=5, maxInclusive=5))), "no value is"),
        (
            defined(":X", both(value("vk:duration", "5"), value("vk:duration", "6"))),
            "vk:duration would have to be both 5 and 6",
        ),
        (defined(":X", value("vk:duration", '"60"')), "both '60' and a number"),
        (defined(":X", value("vk:colour", '"red"')), "vk:colour takes individuals"),
        (defined(":X", some("vk:duration", "vk:Car")), "vk:duration takes numbers"),
        (defined(":X", some("vk:Car", "vk:Car")), "vk:Car is a class"),
        (defined(":X", some("vk:duration", within(minExclusive='"long"'))), "X .*'long'"),
        (
            defined(":X", value("vk:startedAt", '"2026-03-01T08:00:00"^^xsd:dateTime')),
            "needs a time zone",
        ),
        (defined(":X", "[ owl:onProperty vk:zone ]"), "a restriction needs"),
        (defined(":X", "[ owl:unionOf vk:Car ]"), "a list is needed"),
        (":X rdfs:subClassOf vk:Lorry .", r"did you mean vk:Truck\?"),
        (":X rdfs:subclassOf vk:Truck .", r"did you mean rdfs:subClassOf\?"),
        (":X owl:equivalentTo vk:Truck .", r"did you mean owl:equivalentClass\?"),
        (":X rdfs:subClassOf <http://w3id.org/vidkg/ontology#Car> .", "the namespace is <https"),
        (":X a owl:Class", "line 13"),
        (":X rdfs:subClassOf my:Y .", "prefix my"),
        (":a :b <<( :c :d :e )>> .", "quoted triples"),
        ("", "no statements"),
        (defined(":X", nested(40)), "deeper than 32"),
        (defined(":X", "_:a") + "_:a owl:unionOf ( _:a ) .", "deeper than 32"),
        (defined(":X", "[ owl:unionOf _:l ]") + "_:l rdf:first :A ; rdf:rest _:l .", "200,000"),
        (doubling(25), "200,000 terms"),
        (':R vk:rule "SELECT * { ?s ?p ?o }" .', "rule of R: .*must be a CONSTRUCT"),
        (':R vk:rule "CONSTRUCT { ?s a :X } { ?s a vk:Trcuk }" .', "did you mean vk:Truck"),
        (':R vk:rule "CONSTRUCT { ?s a :X } { ?s ?p }" .', "rule of R: SPARQL syntax error"),
        (':R vk:rule "CONSTRUCT { ?s :at ?t } { BIND (NOW() AS ?t) }" .', r"NOW\(\)"),
        (':R vk:rule "DELETE WHERE { ?s ?p ?o }" .', "read-only"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_ontology_is_refused_with_the_cause(tmp_path, library, turtle, cause):
    with pytest.raises(VidkgError, match=f"mine.ttl: .*{cause}") as refusal:
        library.ontology.add(written(tmp_path, HEADER + turtle))
    assert "\n" not in str(refusal.value)
    assert not library.folder.path.exists()


def entity_bomb():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return f'<!DOCTYPE r [<!ENTITY e0 "ha">{levels}]>{RDF_ROOT}&e10;</rdf:RDF>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Prefix(:=<http://example.org/>)\nOntology()", "save it as Turtle"),
        (b"Prefix: : <http://example.org/>\nClass: X", "save it as Turtle"),
        (b"<!DOCTYPE html><html></html>", "neither RDF/XML nor OWL/XML"),
        (RDF_ROOT.encode(), "line 1"),
        (f"{RDF_ROOT}{'<x:a>' * 5000}{'</x:a>' * 5000}</rdf:RDF>".encode(), "deeper than 200"),
        (entity_bomb().encode(), "amplification"),
        ("# one\n# café".encode("cp1252"), "line 2 is not UTF-8"),
        (b"#" * (files.MAX_BYTES + 1), "larger than"),
        (b"<a> <b> " + b"1," * files.MAX_TRIPLES + b"1 .", "over 100,000 triples"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_unreadable_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.owl").write_bytes(content)
    with pytest.raises(VidkgError, match=cause):
        read_file(tmp_path / "mine.owl")


def test_an_ontology_with_too_many_cases_is_refused():
    ladder = (f":A{n} rdfs:subClassOf {either(f':B{n}', f':C{n}')} ." for n in range(40))
    rungs = (f":{side}{n} rdfs:subClassOf :A{n + 1} ." for n in range(40) for side in "BC")
    with pytest.raises(VidkgError, match="steps; use fewer unions"):
        checked_program([document(" ".join((*ladder, *rungs)))], None)


def test_nothing_is_fetched(tmp_path, library):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/x"
        importing = written(
            tmp_path, f"{HEADER}<{url}/mine> a owl:Ontology ; owl:imports <{url}> ."
        )
        assert url in library.ontology.add(importing).not_reasoned[0]
        library.ontology.check()
        entity = f'<!DOCTYPE r [<!ENTITY e SYSTEM "{url}">]>{RDF_ROOT}&e;</rdf:RDF>'
        with pytest.raises(VidkgError, match="entity"):
            library.ontology.add(written(tmp_path, entity, "entity.owl"))
        federated = f"CONSTRUCT {{ ?s ?p ?o }} {{ SERVICE <{url}> {{ ?s ?p ?o }} }}"
        with pytest.raises(VidkgError, match="SERVICE is refused"):
            library.ontology.add(written(tmp_path, federated, "rule.rq"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_java
def test_hermit_refuses_a_contradiction_in_axioms_that_are_not_reasoned_over(tmp_path, library):
    path = written(
        tmp_path, HEADER + ":X rdfs:subClassOf vk:Car, [ owl:complementOf vk:Vehicle ] ."
    )
    with pytest.raises(VidkgError, match="HermiT finds that nothing can be a X"):
        library.ontology.add(path)
    assert library.ontology.check(SAMPLES / "depot.owx").hermit == "consistent"


def test_without_java_adding_and_checking_still_work(library, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert len(library.ontology.add(SAMPLES / "depot.ttl").not_reasoned) == 2
    assert "Java is not installed" in library.ontology.check().hermit


SUBJECTS = ["_:a", "_:b", ":X", "vk:Car", "vk:zone"]
VALUES = [*SUBJECTS, "vk:duration", "xsd:int", "owl:Class", "rdfs:Datatype", "1", '"x"', "(_:b)"]
PREDICATES = [
    *("a", "rdf:first", "rdf:rest", "xsd:minInclusive", "vk:zone", "vk:duration"),
    *(f"rdfs:{name}" for name in ("subClassOf", "subPropertyOf", "domain", "range")),
    *(f"owl:{name}" for name in ("equivalentClass", "disjointWith", "inverseOf", "unionOf")),
    *(f"owl:{name}" for name in ("intersectionOf", "oneOf", "onProperty", "someValuesFrom")),
    *(f"owl:{name}" for name in ("hasValue", "onDatatype", "withRestrictions")),
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(*map(st.sampled_from, (SUBJECTS, PREDICATES, VALUES))), max_size=6))
def test_any_triples_are_read_or_refused_but_never_crash(statements):
    try:
        program = checked_program(
            [document("".join(f"{' '.join(s)} . " for s in statements))], None
        )
    except VidkgError as error:
        assert "\n" not in str(error)
    else:
        assert not program.impossible()
