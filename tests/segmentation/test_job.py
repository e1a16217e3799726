import json
import os
import zipfile

import cv2
import numpy as np
import PIL.Image
import pytest

from tests.segmentation.films import SIZE, Actor, Film, car, iou, person, texture
from vidkg import VidkgError
from vidkg.media import VideoWriter, frames_between, probe
from vidkg.segmentation import segment

CLASSIC = {"primary": True, "neural": False}


def masks_in(folder):
    return np.stack([cv2.imread(str(path), -1) for path in sorted(folder.glob("*.png"))])


def true_masks(sequence):
    with zipfile.ZipFile(sequence / "masks.zip") as archive:
        files = (np.frombuffer(archive.read(name), np.uint8) for name in sorted(archive.namelist()))
        return np.stack([cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) for data in files])


def still(path, frames=3, size=SIZE):
    with VideoWriter(path, size) as video:
        for index in range(frames):
            video.write(texture(0, (90, 120, 150), size), index / 10)
    return path


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return Film(tmp_path_factory.mktemp("film") / "street.mp4", [car(), person()], shadows=True)


@pytest.fixture
def lessons(street, tmp_path):
    folder = tmp_path / "lessons"
    folder.mkdir()
    for number in (3, 4, 12, 20):
        cv2.imwrite(str(folder / f"{number:06}.png"), street.truth[number - 1])
    (folder / "legend.json").write_text('{"1": "car", "2": "Surveyor"}')
    return folder


def test_real_footage_is_labelled_by_concept(shared, vidkg, tmp_path):
    fall, out, overlay = shared / "foreground" / "fall", tmp_path / "out", tmp_path / "look.mp4"
    outcome = vidkg("segment", fall / "video.mp4", "-o", out, "--overlay", overlay, "--objects")
    assert outcome.status == 0 and "101 masks" in outcome.out
    masks, truth = masks_in(out), true_masks(fall)
    assert iou((masks > 0) & (truth != 170), truth == 255) > 0.85
    legend = json.loads((out / "legend.json").read_text())
    assert set(legend) == {str(value) for value in np.flatnonzero(np.bincount(masks.ravel()))}
    assert legend[str(np.bincount(masks[35][truth[35] == 255]).argmax())] == "Truck"
    assert np.array_equal(masks_in(out / "objects") > 0, masks > 0)
    assert probe(overlay).frame_count == 101


def test_the_main_object_of_real_footage(shared, tmp_path):
    sequence = shared / "segmentation" / "drift-chicane"
    with VideoWriter(tmp_path / "end.mp4", (854, 480)) as video:
        for frame in frames_between(probe(sequence / "video.mp4"), 42.5 / 24, 10):
            video.write(frame.bgr(), frame.time_s)
    segment(tmp_path / "end.mp4", tmp_path / "out", primary=True)
    assert iou(masks_in(tmp_path / "out") > 0, true_masks(sequence)[43:] > 0) > 0.7


def test_the_main_object_is_found_in_a_pan_with_no_neural_model(tmp_path):
    followed = Actor("Dog", (40, 70, 190), (30, 20), [(0, 90, 60), (12, 100, 66)])
    film = Film(tmp_path / "v.mp4", [followed], frames=12, pan=3)
    result = segment(film.path, tmp_path / "out", **CLASSIC)
    assert result.legend == {0: "Background", 255: "MainObject"}
    assert iou(masks_in(result.folder) == 255, film.truth > 0) > 0.85


@pytest.mark.parametrize(("frames", "size"), [(1, SIZE), (5, SIZE), (2, (8, 8)), (3, (600, 10))])
def test_a_still_video_of_any_shape_has_no_main_object(tmp_path, frames, size):
    segment(still(tmp_path / "v.mp4", frames, size), tmp_path / "out", **CLASSIC)
    assert np.array_equal(masks_in(tmp_path / "out"), np.zeros((frames, *size[::-1])))


