"""The public API is what docs/python.md says."""

import re
import subprocess
import sys
from dataclasses import fields
from inspect import isfunction, signature
from pathlib import Path

import pytest

import vidkg
from vidkg import learning, segmentation
from vidkg.editing.cameras import CameraSetup
from vidkg.editing.corrections import Corrections
from vidkg.editing.ontologies import Ontologies
from vidkg.ingest.options import IngestKeywords, IngestOptions
from vidkg.learning.trainer import Learning

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
QUOTED = set(re.findall(r"`([^`\n]+)`", re.sub(r"(?s)```.*?```", "", PAGE)))


@pytest.mark.parametrize("package", [vidkg, learning, segmentation])
def test_every_exported_name_exists_and_is_documented(package):
    for name in package.__all__:
        assert getattr(package, name).__name__ in QUOTED


@pytest.mark.parametrize(
    "kind", [vidkg.Library, vidkg.Progress, CameraSetup, Corrections, Learning, Ontologies]
)
def test_every_public_member_is_documented_with_its_parameters(kind):
    for name, member in vars(kind).items():
        if name.startswith("_"):
            continue
        if isfunction(member):
            _, *parameters = signature(member).parameters.values()
            names = (re.match(r"\**\w+", str(each))[0] for each in parameters)
            assert f"{name}({', '.join(names)})" in QUOTED
        else:
            assert {name, f"library.{name}"} & QUOTED


def test_the_typed_keywords_of_ingest_are_its_options():
    assert IngestKeywords.__annotations__ == {f.name: f.type for f in fields(IngestOptions)}
    assert set(IngestKeywords.__annotations__) <= QUOTED


def test_a_query_imports_nothing_heavy(street_library):
    script = (
        "import sys, vidkg; assert 'pyoxigraph' not in sys.modules; "
        "vidkg.Library(sys.argv[1]).query('videos'); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, street_library.folder.path]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "rdflib", "av", "cv2"} & set(modules)
