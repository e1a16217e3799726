"""From a file's packets to sound, progressive pictures with their times."""

import math
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, groupby, islice
from pathlib import Path

import av
from av.filter import Graph
from av.video.frame import PictureType

from vidkg.media.colour import convertible
from vidkg.media.container import open_video, packets_of
from vidkg.media.info import VideoInfo
from vidkg.media.stamps import REORDER
from vidkg.media.timeline import EntryPoint

Timed = tuple[float, av.VideoFrame]


PACKETS_TRIED = 4
LOSS_FLAG_LEAD = 2  # the demuxer flags a packet this far before the first that follows a loss
_STRICT = {"err_detect": "explode"}
_SILENT_CODECS = ("hevc", "mjpeg")  # they tell of damage only when told to be strict
_ZEROS = bytes(64)
_BLANKED = re.compile(rb"\0{64}[^\0\1]")  # padding would be followed by a start code


def decode(info: VideoInfo, entry: EntryPoint, spacing_s: float = 0.0) -> Iterator[Timed]:
    """Leaves out frames that no other needs, where the rest lie at most `spacing_s` apart."""
    for form, pictures in groupby(_from_true_entry(info, entry, spacing_s), key=_interlaced_form):
        yield from (_deinterlaced if form else iter)(pictures)


def needs_and_bears_strictness(path: Path, codec: str) -> bool:
    """Some cameras put a harmless flaw in every packet, and a strict decoder would refuse all."""
    if codec not in _SILENT_CODECS:
        return False
    with open_video(path) as (container, stream):
        stream.codec_context.options |= _STRICT
        try:
            for packet in islice(packets_of(container, stream), PACKETS_TRIED):
                stream.decode(packet)
        except av.FFmpegError:
            return False
    return True


def _from_true_entry(info: VideoInfo, entry: EntryPoint, spacing_s: float) -> Iterator[Timed]:
    """An index may call any packet a key. Decoding from one that is not gives grey mush."""
    entries, step = info.timeline.entry_points, 1
    number = bisect_left(entries, entry.index, key=lambda each: each.index)
    while True:
        timed = _timed(info, entries[number], spacing_s)
        first = next(timed, None)
        if number == 0 or (first and _stands_alone(first[1])):
            return chain([first] if first else [], timed)
        number, step = max(number - step, 0), 2 * step


def _stands_alone(frame: av.VideoFrame) -> bool:
    return frame.key_frame or frame.pict_type == PictureType.I


def _timed(info: VideoInfo, entry: EntryPoint, spacing_s: float) -> Iterator[Timed]:
    timeline, rank, previous_s = info.timeline, -1, -math.inf
    for first_index, decoded in _sound_frames(info, entry, spacing_s):
        index = decoded.pts or 0
        if timeline.by_order:
            index = rank = max(rank + 1, index if decoded.key_frame else first_index)
        if index < len(timeline.packet_times_s):
            time_s = float(timeline.packet_times_s[index])
            if time_s > previous_s and time_s >= 0:
                previous_s = time_s
                yield time_s, convertible(decoded)


def _sound_frames(
    info: VideoInfo, entry: EntryPoint, spacing_s: float
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Frames whose `pts` is their packet's index, each with the index at which decoding began.

    A decoder paints over damage, and later frames inherit the paint. So after damage there are no
    frames until a key packet, unless the user has asked for them.
    """
    first_index, damaged, resuming, loss_at = entry.index, False, False, -1
    held: list[av.VideoFrame] = []  # they depend on a frame that has yet to come out
    spare, is_wary = _spare_packets(info, entry, spacing_s), not info.keeps_damaged
    for index, (stream, packet) in enumerate(_packets_from(info, entry), entry.index):
        codec = stream.codec_context
        codec.skip_frame = "NONREF" if next(spare, False) else "DEFAULT"
        if damaged:
            if packet is None or not packet.is_keyframe:
                continue
            codec.flush_buffers()
            first_index, damaged, resuming, held = index, False, True, []
        if packet is not None:
            packet.pts = packet.dts = index
            is_lost = index == loss_at and not packet.is_keyframe
            damaged = is_wary and (is_lost or _is_blanked(packet, info.codec))
            if packet.is_corrupt:  # which may be no more than the seam between two sound files
                loss_at = index + LOSS_FLAG_LEAD
        try:
            frames = codec.decode(None if damaged else packet)
        except av.FFmpegError:
            frames, damaged = [], is_wary
        for frame in frames:
            if resuming and not _stands_alone(frame):  # it depends on what was lost
                continue
            if frame.is_corrupt and is_wary:
                damaged, held = True, []
                break
            resuming = False
            held.append(frame)
            if frame.pict_type != PictureType.B or len(held) > REORDER:
                yield from ((first_index, each) for each in held)
                held = []
    yield from ((first_index, each) for each in held if not damaged)


def _spare_packets(info: VideoInfo, entry: EntryPoint, spacing_s: float) -> Iterator[bool]:
    """For each packet, whether its frame lies between two close ones that are decoded before it."""
    needed_s: deque[float] = deque(maxlen=2 * REORDER)
    for time_s in map(float, info.timeline.packet_times_s[entry.index :] if spacing_s else ()):
        after_s = min((each for each in needed_s if each > time_s), default=math.inf)
        spare = any(after_s - spacing_s <= each < time_s for each in needed_s)
        if not spare and time_s >= 0:
            needed_s.append(time_s)
        yield spare


def _is_blanked(packet: "av.Packet[av.VideoStream]", codec: str) -> bool:
    """Whether it holds a lost disk block. The H.265 decoder makes a picture of anything."""
    return codec == "hevc" and _ZEROS in (data := bytes(packet)) and bool(_BLANKED.search(data))


def _packets_from(
    info: VideoInfo, entry: EntryPoint
) -> Iterator[tuple[av.VideoStream, "av.Packet[av.VideoStream] | None"]]:
    """The packets from the entry point on, then None to drain the decoder.

    Seeking is tried first. Where it does not land before the entry, packets are counted instead.
    """
    can_seek = entry.index > 0 and entry.stamp is not None and entry.position is not None
    for seeking in [True, False] if can_seek else [False]:
        with open_video(info.path) as (container, stream):
            stream.codec_context.options |= _STRICT if info.strict else {}
            packets = packets_of(container, stream)
            if seeking:
                try:
                    container.seek(entry.stamp or 0, stream=stream)
                except av.FFmpegError:
                    continue
                first = next((p for p in packets if (p.pos or 0) >= (entry.position or 0)), None)
                if first is None or first.pos != entry.position or not first.is_keyframe:
                    continue
                packets = chain([first], packets)
            else:
                packets = islice(packets, entry.index, None)
            for packet in chain(packets, [None]):
                yield stream, packet
            return


def _interlaced_form(timed: Timed) -> tuple[int, int, str] | None:
    frame = timed[1]
    return (frame.width, frame.height, frame.format.name) if frame.interlaced_frame else None


def _deinterlaced(pictures: Iterator[Timed]) -> Iterator[Timed]:
    """Each frame as at its first field. The filter needs the next frame, so it lags by one."""
    first = next(pictures)
    frame, graph, times_s = first[1], Graph(), []
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    for time_s, picture in chain([first], pictures, [(0.0, None)]):
        times_s.append(time_s)
        graph.vpush(picture)
        try:
            while True:
                progressive = graph.vpull()
                yield times_s.pop(0), progressive
        except (av.BlockingIOError, av.EOFError):
            continue
