import os
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from tests.builders import add_video, analysis, write_quiet_video
from vidkg import Library, VidkgError
from vidkg.storage.catalogue import FORMAT
from vidkg.storage.files import file_url


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_newer_library_is_refused_untouched(street, tmp_path):
    with closing(sqlite3.connect(street.folder.catalogue_file)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = contents(street.folder.path)
    video = write_quiet_video(tmp_path / "new.mp4")
    for action in (
        street.videos,
        street.check,
        lambda: street.query("ASK {}"),
        lambda: street.ingest(video),
        lambda: street.rename_camera("gate", "door"),
    ):
        with pytest.raises(VidkgError, match=rf"format {FORMAT + 1}.*upgrade vidkg"):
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
    with pytest.raises(RuntimeError), street.index.editing() as catalogue:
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


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")
def test_a_library_is_private_even_among_other_things(library, tmp_path):
    (shared := tmp_path / "shared").mkdir(0o755)
    (shared / "readme.txt").touch()
    for each in library, Library(shared):
        add_video(each, analysis())
        each.index.discard()
        each.folder.index_dir.rmdir()
        each.query("ASK {}")
        exposed = [path.name for path in each.folder.path.iterdir() if path.stat().st_mode & 0o077]
        assert set(exposed) <= {"readme.txt"}
    assert [path.stat().st_mode & 0o777 for path in (library.folder.path, shared)] == [0o700, 0o755]


def test_a_windows_network_path_has_no_host_for_sqlite_to_refuse(tmp_path):
    assert file_url(PureWindowsPath(r"\\nas\share\a b.sqlar")) == "file:////nas/share/a%20b.sqlar"
    assert file_url(PureWindowsPath(r"D:\a.sqlar")) == "file:///D:/a.sqlar"
    with closing(sqlite3.connect(f"file:///{tmp_path.as_posix()}/a.sqlar", uri=True)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (0,)
