"""Opening a file's video stream, or saying why that cannot be done."""

import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from vidkg.errors import UnreadableVideo

# Playlists (hls, concat) would open other files and addresses, and `tty` plays any text as video.
FORMATS = (
    "asf,av1,avi,dhav,dv,flv,gif,h263,h264,hevc,hxvs,ifv,ivf,m4v,matroska,mjpeg,mov,mpeg,"
    "mpegts,mpegvideo,mpjpeg,mxf,nut,obu,ogg,rm,vc1,wtv,yuv4mpegpipe,"
    "aac,ac3,aiff,amr,flac,mp3,wav"  # opened only to be named as audio
)
MAX_PIXELS = 8192 * 4608
TOO_LARGE = f"its picture is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
ERRORS_IN_A_ROW = 100  # after which a demuxer is taken to be stuck
RECENT_S = 60.0

# Decoders pad a picture a little. Past this they refuse before they allocate.
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS * 11 // 10)}

_ARCHIVE = "archive, not a video; unpack it and ingest what it holds"
_PLAYLIST = "a playlist, which is never followed; ingest the files that it names"
_PICTURE = "a single picture; to index numbered stills, give their folder"
_CAUSES = {
    (b"PK\x03\x04", b"PK\x05\x06"): f"a ZIP {_ARCHIVE}",
    (b"Rar!", b"7z\xbc\xaf", b"\x1f\x8b"): f"a compressed {_ARCHIVE}",
    (b"MZ", b"\x7fELF"): "a program, such as a recorder's player; export MP4 or AVI from it",
    (b"#EXTM3U", b"ffconcat", b"[playlist]", b"v=0"): _PLAYLIST,
    (b"\x89PNG", b"\xff\xd8\xff", b"BM"): _PICTURE,
}


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        container = av.open(
            f"file:{path.absolute()}",
            options={"format_whitelist": FORMATS, "protocol_whitelist": "file", **DECODER_OPTIONS},
            metadata_errors="replace",
        )
    except av.FFmpegError:
        raise UnreadableVideo(f"{path}: {_cause(path)}") from None
    with container:
        streams = picture_streams(container)
        if not streams:
            kind = "an audio file" if container.streams.audio else "not a video"
            raise UnreadableVideo(f"{path}: {kind}; it holds no picture stream")
        decodable = [stream for stream in streams if stream.codec_context is not None]
        if not decodable:
            raise UnreadableVideo(f"{path}: its video codec is unknown; convert it to H.264")
        stream = max(decodable, key=lambda each: each.width * each.height)  # not a preview
        check_size(path, stream.width, stream.height)
        stream.codec_context.options = dict(DECODER_OPTIONS)
        stream.codec_context.thread_count = 1  # spans, not slices, run side by side
        yield container, stream


def picture_streams(container: InputContainer) -> list[av.VideoStream]:
    """Those that are not cover art."""
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableVideo(f"{path}: at {width}x{height}, {TOO_LARGE}")


def _cause(path: Path) -> str:
    try:
        with path.open("rb") as file:
            head = file.read(4096)
        recent = abs(time.time() - path.stat().st_mtime) < RECENT_S
    except OSError as problem:
        return str(problem.strerror).lower()
    if not head:
        return "the file is empty" + ("; it may be still being written" if recent else "")
    if head[4:8] in (b"ftyp", b"mdat"):
        return "an MP4 without its index; it is truncated or still being written"
    if not any(head):
        return "it begins with nothing but zeros; the recorder reserved it and has not filled it"
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    for signatures, cause in _CAUSES.items():
        if text.startswith(signatures):
            return cause
    if b"<MPD" in head:
        return _PLAYLIST
    if zipfile.is_zipfile(path):
        return f"a ZIP {_ARCHIVE}"
    return "not a video, or in a recorder's own format; if so, export MP4 or AVI from its player"


def packets_of(
    container: InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream]"]:
    """The stream's packets, past any damage that the demuxer can pass."""
    errors = 0
    while errors < ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    errors = 0
                    yield packet
            return
        except (av.InvalidDataError, av.error.PatchWelcomeError, IndexError):
            errors += 1  # PyAV raises IndexError when damage makes a new stream appear
        except av.FFmpegError as error:
            name = str(container.name).removeprefix("file:")
            raise UnreadableVideo(f"{name}: reading it failed ({error.strerror})") from None
