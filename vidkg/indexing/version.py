"""The version of whatever is derived."""

import hashlib
from functools import cache
from pathlib import Path

import pyoxigraph

from vidkg.graph import ontology

PACKAGE = Path(__file__).parents[1]

# A change in any of these rebuilds every index, so a test keeps the lists to what derives triples.
_WHOLE_PACKAGES = ("indexing", "events", "attributes")
_MODULES = {
    "graph": "draft facts iris labels ontology parts terms vectors",
    "tracking": "assignment continuity parked pruning stitching",
    "vision": "registration views",
    "reasoning": """documents expressions inference marks model owl program reasoner rules
        terminology values""",
    "storage": "entries",
    "core": "arrays boxes places records track_table",
}
_ONLY_ORGANISING = ("__init__.py", "check.py", "live.py", "version.py")


def deriving_files() -> list[Path]:
    whole = (file for name in _WHOLE_PACKAGES for file in (PACKAGE / name).rglob("*.py"))
    single = (PACKAGE / at / f"{name}.py" for at in _MODULES for name in _MODULES[at].split())
    return sorted(file for file in (*whole, *single) if file.name not in _ONLY_ORGANISING)


@cache
def code_version() -> str:
    """Changes with the code that derives the graph, so that nobody has to remember to raise it."""
    store_format = pyoxigraph.__version__.split(".")[:2]
    digest = hashlib.sha256(f"{store_format} {ontology.digest()}".encode())
    for file in deriving_files():
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
