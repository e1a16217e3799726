"""Finding out what a file holds."""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from vidkg.core.records import Image
from vidkg.errors import UnreadableVideo
from vidkg.media.container import MAX_PIXELS, check_size, open_video, packets_of, picture_streams
from vidkg.media.decoding import needs_and_bears_strictness
from vidkg.media.frames import MIN_MISSING_END_S, fit_area, frames_between
from vidkg.media.info import VideoInfo, checksum
from vidkg.media.stills import probe_stills
from vidkg.media.timeline import Timeline, scan

MAX_DURATION_S = 366 * 86_400.0
PLAUSIBLE_ASPECTS = (0.2, 5.0)  # of a pixel

LONGEST_PAUSE_S = 86_400.0  # inside one file
LONGEST_PAUSE_IN_GROUP_S = 600.0  # a recorder that resumes begins with a key frame
MOST_EXAMINED = 50  # a file with more holes was recorded on motion
FRAMES_COMPARED = 8  # on each side
COMPARED_PIXELS = 160 * 120
CHANGED_LEVELS = 20
MIN_MOVING_SHARE = 0.001
MOST_EXTRA_CHANGE = 2.0  # across the jump, against that between neighbouring frames


def probe(
    path: Path, fps: float | None = None, rotate: float | None = None, damaged: float | None = None
) -> VideoInfo:
    """`fps` replaces the file's own timing, and `rotate` (degrees clockwise) its rotation flag.

    With `damaged`, frames that depend on lost data are read too.
    """
    info = probe_stills(path, fps) if path.is_dir() else _probe_file(path, fps)
    info = replace(info, keeps_damaged=bool(damaged), strict=info.strict and not damaged)
    if rotate is not None:
        info = _turned(info, round(-rotate / 90))
    if not info.stills and (jumps_s := clock_jumps(info)):
        timeline = info.timeline.closed_up(jumps_s)
        info = replace(info, timeline=timeline, duration_s=timeline.end_s)
    if info.duration_s > MAX_DURATION_S:
        raise UnreadableVideo(f"{path}: its timestamps span over a year; give its rate with --fps")
    return info


def _probe_file(path: Path, fps: float | None) -> VideoInfo:
    with open_video(path) as (container, stream):
        opening = _Opening(stream)
        packets = opening.watching(packets_of(container, stream), path)
        timeline = scan(packets, stream, container.format.name, _rate_in_name(path))
        frame = opening.frame
        assert frame is not None
        check_size(path, frame.width, frame.height)
        aspect = float(stream.sample_aspect_ratio or 1)
        plausible = PLAUSIBLE_ASPECTS[0] <= aspect <= PLAUSIBLE_ASPECTS[1]
        own_end_s = timeline.end_s
        if fps:
            timeline = timeline.at_rate(fps)
        info = VideoInfo(
            path=path,
            width=round(frame.width * aspect) if plausible else frame.width,
            height=frame.height,
            quarter_turns=0,
            duration_s=_duration_s(container, stream, timeline),
            codec=stream.codec_context.name,
            created_at=_creation_time(container),
            timeline=timeline,
            checksums=bytes(opening.checksums),
            file_pace=round(own_end_s / timeline.end_s, 6),
            other_streams=len(picture_streams(container)) - 1,
            strict=needs_and_bears_strictness(path, stream.codec_context.name),
        )
        mirrored, quarter_turns = _orientation(frame)
        return _turned(replace(info, mirrored=mirrored), quarter_turns)


def _rate_in_name(path: Path) -> float | None:
    """OpenTrafficCam writes raw streams, and their rate as _FR20_."""
    found = re.search(r"_FR([1-9]\d?)_", path.name)
    return float(found[1]) if found else None


def _orientation(frame: av.VideoFrame) -> tuple[bool, int]:
    """Whether the display matrix mirrors the picture, and its anticlockwise turns after that."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 0
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    mirrored = a * d < b * c
    return mirrored, round(math.atan2(c, d) / (math.pi / 2))


class _Opening:
    """Takes the checksum of each packet as it passes, and decodes until it has a frame."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self.frame: av.VideoFrame | None = None
        self.checksums = bytearray()

    def watching(
        self, packets: Iterator["av.Packet[av.VideoStream]"], path: Path
    ) -> Iterator["av.Packet[av.VideoStream]"]:
        for packet in packets:
            self.checksums += checksum(memoryview(packet))
            self._try(packet)
            yield packet
        self._try(None)
        if self.frame is None:
            raise UnreadableVideo(
                f"{path}: none of its frames can be decoded; it is damaged, encrypted, or over "
                f"the limit of {MAX_PIXELS // 10**6} megapixels"
            )

    def _try(self, packet: "av.Packet[av.VideoStream] | None") -> None:
        if self.frame is None:
            with suppress(av.FFmpegError):
                self.frame = next(iter(self._stream.decode(packet)), None)


