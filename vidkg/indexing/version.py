"""The version of whatever is derived."""

import ast
import hashlib
from functools import cache
from pathlib import Path

import pyoxigraph

from vidkg.facts.store import State
from vidkg.graph import ontology
from vidkg.graph.resources import ONTOLOGY_FILE

PACKAGE = Path(__file__).parents[1]
_STORE_FORMAT = ".".join(pyoxigraph.__version__.split(".")[:2])

# A change in any of these rebuilds every index, so a test keeps the lists to what derives facts.
_WHOLE_PACKAGES = ("indexing", "events", "attributes")
_MODULES = {
    "facts": "rows store triples writer",
    "graph": "iris ontology terms",
    "tracking": """assembly assignment class_evidence classes continuity fitted identity moments
        parked scoring smoothing stitching""",
    "vision": "ground registration texture",
    "reasoning": """documents expressions inference marks model owl program reasoner rules
        terminology values""",
    "storage": "entries",
    "core": "arrays boxes places records times track_table",
}
_ONLY_ORGANISING = ("__init__.py", "index.py", "version.py")


def deriving_files() -> list[Path]:
    whole = (file for name in _WHOLE_PACKAGES for file in (PACKAGE / name).rglob("*.py"))
    single = (PACKAGE / at / f"{name}.py" for at in _MODULES for name in _MODULES[at].split())
    return sorted(file for file in (*whole, *single) if file.name not in _ONLY_ORGANISING)


def _fitted_files() -> list[Path]:
    return sorted((PACKAGE / "tracking").glob("*.json"))


def code_version(known: State) -> str:
    """Changes with the code that derives the facts, and not with its comments or layout."""
    return known.version if known.source == source_digest() else _meaning_digest()


@cache
def source_digest() -> str:
    files = (file.read_bytes() for file in (ONTOLOGY_FILE, *deriving_files(), *_fitted_files()))
    return hashlib.sha256(b"".join([_STORE_FORMAT.encode(), *files])).hexdigest()[:16]


@cache
def _meaning_digest() -> str:
    texts = (without_comments(file.read_bytes()) for file in deriving_files())
    weights = (file.read_text() for file in _fitted_files())
    meaning = "".join([_STORE_FORMAT, ontology.digest(), *texts, *weights])
    return hashlib.sha256(meaning.encode()).hexdigest()[:16]


def without_comments(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        documentable = ast.Module, ast.ClassDef, ast.FunctionDef
        if isinstance(node, documentable) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)
