"""Where the ontology and the named queries are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds copies under vidkg/data. A checkout has no such folder, so an editable install
# reads the live files beside the package.
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data" / "ontology").is_dir() else _PACKAGE.parent

ONTOLOGY_FILE = _ROOT / "ontology" / "vidkg.ttl"
SHAPES_FILE = _ROOT / "ontology" / "shapes.ttl"
QUERIES_DIR = _ROOT / "queries"


def named_queries() -> dict[str, Path]:
    return {path.stem: path for path in sorted(QUERIES_DIR.glob("*.rq"))}


def query_description(path: Path) -> str:
    """A named query's first line, which is a comment."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("#").strip()
