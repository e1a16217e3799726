import pytest

from tests.media.variants import real_pictures


@pytest.fixture(scope="session")
def pictures(shared):
    return real_pictures(shared)
