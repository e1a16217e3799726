"""What a search returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vidkg.search.language.request import Reading

Narrowing = Mapping[str, Sequence[str]]  # by facet, the values of which a hit must have one


@dataclass(frozen=True)
class Hit:
    iri: str
    kind: str  # "object", "event" or "shot"
    label: str  # such as "red car", or "stop: white van"
    video: str  # the file's name
    video_id: str
    camera: str
    start_s: float
    end_s: float
    time_s: float  # the moment at which to look
    started_at: datetime | None
    link: str
    score: float  # from 0.5 to 1
    thumbnail: Path | None  # a JPEG in the library
    doubtful: bool = False  # it may not be real, and is in no count until someone confirms it


@dataclass(frozen=True)
class FacetValue:
    value: str  # to narrow by
    label: str
    count: int


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    total: int  # of all that matched, on this page or not
    counting: bool  # the text asked how many
    readings: list[Reading]
    caveats: list[str]  # what could not be judged
    sparql: str  # finds the same hits; empty for an example alone
    facets: dict[str, list[FacetValue]] = field(default_factory=dict)  # only if it was narrowed
    doubtful: int = 0  # the doubtful objects, or their passages, that were left out

    @property
    def left_out(self) -> int:
        return self.total - len(self.hits)
