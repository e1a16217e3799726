import os

import pytest

from vidkg.ingest.finding import find_files


def test_a_folder_gives_all_that_may_be_footage(tmp_path):
    names = ["a.MP4", "day/b.dav", "day/c", "notes.TXT", "._a.MP4", "library/layers/x.bin"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    found = find_files([tmp_path, tmp_path / "day" / ".." / "a.MP4"], tmp_path / "library")
    assert list(found.files) == [tmp_path / name for name in names[:3]]
    assert (found.passed_over, found.failed) == ([tmp_path / "notes.TXT"], {})


@pytest.mark.skipif(os.name != "posix", reason="Windows has no named pipes in folders")
def test_what_cannot_be_read_is_named(tmp_path):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    causes = {"empty": "no video files", "pipe": "not a regular file", "gone": "No such file"}
    found = find_files([tmp_path / name for name in causes], tmp_path / "library")
    assert not found.files
    for name, cause in causes.items():
        assert cause in found.failed[tmp_path / name]


def test_a_proxy_is_passed_over_only_beside_its_recording(tmp_path):
    full = "GX010123.MP4", "GL010124.LRV", "DJI_0001_D.MP4"
    for name in (*full, "GL010123.LRV", "DJI_0001_D.LRF", "clips/previews/gate/1-2.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert {path.name for path in find_files([tmp_path], tmp_path / "l").files} == set(full)
