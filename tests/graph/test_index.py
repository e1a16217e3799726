import shutil
import threading

import pytest

from tests.builders import add_video, analysis, quads, tracklet
from vidkg import Library, VidkgError
from vidkg.graph.generations import MAX_LOG_BYTES
from vidkg.indexing import encoders, index

COUNT = "SELECT (COUNT(*) AS ?n) { ?v a vk:Video }"


def generations(library):
    return sorted((library.folder.index_dir / "generations").iterdir())


def test_a_reader_keeps_its_generation_until_it_is_done(street):
    with street.results(COUNT) as results:
        add_video(street, analysis(), "second.mp4")
        assert len(generations(street)) == 2
        assert next(results)["n"].value == "1"
    add_video(street, analysis(), "third.mp4")
    assert len(generations(street)) == 1
    assert street.query(COUNT) == [{"n": 3}]


def test_a_reader_does_not_wait_for_a_writer(street):
    answers = []
    with street.index.editing() as catalogue:
        catalogue.remove_video(catalogue.video("street.mp4"))
        reader = threading.Thread(target=lambda: answers.extend(street.query(COUNT)))
        reader.start()
        reader.join(timeout=30)
        assert answers == [{"n": 1}]
    assert street.query(COUNT) == [{"n": 0}]


def test_the_next_reader_finishes_what_a_killed_writer_committed(street):
    with street.folder.writing() as catalogue:
        catalogue.rename_camera(catalogue.camera("gate"), "door")
    assert street.query("SELECT ?name { ?c a vk:Camera ; rdfs:label ?name }") == [{"name": "door"}]


@pytest.mark.parametrize(
    "pattern", ["generations", "facts.sqlite", "**/CURRENT", "**/*.sst", "**/MANIFEST*"]
)
def test_a_damaged_index_is_rebuilt(street, pattern):
    before = quads(street)
    damaged = list(street.folder.index_dir.glob(pattern))
    assert damaged
    for path in damaged:
        shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"damaged")
    assert quads(street) == before


@pytest.mark.parametrize("pattern", ["cache/*", "generations/*/CURRENT", "facts.sqlite"])
def test_damage_that_only_a_writer_meets_is_repaired_too(street, pattern):
    before = quads(street)
    for path in street.folder.index_dir.glob(pattern):
        path.write_bytes(b"damaged")
    street.rename_camera("gate", "door")
    street.rename_camera("door", "gate")
    assert quads(street) == before


def test_a_bad_block_that_only_a_query_meets_names_the_cure(street):
    before = quads(street)
    for table in street.folder.index_dir.glob("**/*.sst"):
        if table.stat().st_size > 20_000:
            with table.open("r+b") as file:
                file.seek(table.stat().st_size // 2)
                file.write(b"damaged" * 4)
    with pytest.raises(VidkgError, match="vidkg check"):
        street.query("SELECT * { ?s ?p ?o }")
    street.check()
    assert quads(street) == before


def test_another_version_rebuilds_the_index(street, monkeypatch):
    (before,) = generations(street)
    street.query(COUNT)
    assert generations(street) == [before]
    monkeypatch.setattr(index, "code_version", lambda _: "newer")
    assert street.query(COUNT) == [{"n": 1}]
    assert generations(street) != [before]


def test_a_library_can_be_moved(street, tmp_path):
    before = quads(street)
    moved = Library(street.folder.path.rename(tmp_path / "elsewhere"))
    assert quads(moved) == before
    add_video(moved, analysis(tracklet(1, 2)), "second.mp4")
    assert moved.query(COUNT) == [{"n": 2}]


def test_what_a_missing_encoder_left_out_comes_when_the_encoder_does(
    library, demo_library, monkeypatch, caplog, tmp_path
):
    def unreachable(name, _):
        raise VidkgError(f"{name} cannot be downloaded")

    def as_a_new_process():
        encoders._fetch.cache_clear()
        encoders.warn_of_lack.cache_clear()
        caplog.clear()

    colours = "SELECT ?colour { [] vk:colour ?colour } ORDER BY ?colour"
    shutil.copytree(demo_library.folder.path, library.folder.path)
    with monkeypatch.context() as offline:
        offline.setenv("VIDKG_CACHE", str(tmp_path / "empty"))
        offline.setattr(encoders, "stored_model", unreachable)
        as_a_new_process()
        library.check()
        as_a_new_process()
        assert library.query(colours) == []
        assert ("left out" in caplog.text, "downloaded" in caplog.text) == (True, False)
    assert library.query(colours) == demo_library.query(colours) != []


def test_a_generation_holds_no_log_to_replay(street):
    add_video(street, analysis(*(tracklet(n / 9, 9, (n / 40, 0.1)) for n in range(40))), "b.mp4")
    logs = list(street.folder.index_dir.glob("generations/*/*.log"))
    assert logs
    assert sum(log.stat().st_size for log in logs) <= MAX_LOG_BYTES
