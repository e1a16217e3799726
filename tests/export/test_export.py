import io
from codecs import BOM_UTF8
from xml.etree import ElementTree

import numpy as np
import pytest
from pyoxigraph import QueryResultsFormat, RdfFormat, Store, parse
from rdflib import RDF, Dataset, Graph, URIRef

from tests.builders import add_video, analysis, tracklet, write_quiet_video
from tests.export.towns import LONG_STOP, the
from vidkg import VidkgError
from vidkg.core.times import Gap
from vidkg.export import rdf
from vidkg.graph.terms import VK
from vidkg.media.frames import DAMAGED

SYNTAXES = {
    "ttl": "turtle",
    "nt": "nt",
    "nq": "nquads",
    "trig": "trig",
    "jsonld": "json-ld",
    "rdf": "xml",
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("extension", SYNTAXES)
def test_another_reader_gets_every_triple(street_library, tmp_path, extension):
    file = tmp_path / "new folder" / f"out.{extension.upper()}"
    street_library.export(file)
    dataset = Dataset(default_union=True)
    dataset.parse(file, format=SYNTAXES[extension])
    assert [{"n": len(dataset)}] == street_library.query("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")
    assert len(list(dataset.subjects(RDF.type, URIRef(VK.Vehicle.value)))) == 2
    assert (len(list(dataset.graphs())) > 2) == (extension in ("nq", "trig", "jsonld"))


def dangling(graph):
    mentioned = {node for node in graph.all_nodes() if "/vidkg/id/" in node}
    undescribed = mentioned - set(graph.subjects())
    return {node for node in undescribed if "/slot/" not in node and "#t=" not in node}


@pytest.mark.parametrize("max_rows", [0, rdf.MAX_ROWS_IN_MEMORY])
def test_the_export_is_the_graph_with_all_that_was_inferred(town, tmp_path, monkeypatch, max_rows):
    monkeypatch.setattr(rdf, "MAX_ROWS_IN_MEMORY", max_rows)
    monkeypatch.setattr(rdf, "PIECE_TRIPLES", 7)
    (tmp_path / "depot.ttl").write_text(LONG_STOP)
    town.ontology.add(tmp_path / "depot.ttl")
    town.corrections.note(the(town, "Car"), 'ends a line .\n"quoted" \u2028 \x0b <a> .')
    town.export(output := io.BytesIO(), "nq")
    read = Store()
    read.extend(quads := list(parse(output.getvalue(), RdfFormat.N_QUADS)))
    with town.index.graph() as store:
        assert set(read) == set(store)
        assert len(quads) == len(store)


@pytest.mark.parametrize(
    ("choice", "classes"),
    [
        ({"camera": "GATE"}, {"Truck", "Person", "Car", "Bus"}),
        ({"since": "2026-03-15"}, set()),
        # The person has gone by then, but took part in the truck's drop-off.
        (
            {"since": "2026-03-14 08:59:49", "until": "2026-03-14 09:00:03"},
            {"Truck", "Car", "Person"},
        ),
        ({"since": "2026-03-14 09:00:04", "camera": "gate"}, {"Truck", "Bus"}),
    ],
)
def test_a_camera_or_a_time_range_leaves_nothing_dangling(town_library, choice, classes):
    town_library.export(output := io.BytesIO(), "nt", **choice)
    graph = Graph().parse(data=output.getvalue(), format="nt")
    assert len(graph) == output.getvalue().count(b"\n")
    assert not dangling(graph)
    found = graph.objects(None, URIRef(VK["class"].value))
    assert {each.fragment for each in found} == classes


def test_one_video_leaves_nothing_dangling(library):
    parked, passing = tracklet(0, 9.9), tracklet(1, 2, (0.8, 0.8), concept="Bus")
    for number, file in enumerate([analysis(parked, passing), analysis(parked), analysis(parked)]):
        add_video(library, file, f"{number}.mp4", start=f"2026-03-14 08:00:{number}0")
    for name, buses in (("0.mp4", 1), ("1.mp4", 0)):
        library.export(output := io.BytesIO(), video=name)
        graph = Graph().parse(data=output.getvalue(), format="turtle")
        assert not dangling(graph)
        counts = [
            len([*graph.subjects(RDF.type, URIRef(VK[each].value))])
            for each in ("Car", "Bus", "Appearance")
        ]
        assert counts == [1, buses, 1]


def test_mot_rows_cover_every_frame_in_source_pixels(street_library):
    def rows(*classes):
        street_library.export(output := io.BytesIO(), "mot", classes=classes)
        return np.loadtxt(io.BytesIO(output.getvalue()), delimiter=",")

    people = rows("person")
    assert people[:, 0].tolist() == list(range(31, 72))
    np.testing.assert_allclose(people[0, 1:6], [1, 961, 541, 128, 72], atol=0.5)
    assert people[0, 7:].tolist() == [-1, -1, -1]
    assert set(rows("vk:Vehicle")[:, 1]) == {1, 2}
    assert (np.diff(rows()[:, 0]) >= 0).all()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.txt", {}, "does not name a format"),
        ("out.txt", {"format": "mot"}, "name it with --video"),
        ("out.txt", {"format": "mot", "video": "street.mp4", "classes": ["Persn"]}, "mean Person"),
        ("out.ttl", {"classes": ["Car"]}, "does not narrow RDF"),
        ("library/catalogue.sqlite", {"format": "ttl"}, "part of the library"),
    ],
)
def test_a_refused_export_leaves_the_file_alone(street, tmp_path, name, options, cause):
    add_video(street, analysis(), "second.mp4")
    file = tmp_path / name
    file.touch()
    before = file.read_bytes()
    with pytest.raises(VidkgError, match=cause):
        street.export(file, **options)
    assert file.read_bytes() == before


