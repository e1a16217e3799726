"""Opening a file's video stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from vidkg.errors import UnreadableVideo

# Playlists (hls, concat) would open other files and addresses, and `tty` plays any text as video.
FORMATS = (
    "asf,av1,avi,dhav,dv,flv,gif,h263,h264,hevc,ifv,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,"
    "mpegvideo,mpjpeg,mxf,nut,obu,ogg,rm,vc1,wtv,yuv4mpegpipe"
)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        container = av.open(
            f"file:{path.absolute()}",
            options={"format_whitelist": FORMATS, "protocol_whitelist": "file"},
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        raise UnreadableVideo(f"{path}: {_cause(path, error)}") from None
    with container:
        streams = [
            stream
            for stream in container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise UnreadableVideo(f"{path}: not a video; it holds no picture stream")
        if streams[0].codec_context is None:
            raise UnreadableVideo(f"{path}: its video codec is unknown; convert it to H.264")
        yield container, streams[0]


def _cause(path: Path, error: av.FFmpegError) -> str:
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
        return str(error.strerror).lower()
    with path.open("rb") as file:
        head = file.read(8)
    if not head:
        return "the file is empty"
    if head[4:] == b"ftyp":
        return "an MP4 without its index; it is cut short or still being written"
    return "not a video, or not in a format that can be read"


def packets_of(
    container: InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream]"]:
    """The stream's packets, up to any damage that the demuxer cannot pass."""
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except av.InvalidDataError:
        return
