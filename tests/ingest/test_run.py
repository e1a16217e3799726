import os
import shutil
import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.builders import quads, write_quiet_video
from vidkg import Library, VidkgError
from vidkg.ingest import cataloguing, spans
from vidkg.ingest.report import Progress
from vidkg.ingest.worker import Worker
from vidkg.media import Span, VideoWriter, frames_between, probe
from vidkg.processes import WorkerCrashed
from vidkg.storage.entries import ANALYSIS, Layer
from vidkg.storage.files import file_sha256
from vidkg.tracking.span import analyse_span


@pytest.fixture
def in_this_process(monkeypatch):
    """Spans run here, where a test can see them and break them."""

    def call(_, function, *given, tell=None):
        return function(*given, *[tell] if tell else [])

    monkeypatch.setattr(Worker, "call", call)


@pytest.fixture
def analysed(monkeypatch, in_this_process):
    """Each span that is analysed, as (file name, index). Spans last a second."""
    calls, analyse_span = [], spans.analyse_span

    def spy(info, span, *rest):
        calls.append((info.path.name, span.index))
        return analyse_span(info, span, *rest)

    def plan_spans(info):
        return [Span(index, index, index + 1.0) for index in range(round(info.duration_s))]

    monkeypatch.setattr(spans, "analyse_span", spy)
    monkeypatch.setattr(spans, "plan_spans", plan_spans)
    return calls


def break_span(monkeypatch, name, index, error):
    analyse_span = spans.analyse_span

    def breaking(info, span, *rest):
        if (info.path.name, span.index) == (name, index):
            raise error
        return analyse_span(info, span, *rest)

    monkeypatch.setattr(spans, "analyse_span", breaking)


def test_the_same_content_is_analysed_once(library, tmp_path, analysed):
    first = write_quiet_video(tmp_path / "gate" / "a.mp4")
    copy = shutil.copy(first, first.with_name("b.mp4"))
    report = library.ingest(first.parent)
    assert (len(report.indexed), len(report.unchanged)) == (1, 1)
    graph, index = quads(library), sorted(library.folder.index_dir.glob("generations/*"))
    assert len(library.ingest(first, copy).unchanged) == 2
    assert sorted(library.folder.index_dir.glob("generations/*")) == index

    moved = first.parent.rename(tmp_path / "moved")
    library.ingest(moved)
    assert [video.path for video in library.videos()] == [moved / "a.mp4"]
    assert analysed == [("a.mp4", 0)]
    assert quads(library) == graph
    assert not [statement for statement in graph if tmp_path.name in statement]


def test_camera_and_time_are_corrected_without_analysis(library, tmp_path, analysed):
    file = write_quiet_video(tmp_path / "yard" / "2026-03-14" / "ch2_20260314083000.mp4")

    def placed(**options):
        library.ingest(file, **options)
        (row,) = library.query(
            "SELECT * { [] vk:camera/rdfs:label ?c ; vk:timeSource ?s ; vk:startedAt ?t }"
        )
        return row["c"], row["s"], row["t"].isoformat()

    assert placed(timezone="Europe/Berlin") == ("yard-ch2", "name", "2026-03-14T08:30:00+01:00")
    assert placed(timezone="Asia/Tokyo") == ("yard-ch2", "name", "2026-03-14T08:30:00+09:00")
    corrected = "gate", "option", "2026-03-15T10:00:00+09:00"
    assert placed(camera="gate", start="2026-03-15 10:00") == placed() == corrected
    assert [camera.name for camera in library.cameras()] == ["gate"]
    assert len(analysed) == 1


def test_a_renamed_camera_gets_its_folders_new_files(library, tmp_path):
    library.ingest(write_quiet_video(tmp_path / "cam" / "a.mp4"))
    library.rename_camera("cam", "gate")
    library.ingest(write_quiet_video(tmp_path / "cam" / "b.mp4", view=1))
    assert [video.camera.name for video in library.videos()] == ["gate", "gate"]


def test_only_other_settings_analyse_again(library, tmp_path, analysed):
    file = write_quiet_video(tmp_path / "a.mp4")
    for options in ({}, {"effort": "standard"}, {"effort": "fast"}, {}):
        library.ingest(file, **options)
    assert len(analysed) == 2
    assert library.query("SELECT ?e { ?v prov:wasGeneratedBy/vk:effort ?e }") == [{"e": "fast"}]
    assert len(list(library.folder.layers_dir.iterdir())) == 1


def test_a_new_analysis_leaves_the_layers_of_other_stages(library, tmp_path, analysed):
    (video,) = library.ingest(file := write_quiet_video(tmp_path / "a.mp4")).indexed
    text = library.folder.layer_file_for(video.id, "text", "1")
    text.write_bytes(b"words")
    layer = Layer(video.id, "text", "1", {}, {}, file_sha256(text))
    with library.index.editing() as catalogue:
        catalogue.put_video(replace(video, layers={**video.layers, "text": layer}))
    (again,) = library.ingest(file, effort="fast").indexed
    assert again.layers[ANALYSIS] != video.layers[ANALYSIS]
    assert not library.check().deleted
    assert library.video(file).layers["text"] == layer
    assert set(library.folder.layers_dir.iterdir()) == {
        text,
        library.folder.layer_file(again.layers[ANALYSIS]),
    }


