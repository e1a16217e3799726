import json
from dataclasses import replace

import numpy as np
import pytest

from tests.builders import FPS, analysis, put_video, tracklet
from vidkg import VidkgError
from vidkg.media import VideoWriter, frames_between, probe
from vidkg.reports.overlay import OBJECT_COLOUR
from vidkg.storage.files import file_sha256


@pytest.fixture
def car(library, tmp_path):
    """Seen from 8 s in one file to 2 s in the next. A frame's grey level is ten times its time."""
    pieces = tracklet(8, 9.9, (0.1, 0.5), (0.48, 0.5)), tracklet(0, 2, (0.5, 0.5), (0.9, 0.5))
    library.folder.create()
    with library.index.editing() as catalogue:
        for n, piece in enumerate(pieces):
            path = tmp_path / f"{n}.mp4"
            with VideoWriter(path, (320, 180)) as writer:
                for frame in range(10 * FPS):
                    writer.write(np.full((180, 320, 3), 100 * n + frame, np.uint8), frame / FPS)
            video = put_video(
                library, catalogue, analysis(piece), path.name, start=f"2026-03-14 08:00:{n}0"
            )
            catalogue.put_video(
                replace(
                    video,
                    path=path,
                    sha256=file_sha256(path),
                    size_bytes=path.stat().st_size,
                    width=320,
                    height=180,
                )
            )
    return library.query("SELECT ?o { ?o a vk:Car }")[0]["o"]


def frames_of(path):
    return [(frame.time_s, frame.bgr()) for frame in frames_between(probe(path), 0, 99)]


def test_a_clip_runs_across_files_and_notes_its_sources(car, vidkg, tmp_path):
    assert vidkg("clip", car, "-o", tmp_path / "car.mp4", "--pad", "1").status == 0
    times_s, pictures = zip(*frames_of(tmp_path / "car.mp4"), strict=True)
    assert times_s == pytest.approx(np.arange(60) / FPS, abs=1e-3)
    assert [picture.mean() for picture in pictures] == pytest.approx(list(range(70, 130)), abs=2)
    sources = json.loads((tmp_path / "car.mp4.json").read_text())["sources"]
    assert [(s["sha256"], s["start_s"], s["end_s"], s["clip_start_s"]) for s in sources] == [
        (file_sha256(tmp_path / "0.mp4"), 7, 10, 0),
        (file_sha256(tmp_path / "1.mp4"), 0, 3, 3),
    ]


def test_the_overlay_boxes_the_participant_of_an_event(car, library, tmp_path):
    library.camera().add_line("l", (0.7, 1), (0.7, 0))
    crossing = library.query("SELECT ?e { ?e a vk:LineCrossing }")[0]["e"]
    library.clip(crossing, tmp_path / "c.mp4", pad_s=0, overlay=True)
    ((_, picture),) = frames_of(tmp_path / "c.mp4")
    rows, columns = np.nonzero(np.abs(picture.astype(int) - OBJECT_COLOUR).sum(-1) < 120)
    sides = columns.min() / 320, columns.max() / 320, rows.max() / 180  # its label is above it
    assert sides == pytest.approx((0.65, 0.75, 0.55), abs=0.015)


def test_refusals_write_nothing(car, library, tmp_path):
    output = tmp_path / "out.mp4"
    with pytest.raises(VidkgError, match="no object or event"):
        library.clip(f"{car}x", output)
    with pytest.raises(VidkgError, match="is footage"):
        library.clip(car, tmp_path / "0.mp4")
    (tmp_path / "1.mp4").write_bytes(b"other")
    with pytest.raises(VidkgError, match="has changed"):
        library.clip(car, output)
    (tmp_path / "0.mp4").unlink()
    with pytest.raises(VidkgError, match=r"0\.mp4 is missing"):
        library.clip(car, output)
    assert not list(tmp_path.glob("*out*"))
