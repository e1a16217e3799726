"""When each frame is shown, from one pass over the packets that decodes nothing."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import av
import numpy as np
from numpy.typing import NDArray

from vidkg.records import Floats

DEFAULT_FPS = 25.0


@dataclass(frozen=True)
class EntryPoint:
    """A key packet, at which decoding can begin."""

    index: int  # among the stream's packets
    stamp: int | None  # to seek by
    position: int | None  # to know it again after seeking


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
        steps = np.diff(self.frame_times_s)
        return float(np.median(steps[steps > 0])) if steps.any() else 1 / DEFAULT_FPS

    @cached_property
    def entry_times_s(self) -> Floats:
        return self.packet_times_s[[entry.index for entry in self.entry_points]]

    def entry_before(self, time_s: float) -> EntryPoint:
        index = int(np.searchsorted(self.entry_times_s, time_s, side="right")) - 1
        return self.entry_points[max(index, 0)]


def scan(
    packets: Iterable["av.Packet[av.VideoStream]"], stream: av.VideoStream, format_name: str
) -> Timeline:
    shown_at, decoded_at, hidden = array("d"), array("d"), array("b")
    entries = []
    for index, packet in enumerate(packets):
        shown_at.append(np.nan if packet.pts is None else packet.pts)
        decoded_at.append(np.nan if packet.dts is None else packet.dts)
        hidden.append(packet.is_discard)
        if packet.is_keyframe or index == 0:
            stamp = packet.pts if packet.dts is None else packet.dts
            entries.append(EntryPoint(index, stamp, packet.pos))

    by_order = format_name == "avi" or bool(np.isnan(shown_at).any())
    stamps = np.array(decoded_at if by_order else shown_at)
    known = np.flatnonzero(~np.isnan(stamps))
    times_s: Floats
    estimated = len(known) < 2 or stream.time_base is None
    if estimated:
        fps = stream.codec_context.framerate or stream.guessed_rate or DEFAULT_FPS
        times_s = np.arange(len(stamps)) / float(fps)
    else:
        times_s = _without_restarts(_filled(stamps, known) * float(stream.time_base or 0))
    shown = ~np.array(hidden, bool)
    if shown.any():
        times_s = times_s - times_s[shown].min()
    return Timeline(np.where(shown, times_s.round(6), -1.0), tuple(entries), by_order, estimated)


def _filled(stamps: Floats, known: NDArray[np.intp]) -> Floats:
    """Program streams stamp only some packets; the others lie evenly between and around them."""
    step = np.median(np.diff(stamps[known]) / np.diff(known))
    steady = np.arange(len(stamps)) * step
    filled: Floats = steady + np.interp(np.arange(len(stamps)), known, (stamps - steady)[known])
    return filled


def _without_restarts(times_s: Floats) -> Floats:
    """Carry on counting where the clock goes back further than frame reordering can explain."""
    ordered = np.diff(np.unique(times_s))
    interval_s = float(np.median(ordered)) if len(ordered) else 0.0
    times_s = times_s.copy()
    for index in np.flatnonzero(np.diff(times_s) < -max(1.0, 17 * interval_s)) + 1:
        # After a long hold, a reordered frame also steps far back, but not behind the older ones.
        recent = times_s[max(index - 17, 0) : index]
        if times_s[index] <= recent.min():
            times_s[index:] += recent.max() + interval_s - times_s[index]
    return times_s
