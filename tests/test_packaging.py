import ast
import re
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
NEVER_IMPORTED = {"scikit-video", "timm"}  # pyproject.toml says what they are for


def files_in(folder, under):
    found = (path for path in (ROOT / folder).rglob("*") if path.is_file())
    kept = (path for path in found if "__pycache__" not in path.parts)
    return {f"{under}{path.relative_to(ROOT).as_posix()}" for path in kept}


def test_a_wheel_built_from_the_sdist_holds_the_package_and_its_data(tmp_path):
    (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    (wheel,) = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    data = files_in("ontology", "vidkg/data/") | files_in("queries", "vidkg/data/")
    assert packed == files_in("vidkg", "") | data
    assert {"vidkg/py.typed", "vidkg/web/static/index.html"} <= packed


def test_the_dependencies_are_what_the_package_imports():
    modules = set()
    for file in (ROOT / "vidkg").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    outside = {name.partition(".")[0] for name in modules} - {"vidkg", *sys.stdlib_module_names}
    owners = packages_distributions()
    imported = {owners[name][0].lower().replace("_", "-") for name in outside}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["cluster"]]
    assert {re.match(r"[\w-]+", each)[0] for each in required} == imported | NEVER_IMPORTED
