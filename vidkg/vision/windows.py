"""A span as a series of windows: a few seconds of samples, never across a cut or a gap."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from vidkg.core.times import Gap
from vidkg.media import Frame, Span, VideoInfo, read_frames
from vidkg.vision.samples import Sample, take_samples
from vidkg.vision.shots import LOOK_AROUND_S, Opening, mark_shots

WINDOW_S = 4.0
SHORTEST_REST_S = 1.0  # a shorter rest joins the window before, as it tells too little by itself
SPARE_SPACING = 1.45  # sample intervals; samples of 25 frames/s lie that far apart anyway


@dataclass(frozen=True, eq=False)
class Window:
    samples: list[Sample]
    start_s: float
    end_s: float
    opening: Literal["start"] | Opening | None  # None: it continues the window before
    closes: bool


class SpanReader:
    def __init__(self, info: VideoInfo, span: Span, sample_interval_s: float) -> None:
        self.frame_times_s: list[float] = []
        self.gaps: list[Gap] = []
        self.next_opening: Opening | None = None  # of the next span, which cannot see back
        self._info, self._span, self._sample_interval_s = info, span, sample_interval_s

    def __iter__(self) -> Iterator[Window]:
        samples: list[Sample] = []
        opened: Literal["start"] | Opening | None = "start"
        start_s, end_s = self._span.start_s, self._span.end_s
        for sample, opening in mark_shots(take_samples(self._frames(), self._sample_interval_s)):
            if sample.time_s >= end_s:
                self.next_opening = opening
                break
            if samples and (opening or self._gap_between(samples[-1], sample)):
                yield Window(samples, start_s, sample.time_s, opened, closes=True)
                samples, start_s, opened = [], sample.time_s, opening or "start"
            samples.append(sample)
            if sample.time_s - start_s >= WINDOW_S + SHORTEST_REST_S:
                rest = [s for s in samples[1:] if s.time_s - start_s >= WINDOW_S]
                if rest:
                    yield Window(
                        samples[: -len(rest)], start_s, rest[0].time_s, opened, closes=False
                    )
                    samples, start_s, opened = rest, rest[0].time_s, None
        if samples:
            yield Window(samples, start_s, end_s, opened, closes=True)

    def _frames(self) -> Iterator[Frame]:
        end_s = self._span.end_s
        beyond = replace(self._span, end_s=min(end_s + LOOK_AROUND_S, self._info.duration_s))
        for item in read_frames(self._info, beyond, SPARE_SPACING * self._sample_interval_s):
            if isinstance(item, Frame):
                if item.time_s < end_s:
                    self.frame_times_s.append(item.time_s)
                yield item
            elif item.start_s < end_s:
                self.gaps.append(item._replace(end_s=min(item.end_s, end_s)))

    def _gap_between(self, before: Sample, after: Sample) -> bool:
        return any(before.time_s < gap.end_s <= after.time_s for gap in self.gaps[-16:])
