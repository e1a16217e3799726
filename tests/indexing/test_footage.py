"""A camera's files as one recording."""

import pytest

from tests.builders import add_video, analysis, put_video, quads, tracklet
from vidkg import Library
from vidkg.indexing import update

CARS = "SELECT * { ?car a vk:Car ; vk:start ?start ; vk:end ?end } ORDER BY ?end"
LEAVING = tracklet(7, 9.9, (0.1, 0.5), (0.39, 0.5))
ARRIVING = tracklet(0, 4, (0.4, 0.5), (0.8, 0.5))
PARKED = tracklet(0, 9.9, (0.5, 0.15), look=3)


def at(second):
    return f"2026-03-14 08:{second // 60:02}:{second % 60:02}"


def test_a_car_that_crosses_the_join_is_one_object(library):
    first = add_video(library, analysis(LEAVING), "1.mp4", start=at(0))
    (alone,) = library.query(CARS)
    add_video(library, analysis(ARRIVING), "2.mp4", start=at(10))
    assert library.query(CARS) == [alone | {"end": 14.0}]
    assert first.id in alone["car"]
    appearances = """SELECT ?file ?start ?end {
        ?car vk:appearance [ vk:video/rdfs:label ?file ; vk:start ?start ; vk:end ?end ]
    } ORDER BY ?file"""
    assert [tuple(row.values()) for row in library.query(appearances)] == [
        ("1.mp4", 7.0, 9.9),
        ("2.mp4", 0.0, 4.0),
    ]
    with library.footage("gate") as (_, second):
        (seen,) = second.objects()
        assert (seen.whole.start_s, seen.whole.end_s, seen.begins_here) == (-3, 4, False)


def test_whole_seconds_in_names_do_not_open_a_seam(library):
    leaving = tracklet(7, 10.3, (0.06, 0.5), (0.39, 0.5))
    add_video(library, analysis(leaving, duration_s=10.4), "1.mp4", start=at(0))
    add_video(library, analysis(ARRIVING), "2.mp4", start=at(10))
    assert [car["end"] for car in library.query(CARS)] == [14.4]


@pytest.mark.parametrize(
    ("view", "second"),
    [
        (1, {"start": at(10)}),
        (None, {"start": at(10)}),
        (0, {"start": at(10), "camera": "door"}),
        (0, {"start": at(10), "source": "container"}),
        (0, {"start": at(30)}),
        (0, {}),
    ],
)
def test_in_doubt_files_stay_apart(library, view, second):
    add_video(library, analysis(PARKED), "1.mp4", start=at(0))
    add_video(library, analysis(PARKED, view=view), "2.mp4", **second)
    assert len(library.query(CARS)) == 2


def test_two_cameras_in_one_folder_are_two_views(library):
    library.folder.create()
    with library.index.editing() as catalogue:
        for number in range(4):
            file = analysis(PARKED, view=number % 2)
            put_video(library, catalogue, file, f"{number}.mp4", start=at(number // 2 * 10))
    assert [car["end"] for car in library.query(CARS)] == [19.9, 19.9]
    with library.footage("gate") as footage:
        assert [each.view for each in footage] == ["main", footage[1].video.id] * 2


FILES = [analysis(PARKED, LEAVING), analysis(PARKED, ARRIVING), analysis(PARKED), analysis(view=1)]


def add(library, numbers):
    for number in numbers:
        add_video(library, FILES[number], f"{number}.mp4", start=at(10 * number))
    return library


def test_order_removal_and_rebuilding_give_the_same_graph(library, tmp_path):
    expected = quads(add(library, [0, 1, 2, 3]))
    assert [car["end"] for car in library.query(CARS)] == [14.0, 29.9]
    shuffled = add(Library(tmp_path / "shuffled"), [3, 2, 0, 1])
    assert quads(shuffled) == expected
    shuffled.check()
    assert quads(shuffled) == expected
    library.remove("0.mp4", "3.mp4")
    assert quads(library) == quads(add(Library(tmp_path / "fewer"), [1, 2]))
    library.remove("1.mp4", "2.mp4")
    assert quads(library) == set()
    index = library.folder.index_dir
    assert not [
        *library.folder.layers_dir.iterdir(),
        *index.glob("cache/*.sqlar"),
    ]


def test_a_new_file_is_derived_with_only_those_it_affects(library, monkeypatch):
    library.folder.create()
    with library.index.editing() as catalogue:
        put_video(library, catalogue, analysis(PARKED), "other.mp4", camera="door")
        for number in range(6):
            put_video(library, catalogue, analysis(PARKED), f"{number}.mp4", start=at(10 * number))
    described, describe = [], update.object_rows
    monkeypatch.setattr(
        update,
        "object_rows",
        lambda by, each, at: described.append(each.video.name) or describe(by, each, at),
    )
    add_video(library, analysis(PARKED), "6.mp4", start=at(60))
    # The first holds the parked car's end, and two more lie within 20 s.
    assert described == ["0.mp4", "4.mp4", "5.mp4", "6.mp4"]
    assert library.query(CARS)[-1]["end"] == 69.9


def test_an_object_can_be_split_where_two_files_meet(library):
    add(library, [0, 1])
    library.corrections.split(library.query(CARS)[0]["car"], 10)
    assert [(car["start"], car["end"]) for car in library.query(CARS)][:2] == [(0, 4), (7, 9.9)]
