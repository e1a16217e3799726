import io

import numpy as np
import pytest
from pyoxigraph import RdfFormat, Store, parse
from rdflib import RDF, Dataset, Graph, URIRef

from tests.builders import add_video, analysis, tracklet
from tests.exchange.towns import LONG_STOP, the
from vidkg import VidkgError
from vidkg.exchange import contents
from vidkg.graph.terms import VK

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


@pytest.mark.parametrize("max_parts_bytes", [0, contents.MAX_PARTS_BYTES])
def test_the_export_is_the_graph_with_all_that_was_inferred(
    town, tmp_path, monkeypatch, max_parts_bytes
):
    monkeypatch.setattr(contents, "MAX_PARTS_BYTES", max_parts_bytes)
    monkeypatch.setattr(contents, "PIECE_TRIPLES", 7)
    (tmp_path / "depot.ttl").write_text(LONG_STOP)
    town.ontology.add(tmp_path / "depot.ttl")
    town.corrections.note(the(town, "Car"), 'ends a line .\n"quoted" \u2028 \x0b <a> .')
    town.export(output := io.BytesIO(), "nq")
    read = Store()
    read.extend(quads := list(parse(output.getvalue(), RdfFormat.N_QUADS)))
    with town.graph.reading() as store:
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
    np.testing.assert_allclose(people[0, 1:6], [1, 960, 540, 128, 72], atol=0.5)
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
