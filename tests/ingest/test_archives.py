"""Whole ingests of the folders that recorders leave."""

import os
import shutil
import signal
import threading
from contextlib import suppress
from datetime import datetime

import av
import numpy as np
import pytest

from tests.builders import quads, scene, write_quiet_video
from tests.media.variants import make, real_pictures, write
from vidkg import Library, VidkgError
from vidkg.ingest import request, worker
from vidkg.ingest.report import Progress
from vidkg.media import frames_between, probe

QUIET = [scene(0, (160, 96))] * 50


def test_awkward_files_give_the_objects_of_their_original(library, tmp_path, shared):
    pictures = real_pictures(shared)
    for name, options in (
        ("clean.mp4", {}),
        ("jumps-on.ts", {}),
        ("raw-wrong-rate.h264", {"fps": 25}),
        ("no-flag.mp4", {"rotate": "90"}),
    ):
        library.ingest(make(name, tmp_path, pictures), camera=name, effort="fast", **options)
    found = {}
    for camera in library.cameras():
        with library.footage(camera.name) as (footage,):
            tracks = [seen.track for seen in footage.objects()]
        there = [each.boxes_at(np.array(1.0)) for each in tracks if each.start_s < 1 < each.end_s]
        found[camera.name] = np.array([box for box in there if box[3] - box[1] > 0.15])
        assert (footage.video.duration_s, footage.video.coverage) == (2.0, 1.0)
    assert len(found["clean.mp4"])
    for boxes in found.values():
        assert boxes.shape == found["clean.mp4"].shape
        assert np.abs(boxes[:, None] - found["clean.mp4"]).max(axis=2).min(axis=1).max() < 0.03
    library.clip(
        f"https://w3id.org/vidkg/id/video/{library.video('no-flag.mp4').id}", tmp_path / "c.mp4"
    )
    first = next(frames_between(probe(tmp_path / "c.mp4"), 0, 1)).bgr(exact=True)
    assert np.abs(first.astype(int) - pictures[0]).mean() < 5


def test_overrides_are_kept_until_they_are_undone(library, tmp_path):
    file = write(tmp_path / "a.h264", QUIET[:10])

    def ingested(**options):
        library.ingest(file, **options)
        return library.video(file).duration_s, library.video(file).width

    assert ingested(fps=5, rotate=-90) == ingested() == (2.0, 96)
    assert ingested(fps=0, rotate="auto") == (0.4, 160)


def test_a_folder_of_stills_is_a_video_and_snapshots_are_not(library, tmp_path):
    folder = make("stills", tmp_path / "gate", QUIET[:12])
    snapshots = shutil.copytree(folder, tmp_path / "yard")
    write_quiet_video(snapshots / "a.mp4")
    report = library.ingest(tmp_path, fps=4)
    assert [(v.name, v.duration_s) for v in library.videos()] == [("stills", 3.0), ("a.mp4", 2.5)]
    assert len(report.passed_over) == 12
    assert len(library.ingest(folder.rename(folder.with_name("moved"))).updated) == 1


def test_damage_and_bad_files_are_told_and_the_batch_goes_on(library, vidkg, tmp_path):
    file = write(tmp_path / "cut.mp4", QUIET, muxing={"movflags": "faststart"})
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    (tmp_path / "empty.dav").touch()
    outcome = vidkg("ingest", tmp_path)
    assert (outcome.status, "Could not analyse" in outcome.out) == (1, True)
    assert "empty.dav: the file is empty" in vidkg("videos", "--failed").out
    assert "-2.0 s (damaged" in vidkg("videos").out
    assert library.query("SELECT ?end { [] a vk:Gap ; vk:end ?end }") == [{"end": 2.0}]
    (tmp_path / "empty.dav").unlink()
    library.check()
    assert library.failures() == {}


def test_a_grown_file_replaces_its_beginning_and_one_recorded_over_does_not(library, tmp_path):
    file = write(tmp_path / "a.ts", QUIET)
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 376 * 188])
    (short,) = library.ingest(file, start="2026-03-14 08:30", camera="gate").indexed
    library.corrections.note(f"https://w3id.org/vidkg/id/video/{short.id}", "rain")
    file.write_bytes(whole)
    library.ingest(file)
    (grown,) = library.videos("gate")
    assert (grown.duration_s, grown.started_at) == (2.0, short.started_at)
    assert [each.details for each in grown.corrections] == [{"text": "rain"}]
    assert len(list(library.folder.layers_dir.iterdir())) == 1
    library.ingest(write(file, [scene(1, (160, 96))] * 50))
    assert len(library.videos()) == 2


def test_names_zones_and_offsets_apply_to_new_files(library, tmp_path):
    def record(name, view):
        return write_quiet_video(tmp_path / "nvr" / f"gate {name}.mp4", view=view)

    options = {"name_pattern": "{camera} %d.%m.%Y %H%M*", "since": "2026-10-02"}
    old, first = record("01.10.2026 0830", 0), record("25.10.2026 0230", 1)
    assert library.ingest(old, first, timezone="Europe/Berlin", **options).too_old == [old]
    library.set_clock("gate", offset=30)
    (second,) = library.ingest(record("25.10.2026 0230 (2)", 2), **options).indexed
    starts = [video.started_at.isoformat()[11:] for video in (library.video(first), second)]
    assert starts == ["02:30:30+02:00", "02:30:30+01:00"]
    assert len(library.ingest(first, second.path).unchanged) == 2
    with pytest.raises(VidkgError, match="fits no file"):
        library.ingest(first, name_pattern="%s")


