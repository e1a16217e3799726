"""Choosing one page of a search's matches, without describing the others."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.search.hits import Describer
from vidkg.search.likeness import Embeddings, Rows
from vidkg.search.matching import Matches
from vidkg.storage.entries import Video


@dataclass(frozen=True)
class Page:
    order: str
    limit: int
    offset: int
    by_example: bool  # likeness has no sharp end, so only the page is put in order of time

    def __post_init__(self) -> None:
        if self.order not in ("score", "time") or min(self.limit, self.offset) < 0:
            raise VidkgError("order by 'score' or 'time', with a limit and offset of 0 or more")

    @property
    def stop(self) -> int:
        return self.offset + self.limit

    def of(self, matches: Matches, embeddings: Embeddings, describer: Describer) -> Rows:
        """Equal scores go by IRI, as in the search's SPARQL."""
        chosen = np.arange(len(matches.scores))
        if self.order == "time" and not self.by_example:
            return _earliest(matches.iris(embeddings, chosen), self.stop, describer)[self.offset :]
        if 0 < self.stop < len(chosen):
            least = np.partition(matches.scores, -self.stop)[-self.stop]
            chosen = np.flatnonzero(matches.scores >= least)
        keys = (-matches.scores[chosen]).tolist(), matches.iris(embeddings, chosen), chosen.tolist()
        best = heapq.nsmallest(self.stop, zip(*keys, strict=True))[self.offset :]
        if self.order == "time":
            best.sort(key=lambda each: describer.when(each[1]))
        return np.array([index for *_, index in best], np.intp)

    def of_ranked(self, ranked: Rows, places: Rows) -> Rows:
        """For matches that are in order of score, and whose places in time are known."""
        if self.order == "time" and not self.by_example:
            return ranked[np.argsort(places[ranked])][self.offset : self.stop]
        page = ranked[self.offset : self.stop]
        return page[np.argsort(places[page])] if self.order == "time" else page


def _earliest(names: Sequence[str], count: int, describer: Describer) -> Rows:
    """Nothing begins before its video, so the hits of later videos need not be looked at."""
    by_video = defaultdict(list)
    for index, name in enumerate(names):
        by_video[iris.video_id(name)].append(index)
    found: list[tuple[tuple[float, str, float], str, int]] = []
    for begins, indices in sorted((_begins(describer.videos, k), v) for k, v in by_video.items()):
        if len(found) == count and (not found or found[-1][0] < begins):
            break
        own = ((describer.when(names[index]), names[index], index) for index in indices)
        found = sorted([*found, *own])[:count]
    return np.array([index for *_, index in found], np.intp)


def _begins(videos: Mapping[str, Video], video_id: str | None) -> tuple[float, str, float]:
    """As `Describer.when`. What a rule made has no video in its IRI, and may begin at any time."""
    if (video := videos.get(video_id or "")) is None:
        return -inf, "", 0.0
    return at.timestamp() if (at := video.time_at(0.0)) else inf, video.id, 0.0
