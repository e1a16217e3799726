"""The version of whatever is derived."""

import hashlib
from functools import cache
from pathlib import Path

import pyoxigraph

from vidkg.graph import ontology

_DERIVING_PACKAGES = ("derivation", "events", "graph", "perception", "reasoning", "recognition")


@cache
def code_version() -> str:
    """Changes with the code that derives the graph, so that nobody has to remember to raise it."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"{pyoxigraph.__version__} {ontology.digest()}".encode())
    for name in _DERIVING_PACKAGES:
        for file in sorted((package / name).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
