"""One piece of real footage, written in all the awkward ways in which recorders write it."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from vidkg.media import frames_between, probe
from vidkg.media.frames import EXACT

FPS = 25
GROUP = 10  # frames from one key frame to the next
TICKS = 90_000
_SAME_GROUPS = f"keyint={GROUP}:min-keyint={GROUP}:scenecut=0:bframes=2:b-adapt=0:open-gop=0"
_OPTIONS = {
    "libx264": {"preset": "superfast", "crf": "18", "x264-params": _SAME_GROUPS},
    "libx265": {
        "preset": "ultrafast",
        "crf": "18",
        "x265-params": f"{_SAME_GROUPS}:log-level=none:pools=none:frame-threads=1",
    },
}
_QUANTISED = {"qmin": "2", "qmax": "2", "g": str(GROUP)}


def real_pictures(shared, count=50, start_s=28.0):
    """Cars coming down a road, 320 x 240."""
    frames = frames_between(probe(shared / "foreground/highway/video.mp4"), start_s, 99)
    return [next(frames).bgr(exact=True) for _ in range(count)]


def write(
    path,
    pictures,
    numbers=None,
    codec="libx264",
    format=None,
    pixels="yuv420p",
    rate=FPS,
    options=(),
    muxing=(),
    prepare=None,
):
    """Each picture is shown at its number's time. `prepare` may set up the container and stream."""
    numbers = range(len(pictures)) if numbers is None else numbers
    with av.open(f"file:{path}", "w", format=format, options=dict(muxing)) as container:
        settings = _OPTIONS.get(codec, _QUANTISED) | dict(options)
        stream = container.add_stream(codec, rate=rate, options=settings)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt, stream.codec_context.thread_count = pixels, 1
        stream.codec_context.time_base = Fraction(1, FPS)
        for packet in (prepare and prepare(container, stream)) or ():
            container.mux(packet)
        for number, picture in zip(numbers, pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
            frame = frame.reformat(format=pixels, interpolation=EXACT)
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def restamped(path, pictures, change, format=None):
    """`change(packet's index, ticks)` gives the new stamp. Muxers refuse stamps that go back, so
    those of a transport stream are rewritten in its bytes."""
    if format:
        source = write(path.with_name("source.tmp"), pictures, format="mp4")
        with av.open(source) as given, av.open(f"file:{path}", "w", format=format) as container:
            stream = container.add_stream_from_template(given.streams.video[0])
            for index, packet in enumerate(each for each in given.demux() if each.size):
                stamps = (round(t * packet.time_base * TICKS) for t in (packet.pts, packet.dts))
                packet.pts, packet.dts = (change(index, ticks) for ticks in stamps)
                packet.stream, packet.time_base = stream, Fraction(1, TICKS)
                packet.duration = TICKS // FPS
                container.mux(packet)
        source.unlink()
        return path
    data, index = bytearray(write(path, pictures, format="mpegts").read_bytes()), 0
    for start in range(0, len(data), 188):
        at = start + 4 + (1 + data[start + 4] if data[start + 3] & 0x20 else 0)
        if data[start + 1] & 0x40 and data[at : at + 4] == b"\0\0\1\xe0":
            for field in [at + 9, at + 14][: 2 if data[at + 7] & 0x40 else 1]:
                bits = int.from_bytes(data[field : field + 5])
                old = (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF
                new = change(index, old) % 2**33
                spread = (new >> 30) << 33 | (new >> 15 & 0x7FFF) << 17 | (new & 0x7FFF) << 1
                data[field : field + 5] = (bits & 0xF1_0001_0001 | spread).to_bytes(5)
            index += 1
    path.write_bytes(data)
    return path


def jump(at, by_s, format=None, length=10**9):
    def change(index, ticks):
        return ticks + round(by_s * TICKS) * (at <= index < at + length)

    return lambda path, pictures: restamped(path, pictures, change, format)


def written(**how):
    return lambda path, pictures: write(path, pictures, **how)


def sized(size, **how):
    def make(path, pictures):
        scaled = [cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in pictures]
        return write(path, scaled, **how)

    return make


def turned(stored_turns, flagged_turns):
    def flag(_, stream):
        stream.set_display_rotation(90 * flagged_turns)

    return lambda path, pictures: write(
        path, [np.rot90(each, stored_turns) for each in pictures], prepare=flag
    )


def _squeezed(_, stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


def with_sound(container, _=None, seconds=3):
    sound = container.add_stream("mp2", rate=32_000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, seconds * 32_000), np.int16), "s16", "mono")
    frame.sample_rate, frame.pts = 32_000, 0
    return [*sound.encode(frame), *sound.encode(None)]


def _with_cover_and_timecode(container, stream):
    stream.metadata["timecode"] = "08:30:00:00"  # makes a data stream
    cover = container.add_stream("mjpeg")
    cover.width, cover.height, cover.pix_fmt = 640, 640, "yuvj420p"
    cover.disposition = av.stream.Disposition.attached_pic
    black = av.VideoFrame.from_ndarray(np.zeros((640, 640, 3), np.uint8), format="bgr24")
    return [*with_sound(container), *cover.encode(black), *cover.encode(None)]


def _tags_in_gbk(path, pictures):
    def tag(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "XXXXXXXX"

    write(path, pictures, prepare=tag, muxing={"write_crc32": "0"})
    path.write_bytes(path.read_bytes().replace(b"XXXXXXXX", "东门摄像".encode("gbk")))


def _interlaced(path, pictures):
    """The second field is from a later moment, exaggerated so that any combing shows."""
    woven = [each.copy() for each in pictures]
    for number, picture in enumerate(woven):
        picture[::2] = pictures[min(number + 3, len(pictures) - 1)][::2]
    write(path, woven, options={"x264-params": f"{_SAME_GROUPS}:bff=1"})


def _changing_size(path, pictures):
    half = len(pictures) // 2
    first = write(path, pictures[:half], format="mpegts").read_bytes()
    sized((480, 360), format="mpegts", numbers=range(half, len(pictures)))(path, pictures[half:])
    path.write_bytes(first + path.read_bytes())


def _stills(path, pictures):
    path.mkdir()
    for number, picture in enumerate(pictures, 1):
        cv2.imwrite(str(path / f"frame{number}.JPG"), picture)


def _only(kept):
    def make(path, pictures):
        numbers = [number for number in range(len(pictures)) if kept(number)]
        write(path, [pictures[number] for number in numbers], numbers)

    return Variant(make, kept=kept)


def _grey(path, pictures):
    write(
        path,
        [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY)[..., None].repeat(3, 2) for each in pictures],
        codec="libx265",
        pixels="gray",
    )


class Variant(NamedTuple):
    make: Callable
    size: tuple[int, int] = (320, 240)
    estimated: bool = False
    kept: Callable[[int], bool] = lambda number: True  # which frames of the original it has
    overrides: dict = {}  # noqa: RUF012
    grey: bool = False


_WRAPS_AT = 2**33 - TICKS

VARIANTS = {
    "clean.mp4": Variant(written()),
    "variable-rate.mp4": _only(lambda number: number < 20 or number % 7 in (0, 1, 4)),
    "variable-rate.mkv": _only(lambda number: number < 20 or number % 7 in (0, 1, 4)),
    "one-a-second.mp4": _only(lambda number: number % FPS == 0),
    "wrong-rate.mkv": Variant(written(rate=100)),
    "wrong-rate.ts": Variant(written(rate=5)),
    "late-start.mp4": Variant(jump(0, 3600, "mp4")),
    "late-start.mkv": Variant(jump(0, 3600, "matroska")),
    "late-start.ts": Variant(jump(0, 50_000)),
    "wraps.ts": Variant(lambda *file: restamped(*file, lambda _, ticks: ticks + _WRAPS_AT)),
    "jumps-back.ts": Variant(jump(20, -500), estimated=True),
    "jumps-back-a-little.ts": Variant(jump(20, -0.4), estimated=True),
    "jumps-back-in-a-group.ts": Variant(jump(22, -500), estimated=True),
    "jumps-on.ts": Variant(jump(20, 30), estimated=True),
    "jumps-on-in-a-group.ts": Variant(jump(22, 5000), estimated=True),
    "jumps-on.mkv": Variant(jump(20, 1000, "matroska"), estimated=True),
    "one-stray-stamp.ts": Variant(jump(20, 900, length=1), kept=lambda number: number != 20),
    "raw.264": Variant(written(format="h264"), estimated=True),
    "raw.265": Variant(written(codec="libx265", format="hevc"), estimated=True),
    "raw-wrong-rate.h264": Variant(written(rate=10), estimated=True, overrides={"fps": FPS}),
    "transport.ts": Variant(written()),
    "program.mpg": Variant(written(codec="mpeg2video", format="vob", options={"bf": "2"})),
    "program.dav": Variant(written(format="mpeg")),
    "reordered.AVI": Variant(written(format="avi")),
    "fragmented.mp4": Variant(written(muxing={"movflags": "frag_keyframe+empty_moov"})),
    "turned-90.mov": Variant(turned(1, -1)),
    "turned-180.mp4": Variant(turned(2, 2)),
    "turned-270.mp4": Variant(turned(3, 1)),
    "wrong-flag.mp4": Variant(turned(0, 1), overrides={"rotate": 0}),
    "no-flag.mp4": Variant(turned(1, 0), overrides={"rotate": 90}),
    "wide-pixels.mp4": Variant(sized((160, 240), prepare=_squeezed)),
    "interlaced.ts": Variant(_interlaced),
    "ten-bit.mp4": Variant(written(codec="libx265", pixels="yuv420p10le")),
    "infrared.mp4": Variant(_grey, grey=True),
    "mjpeg.avi": Variant(written(codec="mjpeg", pixels="yuvj420p")),
    "odd-size.mkv": Variant(sized((319, 239), pixels="yuv444p"), size=(319, 239)),
    "changes-size.ts": Variant(_changing_size, estimated=True),
    "with-sound.mkv": Variant(written(prepare=with_sound)),
    "with-cover-and-data.mp4": Variant(written(prepare=_with_cover_and_timecode)),
    "tags-in-gbk.mkv": Variant(_tags_in_gbk),
    "stills": Variant(_stills, estimated=True),
    "http: 东门 [1] (a) 'b' \"c\" #2 50%d.MP4": Variant(written(format="mp4")),
}
ULTRA_HD = Variant(sized((3840, 2880), options={"preset": "ultrafast"}), size=(3840, 2880))


def make(name: str, folder: Path, pictures, variant: Variant | None = None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (variant or VARIANTS[name]).make(folder / name, pictures)
    return folder / name
