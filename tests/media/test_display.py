"""Pictures come out as a player shows them."""

import struct

import av
import numpy as np
import pytest

from tests.builders import scene
from tests.media.variants import write
from vidkg.media import frames_between, probe, read_frames

PICTURE = scene(0, (160, 96))[..., [0, 0, 0]]  # grey, which survives the codec


def first_picture(path):
    return next(frames_between(probe(path), 0, 1)).bgr(exact=True).astype(int)


@pytest.mark.parametrize(
    ("matrix", "shown"),  # x and y go to a x + c y and b x + d y, with y downwards
    [
        ((-1, 0, 0, 1), PICTURE[:, ::-1]),
        ((1, 0, 0, -1), PICTURE[::-1]),
        ((0, 1, 1, 0), PICTURE.swapaxes(0, 1)),
        ((0, -1, -1, 0), PICTURE[::-1, ::-1].swapaxes(0, 1)),
        ((0, 1, -1, 0), np.rot90(PICTURE, -1)),
    ],
)
def test_the_whole_display_matrix_counts(tmp_path, matrix, shown):
    def packed(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    file = write(tmp_path / "a.mp4", [PICTURE] * 3)
    before, _, after = file.read_bytes().rpartition(packed(1, 0, 0, 1))  # the track's
    file.write_bytes(before + packed(*matrix) + after)
    assert np.abs(first_picture(file) - shown).mean() < 5


@pytest.mark.parametrize(
    ("colour_space", "planes", "bgr"),
    [(8, (126, 156, 100), (128, 160, 64)), (10, (126, 128, 128), (128,) * 3)],
)
def test_unusual_colour_spaces_are_read(tmp_path, colour_space, planes, bgr):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=25)
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv444p"
        stream.codec_context.colorspace = colour_space
        pixels = np.broadcast_to(np.uint8(planes)[:, None, None], (3, 48, 64)).copy()
        frame = av.VideoFrame.from_ndarray(pixels, "yuv444p")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.abs(first_picture(tmp_path / "a.mp4") - bgr).max() <= 3
    assert next(read_frames(probe(tmp_path / "a.mp4"))).glance(32)[0].shape == (24, 32)


def test_a_cameras_own_hxvs_file_is_read_whole(shared):
    info = probe(shared / "clocks/hxvt-roof/video.265")
    assert (info.frame_count, round(info.fps, 1)) == (236, 12.5)
    assert len(list(frames_between(info, 0, 0.8))) == 10