def test_a_users_masks_teach_their_own_concepts_for_another_video(street, lessons, tmp_path):
    actors = [person([(0, 20, 40), (40, 150, 40)]), car([(0, 160, 100), (40, 30, 100)])]
    later = Film(tmp_path / "later.mp4", actors, shadows=True)
    result = segment(later.path, tmp_path / "out", train=lessons, train_video=street.path)
    values, masks = {name: value for value, name in result.legend.items()}, masks_in(result.folder)
    assert iou(masks == values["Surveyor"], later.truth == 1) > 0.8
    assert iou(masks == values["Car"], later.truth == 2) > 0.8


def test_masks_as_other_tools_save_them_teach_the_same(street, lessons, tmp_path):
    segment(street.path, tmp_path / "clean", train=lessons)
    for path, mode in zip(sorted(lessons.glob("*.png")), ["P", "RGB", "RGBA", "I;16"], strict=True):
        image = PIL.Image.open(path).convert(mode)
        if mode == "P":
            image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
        path.unlink()
        image.save(lessons / f"frame_{int(path.stem)}.PNG")
    (lessons / "legend.json").write_text('{"1": " CAR", "2": "Surveyor"}', encoding="utf-16")
    segment(street.path, tmp_path / "other", train=lessons)
    assert np.array_equal(masks_in(tmp_path / "clean"), masks_in(tmp_path / "other"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("legend.json", None, "is missing"),
        ("legend.json", b"[" * 100_000, "not a legend"),
        ("legend.json", b'{"Car": 1}', "not a legend"),
        ("legend.json", b'{"70000": "Car"}', "0 to 65535"),
        ("legend.json", b'{"9": "Car"}', "no mask marks an object"),
        ("000041.png", b"", "frames 1 to 40"),
        ("3.png", b"", "also frame 3"),
        ("000005.png", b"text", "save it as a PNG"),
        ("000005.png", np.zeros((9, 9), np.uint8), "192x128"),
        ("000005.png", texture(0, (0, 99, 200)), "in colour"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_training_files_are_named(street, lessons, tmp_path, name, content, cause):
    if content is None:
        (lessons / name).unlink()
    elif isinstance(content, bytes):
        (lessons / name).write_bytes(content)
    else:
        cv2.imwrite(str(lessons / name), content)
    with pytest.raises(VidkgError, match=cause):
        segment(street.path, tmp_path / "out", train=lessons)
    assert not (tmp_path / "out").exists()


def test_a_second_run_replaces_the_first_but_never_an_edited_mask(tmp_path):
    out = tmp_path / "out"
    segment(still(tmp_path / "long.mp4", 5), out, **CLASSIC)
    (out / "notes.txt").write_text("mine")
    segment(still(tmp_path / "short.mp4", 2), out, **CLASSIC)
    assert len(masks_in(out)) == 2 and (out / "notes.txt").exists()

    (out / "000002.png").write_bytes(b"edited")
    later_ns = (out / "segment.json").stat().st_mtime_ns + 10**9
    os.utime(out / "000002.png", ns=(later_ns, later_ns))
    with pytest.raises(VidkgError, match="would be lost"):
        segment(tmp_path / "long.mp4", out, **CLASSIC)
    assert (out / "000002.png").read_bytes() == b"edited"


def test_an_interrupted_run_says_so_and_can_be_run_again(tmp_path):
    def interrupt(_share):
        raise KeyboardInterrupt

    video, out = still(tmp_path / "v.mp4"), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        segment(video, out, progress=interrupt, **CLASSIC)
    assert not json.loads((out / "segment.json").read_text())["complete"]
    assert segment(video, out, **CLASSIC).frame_count == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["v.mp4", "-o", "out", "--overlay", "v.mp4"], "footage itself"),
        (["v.mp4", "-o", "out", "--overlay", "look.gif"], ".mp4"),
        (["v.mp4", "-o", "v.mp4"], "is a file"),
        (["v.mp4", "-o", "out", "--no-neural"], "--primary"),
        (["v.mp4", "-o", "out", "--train", "out"], "training masks"),
        (["v.mp4", "-o", "out", "--train", "nowhere"], "nowhere"),
        (["absent.mp4", "-o", "out"], "absent.mp4"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(vidkg, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = still(tmp_path / "v.mp4").read_bytes()
    outcome = vidkg("segment", *arguments)
    assert outcome.status == 1 and cause in outcome.err and outcome.err.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["v.mp4"]
    assert (tmp_path / "v.mp4").read_bytes() == before