def test_a_resumed_run_gives_the_graph_of_an_unbroken_one(library, tmp_path, analysed, monkeypatch):
    write_quiet_video(tmp_path / "gate" / "a.mp4", view=1)
    write_quiet_video(tmp_path / "gate" / "b.mp4", duration_s=3)
    with monkeypatch.context() as broken, pytest.raises(VidkgError, match="device is gone"):
        break_span(broken, "b.mp4", 2, VidkgError("the device is gone"))
        library.ingest(tmp_path / "gate", jobs=1)
    assert [video.name for video in library.videos()] == ["a.mp4"]
    analysed.clear()
    library.ingest(tmp_path / "gate")
    assert analysed == [("b.mp4", 2)]
    assert not list(library.folder.work_dir.iterdir())
    unbroken = Library(tmp_path / "unbroken")
    unbroken.ingest(tmp_path / "gate" / "b.mp4", tmp_path / "gate" / "a.mp4", jobs=3)
    assert quads(library) == quads(unbroken)


@pytest.mark.parametrize("was_removed", [False, True])
def test_check_after_a_kill_keeps_the_work_of_an_unrecorded_video(
    library, tmp_path, analysed, monkeypatch, was_removed
):
    file = write_quiet_video(tmp_path / "a.mp4")
    if was_removed:
        library.remove(*library.ingest(file).indexed)
        analysed.clear()
    with monkeypatch.context() as killed:
        killed.setattr(cataloguing.Cataloguer, "publish", lambda _: None)
        library.ingest(file)
    library.check()
    assert (len(library.ingest(file).indexed), len(analysed)) == (1, 1)


def test_a_file_that_crashes_the_worker_is_named(library, tmp_path, monkeypatch, in_this_process):
    file = write_quiet_video(tmp_path / os.fsdecode(b"not utf-8 \xb6\xab.mp4"))
    break_span(monkeypatch, file.name, 0, WorkerCrashed("signal 11"))
    assert "crashed twice after 0 s (signal 11)" in library.ingest(file).failed[file]


def test_a_fault_in_one_file_does_not_end_the_batch(
    library, tmp_path, monkeypatch, in_this_process
):
    files = [write_quiet_video(tmp_path / f"{view}.mp4", view=view) for view in range(2)]
    break_span(monkeypatch, "0.mp4", 0, ValueError("odd\nframe"))
    report = library.ingest(*files)
    assert [video.name for video in report.indexed] == ["1.mp4"]
    assert report.failed == library.failures()
    assert report.failed[files[0]].endswith("(ValueError: odd frame)")
    monkeypatch.setattr(spans, "analyse_span", analyse_span)
    library.ingest(*files)
    assert library.failures() == {}


def test_a_file_that_grows_meanwhile_is_not_recorded(library, tmp_path):
    class Recorder(Progress):
        def advance(self, size_bytes):
            with file.open("ab") as growing:
                growing.write(b"\0")

    file = write_quiet_video(tmp_path / "a.mp4")
    assert "still being written" in library.ingest(file, progress=Recorder()).failed[file]
    assert library.videos() == []


def test_queries_see_finished_videos_during_an_ingest(
    library, tmp_path, monkeypatch, in_this_process
):
    files = [write_quiet_video(tmp_path / f"{view}.mp4", view=view) for view in range(2)]
    first_was_seen, analyse_span = threading.Event(), spans.analyse_span

    def held_up(info, *rest):
        assert info.path == files[0] or first_was_seen.wait(60)
        return analyse_span(info, *rest)

    monkeypatch.setattr(spans, "analyse_span", held_up)
    monkeypatch.setattr(cataloguing, "MIN_BATCH_S", 0)
    library.folder.create()
    ingest = threading.Thread(target=library.ingest, args=files)
    ingest.start()
    counts = set()
    while ingest.is_alive():
        counts.add(len(Library(library.folder.path).query("SELECT ?v { ?v a vk:Video }")))
        if 1 in counts:
            first_was_seen.set()
        ingest.join(0.05)
    assert 1 in counts
    assert len(library.videos()) == 2


def test_check_reports_a_damaged_layer_and_ingest_restores_it(library, tmp_path):
    file = write_quiet_video(tmp_path / "a.mp4")
    library.ingest(file, start="2026-03-14 08:30")
    sound = quads(library)
    (layer,) = library.folder.layers_dir.iterdir()
    layer.write_bytes(layer.read_bytes()[:-1] + b"!")
    (lost,) = library.check().lost
    assert lost.coverage == 0
    assert library.query("SELECT ?s { [] a vk:Gap ; vk:duration ?s }") == [{"s": 1.0}]
    library.ingest(file)
    assert quads(library) == sound


def test_a_real_clip_in_two_files_keeps_its_objects_across_the_join(library, tmp_path, shared):
    info = probe(shared / "clips/room-one-by-one/video.mp4")
    for name, start_s, end_s in (("083000", 5.0, 8.0), ("083003", 8.0, 10.0)):
        with VideoWriter(tmp_path / f"20260314_{name}.mp4", (info.width, info.height)) as writer:
            for frame in frames_between(info, start_s, end_s - 0.01):
                writer.write(frame.bgr(), frame.time_s)
    library.ingest(tmp_path)
    (person,) = library.query("SELECT * { ?o a vk:Person ; vk:startedAt ?from ; vk:endedAt ?to }")
    join = library.videos()[1].started_at
    assert person["from"] + timedelta(seconds=0.5) < join < person["to"] - timedelta(seconds=0.5)
    assert len(library.query("SELECT ?a { ?o a vk:Person ; vk:appearance ?a }")) == 2
