"""Training through the commands, on small made-up videos and with the real encoder."""

import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.builders import analysis, put_video, scene, tracklet, write_quiet_video
from vidkg import Library
from vidkg.core.records import SceneKeyframe, Shot
from vidkg.errors import NameTaken, VidkgError
from vidkg.learning import Example, Labelled
from vidkg.learning.arrays import unpacked
from vidkg.media import VideoWriter
from vidkg.storage.learned import model_arrays

SIZE, FPS = (160, 120), 10
JUMPS_S = [(2, 4), (8, 10), (14, 16), (21, 24)]


def write_yard(path, duration_s, jumps_s, view=0):
    """Something strolls to and fro, and now and then jumps up and down."""
    with VideoWriter(path, SIZE) as writer:
        for time_s in np.arange(duration_s * FPS) / FPS:
            jumping = any(start <= time_s < end for start, end in jumps_s)
            left = round(60 + 40 * np.sin(time_s * 0.9))
            top = round(50 - jumping * 25 * abs(np.sin(time_s * 6)))
            picture = scene(view, SIZE)
            picture[top : top + 50, left : left + 30] = scene(9, SIZE)[:50, :30]
            writer.write(picture, time_s)
    return path


def enter(library, path, footage):
    """A real file with a made-up analysis."""
    library.folder.create()
    with library.index.editing() as catalogue:
        video = put_video(library, catalogue, footage, path.name)
        catalogue.put_video(replace(video, path=path, size_bytes=path.stat().st_size))


