import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.builders import add_video, analysis, quads, tracklet
from tests.export.towns import LONG_STOP, the
from vidkg import Library, VidkgError
from vidkg.ingest.cameras import note_source
from vidkg.storage import learned
from vidkg.storage.catalogue import FileState

PARKED = analysis(tracklet(0, 9.9))
LINE = (0.5, 0.05), (0.5, 0.95)


@pytest.fixture
def other(tmp_path):
    return Library(tmp_path / "other")


def tables(library):
    """Without what is random or numbered."""
    with library.folder.reading() as catalogue:
        names = catalogue.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            name: sorted(
                repr(
                    {k: v for k, v in dict(row).items() if k not in ("revision", "camera_id", "id")}
                )
                for row in catalogue.db.execute(f"SELECT * FROM {name}")
            )
            for (name,) in names.fetchall()
            if name not in ("library", "changes", "tombstones")  # each library's own
        }


def test_every_table_arrives_whole(town, other, tmp_path, monkeypatch):
    """A new table makes this fail until `town` has a row in it and `merge` a rule for it."""
    (tmp_path / "depot.ttl").write_text(LONG_STOP)
    town.ontology.add(tmp_path / "depot.ttl")
    town.corrections.relabel(the(town, "Car"), "Van")
    town.rename_camera("lane", "back lane")
    with town.index.editing() as catalogue:
        video = catalogue.video("1.mp4")
        catalogue.put_file(video.path, FileState(1, 2), video.id)
        note_source(catalogue, video)
        catalogue.put_failure(Path("/footage/bad.mp4"), "it is empty")
        catalogue.db.execute("INSERT INTO thresholds VALUES (?, 'unused', 3)", [video.camera.id])
        model = learned.LearnedModel(
            "fall", "event", "stamp", {"fall": "Fall"}, {}, datetime.now(UTC)
        )
        learned.put_model(catalogue.db, model, b"arrays")
        learned.put_findings(catalogue.db, video.id, model, learned.Findings("inputs", []))
        catalogue.mark_stale()
    monkeypatch.setattr(Library, "_apply_learned", lambda _: None)  # the model is made up
    before = tables(town)
    assert all(before.values())

    report = other.merge(town)
    assert (len(report.videos), report.corrections, report.conflicts) == (4, 1, [])
    assert tables(other) == before == tables(town)
    assert quads(other) == quads(town)
    again = other.merge(town.folder.path)
    assert (again.videos, again.already_here, again.corrections, again.conflicts) == ([], 4, 0, [])
    assert tables(other) == before


def test_two_halves_give_the_graph_of_one_library(library, other, tmp_path, vidkg):
    together, crossing = (
        Library(tmp_path / "together"),
        tracklet(1, 5, (0.1, 0.8), (0.9, 0.8), "Bus"),
    )
    later = analysis(tracklet(0, 9.9), crossing)
    add_video(other, analysis(view=2), "pier.mp4", "pier")  # so that the cameras' ids differ
    add_video(other, later, "2.mp4", start="2026-03-14 08:00:10")
    add_video(library, PARKED, "1.mp4", start="2026-03-14 08:00:00")
    add_video(together, PARKED, "1.mp4", start="2026-03-14 08:00:00")
    add_video(together, later, "2.mp4", start="2026-03-14 08:00:10")
    add_video(together, analysis(view=2), "pier.mp4", "pier")
    for each in (library, together):
        each.camera("gate").add_line("mid", *LINE)
    assert "Merged 2 videos" in vidkg("merge", other.folder.path).out
    assert quads(library) == quads(together)
    assert the(library, "Car") and the(library, "LineCrossing")


def test_corrections_to_a_video_that_both_hold_add_up(library, other):
    for each in (library, other):
        add_video(each, analysis(tracklet(1, 5), tracklet(1, 5, (0.8, 0.8), concept="Bus", look=1)))
    library.corrections.relabel(the(library, "Car"), "Van")
    other.corrections.reject(the(other, "Bus"))
    report = library.merge(other)
    assert (report.videos, report.corrections) == ([], 1)
    assert [row["class"][-3:] for row in library.query("objects-by-class")] == ["Van"]


