"""Correcting cameras and times afterwards, with no source file at hand."""

import pytest

from tests.builders import add_video, analysis, tracklet

PARKED = analysis(tracklet(0, 9.9, (0.5, 0.15), confidence=0.99))
STARTS = "SELECT ?at { [] a vk:Car ; vk:startedAt ?at } ORDER BY ?at"


def starts(library):
    return [row["at"].isoformat()[11:] for row in library.query(STARTS)]


def test_a_cameras_zone_and_offset_replace_the_earlier_ones(library, vidkg):
    add_video(library, PARKED, start="2026-03-14 08:30:00")
    assert vidkg("camera", "clock", "gate", "--timezone", "asia/tokyo").status == 0
    assert starts(library) == ["08:30:00+09:00"]
    for offset, start in (("+90s", "08:31:30"), ("-1h5m", "07:25:00"), ("0", "08:30:00")):
        assert vidkg("camera", "clock", "--offset", offset).status == 0
        assert starts(library) == [f"{start}+09:00"]


def test_retiming_joins_and_parts_files(library, vidkg):
    add_video(library, PARKED, "a.mp4", start="2026-03-14 08:30:00")
    add_video(library, PARKED, "b.mp4")
    assert "no time to shift" in vidkg("retime", "b.mp4", "--shift", "5").err
    vidkg("retime", "b.mp4", "--start", "2026-03-14 08:30:10")
    assert starts(library) == ["08:30:00+00:00"]
    vidkg("retime", "b.mp4", "--shift", "-1:00")
    assert starts(library) == ["08:29:10+00:00", "08:30:00+00:00"]


def test_merged_cameras_keep_their_times_lines_and_folders(library, vidkg):
    add_video(library, PARKED, "a", "old", "2026-03-14 09:30:00", "Europe/Berlin")
    add_video(library, PARKED, "b", "gate", "2026-03-14 08:30:10")
    library.camera("old").add_line("kerb", (0.1, 0.5), (0.9, 0.5))
    library.camera("old").set_thresholds({"stop.min_s": 7})
    assert vidkg("camera", "merge", "old", "gate").status == 0
    assert starts(library) == ["08:30:00+00:00"]
    assert [line.name for line in library.camera().lines()] == ["kerb"]
    assert library.camera().thresholds()["stop.min_s"] == 7
    assert add_video(library, PARKED, "c", "old").camera.name == "gate"


def test_a_clash_of_lines_changes_nothing(library, vidkg):
    for y, camera in ((0.4, "old"), (0.6, "gate")):
        add_video(library, PARKED, camera, camera)
        library.camera(camera).add_line("kerb", (0.1, y), (0.9, y))
    assert "remove one first" in vidkg("camera", "merge", "old", "gate").err
    assert [len(library.videos(each.name)) for each in library.cameras()] == [1, 1]


@pytest.mark.parametrize(
    ("choice", "moved"),
    [
        (["1"], ["1"]),
        (["1", "--views"], ["1", "3"]),
        (["--since", "2026-03-14 08:30:20"], ["2", "3"]),
    ],
)
def test_a_split_moves_videos_with_what_was_drawn_on_them(library, vidkg, choice, moved):
    for n in range(4):
        add_video(library, analysis(view=n % 2), str(n), start=f"2026-03-14 08:30:{n}0")
    library.camera().add_line("kerb", (0.1, 0.5), (0.9, 0.5), video=moved[0])
    assert vidkg("camera", "split", "gate", "yard", *choice).status == 0
    assert [video.name for video in library.videos("yard")] == moved
    assert (len(library.camera("gate").lines()), len(library.camera("yard").lines())) == (0, 1)


@pytest.mark.parametrize(
    "words",
    [
        "camera clock --offset soon",
        "camera clock --offset 999999w",
        "camera merge gate",
        "camera merge gate gate",
        "camera split gate yard",
        "camera split gate gate street.mp4",
        "retime street.mp4",
        "remove",
        "remove street.mp4 --before 2026-01-01",
        "remove --before 01/02/2026",
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(street, vidkg, words):
    before = street.videos()
    outcome = vidkg(*words.split())
    assert (outcome.status, outcome.err.count("\n"), street.videos()) == (1, 1, before)
