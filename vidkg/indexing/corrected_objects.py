"""The corrections that say what an object is, in all the files of a camera that show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vidkg.core.times import Interval
from vidkg.graph import iris
from vidkg.indexing.corrected_tracks import tracks_at
from vidkg.indexing.joins import Chain
from vidkg.indexing.stored import Stored
from vidkg.storage.corrections import Correction
from vidkg.storage.entries import Video

REJECTED_SHARE = 0.5  # a track that lies mostly outside what was rejected is something else
VOUCHING = "confirm", "relabel", "merge"


class Place(NamedTuple):
    """A track in a video."""

    video_id: str
    key: str

    @property
    def name(self) -> str:
        """That of the object which begins with it."""
        return iris.within(self.video_id, "object", self.key)


@dataclass(frozen=True)
class Verdict:
    """What holds for an object. With no correction, nothing."""

    corrections: tuple[Correction, ...] = ()  # oldest first
    lead: Place | None = None  # the first track of an object that was merged from visits apart
    end_s: float | None = None  # of the last of those visits, on the first one's clock
    first_concept: str | None = None  # as detected in the first
    recorded: Interval | None = None  # the POSIX time of all the files that show those visits
    vouches: bool = False  # someone has said that it, or an event of its, is real

    @property
    def rejected(self) -> bool:
        return any(each.action == "reject" for each in self.corrections)

    @property
    def confirms(self) -> bool:
        return any(each.action in ("confirm", "relabel") for each in self.corrections)

    @property
    def label(self) -> Correction | None:
        return next((each for each in self.corrections[::-1] if each.action == "relabel"), None)

    @property
    def concept(self) -> str | None:
        return self.label.details["concept"] if self.label else self.first_concept


class _Found(NamedTuple):
    video: Video
    key: str
    start_s: float
    end_s: float
    concept: str


def find_verdicts(
    videos: Sequence[Video], chains: Sequence[Chain], stored: Stored
) -> dict[str, dict[str, Verdict]]:
    """By video and track key. The videos come in order of recording."""
    by_id = {video.id: video for video in videos}
    rank = {video.id: index for index, video in enumerate(videos)}
    found: defaultdict[str, list[_Found]] = defaultdict(list)
    for video in videos:
        for correction_id, key, start_s, end_s, concept in _located(video, stored):
            found[correction_id].append(_Found(video, key, start_s, end_s, concept))
    if not found:
        return {}
    corrections = {each.id: each for video in videos for each in video.corrections}
    chain_of = {Place(link.video_id, link.key): chain for chain in chains for link in chain}
    heads = {place: Place(*chain[0][:2]) for place, chain in chain_of.items()}

    def head(track: _Found) -> Place:
        place = Place(track.video.id, track.key)
        return heads.get(place, place)

    groups: dict[Place, frozenset[Place]] = {}
    said: defaultdict[Place, list[Correction]] = defaultdict(list)
    visits: defaultdict[Place, list[_Found]] = defaultdict(list)
    for correction_id, tracks in found.items():
        places = set(map(head, tracks))
        for track in tracks:
            visits[head(track)].append(track)
        for place in places:
            said[place].append(corrections[correction_id])
            groups.setdefault(place, frozenset([place]))
        if corrections[correction_id].action == "merge":
            united = frozenset().union(*(groups[place] for place in places))
            groups |= dict.fromkeys(united, united)

    verdicts: defaultdict[str, dict[str, Verdict]] = defaultdict(dict)
    for group in set(groups.values()):
        own = {each.id: each for place in group for each in said[place]}
        in_order = sorted(own.values(), key=lambda each: (each.made_at, each.id))
        vouches = any(each.action in VOUCHING for each in in_order)
        verdict = Verdict((*(c for c in in_order if c.target == "object"),), vouches=vouches)
        if len(group) > 1:
            lead = min(group, key=lambda at: (rank[at.video_id], visits[at][0].start_s, at.key))
            ends_s = (_end_on(by_id[lead.video_id], each) for at in group for each in visits[at])
            concept = visits[lead][0].concept
            links = (link for place in group for link in chain_of.get(place, [place]))
            recorded = Interval.hull(*(by_id[link.video_id].recorded for link in links))
            verdict = Verdict(verdict.corrections, lead, max(ends_s), concept, recorded, vouches)
        for place in group:
            for video_id, key, *_ in chain_of.get(place, [place]):
                verdicts[video_id][key] = verdict
    return verdicts


def _located(video: Video, stored: Stored) -> list[tuple[str, str, float, float, str]]:
    corrections = [
        each for each in video.corrections if each.target == "object" or each.action == "confirm"
    ]
    if not corrections:
        return []

    def locate() -> Iterator[tuple[str, str, float, float, str]]:
        shaped = stored.reshaped(video.id)
        for correction in corrections:
            for anchor in correction.anchors[correction.target == "event" :]:  # not its time
                absorbed = (correction.id, anchor.subject) in shaped.absorbed
                if anchor.video_id != video.id or absorbed:
                    continue
                tracks = tracks_at(anchor, shaped.tracks)
                if correction.action == "merge":  # so that a later split of one of them holds
                    tracks = sorted(tracks, key=lambda track: track.start_s)[:1]
                for track in tracks:
                    shared_s = min(track.end_s, anchor.end_s) - max(track.start_s, anchor.start_s)
                    within = shared_s >= REJECTED_SHARE * (track.end_s - track.start_s)
                    if within or correction.action != "reject":
                        yield correction.id, track.key, track.start_s, track.end_s, track.concept

    inputs = stored.stamp(video.id), [each.id for each in corrections]
    return list(stored.cache.value(video.id, "corrected", inputs, lambda: list(locate())))


def _end_on(clock: Video, track: _Found) -> float:
    """0 where the two videos' times cannot be related."""
    if track.video.id == clock.id:
        return track.end_s
    origin, start = clock.started_at, track.video.started_at
    if origin and start and clock.time_trusted and track.video.time_trusted:
        return (start - origin).total_seconds() + track.end_s
    return 0.0