def _turned(info: VideoInfo, quarter_turns: int) -> VideoInfo:
    swap = (quarter_turns - info.quarter_turns) % 2
    width, height = (info.height, info.width) if swap else (info.width, info.height)
    return replace(info, width=width, height=height, quarter_turns=quarter_turns % 4)


def _duration_s(container: InputContainer, stream: av.VideoStream, timeline: Timeline) -> float:
    """To the end of the last frame, or to the promised end of a file that was cut short."""
    promised_s = 0.0
    if timeline.estimated:
        return timeline.end_s
    if stream.frames > len(timeline.packet_times_s) and stream.average_rate:
        promised_s = float(stream.frames / stream.average_rate)
    elif "matroska" in container.format.name:
        # Both of its durations count from zero, not from the first frame.
        if own := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
            promised_s = 3600 * int(own[1]) + 60 * int(own[2]) + float(own[3])
        elif len(container.streams) == 1:
            promised_s = (container.duration or 0) / av.time_base
        promised_s -= float((stream.start_time or 0) * (stream.time_base or 0))
    slack_s = max(MIN_MISSING_END_S, 3 * timeline.frame_interval_s)
    cut_short = timeline.end_s + slack_s < promised_s < MAX_DURATION_S
    return round(promised_s, 6) if cut_short else timeline.end_s


def _creation_time(container: InputContainer) -> datetime | None:
    try:
        created = datetime.fromisoformat(container.metadata.get("creation_time", ""))
    except ValueError:
        return None
    if created.year <= 1970:  # an unset field reads as the format's epoch
        return None
    return created if created.tzinfo else created.replace(tzinfo=UTC)


def clock_jumps(info: VideoInfo) -> list[float]:
    """Returns the times of the frames that follow a jump of the clock, rather than a pause.

    Their stamps look alike. Closing a real pause would misdate all that follows, so a jump is
    closed only on evidence. Otherwise it stays, and is reported as a gap.
    """
    timeline = info.timeline
    frames_s = timeline.frame_times_s
    holes = np.flatnonzero(np.diff(frames_s) > timeline.longest_hold_s) + 1
    found = []
    for index in holes.tolist():
        step_s, at_key = (
            frames_s[index] - frames_s[index - 1],
            frames_s[index] in timeline.entry_times_s,
        )
        if step_s > (LONGEST_PAUSE_S if at_key else LONGEST_PAUSE_IN_GROUP_S) or (
            len(holes) <= MOST_EXAMINED and _motion_runs_on(info, index)
        ):
            found.append(float(frames_s[index]))
    return found


def _motion_runs_on(info: VideoInfo, index: int) -> bool:
    """Whether something moves on both sides, and is no further on than by one frame."""
    around_s = info.timeline.frame_times_s[max(index - FRAMES_COMPARED, 0) :][: 2 * FRAMES_COMPARED]
    if index < FRAMES_COMPARED or len(around_s) < 2 * FRAMES_COMPARED:
        return False
    # A camera that leaves out frames while nothing changes is irregular, and its holds are real.
    if np.count_nonzero(np.diff(around_s) > 4.5 * info.timeline.frame_interval_s) > 4:
        return False
    size = fit_area((info.width, info.height), COMPARED_PIXELS)
    greys = [frame.grey(size) for frame in frames_between(info, around_s[0], around_s[-1] + 1e-6)]
    if len(greys) < len(around_s):
        return False
    before, after = greys[:FRAMES_COMPARED], greys[FRAMES_COMPARED:]
    moving = min(_changed(side[0], side[-1]) for side in (before, after))
    usual = max(map(_largest_change, (before[-4:], after[:4])))
    across = _changed(before[-1], after[0])
    return moving > MIN_MOVING_SHARE and across <= min(MOST_EXTRA_CHANGE * usual, 0.8 * moving)


def _largest_change(greys: Sequence[Image]) -> float:
    return max(map(_changed, greys, greys[1:]))


def _changed(first: Image, second: Image) -> float:
    return float(np.mean(np.abs(first.astype(np.int16) - second) > CHANGED_LEVELS))
