"""Footage that several files of a view show, and which of them counts it."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from vidkg.core.times import Interval
from vidkg.storage.entries import ANALYSIS, Video

NAME_RESOLUTION_S = 1.0  # times in file names are cut to whole seconds
SLACK_SHARE = 0.1  # of a short video

WHOLE, NOTHING = Interval(0.0, inf), Interval(0.0, 0.0)  # as the share of a video that it counts


def counts_object(share: Interval, start_s: float, end_s: float) -> bool:
    """Whether a video with this share counts an object that is seen for that long.

    What stays throughout a gap that it fills has been counted already.
    """
    if share.end_s < inf:
        return share.holds(start_s) or share.holds(end_s)
    return end_s >= share.start_s


class Dated(NamedTuple):
    video: Video
    start_s: float  # POSIX

    @classmethod
    def of(cls, video: Video) -> "Dated":
        """At the time that the library has for it, which it must have."""
        assert video.start_posix is not None
        return cls(video, video.start_posix)

    @property
    def end_s(self) -> float:
        return self.start_s + self.video.duration_s


def repeats(view: Sequence[Dated]) -> dict[str, Interval]:
    """Returns the share of each video that lies within others, as sub-streams and excerpts do.

    That is nothing, unless they show what the others have lost. The rest follow each other, and
    overlap only at their ends. The worst videos give way first.
    """
    during = neighbours(view)
    shares: dict[str, Interval] = {}
    for each in sorted((each for each in view if during[each.video.id]), key=worth):
        others = [other for other in during[each.video.id] if other.video.id not in shares]
        if not _uncovered(each, [Interval(other.start_s, other.end_s) for other in others]):
            shares[each.video.id] = share_beside(each, others)
    return shares


def share_beside(file: Dated, others: Sequence[Dated]) -> Interval:
    """The part of a file that the others do not show."""
    left = _uncovered(file, [part for other in others for part in _analysed(other)])
    return Interval(left[0][0], left[-1][1]) if left else NOTHING


def neighbours(view: Sequence[Dated]) -> dict[str, list[Dated]]:
    """The files that overlap each one, by its id. They come in order of their starts."""
    found: dict[str, list[Dated]] = {each.video.id: [] for each in view}
    running: list[Dated] = []
    for each in view:
        running = [other for other in running if other.end_s > each.start_s]
        for other in running:
            found[each.video.id].append(other)
            found[other.video.id].append(each)
        running.append(each)
    return found


def worth(dated: Dated) -> tuple[bool, bool, int, float, float, int, str]:
    """Of files that show the same footage, the one with the greatest is counted."""
    video = dated.video
    pixels = video.width * video.height
    return (
        ANALYSIS in video.layers,
        video.time_trusted,
        pixels,
        video.coverage,
        video.duration_s,
        video.size_bytes,
        video.id,
    )


def _analysed(dated: Dated) -> Iterator[Interval]:
    edges_s = [
        0.0,
        *(at_s for gap in dated.video.gaps for at_s in (gap.start_s, gap.end_s)),
        dated.video.duration_s,
    ]
    for from_s, to_s in zip(edges_s[::2], edges_s[1::2], strict=True):
        yield Interval(from_s, to_s).shifted(dated.start_s)


def _uncovered(dated: Dated, covered: list[Interval]) -> list[Interval]:
    """On the video's own clock, leaving out what the rounding of names explains."""
    slack_s = min(NAME_RESOLUTION_S, SLACK_SHARE * dated.video.duration_s)
    holes, reached_s = [], dated.start_s
    for from_s, to_s in sorted([*covered, (dated.end_s, inf)]):
        from_s = min(from_s, dated.end_s)
        if to_s > from_s:
            if from_s - reached_s > slack_s:
                holes.append(
                    Interval(*(round(at_s - dated.start_s, 3) for at_s in (reached_s, from_s)))
                )
            reached_s = max(reached_s, to_s)
    return holes
