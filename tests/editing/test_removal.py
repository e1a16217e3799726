from datetime import UTC, datetime, timedelta

from tests.builders import add_video, analysis, quads, tracklet
from vidkg import Library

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
    with library.graph.reading():
        assert NAME in vidkg("remove", "--before", "2026-03-14").out
    assert files_with(library, *traces) == []
    assert quads(library) == quads(fresh)


def test_an_age_counts_back_from_now_and_the_cameras_clock_stays(library):
    for days in (29, 31):
        add_video(library, CAR, f"{days}", f"{days}", datetime.now(UTC) - timedelta(days))
    assert library.remove(before="30d", camera="29") == []
    assert [video.name for video in library.remove(before="30d")] == ["31"]
    assert [camera.name for camera in library.cameras()] == ["29", "31"]