def test_disagreements_keep_this_librarys_version_and_are_told(library, other, vidkg):
    add_video(library, PARKED, "both.mp4", start="2026-03-14 08:00", timezone="Europe/Berlin")
    add_video(other, PARKED, "both.mp4", "porch", start="2026-03-14 09:00")
    add_video(other, PARKED, "new.mp4", start="2026-03-14 12:00", timezone="Asia/Shanghai")
    library.camera("gate").add_line("mid", *LINE)
    other.camera("gate").add_zone("MID", [(0.1, 0.1), (0.9, 0.1), (0.5, 0.9)])
    warnings = vidkg("merge", other.folder.path).err
    for what in ("time zone", "line 'mid'", "camera of both.mp4", "time of both.mp4"):
        assert what in warnings
    assert [camera.name for camera in library.cameras()] == ["gate"]
    assert library.video("new.mp4").started_at == other.video("new.mp4").started_at
    assert not library.query("ASK { ?zone a vk:Zone }")


def test_a_lost_analysis_is_restored_from_the_other(library, other):
    for each in (library, other):
        video = add_video(each, PARKED)
    library.folder.layer_file(video.layers["analysis"]).unlink()
    assert library.check().lost
    library.merge(other)
    assert quads(library) == quads(other)


def test_a_refused_merge_changes_nothing(street, other, tmp_path):
    def refused(source, cause):
        with pytest.raises(VidkgError, match=cause):
            street.merge(source)
        assert (tables(street), quads(street)) == before

    video = add_video(other, PARKED)
    for each, parent in ((street, "Car"), (other, "Person")):
        file = tmp_path / f"{parent}.ttl"
        file.write_text(LONG_STOP + f":Odd a owl:Class ; owl:equivalentClass vk:{parent} .")
        each.ontology.add(file)
    before = tables(street), quads(street)
    refused(tmp_path / "nowhere", "no library at")
    refused(street.folder.path / ".", "into itself")
    refused(other, "cannot be joined")
    with closing(sqlite3.connect(other.folder.catalogue_file)) as db:
        db.execute("CREATE TABLE sightings (id)")
    refused(other, "the table 'sightings'")
    street.check()
    other.folder.layer_file(video.layers["analysis"]).write_bytes(b"rot")
    refused(other, "is damaged")


def test_a_given_zone_replaces_an_assumed_one(library, tmp_path):
    other = Library(tmp_path / "other")
    add_video(other, analysis(), "b.mp4", timezone="Asia/Tokyo")
    video = add_video(library, analysis(), start="2026-03-14 08:30")
    with library.index.editing() as catalogue:
        catalogue.save_camera(replace(video.camera, timezone_assumed=True))
    library.merge(other)
    assert library.video("a.mp4").started_at.isoformat() == "2026-03-14T08:30:00+09:00"


@pytest.mark.parametrize("view", [1, None])
def test_unrelated_cameras_of_one_name_stay_apart(library, other, view):
    for each, name, scene in (library, "ours", 0), (other, "theirs", view):
        add_video(each, analysis(tracklet(1, 5, (0.1, 0.5), (0.9, 0.5)), view=scene), name)
    library.camera().set_thresholds({"stop.min_s": 9})
    assert "comes as 'other-gate'" in library.merge(other).conflicts[0]
    assert [(v.name, v.camera.name) for v in library.videos()] == [
        ("ours", "gate"),
        ("theirs", "other-gate"),
    ]
    assert library.camera("other-gate").thresholds()["stop.min_s"] != 9


def test_a_camera_that_was_merged_before_is_known_again(library, other):
    add_video(library, PARKED, "ours")
    add_video(other, analysis(view=None), "monday")
    library.merge(other)
    add_video(other, analysis(view=None), "tuesday")
    other.remove("monday")
    assert library.merge(other).conflicts == []
    assert [video.name for video in library.videos("other-gate")] == ["monday", "tuesday"]


def test_nothing_that_was_removed_comes_back(town, other, tmp_path):
    (tmp_path / "depot.ttl").write_text(LONG_STOP)
    town.ontology.add(tmp_path / "depot.ttl")
    town.corrections.note(the(town, "Bus"), "a secret")
    mistake = town.corrections.relabel(the(town, "Car"), "Van")
    other.merge(town)
    town.remove("2.mp4")
    town.corrections.undo(mistake)
    town.camera("gate").remove("line", "door")
    town.ontology.remove("depot")
    before = quads(town)
    report = town.merge(other)
    assert (report.removed_before, report.videos, report.corrections) == (1, [], 0)
    assert quads(town) == before
    assert b"a secret" not in town.folder.catalogue_file.read_bytes()
