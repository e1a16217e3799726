"""Libraries and the command line, for any test."""

import shutil
from typing import NamedTuple

import pytest

from tests.builders import add_video, analysis, tracklet
from vidkg import Library
from vidkg.cli import run
from vidkg.core.times import Gap


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def library(tmp_path):
    """One that does not exist yet."""
    return Library(tmp_path / "library")


@pytest.fixture
def vidkg(library, capsys, monkeypatch):
    """Runs a command line on `library`."""
    monkeypatch.setenv("VIDKG_LIBRARY", str(library.folder.path))

    def command(*arguments):
        capsys.readouterr()
        return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def street_library(tmp_path_factory):
    """Read it only. One video with a car going right, a bus going up, a person and a gap."""
    library = Library(tmp_path_factory.mktemp("street") / "library")
    street = analysis(
        tracklet(1, 4, (0.1, 0.5), (0.9, 0.5), "Car", look=0),
        tracklet(2, 6, (0.5, 0.9), (0.5, 0.2), "Bus", look=1),
        tracklet(3, 7, (0.8, 0.8), concept="Person", look=2),
        gaps=(Gap(8.0, 9.0, "damaged"),),
    )
    add_video(library, street, "street.mp4", start="2026-03-14 08:30:58", timezone="Asia/Shanghai")
    return library


@pytest.fixture
def street(library, street_library):
    """`library`, holding a copy of `street_library`."""
    shutil.copytree(street_library.folder.path, library.folder.path)
    return library


@pytest.fixture(scope="session")
def demo_library(tmp_path_factory):
    """Read it only. The sample clip, really ingested, once a session."""
    from vidkg.cli.demo import CAMERA
    from vidkg.media.sample import sample_clip

    library = Library(tmp_path_factory.mktemp("demo") / "library")
    report = library.ingest(sample_clip(), camera=CAMERA, start="2026-03-14 08:30:55+01:00")
    assert not report.failed
    return library
