"""Growing tracks from one anchor to the next."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vidkg.perception import boxes, flow, linking
from vidkg.perception.anchors import Anchor, Tracked
from vidkg.perception.best_view import BestView, view_quality
from vidkg.perception.samples import Sample
from vidkg.perception.sightings import Sighting
from vidkg.records import UNKNOWN, Flags, Floats, Image

BIRTH_SCORE = 0.8
MOST_MISSES = 5  # looks in a row; more for a vehicle that was once clear
WORTH_KEEPING = 0.95
CARRIED_S = 2.5  # how long the flow alone may carry something that moves
PARKED_S = 1.5
HIDDEN_S = 8.0  # how long something that stood may be out of sight
HEADING_S = 0.8
STANDING_TRAVEL = 0.15  # in box sizes, since the last anchor


@dataclass(eq=False)
class Trail:
    """An object being followed."""

    head: Sighting  # at the latest anchor
    times_s: list[float] = field(default_factory=list)
    boxes: list[Floats] = field(default_factory=list)
    detected: list[bool] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # one for each look; 0 for a miss
    votes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    families: Counter[str] = field(default_factory=Counter)
    appearance: Floats | float = 0.0
    best: BestView | None = None
    misses: int = 0  # since its last sighting
    blob_count: int = 0
    foreground_share: float = 0.0  # the most at any sighting
    supported_count: int = 0  # the points up to the last at which there was evidence of it
    sighted_count: int = 0  # and those up to its last sighting
    carried_s: float = 0.0
    standing_s: float = 0.0

    def extend(self, times_s: Floats, path: Floats, supported_count: int) -> None:
        if supported_count:
            self.supported_count = len(self.times_s) + supported_count
        self.times_s.extend(times_s.tolist())
        self.boxes.extend(path.clip(0, 1))
        self.detected.extend([False] * len(times_s))

    @property
    def velocity(self) -> Floats | None:
        earlier = bisect_left(self.times_s, self.times_s[-1] - HEADING_S)
        elapsed_s = self.times_s[-1] - self.times_s[earlier]
        if elapsed_s < HEADING_S / 3:
            return None
        return boxes.centres(self.boxes[-1] - self.boxes[earlier]) / elapsed_s

    @property
    def unsupported_s(self) -> float:
        return self.times_s[-1] - self.times_s[self.supported_count - 1]


class Tracker:
    def __init__(self) -> None:
        self.trails: list[Trail] = []
        self._ended: list[Trail] = []

    @property
    def tracked(self) -> Tracked:
        named = [trail for trail in self.trails if max(trail.scores, default=0) > 0.9]
        return Tracked(
            np.array([trail.head.box for trail in named]).reshape(-1, 4),
            np.array([trail.standing_s > PARKED_S for trail in named], bool),
        )

    def advance(self, samples: Sequence[Sample], anchor: Anchor, background: Image | None) -> None:
        """To an anchor on the last of the samples, from the previous one on the first."""
        times_s = np.array([sample.time_s for sample in samples])
        sightings = anchor.sightings
        links = linking.link(samples, [trail.head for trail in self.trails], sightings)
        going: list[Trail] = []
        seen: list[tuple[Trail, Sighting]] = []
        for index, (trail, forward) in enumerate(zip(self.trails, links.forwards, strict=True)):
            if index in links.doubtful:
                count = _supported_run(forward.supported)
                trail.extend(times_s[1:count], forward.boxes[1:count], count - 1)
                self._ended.append(trail)
            elif (match := links.pairs.get(index)) is not None:
                path = linking.blend(times_s, forward.boxes, links.backwards[match].boxes)
                trail.extend(times_s[1:], path[1:], len(path) - 1)
                _note_standing(trail, times_s, forward.boxes if forward.gets_away else path)
                seen.append((trail, sightings[match]))
            elif _carry(trail, times_s, forward, anchor, sightings):
                going.append(trail)
            else:
                self._ended.append(trail)

        taken = np.array([trail.head.box for trail in going if trail.head.family != UNKNOWN])
        continued = {end for start, end in links.pairs.items() if start not in links.doubtful}
        for index in sorted(set(range(len(sightings))) - continued):
            if _starts_trail(sightings[index], taken.reshape(-1, 4)):
                backward = links.backwards[index]
                count = max(_supported_run(backward.supported[::-1]), 1)
                trail = Trail(sightings[index])
                trail.extend(times_s[-count:], backward.boxes[-count:], count)
                seen.append((trail, sightings[index]))
        for trail, sighting in seen:
            others = [other for other in sightings if other is not sighting and other.score > 0.9]
            _record(trail, sighting, samples[-1], others, background)
        self.trails = going + [trail for trail, _ in seen]
        for trail in self.trails:
            settled = (
                trail.head.rigid or trail.head.template.foreground_share < flow.STANDING_FOREGROUND
            )
            parked = background is not None and settled and trail.standing_s > PARKED_S
            trail.head = replace(trail.head, parked=parked)

    def end_all(self) -> None:
        self._ended += self.trails
        self.trails = []

    def take_ended(self) -> list[Trail]:
        ended, self._ended = self._ended, []
        return ended


def _supported_run(supported: Flags) -> int:
    """How many points from the start hold the object. Two bad ones in a row end the run."""
    count = 0
    for index, holds in enumerate(supported):
        if holds:
            count = index + 1
        elif index > count:
            break
    return count


def _note_standing(trail: Trail, times_s: Floats, path: Floats) -> None:
    stands = boxes.travel(path) < STANDING_TRAVEL
    trail.standing_s = trail.standing_s + times_s[-1] - times_s[0] if stands else 0.0


def _carry(
    trail: Trail, times_s: Floats, path: flow.Path, anchor: Anchor, sightings: Sequence[Sighting]
) -> bool:
    """Continues a trail that has no detection at this anchor; False if it ends here."""
    count = _supported_run(path.supported)
    looked_at = (
        anchor.region is not None
        and boxes.share_inside(path.boxes[-1].clip(0, 1), boxes.grown(anchor.region, 0.001)) > 0.99
    )
    if trail.head.parked and not path.gets_away:
        # Whatever moves through a parked object's box is passing in front of it.
        in_place = boxes.iou(path.boxes, trail.head.box) > 0.8
        count = len(times_s) if in_place[-1] and path.supported[-1] else 1
        path = flow.Path(np.tile(trail.head.box, (len(times_s), 1)), path.supported)
    trail.extend(times_s[1:], path.boxes[1:], count - 1)
    _note_standing(trail, times_s, path.boxes)
    if trail.standing_s == 0:
        trail.carried_s += times_s[-1] - times_s[0]
    if (
        trail.unsupported_s > (HIDDEN_S if trail.standing_s > PARKED_S else 0)
        or trail.carried_s > CARRIED_S
    ):
        return False
    trail.head = replace(trail.head, box=path.boxes[-1], score=0.0, paths={})
    if looked_at and not trail.unsupported_s:
        trail.scores.append(0.0)
        trail.misses += 1
    rivals = [s.box for s in sightings if s.family == trail.head.family]
    duplicate = (boxes.iou(np.array(rivals).reshape(-1, 4), trail.head.box) > 0.55).any()
    misses = MOST_MISSES * (4 if trail.head.rigid and max(trail.scores) > WORTH_KEEPING else 1)
    if trail.misses >= misses:
        trail.supported_count = trail.sighted_count  # all that was carried since may be scenery
        del trail.scores[-trail.misses :]
        return False
    return not duplicate


def _starts_trail(sighting: Sighting, carried: Floats) -> bool:
    if sighting.family == UNKNOWN:
        return not (boxes.share_inside(sighting.box, boxes.grown(carried, 0.25)) > 0.3).any()
    return sighting.score >= BIRTH_SCORE


def _record(
    trail: Trail,
    sighting: Sighting,
    sample: Sample,
    others: Sequence[Sighting],
    background: Image | None,
) -> None:
    neighbours = np.array([other.box for other in others]).reshape(-1, 4)
    # What stands lower in the picture is nearer to the camera.
    in_front = neighbours[neighbours[:, 3] > sighting.box[3]]
    hidden = min(float(boxes.share_inside(sighting.box, in_front).sum()), 1.0)
    quality = view_quality(sighting.box, sighting.score, hidden)
    if trail.best is None or quality > 1.1 * trail.best.quality:
        trail.best = BestView.take(sample, sighting, quality, neighbours, background)
    trail.scores.append(sighting.score)
    trail.misses = 0
    trail.detected[-1] = sighting.family != UNKNOWN
    trail.blob_count += sighting.family == UNKNOWN
    for name, vote in sighting.votes.items():
        trail.votes[name] += vote * quality
    trail.families.update({sighting.family: sighting.score})
    trail.appearance = trail.appearance + sighting.appearance * (1.05 - hidden) ** 2
    trail.carried_s, trail.sighted_count = 0.0, len(trail.times_s)
    trail.foreground_share = max(trail.foreground_share, sighting.template.foreground_share)
    recent = sighting.appearance * (1.05 - hidden) + trail.head.appearance
    family = trail.families.most_common(1)[0][0]
    recent = recent / np.linalg.norm(recent)
    trail.head = replace(sighting, family=family, appearance=recent, velocity=trail.velocity)
