"""What is lost is a gap, what is kept is right, and what cannot be read is named."""

import gzip
import re
import socket
import zipfile

import av
import numpy as np
import pytest

from tests.media.test_variants import assert_shows
from tests.media.variants import FPS, GROUP, make, with_sound, write
from vidkg.core.times import Gap
from vidkg.errors import UnreadableVideo
from vidkg.media import Frame, container, encode_jpeg, frames_between, probe, read_frames

KINDS = [
    "clean.mp4",
    "transport.ts",
    "with-sound.mkv",
    "ten-bit.mp4",
    "reordered.AVI",
    "program.mpg",
]


def packet_places(file):
    with av.open(file) as opened:
        return [packet.pos for packet in opened.demux(video=0) if packet.size and packet.pos]


def read_and_account(file, pictures):
    """The numbers of the frames, once each is known to be right and the others to be in gaps."""
    items = list(read_frames(probe(file)))
    frames, gaps = ([each for each in items if isinstance(each, kind)] for kind in (Frame, Gap))
    for frame in frames:
        assert_shows(frame, pictures)
    numbers = [round(frame.time_s * FPS) for frame in frames]
    lost = [n for gap in gaps for n in range(round(gap.start_s * FPS), round(gap.end_s * FPS))]
    assert lost
    assert not set(lost) & set(numbers)
    assert len(set(range(len(pictures))) - {*lost, *numbers}) <= 2
    return numbers


@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_decoding_resumes_at_the_next_key_frame(name, noise, pictures, tmp_path):
    file = make(name, tmp_path, pictures)
    data, places = bytearray(file.read_bytes()), packet_places(file)
    start = places[len(places) * 2 // 5] + 500
    data[start : start + 3000] = np.random.default_rng(0).bytes(3000) if noise else bytes(3000)
    file.write_bytes(data)
    numbers = read_and_account(file, pictures)
    assert {*range(GROUP), *range(4 * GROUP, 5 * GROUP)} <= set(numbers)


def test_zeros_deep_in_an_h265_picture_are_noticed(pictures, tmp_path):
    file = make("ten-bit.mp4", tmp_path, pictures)
    data, start = bytearray(file.read_bytes()), packet_places(file)[20] + 9000
    data[start : start + 512] = bytes(512)
    file.write_bytes(data)
    assert read_and_account(file, pictures) == [*range(20), *range(30, 50)]


@pytest.mark.parametrize(
    ("name", "slices", "note"),
    [("raw.264", rb"[\x65\x41\x01]", b"\x06"), ("raw.265", rb"[\0\x02\x26\x28]\x01", b"\x4e\1")],
)
def test_a_makers_malformed_notes_lose_no_frame(name, slices, note, pictures, tmp_path):
    file = make(name, tmp_path, pictures[:20])
    cut_short = b"\0\0\1" + note + b"\xe5\x40\1\x80\0\0\1"
    file.write_bytes(re.sub(rb"\0\0\x01(?=%s)" % slices, cut_short, file.read_bytes()))
    assert [type(item) for item in read_frames(probe(file))] == [Frame] * 20


def test_a_piece_cut_out_of_a_transport_stream_is_a_gap(pictures, tmp_path):
    file = make("transport.ts", tmp_path, pictures)
    data, places = file.read_bytes(), packet_places(file)
    file.write_bytes(data[: places[14]] + data[places[24] :])
    assert read_and_account(file, pictures)[-20:] == list(range(30, 50))


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {"muxing": {"movflags": "faststart"}}),
        ("a.mkv", {"prepare": with_sound}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_the_missing_end_of_a_file_is_a_gap(name, how, pictures, tmp_path):
    file = write(tmp_path / name, pictures, **how)
    file.write_bytes(file.read_bytes()[: packet_places(file)[30] + 100])
    assert read_and_account(file, pictures)[:24] == list(range(24))
    assert probe(file).duration_s == pytest.approx(2.0, abs=0.05)


def test_each_unreadable_file_gets_its_cause(pictures, tmp_path):
    video = write(tmp_path / "video.mp4", pictures[:5]).read_bytes()
    with av.open(tmp_path / "sound", "w", format="mp4") as sound:
        sound.mux(with_sound(sound))
    with av.open(tmp_path / "broadcast", "w", format="mp2") as sound:
        sound.mux(with_sound(sound))
    with zipfile.ZipFile(tmp_path / "export", "w") as archive:
        archive.writestr("video.mp4", video)
    cases = [
        (b"", "empty"),
        (video[:-1000], "without its index"),
        ((tmp_path / "sound").read_bytes(), "an audio file"),
        ((tmp_path / "broadcast").read_bytes(), "an audio file"),
        ((tmp_path / "export").read_bytes(), "ZIP"),
        (gzip.compress(video), "compressed archive"),
        (b"MZ" + bytes(5000) + video, "player"),
        (bytes(100_000), "zeros"),
        (b"Dear Sir,\n" * 500, "not a video"),
        (encode_jpeg(pictures[0]), "single picture"),
    ]
    for number, (data, cause) in enumerate(cases):
        (file := tmp_path / f"{number}.mp4").write_bytes(data)
        with pytest.raises(UnreadableVideo, match=f"{number}.mp4: .*{cause}"):
            probe(file)


@pytest.mark.parametrize("suffix", [".mp4", ".m3u8"])
def test_a_playlist_opens_no_file_and_no_connection(suffix, pictures, tmp_path):
    write(tmp_path / "other.ts", pictures[:5])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/other.ts"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        for text in (hls, "ffconcat version 1.0\nfile '{}'\n"):
            for target in ("other.ts", url):
                (file := tmp_path / f"list{suffix}").write_text(text.format(target))
                with pytest.raises(UnreadableVideo, match="a playlist"):
                    probe(file)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("name", ["clean.mp4", "raw.264", "stills"])
def test_a_picture_over_the_limit_is_refused(name, pictures, tmp_path, monkeypatch):
    file = make(name, tmp_path, pictures[:3])
    monkeypatch.setattr(container, "MAX_PIXELS", 50_000)
    monkeypatch.setitem(container.DECODER_OPTIONS, "max_pixels", "55000")
    with pytest.raises(UnreadableVideo, match="over the limit"):
        probe(file)


def test_frames_after_a_loss_are_read_only_when_asked_for(pictures, tmp_path):
    file = write(tmp_path / "a.ts", pictures, options={"x264-params": "keyint=999:bframes=0"})
    data = file.read_bytes()
    at = len(data) // 2 // 188 * 188
    file.write_bytes(data[:at] + data[at + 3 * 188 :])
    wary, trusting = (list(frames_between(probe(file, damaged=it), 0, 9)) for it in (None, 1))
    assert len(wary) < len(pictures) - 10 < len(trusting)
