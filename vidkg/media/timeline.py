"""When each frame is shown, from one pass over the packets that decodes nothing."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import av
import numpy as np

from vidkg.core.records import Flags, Floats
from vidkg.media import stamps
from vidkg.media.stamps import DEFAULT_FPS

HIDDEN = -1.0  # the time of a packet that is never shown
LONGEST_HOLD_S = 10.0  # a frame shown for longer means that the recorder had stopped
LONGEST_STEADY_HOLD_S = 0.5  # and so does this, where the rate is otherwise constant
STEADY_SHARE = 0.95
SHARED_STAMPS = 0.02  # with more frames that repeat a stamp, the stamps are too coarse to use
PLAUSIBLE_FPS = (0.001, 240.0)
# Their demuxers make stamps up.
RAW_FORMATS = ("av1", "h263", "h264", "hevc", "m4v", "mjpeg", "mpegvideo", "mpjpeg", "obu", "vc1")


@dataclass(frozen=True)
class EntryPoint:
    """A key packet, at which decoding can begin."""

    index: int  # among the stream's packets
    stamp: int | None = None  # to seek by
    position: int | None = None  # to know it again after seeking


@dataclass(frozen=True, eq=False)
class Timeline:
    packet_times_s: Floats  # in decoding order; negative for packets that are never shown
    entry_points: tuple[EntryPoint, ...]
    # AVI and raw streams do not say when a reordered frame is shown: the nth out gets the nth time.
    by_order: bool
    estimated: bool

    @cached_property
    def frame_times_s(self) -> Floats:
        return np.sort(self.packet_times_s[self.packet_times_s >= 0])

    @cached_property
    def frame_interval_s(self) -> float:
        return stamps.usual_step(self.frame_times_s) or 1 / DEFAULT_FPS

    @cached_property
    def longest_hold_s(self) -> float:
        """Two frames that lie further apart have a gap between them."""
        interval_s, steps_s = self.frame_interval_s, np.diff(self.frame_times_s)
        steady = np.count_nonzero(steps_s < 1.5 * interval_s) >= STEADY_SHARE * len(steps_s)
        return max(LONGEST_STEADY_HOLD_S if steady else LONGEST_HOLD_S, 5.5 * interval_s)

    @property
    def end_s(self) -> float:
        """Of the last frame."""
        frames_s, interval_s = self.frame_times_s, self.frame_interval_s
        last_step_s = frames_s[-1] - frames_s[-2] if len(frames_s) > 1 else 0.0
        held_s = last_step_s if 0 < last_step_s < 4 * interval_s else interval_s
        return round(float(frames_s[-1] + held_s), 6)

    @cached_property
    def entry_times_s(self) -> Floats:
        return self.packet_times_s[[entry.index for entry in self.entry_points]]

    @cached_property
    def keys(self) -> Flags:
        return _keys(self.entry_points, len(self.packet_times_s))

    def entry_before(self, time_s: float) -> EntryPoint:
        earlier = np.flatnonzero((self.entry_times_s <= time_s) & (self.entry_times_s >= 0))
        return self.entry_points[earlier[-1] if len(earlier) and time_s > 0 else 0]

    def at_rate(self, fps: float) -> "Timeline":
        """The frames in their order, evenly spaced."""
        shown = np.flatnonzero(self.packet_times_s >= 0)
        times_s = np.full(len(self.packet_times_s), HIDDEN)
        in_order = shown[np.argsort(self.packet_times_s[shown], kind="stable")]
        times_s[in_order] = np.arange(len(shown)) / fps
        return replace(self, packet_times_s=times_s.round(6), estimated=True)

    def closed_up(self, resumes_s: list[float]) -> "Timeline":
        times_s = stamps.closed_up(self.packet_times_s, resumes_s, self.keys)
        return replace(self, packet_times_s=times_s.round(6), estimated=True)


def scan(
    packets: Iterable["av.Packet[av.VideoStream]"],
    stream: av.VideoStream,
    format_name: str,
    raw_fps: float | None = None,
) -> Timeline:
    """There must be a packet. `raw_fps` serves if the packets have no stamps."""
    shown_at, decoded_at, discarded = array("d"), array("d"), array("b")
    entries = []
    for index, packet in enumerate(packets):
        shown_at.append(np.nan if packet.pts is None else packet.pts)
        decoded_at.append(np.nan if packet.dts is None else packet.dts)
        discarded.append(packet.is_discard)
        if packet.is_keyframe or index == 0:
            stamp = packet.pts if packet.dts is None else packet.dts
            entries.append(EntryPoint(index, stamp, packet.pos))

    tick_s = float(stream.time_base or 0)
    shown_s, decoded_s = np.array(shown_at) * tick_s, np.array(decoded_at) * tick_s
    by_order = format_name == "avi" or bool(np.isnan(shown_s).any())
    stated_s: Floats = decoded_s if by_order else shown_s
    hidden = np.array(discarded, bool)
    times_s: Floats
    stamped = format_name not in RAW_FORMATS
    if not stamped or len(np.unique(stated_s[~np.isnan(stated_s)])) < 2:
        times_s = np.arange(len(stated_s)) / (raw_fps or _stated_fps(stream))
        return Timeline(times_s.round(6), tuple(entries), by_order=True, estimated=True)

    stray = stamps.strays(stated_s := stamps.filled(stated_s))
    stated_s = stamps.filled(np.where(stray, np.nan, stated_s))
    decoded_s[stray] = np.nan
    hidden |= stray & (not by_order)  # where it belongs among reordered frames is not known
    times_s = stamps.without_restarts(stated_s, decoded_s, _keys(entries, len(stated_s)))
    estimated = not np.array_equal(times_s, stated_s)
    if len(np.unique(times_s)) < (1 - SHARED_STAMPS) * len(times_s):
        times_s, by_order, estimated = stamps.spread_out(times_s), True, True
    if not hidden.all():
        times_s = np.where(hidden, HIDDEN, (times_s - times_s[~hidden].min()).round(6))
    return Timeline(times_s, tuple(entries), by_order, estimated)


def _keys(entries: Iterable[EntryPoint], packets: int) -> Flags:
    keys = np.zeros(packets, bool)
    keys[[entry.index for entry in entries]] = True
    return keys


def _stated_fps(stream: av.VideoStream) -> float:
    """Some recorders state the rate of their 90 kHz clock instead."""
    rates = (float(rate or 0) for rate in (stream.codec_context.framerate, stream.guessed_rate))
    return next((fps for fps in rates if PLAUSIBLE_FPS[0] <= fps <= PLAUSIBLE_FPS[1]), DEFAULT_FPS)