def test_watching_takes_each_file_once_it_is_complete(library, tmp_path, monkeypatch):
    monkeypatch.setattr(request, "LOOK_EVERY_S", 0.01)
    monkeypatch.setattr(request, "SETTLE_S", 0.05)
    (folder := tmp_path / "gate").mkdir()
    stop = threading.Event()
    reports = library.watch(folder, stop=stop)
    file = write_quiet_video(folder / "2026-03-14" / "08.30.00.mp4")
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    assert list(next(reports).failed) == [file]
    file.write_bytes(whole)
    assert [video.clock for video in next(reports).indexed] == [datetime(2026, 3, 14, 8, 30)]
    library.remove(before="2026-04-01")
    write_quiet_video(folder / "b.mp4", view=1)
    next(reports)
    assert ([video.name for video in library.videos()], library.failures()) == (["b.mp4"], {})
    stop.set()
    assert list(reports) == []


def test_a_library_moves_and_works_with_its_footage_unplugged(library, vidkg, tmp_path):
    file = write_quiet_video(tmp_path / "disk" / "a.mp4")
    before = file.read_bytes(), file.stat().st_mtime_ns
    (video,) = library.ingest(file).indexed
    graph = quads(library)
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before
    assert list(file.parent.iterdir()) == [file]
    file.parent.rename(tmp_path / "away")
    moved = Library(library.folder.path.rename(tmp_path / "moved"))
    report = moved.check()
    assert (report.absent, report.deleted, quads(moved)) == ([video], [], graph)
    with pytest.raises(VidkgError, match=r"disk/a\.mp4 is missing"):
        moved.clip(f"https://w3id.org/vidkg/id/video/{video.id}", tmp_path / "clip.mp4")


def test_a_worker_that_dies_is_replaced(library, tmp_path):
    class Saboteur(Progress):
        def advance(self, size_bytes):
            with suppress(IndexError):  # two threads come here
                os.kill(pids.pop(), signal.SIGTERM)

    with worker.borrowed_worker() as borrowed:
        pids = [borrowed.call(os.getpid)]
    files = [write_quiet_video(tmp_path / f"{view}.mp4", view=view) for view in range(2)]
    report = library.ingest(*files, progress=Saboteur())
    assert (len(report.indexed), report.failed, pids) == (2, {}, [])


def test_a_file_written_over_is_another_video_even_if_both_open_on_black(library, tmp_path):
    black, file = [np.zeros_like(QUIET[0])] * 12, tmp_path / "export.mp4"
    (first,) = library.ingest(write(file, black + QUIET[:20]), start="2026-03-14 08:30").indexed
    library.corrections.note(f"https://w3id.org/vidkg/id/video/{first.id}", "rain")
    (second,) = library.ingest(write(file, black + [scene(1, (160, 96))] * 30)).indexed
    assert (second.started_at, library.video(second).corrections) == (None, ())
    assert len(library.video(first).corrections) == 1


def test_a_grown_file_is_known_though_its_header_was_rewritten(library, tmp_path):
    options = {"options": {"x264-params": "keyint=10:bframes=0", "tune": "zerolatency"}}
    library.ingest(write(tmp_path / "a.mkv", QUIET[:20], **options), camera="gate")
    library.ingest(write(tmp_path / "a.mkv", QUIET, **options))
    assert [(video.camera.name, video.duration_s) for video in library.videos()] == [("gate", 2.0)]


def test_renaming_a_file_corrects_its_time_and_copying_it_does_not(library, vidkg, tmp_path):
    file = write_quiet_video(tmp_path / "gate" / "2025-03-14_08-30-00.mp4")
    library.ingest(file)
    library.ingest(shutil.copy(file, file.with_name("2024-01-01_00-00-00.mp4")))
    assert library.videos()[0].clock == datetime(2025, 3, 14, 8, 30)
    renamed = file.rename(file.with_name("2026-03-14_08-30-00.mp4"))
    assert "at 2026-03-14T08:30" in vidkg("ingest", renamed).out
    assert library.video(renamed.name).clock == datetime(2026, 3, 14, 8, 30)


def test_what_a_file_leaves_unread_or_in_doubt_is_told(library, vidkg, tmp_path):
    def add_second_stream(container, _):
        second = container.add_stream("mjpeg", rate=25)
        second.width, second.height, second.pix_fmt = 64, 48, "yuvj420p"
        return second.encode(av.VideoFrame(64, 48, "yuvj420p"))

    (tmp_path / "in").mkdir()
    write(tmp_path / "in/two.mkv", QUIET, prepare=add_second_stream)
    write(tmp_path / "in/OTCamera07_FR20_2026-03-14_08-30-00.h264", QUIET[:40])
    told = vidkg("ingest", tmp_path / "in").err
    assert "two.mkv: not analysed: 1 other video stream" in told
    assert "20 frames a second. If that is wrong, give --fps" in told
    assert [video.duration_s for video in library.videos()] == [2.0, 2.0]
