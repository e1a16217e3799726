"""Which camera a file goes to, by its path and its pictures."""

import itertools
from dataclasses import replace

import pytest

from tests.builders import scene
from tests.media.variants import write
from vidkg.media import VideoWriter, frames_between, probe

EIGHT, NINE = "20260314_080000.mp4", "20260314_090000.mp4"


@pytest.fixture
def record(tmp_path):
    lengths = itertools.count(10)  # so that no two files have one content

    def file(name, view, size=(160, 96)):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        return write(path, [scene(view, size)] * next(lengths))

    return file


def cameras(library):
    return {
        video.path.as_posix().rpartition("/in/")[2]: video.camera.name for video in library.videos()
    }


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(
            {f"north/cam1/{EIGHT}": (0, "north-cam1"), f"south/cam1/{EIGHT}": (1, "south-cam1")},
            id="two sites",
        ),
        pytest.param(
            {f"nvr/Gate_{EIGHT}": (0, "Gate"), f"nvr/Yard_{NINE}": (1, "Yard")}, id="one folder"
        ),
        pytest.param(
            {f"jan/gate/{EIGHT}": (0, "gate"), f"feb/gate/{NINE}": (0, "gate")}, id="one scene"
        ),
        pytest.param(
            {f"gate/Cars_{EIGHT}": (0, "gate"), f"gate/Cars_{NINE}": (1, "gate")},
            id="it was turned",
        ),
    ],
)
def test_the_cameras_of_an_archive(library, record, tmp_path, files):
    for name, (view, _) in files.items():
        record(name, view)
    report = library.ingest(tmp_path / "in")
    assert cameras(library) == {name: camera for name, (_, camera) in files.items()}
    assert {video.camera for video in report.indexed} == set(library.cameras())


def test_two_scenes_at_one_moment_are_two_cameras_and_stay_so(library, record):
    for time, views in ("080000", (0, 1)), ("090000", (1, 0)):
        for number, view in enumerate(views):
            library.ingest(record(f"nvr/20260314_{time}_{number}.mp4", view))
    assert [camera for _, camera in sorted(cameras(library).items())] == [
        *("nvr", "nvr-2", "nvr-2", "nvr")
    ]


def test_a_second_stream_joins_its_camera_from_any_folder(library, record):
    library.ingest(record(f"gate/{EIGHT}", 0))
    library.ingest(record(f"small/{EIGHT}", 0, (88, 72)))
    library.ingest(record(f"small/{NINE}", 1))
    assert [camera for _, camera in sorted(cameras(library).items())] == ["gate", "gate", "small"]


def test_a_camera_from_format_1_keeps_its_new_files(library, record):
    (video,) = library.ingest(record(f"exports/gate_{EIGHT}", 0)).indexed
    with library.index.editing() as catalogue:
        old = catalogue.save_camera(replace(video.camera, name="exports"))
        catalogue.put_video(replace(video, camera=old))
    library.ingest(record(f"exports/gate_{NINE}", 0), record(f"exports/yard_{NINE}", 1))
    assert [camera for _, camera in sorted(cameras(library).items())] == [
        "exports",
        "exports",
        "yard",
    ]


def test_real_traffic_counts_once_whatever_its_shape_or_name(library, tmp_path, shared):
    frames = list(frames_between(probe(shared / "foreground/highway/video.mp4"), 24, 32))
    copies = {
        f"main/{EIGHT}": lambda frame: frame.bgr(),
        f"sub/{EIGHT}": lambda frame: frame.bgr((352, 144)),
        f"extra/{EIGHT}": lambda frame: frame.bgr()[20:220, 10:270].copy(),
        "for the police.mp4": lambda frame: frame.bgr((288, 216)),
    }
    totals = []
    for name, picture in copies.items():
        (path := tmp_path / "gate" / name).parent.mkdir(parents=True, exist_ok=True)
        with VideoWriter(path, picture(frames[0]).shape[1::-1]) as writer:
            for frame in frames:
                writer.write(picture(frame), frame.time_s)
        library.ingest(path)
        library.camera().add_line(
            "gate", (0, 0.6), (0.84, 0.6), video=tmp_path / "gate/main" / EIGHT
        )
        counted = sum(row.count or 0 for row in library.count(line="gate"))
        totals.append((counted, len(library.query("SELECT ?it { ?it a vk:Vehicle }"))))
    assert totals[0][0] >= 3
    assert totals == [totals[0]] * len(copies)
