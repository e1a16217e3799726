import shutil

import grimp
import pytest

from vidkg.indexing import index, version
from vidkg.indexing.version import PACKAGE, deriving_files

# They move bytes, check syntax or run models. What they give does not depend on their version.
NEUTRAL = (
    *("errors", "media", "models", "processes", "storage", "indexing.version"),
    *("graph.generations", "graph.resources", "graph.sparql", "graph.syntax"),
)
COUNT = "SELECT (COUNT(*) AS ?n) { ?v a vk:Video }"


def test_the_version_covers_exactly_the_code_that_derives():
    roots = {"vidkg.indexing.update", "vidkg.indexing.graph_update"}
    imports = grimp.build_graph("vidkg", cache_dir=None)
    imported = roots.union(*map(imports.find_upstream_modules, roots))
    names = {module.removeprefix("vidkg.") for module in imported}
    files = {PACKAGE / f"{n.replace('.', '/')}.py" for n in names if not n.startswith(NEUTRAL)}
    files.add(PACKAGE / "storage" / "entries.py")  # it tells the time
    assert {file for file in files if file.exists()} == set(deriving_files())


@pytest.mark.parametrize(
    ("old", "new", "rebuilds"),
    [
        ("\nimport numpy", "\n# A comment.\n\nimport numpy", False),
        ('"""', '"""Another docstring. ', False),
        ("min_s: float = ", "min_s: float = 1 + ", True),
    ],
)
def test_only_a_change_of_meaning_rebuilds_the_index(
    street, tmp_path, monkeypatch, old, new, rebuilds
):
    def epoch():
        for digest in (version.source_digest, version._meaning_digest):
            digest.cache_clear()
        assert street.query(COUNT) == [{"n": 1}]
        with street.index.facts() as facts:
            assert facts.state.source == index.source_digest()
            return facts.state.epoch, facts.state.generation

    before, copy = epoch(), shutil.copytree(PACKAGE, tmp_path / "vidkg")
    text = (file := copy / "events" / "stops.py").read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))
    with monkeypatch.context() as edited:
        edited.setattr(version, "PACKAGE", copy)
        after = epoch()
    epoch()
    assert (after != before) == rebuilds