def jumps(library):
    rows = library.query(
        "SELECT * { ?e a vk:Jumping, vk:Event ; vk:start ?a ; vk:end ?b ; vk:confidence ?c } "
        "ORDER BY ?a"
    )
    return {str(row["e"]): (float(row["a"]), float(row["b"])) for row in rows if row["c"] >= 0.5}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Three of the four jumps are the examples, and the negatives come from the library."""
    folder = tmp_path_factory.mktemp("yard")
    library = Library(folder / "library")
    enter(library, write_yard(folder / "yard.mp4", 32, JUMPS_S), analysis(duration_s=32))
    examples = [Example("yard.mp4", "positive", *times) for times in JUMPS_S[:3]]
    return library, library.learning.train_event("Jumping", examples)


@pytest.fixture
def yard(library, trained):
    shutil.copytree(trained[0].folder.path, library.folder.path)
    return library


def test_it_finds_the_jump_that_was_no_example_though_it_lay_among_the_samples(trained):
    library, training = trained
    assert np.array([*jumps(library).values()]) == pytest.approx(np.array(JUMPS_S), abs=1)
    assert training.model.facts["sampled"] >= 5
    assert training.model.facts["score"] is None  # one video cannot be split across folds


def test_corrections_outrank_a_detector_and_train_the_next(yard, vidkg):
    *real, last = jumps(yard)
    for iri in real:
        yard.corrections.confirm(iri)
    yard.corrections.reject(last)
    assert list(jumps(yard)) == real
    outcome = vidkg("train", "event", "jumping")
    assert (
        "Relearned Jumping from 3 positive" in outcome.out and "4 from corrections" in outcome.out
    )
    assert list(jumps(yard)) == real


def test_a_spreadsheet_with_related_examples(yard, vidkg, tmp_path):
    (tmp_path / "clips").mkdir()
    write_yard(tmp_path / "clips" / "other.mp4", 4, [(0, 2)], view=1)
    (tmp_path / "hops.csv").write_text(
        "\ufeffHops\nFile;Start;End;Relevance\nyard.mp4;2;0:04;Positive\nyard.mp4;8;10;positive\n"
        "D:\\case 7\\clips\\other.mp4;0;2,0;POSITIVE\nclips\\other.mp4;2;4;negative\n"
        "yard.mp4;15;17;related\nyard.mp4;25;32;negative\n"
    )
    outcome = vidkg("train", "event", "hop", tmp_path / "hops.csv")
    assert float(re.search("average precision: (.*)", outcome.out)[1]) > 3 / 8  # by chance
    assert "yard.mp4          15.0  17.0  slightly related" in outcome.out
    listed = json.loads(vidkg("train", "list", "--format", "json").out)
    assert [row["classes"] for row in listed] == ["vk:Jumping", "vk:Hop"]


def test_a_copy_finds_events_elsewhere_and_says_what_it_could_not_read(yard, vidkg, tmp_path):
    other, file = Library(tmp_path / "other"), write_yard(tmp_path / "b.mp4", 8, [(3, 6)])
    enter(other, file, analysis(duration_s=8))
    file.rename(tmp_path / "away")
    assert "b.mp4 is missing" in vidkg("train", "copy", "jumping", other.folder.path).err
    unseen = "ASK { ?x a vk:NotAssessed ; vk:eventClass vk:Jumping }"
    assert other.query(unseen) and not jumps(other)
    (tmp_path / "away").rename(file)
    assert vidkg("train", "apply", "--library", other.folder.path).status == 0
    assert [*jumps(other).values()] == [pytest.approx((3, 6), abs=1)] and not other.query(unseen)


def test_removal_leaves_nothing(yard, vidkg):
    yard.corrections.confirm(next(iter(jumps(yard))))
    assert vidkg("train", "remove", "Jumping").status == 0
    assert not yard.query("ASK { ?x a vk:LearnedEvent }") and not yard.ontology.documents()
    assert not any(yard.folder.features_dir.iterdir())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("yard.mp4,1,2,positive\ngone.mp4,,,positive", "row 3: there is no file 'gone.mp4'"),
        ("yard.mp4,1,2,maybe", "row 2: 'maybe' is no relevance"),
        ("yard.mp4,1,1:30,positive", "row 2: yard.mp4 is 32.0 s long"),
        ("yard.mp4,5,2,positive", "row 2: the end, 2 s, comes before"),
        ("yard.mp4,1,2,positive\nyard.mp4,1,2,negative", "row 3: it is negative, and"),
        ("yard.mp4,1,2,positive\nyard.mp4,1,2,positive", "at least 3 .* has 1; add 2 more"),
        (
            "".join(f"yard.mp4,{s},{s + 2},positive\n" for s in (0, 4, 8))
            + "yard.mp4,20,22,negative",
            "3 negative",
        ),
    ],
)
def test_bad_examples_are_named(trained, tmp_path, rows, message):
    (tmp_path / "bad.csv").write_text(f"file,start,end,relevance\n{rows}")
    with pytest.raises(VidkgError, match=message):
        trained[0].learning.train_event("other", tmp_path / "bad.csv")
    assert len(trained[0].learning.models()) == 1


def drawing(label, seed):
    random, picture = np.random.default_rng(seed), np.full((120, 160, 3), 235, np.uint8)
    for x, y in random.integers(10, 115, (7, 2)).tolist():
        if label == "red dots":
            cv2.circle(picture, (x, y), 12, (30, 30, 220), -1)
        else:
            cv2.line(picture, (0, y), (160, x), (200, 60, 20), 4)
    return picture


def tags_by_time(library):
    rows = library.query("SELECT * { ?k vk:time ?t ; vk:tag [ rdfs:label ?label ] }")
    return sorted((float(row["t"]), row["label"]) for row in rows)


def test_tags_reach_present_and_future_keyframes_and_search(library, vidkg, tmp_path):
    labels = "red dots", "road"  # the second is also a built-in class
    for name in ("present.mp4", "future.mp4"):
        with VideoWriter(tmp_path / name, SIZE) as writer:
            for frame in range(8 * FPS):
                writer.write(drawing(labels[frame >= 4 * FPS], len(name)), frame / FPS)
    shots = Shot(0, 4, False, "start"), Shot(4, 8, False, "cut")
    keyframes = SceneKeyframe(0.5, "shot"), SceneKeyframe(4.5, "shot")
    passer_by = tracklet(3, 3.9, (0.1, 0.5), (0.5, 0.5), best_time_s=3.9)
    footage = analysis(passer_by, duration_s=8, shots=shots, keyframes=keyframes)
    enter(library, tmp_path / "present.mp4", footage)
    rows = ["file,labels,time", "present.mp4,Road,0:06"]
    for seed in range(7):
        cv2.imwrite(str(tmp_path / f"{seed}.png"), drawing(labels[seed % 2], 20 + seed))
        rows.append(f"{seed}.png,{labels[seed % 2]}")
    (tmp_path / "marks.csv").write_text("\n".join(rows))

    outcome = vidkg("train", "tags", tmp_path / "marks.csv")
    assert "micro-F1: 1.000" in outcome.out and "vk:RedDots vk:RoadTag" in outcome.out
    assert tags_by_time(library) == [(0.5, "red dots"), (3.9, "red dots"), (4.5, "road")]
    (hit,) = library.search("red dots").hits
    assert (hit.start_s, hit.time_s, hit.label.partition(":")[0]) == (0, 0.5, "red dots")
    library.remove("present.mp4")
    library.ingest(tmp_path / "future.mp4")
    assert {(at >= 4, label) for at, label in tags_by_time(library)} == {*enumerate(labels)}


def test_too_few_pictures(library, tmp_path):
    examples = [
        Labelled(write_quiet_video(tmp_path / "a.mp4"), ["gate"], at / 10) for at in range(6)
    ]
    with pytest.raises(VidkgError, match=r"at least 6 .* has 4; add 2 more"):
        library.learning.train_tags(examples[:4])
    with pytest.raises(VidkgError, match="2 without it"):
        library.learning.train_tags(examples)
    assert not library.folder.exists()


def test_a_removal_takes_its_examples_out_of_a_model(library, tmp_path):
    clips = [write_yard(tmp_path / f"{n}.mp4", 2 + n / 10, [(n / 10, 3)]) for n in range(4)]
    for file in clips[3], write_yard(tmp_path / "monday.mp4", 12, []):
        enter(library, file, analysis(duration_s=2.3 if file in clips else 12))
    library.learning.train_event("Jumping", [Example(c, "positive") for c in (*clips[:3], "3.mp4")])
    vectors, found = library.learning.load("Jumping").estimator.examples_, jumps(library)

    def held():
        with library.folder.reading() as catalogue:
            (model,) = library.learning.models()
            rows = unpacked(model_arrays(catalogue.db, model))["estimator/examples_"]
        return [any((row == each).all() for each in rows) for row in vectors]

    library.remove("monday.mp4")  # all its negatives
    assert (held(), jumps(library)) == ([True] * 4 + [False] * (len(vectors) - 4), found)
    enter(library, write_yard(tmp_path / "tuesday.mp4", 14, []), analysis(duration_s=14))
    assert library.learning.apply() == []
    judged = library.learning.load("Jumping").estimator.predict(vectors)
    assert judged.tolist() == [1] * 4 + [0] * (len(vectors) - 4)  # as before, without Monday's
    library.remove("3.mp4")
    assert held()[:4] == [True, True, True, False]
    with pytest.raises(NameTaken):
        library.learning.train_event("jumping", replace=False)


def test_a_removal_takes_its_pictures_out_of_a_tagger(library, tmp_path):
    for view in range(3):
        enter(library, write_yard(tmp_path / f"{view}.mp4", 4, [], view), analysis(duration_s=4))
    examples = [Labelled(f"{v}.mp4", [f"view {v}"], at_s) for v in range(3) for at_s in range(4)]
    library.learning.train_tags(examples[:8], "fresh")
    library.learning.train_tags(examples, "views")
    library.remove("2.mp4")
    kept, fresh = (library.learning.load(name).estimator for name in ("views", "fresh"))
    np.testing.assert_allclose(kept.originals_, fresh.originals_, atol=1e-3)
    np.testing.assert_allclose(kept.centre_[:768], fresh.centre_[:768], atol=1e-3)
    assert kept.predict(kept.example_features()).argmax(axis=1).tolist() == [0] * 4 + [1] * 4
    library.remove("1.mp4")
    with pytest.raises(VidkgError, match="train it again"):
        library.learning.load("views")
