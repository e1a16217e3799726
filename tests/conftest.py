import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.fixtures"]


@pytest.fixture(scope="session")
def shared():
    """The folder of evaluation footage beside the checkout."""
    data = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not data.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{data} is missing")
    return data
