import pyshacl
import rdflib

from vidkg.graph.resources import SHAPES_FILE
from vidkg.graph.terms import PREFIXES

VK = rdflib.Namespace(PREFIXES["vk"])


def exported(library, tmp_path):
    library.export(tmp_path / "all.nt")
    return rdflib.Graph().parse(tmp_path / "all.nt")


def violations(graph):
    _, report, _ = pyshacl.validate(graph, shacl_graph=rdflib.Graph().parse(SHAPES_FILE))
    return set(report.objects(None, rdflib.SH.resultMessage))


def undeclared(graph):
    used = {term for triple in graph for term in triple if term.startswith(VK)}
    return used - set(graph.subjects(rdflib.RDF.type))


def test_a_real_clips_graph_conforms(demo_library, tmp_path):
    graph = exported(demo_library, tmp_path)
    assert (None, rdflib.RDF.type, VK.Object) in graph
    assert not violations(graph)
    assert not undeclared(graph)


def test_the_shapes_notice_what_is_missing(street_library, tmp_path):
    graph = exported(street_library, tmp_path)
    assert not violations(graph)
    graph.remove((graph.value(None, rdflib.RDF.type, VK.Bus), VK.slot, None))
    (message,) = violations(graph)
    assert "slot" in message
