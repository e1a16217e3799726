import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.builders import add_video, analysis, quads, scene, tracklet, write_quiet_video
from vidkg import Library
from vidkg.core.records import Background
from vidkg.editing import removal
from vidkg.graph import iris
from vidkg.media import encode_jpeg

CAR = analysis(tracklet(1, 4, (0.1, 0.5), (0.9, 0.5)))
# Random text, which the store's compression leaves as it is
NAME, NOTE = "qzjxkvwpfmgybhdt7391.mp4", "zvqkxwjhpgfbmy4826ncdrltu"


def files_with(library, *texts):
    files = [file for file in library.folder.path.rglob("*") if file.is_file()]
    return [f for f in files if any(t in str(f) or t.encode() in f.read_bytes() for t in texts)]


def test_what_has_expired_leaves_the_disk(library, vidkg, tmp_path):
    old = add_video(library, CAR, NAME, start="2026-03-13 23:59:50", timezone="Asia/Tokyo")
    (car,) = library.query("SELECT ?car { ?car a vk:Car }")
    library.corrections.note(car["car"], NOTE)
    fresh = Library(tmp_path / "fresh")
    for each in (library, fresh):
        add_video(each, CAR, "over-midnight", start="2026-03-13 23:59:55", timezone="Asia/Tokyo")
        add_video(each, CAR, "undated")
    traces = NAME[:20], NOTE, old.id
    assert any("generations" in str(file) for file in files_with(library, *traces[:2]))
    with library.index.graph():
        assert NAME in vidkg("remove", "--before", "2026-03-14").out
    assert files_with(library, *traces) == []
    assert quads(library) == quads(fresh)


def test_an_age_counts_back_from_now_and_the_cameras_clock_stays(library):
    for days in (29, 31):
        add_video(library, CAR, f"{days}", f"{days}", datetime.now(UTC) - timedelta(days))
    assert library.remove(before="30d", camera="29") == []
    assert [video.name for video in library.remove(before="30d")] == ["31"]
    assert [camera.name for camera in library.cameras()] == ["29", "31"]


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("6M", "6min or 6months"),
        ("6 m", "minutes or months"),
        ("1y6m", "6months"),
        ("2199-01-01", "future"),
    ],
)
def test_a_cut_off_that_is_likely_a_slip_removes_nothing(library, vidkg, before, cause):
    add_video(library, CAR, start=datetime.now(UTC) - timedelta(1))
    outcome = vidkg("remove", "--before", before)
    assert (outcome.status, cause in outcome.err, len(library.videos())) == (1, True, 1)


def test_a_dry_run_names_the_cut_off_and_what_would_go(library, vidkg):
    for days in (170, 190):
        add_video(library, CAR, f"{days}", start=datetime.now(UTC) - timedelta(days))
    library.corrections.note(iris.video(library.video("190").id).value, "rain")
    cut_off, video = vidkg("remove", "--before", "6 months", "--dry-run").out.splitlines()
    assert (datetime.now(UTC) - datetime.fromisoformat(cut_off[15:])).days in range(181, 185)
    assert video.startswith("Would remove 190") and "1 note" in video
    assert len(library.videos()) == 2


def test_removing_by_name_takes_notes_and_the_picture_under_a_line(library):
    add_video(library, CAR, NAME, start="2026-03-13 08:00")
    library.camera().add_line("gate", (0.5, 0), (0.5, 1))
    library.corrections.note(library.query("SELECT ?car { ?car a vk:Car }")[0]["car"], NOTE)
    darker = Background(0, 10, encode_jpeg(scene() // 2))
    add_video(library, replace(CAR, backgrounds=(darker,)), "later", start="2026-03-14 08:00")
    (old,) = library.remove(NAME)
    assert files_with(library, NAME[:20], NOTE, old.id) == []
    assert CAR.backgrounds[0].jpeg[700:900] not in library.folder.catalogue_file.read_bytes()
    assert sum(row.count for row in library.count(line="gate")) == 1


@pytest.mark.parametrize("finish", [Library.check, lambda each: each.remove(before="2000-01-01")])
def test_what_an_interrupted_removal_left_goes_later(library, monkeypatch, finish):
    old, _ = add_video(library, CAR, NAME), add_video(library, analysis(view=1), "other")
    (library.folder.features_dir / f"{old.id}.sqlite").write_text(NOTE)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(removal, "delete_files_of", interrupt)
        library.remove(NAME)
    assert not library.query("ASK { ?car a vk:Car }")
    finish(library)
    assert files_with(library, NAME[:20], NOTE, old.id) == []


def test_removed_footage_comes_back_only_by_name(library, vidkg, tmp_path):
    folder = tmp_path / "gate"
    gone, _ = (write_quiet_video(folder / f"{view}.mp4", view=view) for view in range(2))
    library.ingest(folder)
    library.remove(gone)
    shutil.copy(gone, folder / "copy.mp4")
    for _ in range(2):
        assert "Left out 2 files that had been removed" in vidkg("ingest", folder).out
    assert [file.path.name for file in library.plan(folder)] == ["1.mp4"]
    assert [video.name for video in library.videos()] == ["1.mp4"]
    assert [video.name for video in library.ingest(gone).indexed] == ["0.mp4"]
    assert len(library.ingest(folder).unchanged) == 3
