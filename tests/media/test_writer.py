import av
import numpy as np
import pytest

from vidkg.media import VideoWriter, probe, read_frames
from vidkg.media.colour import EXACT
from vidkg.media.writer import encode_piece


def test_colours_and_spacing_survive(pictures, tmp_path):
    times_s = [7.0, 7.04, 7.2, 7.25, 8.0]
    with VideoWriter(tmp_path / "a.mp4", (320, 240)) as writer:
        for picture, time_s in zip(pictures, times_s, strict=False):
            writer.write(picture, time_s)
    frames = list(read_frames(probe(tmp_path / "a.mp4")))
    assert [frame.time_s for frame in frames] == pytest.approx(np.subtract(times_s, 7))
    for frame, picture in zip(frames, pictures, strict=False):
        error = frame.bgr(exact=True).astype(int) - picture
        assert np.abs(error.mean(axis=(0, 1))).max() < 0.5


def test_an_odd_size_is_made_even(pictures, tmp_path):
    with VideoWriter(tmp_path / "a.mp4", (319, 239)) as writer:
        writer.write(pictures[0][:239, :319].copy(), 0.0)
    (frame,) = read_frames(probe(tmp_path / "a.mp4"))
    assert frame.size == (320, 240)


@pytest.mark.parametrize("is_piece", [False, True])
def test_a_player_that_assumes_bt709_shows_the_right_colours(tmp_path, is_piece):
    green, file = np.full((720, 1280, 3), (63, 176, 32), np.uint8), tmp_path / "a.mp4"
    if is_piece:
        file.write_bytes(encode_piece([(0.0, green)], (1280, 720), 1.0))
    else:
        with VideoWriter(file, (1280, 720)) as writer:
            writer.write(green, 0.0)
    with av.open(file) as container:
        frame = next(container.decode(video=0))
    assert frame.colorspace == 1
    assert (
        np.abs(frame.to_ndarray(format="bgr24", interpolation=EXACT)[9, 9] - (63, 176, 32)).max()
        <= 3
    )
