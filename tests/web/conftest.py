import os
import shutil

import cv2
import httpx2
import pytest

from tests.builders import FPS
from tests.web.footage import MARKUP, SIZE, add_footage, pictures
from tests.web.serving import CHROMIUM, chromium, serving
from vidkg import Library
from vidkg.core.times import Gap
from vidkg.media import VideoWriter


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """The same pictures in a file that browsers play, and in one that they do not."""
    folder = tmp_path_factory.mktemp("footage")
    old = cv2.VideoWriter(str(folder / "old.avi"), cv2.VideoWriter_fourcc(*"FMP4"), FPS, SIZE)
    with VideoWriter(folder / "new.mp4", SIZE) as new:
        for frame, picture in enumerate(pictures()):
            new.write(picture, frame / FPS)
            old.write(picture)
    old.release()
    return folder


@pytest.fixture(scope="session")
def site_library(tmp_path_factory, footage):
    """Read it only. Camera "gate" has new.mp4, and one with markup for a name has old.avi."""
    library = Library(tmp_path_factory.mktemp("site") / "library")
    library.folder.create()
    add_footage(library, footage / "new.mp4", "new.mp4", "gate", "2026-03-14 08:30")
    gaps = (Gap(9.2, 9.8, "damaged"),)
    add_footage(
        library, footage / "old.avi", f"={MARKUP}.avi", MARKUP, "2026-03-15 17:00", gaps=gaps
    )
    return library


@pytest.fixture(scope="session")
def site(site_library):
    """The address of a server on `site_library`."""
    with serving(site_library) as url:
        yield url


@pytest.fixture
def own_site(library, site_library):
    """The address of a server on `library`, which is a copy that may be changed."""
    shutil.copytree(site_library.folder.path, library.folder.path)
    with serving(library) as url:
        yield url


@pytest.fixture(scope="session")
def http():
    with httpx2.Client(timeout=300, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with chromium() as browser:
        yield browser
