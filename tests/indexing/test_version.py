import grimp

from vidkg.indexing.version import PACKAGE, deriving_files

# They move bytes, check syntax or run models. What they give does not depend on their version.
NEUTRAL = (
    *("errors", "core.times", "media", "memo", "models", "storage", "indexing.version"),
    *("graph.index", "graph.resources", "graph.sparql", "graph.syntax", "graph.writer"),
)


def test_the_version_covers_exactly_the_code_that_derives():
    pipeline = "vidkg.indexing.pipeline"
    imported = grimp.build_graph("vidkg", cache_dir=None).find_upstream_modules(pipeline)
    names = {module.removeprefix("vidkg.") for module in {pipeline, *imported}}
    files = {PACKAGE / f"{n.replace('.', '/')}.py" for n in names if not n.startswith(NEUTRAL)}
    files.add(PACKAGE / "storage" / "entries.py")  # it tells the time
    assert {file for file in files if file.exists()} == set(deriving_files())
