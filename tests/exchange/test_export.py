import io

import numpy as np
import pytest
from rdflib import RDF, Dataset, Graph, URIRef

from tests.builders import add_video, analysis, tracklet
from vidkg import VidkgError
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


def test_one_video_leaves_nothing_dangling(library):
    parked, passing = tracklet(0, 9.9), tracklet(1, 2, (0.8, 0.8), concept="Bus")
    for number, file in enumerate([analysis(parked, passing), analysis(parked), analysis(parked)]):
        add_video(library, file, f"{number}.mp4", start=f"2026-03-14 08:00:{number}0")
    for name, buses in (("0.mp4", 1), ("1.mp4", 0)):
        library.export(output := io.BytesIO(), video=name)
        graph = Graph().parse(data=output.getvalue(), format="turtle")
        mentioned = {node for node in graph.all_nodes() if "/vidkg/id/" in node}
        undescribed = mentioned - set(graph.subjects(RDF.type))
        assert all("/slot/" in node or "#t=" in node for node in undescribed)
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
    np.testing.assert_allclose(people[0, 1:6], [3, 960, 540, 128, 72], atol=0.5)
    assert people[0, 7:].tolist() == [-1, -1, -1]
    assert set(rows("vk:Vehicle")[:, 1]) == {1, 2}
    assert (np.diff(rows()[:, 0]) >= 0).all()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.txt", {}, "does not name a format"),
        ("out.txt", {"format": "mot"}, "name it with --video"),
        ("out.txt", {"format": "mot", "video": "street.mp4", "classes": ["Persn"]}, "mean Person"),
        ("out.ttl", {"classes": ["Car"]}, "mot only"),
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
