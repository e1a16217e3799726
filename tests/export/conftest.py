import shutil

import pytest

from tests.export.towns import build_town
from vidkg import Library


@pytest.fixture(scope="session")
def town_library(tmp_path_factory):
    """Read it only."""
    return build_town(Library(tmp_path_factory.mktemp("town") / "library"))


@pytest.fixture
def town(library, town_library):
    """`library`, holding a copy of `town_library`."""
    shutil.copytree(town_library.folder.path, library.folder.path)
    return library
