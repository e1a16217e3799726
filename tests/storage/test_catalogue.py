import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.builders import add_video, analysis, write_quiet_video
from vidkg import Library, VidkgError


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_newer_library_is_refused_untouched(street, tmp_path):
    with closing(sqlite3.connect(street.folder.catalogue_file)) as db:
        db.execute("PRAGMA user_version = 2")
    before = contents(street.folder.path)
    video = write_quiet_video(tmp_path / "new.mp4")
    for action in (
        street.videos,
        street.check,
        lambda: street.query("ASK {}"),
        lambda: street.ingest(video),
        lambda: street.rename_camera("gate", "door"),
    ):
        with pytest.raises(VidkgError, match=r"format 2.*upgrade vidkg"):
            action()
    assert contents(street.folder.path) == before


def test_reading_a_missing_library_does_not_create_it(library):
    for action in (library.videos, library.check, lambda: library.query("ASK {}")):
        with pytest.raises(VidkgError, match="no library at"):
            action()
    assert not library.folder.path.exists()


def test_a_library_does_not_take_over_somebody_elses_folders(tmp_path):
    (tmp_path / "work").mkdir()
    with pytest.raises(VidkgError, match="holds 'work'"):
        Library(tmp_path).folder.create()


def test_an_error_in_an_edit_changes_nothing(street):
    with pytest.raises(RuntimeError), street.graph.editing() as catalogue:
        catalogue.remove_video(catalogue.video("street.mp4"))
        raise RuntimeError
    assert [video.name for video in street.videos()] == ["street.mp4"]
    assert street.query("ASK { ?car a vk:Car }")


def test_a_video_is_named_by_path_name_id_or_iri(street):
    (video,) = street.videos()
    iri = street.query("SELECT ?v { ?v a vk:Video }")[0]["v"]
    for name in (video.path, "street.mp4", video.id, video.id[:6], iri):
        assert street.video(name) == video
    with pytest.raises(VidkgError, match=r"did you mean 'street\.mp4'"):
        street.video("stret.mp4")


def test_a_name_that_two_videos_share_is_refused(street):
    twin = add_video(street, analysis(), "twin.mp4", camera="door")
    with street.folder.writing() as catalogue:
        catalogue.db.execute("UPDATE videos SET name = 'street.mp4'")
    with pytest.raises(VidkgError, match=f"2 videos match.*{twin.id}"):
        street.remove("street.mp4")
    assert len(street.videos()) == 2


def test_times_follow_the_clock_change(library):
    video = add_video(library, analysis(), start="2026-03-29 01:59:55", timezone="Europe/Berlin")
    assert video.time_at(10).isoformat() == "2026-03-29T03:00:05+02:00"
    assert (video.time_at(10) - video.started_at).total_seconds() == 10


def test_every_table_is_documented(street_library):
    page = (Path(__file__).parents[2] / "docs" / "library-format.md").read_text()
    with street_library.folder.reading() as catalogue:
        tables = catalogue.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        assert [name for (name,) in tables if f"`{name}`" not in page] == []