def test_mot_frames_keep_their_numbers_after_damage(library):
    times_s = np.delete(np.arange(100) / 10, range(20, 35))
    lost = (Gap(2.0, 3.5, DAMAGED),)
    add_video(
        library, analysis(tracklet(5, 6, end_xy=(0.8, 0.5)), frame_times_s=times_s, gaps=lost)
    )
    library.export(output := io.BytesIO(), "mot")
    assert np.loadtxt(io.BytesIO(output.getvalue()), delimiter=",")[:, 0].tolist() == [
        *range(51, 62)
    ]


def test_xml_is_readable_whatever_users_type(library, tmp_path):
    add_video(library, analysis(tracklet(1, 3)), "a\x01.mp4")
    library.corrections.note(the(library, "Car"), "one\vtwo\x00\uffff")
    (tmp_path / "odd.ttl").write_text(LONG_STOP + r':Delivery <urn:says> "a\u000Bb"@en .')
    library.ontology.add(tmp_path / "odd.ttl")
    library.export(tmp_path / "all.rdf")
    with library.results("SELECT ?text { ?s ?p ?text FILTER isLiteral(?text) }") as rows:
        answer = rows.serialize(format=QueryResultsFormat.XML)
    for document in (tmp_path / "all.rdf").read_bytes(), answer:
        texts = set(ElementTree.fromstring(document).itertext())
        assert {r"a\x01.mp4", "one\ntwo" + r"\x00\uffff", "a\nb"} <= texts


def test_a_csv_file_tells_excel_that_it_is_utf8_where_that_matters(town, tmp_path):
    for camera, is_marked in ("@yard 一", True), ("gate", False):
        town.export(tmp_path / "objects.csv", camera=camera)
        assert (tmp_path / "objects.csv").read_bytes().startswith(BOM_UTF8) == is_marked


def test_links_to_a_served_file_follow_its_own_timing(library, tmp_path):
    (video,) = library.ingest(write_quiet_video(tmp_path / "a.mp4", 2.0), fps=5).indexed
    library.export(output := io.BytesIO(), "nt", media_base="https://x.test/")
    assert video.duration_s == 4.0
    assert b"<https://x.test/a.mp4#t=0.000,2.000>" in output.getvalue()
