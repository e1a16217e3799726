"""Growing tracks from one anchor to the next."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from scipy.special import expit

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Flags, Floats, Image
from vidkg.tracking import linking, propagation
from vidkg.tracking.best_view import BestView, view_quality
from vidkg.tracking.detections import LIKELY, Detection
from vidkg.tracking.schedule import DetectorFrame, InView
from vidkg.vision.samples import Sample

MOST_MISSES = 5  # looks in a row; more for a vehicle that was once clear
CARRIED_S = 2.5  # how long the flow alone may carry something that moves
PARKED_S = 1.5
HIDDEN_S = 8.0  # how long something that stood may be out of sight
HEADING_S = 0.8
REMEMBERED, SAME_LANE = 300, 0.2  # detections of vehicles, and the overlap with one of them


@dataclass(eq=False)
class OpenTrack:
    """An object being followed."""

    head: Detection  # at the latest anchor
    times_s: list[float] = field(default_factory=list)
    boxes: list[Floats] = field(default_factory=list)
    detected: list[bool] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)
    hidden: list[float] = field(default_factory=list)  # the share of each detection
    qualities: list[float] = field(default_factory=list)  # of each detection, as a view
    families: Counter[str] = field(default_factory=Counter)
    best: BestView | None = None
    best_score: float = 0.0
    misses: int = 0  # since its last detection
    miss_count: int = 0
    supported_count: int = 0  # the points up to the last at which there was evidence of it
    detected_count: int = 0  # and those up to its last detection
    carried_s: float = 0.0
    standing_s: float = 0.0
    predecessor: str = ""  # as in `Tracklet`
    link: float = 0.0

    @property
    def key(self) -> str:
        numbers = np.r_[boxes.centres(self.boxes[0]), boxes.sizes(self.boxes[0])] * 999
        return f"{round(self.times_s[0] * 1000)}-" + "".join(f"{n:03.0f}" for n in numbers)

    def extend(self, times_s: Floats, path: Floats, supported_count: int) -> None:
        if supported_count:
            self.supported_count = len(self.times_s) + supported_count
        self.times_s.extend(times_s.tolist())
        self.boxes.extend(path.clip(0, 1))
        self.detected.extend([False] * len(times_s))

    def bend_towards(self, detection: Detection, expected: Floats) -> Floats:
        """Spreads the flow's error over the boxes that it has carried since the last detection.

        Returns how far the last of them moved.
        """
        first = self.detected_count - 1
        since_s = np.array(self.times_s[first:]) - self.times_s[first]
        if since_s[-1] > CARRIED_S:  # it stood meanwhile
            return np.zeros(4)
        shares = since_s / (detection.time_s - self.times_s[first])
        shifts = shares[:, None] * (detection.box - expected.clip(0, 1))
        self.boxes[first:] = (self.boxes[first:] + shifts).clip(0, 1)
        return np.asarray(shifts[-1])

    @property
    def velocity(self) -> Floats | None:
        earlier = min(bisect_left(self.times_s, self.times_s[-1] - HEADING_S), len(self.boxes) - 2)
        elapsed_s = self.times_s[-1] - self.times_s[earlier]
        if elapsed_s < HEADING_S / 3:
            return None
        first, last = self.boxes[earlier], self.boxes[-1]
        return boxes.centres(last - first) / elapsed_s * boxes.growth(first, last)

    @property
    def unsupported_s(self) -> float:
        return self.times_s[-1] - self.times_s[self.supported_count - 1]


class Tracker(Protocol):
    """Makes tracks of the detections of one span, which it is given in time order."""

    @property
    def tracked(self) -> InView: ...

    def advance(
        self, samples: Sequence[Sample], anchor: DetectorFrame, background: Image | None
    ) -> None:
        """To an anchor on the last of the samples, from the previous one on the first."""

    def end_all(self) -> None:
        """At a cut, a gap or the span's end."""

    def take_ended(self) -> list[OpenTrack]: ...


class FlowTracker:
    """Links detections by the optical flow both ways, and lets it carry a track that has none."""

    def __init__(self) -> None:
        self.open_tracks: list[OpenTrack] = []
        self._ended: list[OpenTrack] = []
        self._traffic: deque[Detection] = deque(maxlen=REMEMBERED)

    @property
    def tracked(self) -> InView:
        named = [track for track in self.open_tracks if track.best_score > LIKELY]
        return InView(
            np.array([track.head.box for track in named]).reshape(-1, 4),
            np.array([track.standing_s > PARKED_S for track in named], bool),
        )

    def advance(
        self, samples: Sequence[Sample], anchor: DetectorFrame, background: Image | None
    ) -> None:
        times_s = np.array([sample.time_s for sample in samples])
        detections = anchor.detections
        links = self.link(samples, detections)
        going: list[OpenTrack] = []
        seen: list[tuple[OpenTrack, Detection]] = []
        for index, (track, forward) in enumerate(
            zip(self.open_tracks, links.forwards, strict=True)
        ):
            if index in links.pairs and not links.is_sure(index):
                count = _supported_run(forward.supported)
                track.extend(times_s[1:count], forward.boxes[1:count], count - 1)
                self._ended.append(track)
            elif (match := links.pairs.get(index)) is not None:
                ahead = forward.boxes + track.bend_towards(detections[match], forward.boxes[-1])
                path = linking.blend(times_s, ahead, links.backwards[match].boxes)
                track.extend(times_s[1:], path[1:], len(path) - 1)
                _note_standing(track, times_s, forward.boxes if forward.gets_away else path)
                seen.append((track, detections[match]))
            elif _carry(track, times_s, forward, anchor, detections):
                going.append(track)
            else:
                self._ended.append(track)

        taken = np.array([track.head.box for track in going if track.head.family != UNKNOWN])
        starts = {end: start for start, end in links.pairs.items()}
        continued = {end for end, start in starts.items() if links.is_sure(start)}
        for index in sorted(set(range(len(detections))) - continued):
            if _starts_track(detections[index], taken.reshape(-1, 4)):
                backward = links.backwards[index]
                count = max(_supported_run(backward.supported[::-1]), 1)
                track = OpenTrack(detections[index])
                track.extend(times_s[-count:], backward.boxes[-count:], count)
                if (start := starts.get(index)) is not None:
                    track.predecessor = self.open_tracks[start].key
                    track.link = round(float(expit(links.log_odds[start, index])), 3)
                seen.append((track, detections[index]))
        for track, detection in seen:
            others = [
                other for other in detections if other is not detection and other.score > LIKELY
            ]
            _record(track, detection, samples[-1], others, background)
            self._follow_traffic(track)
        self.open_tracks = going + [track for track, _ in seen]
        for track in self.open_tracks:
            settled = (
                track.head.rigid
                or track.head.template.foreground_share < propagation.STANDING_FOREGROUND
            )
            parked = background is not None and settled and track.standing_s > PARKED_S
            track.head = replace(track.head, parked=parked)

    def link(
        self, samples: Sequence[Sample], detections: Sequence[Detection]
    ) -> linking.Associations:
        return linking.link(samples, [track.head for track in self.open_tracks], detections)

    def _follow_traffic(self, track: OpenTrack) -> None:
        """A vehicle seen in one frame only is taken to move as the last one there did."""
        head = track.head
        if not head.rigid or head.template.foreground_share < propagation.STANDING_FOREGROUND:
            return
        if head.velocity is not None and len(track.detections) > 2:
            self._traffic.append(replace(head, paths={}))
        elif head.velocity is None and self._traffic:
            overlaps = boxes.iou(np.array([each.box for each in self._traffic]), head.box)
            if overlaps.max() > SAME_LANE:
                velocity = self._traffic[int(overlaps.argmax())].velocity
                track.head = replace(head, velocity=velocity, paths={})

    def end_all(self) -> None:
        self._traffic.clear()
        self._ended += self.open_tracks
        self.open_tracks = []

    def take_ended(self) -> list[OpenTrack]:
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


def _note_standing(track: OpenTrack, times_s: Floats, path: Floats) -> None:
    stands = boxes.stands_still(path)
    track.standing_s = track.standing_s + times_s[-1] - times_s[0] if stands else 0.0


def _carry(
    track: OpenTrack,
    times_s: Floats,
    path: propagation.Path,
    anchor: DetectorFrame,
    detections: Sequence[Detection],
) -> bool:
    """Continues a track that has no detection at this anchor; False if it ends here."""
    count = _supported_run(path.supported)
    looked_at = anchor.sees(path.boxes[-1])
    if track.head.parked and not path.gets_away:
        # Whatever moves through a parked object's box is passing in front of it.
        in_place = boxes.iou(path.boxes, track.head.box) > 0.8
        count = len(times_s) if in_place[-1] and path.supported[-1] else 1
        path = propagation.Path(np.tile(track.head.box, (len(times_s), 1)), path.supported)
    track.extend(times_s[1:], path.boxes[1:], count - 1)
    _note_standing(track, times_s, path.boxes)
    if track.standing_s == 0:
        track.carried_s += times_s[-1] - times_s[0]
    lost = track.unsupported_s > (HIDDEN_S if track.standing_s > PARKED_S else 0)
    passed_over = anchor.is_extra and not looked_at
    if (lost or track.carried_s > CARRIED_S) and not passed_over:
        return False
    ahead = track.head.paths[True][len(times_s) - 1 :]  # the schedule has followed it further
    goes_on = anchor.is_extra and len(ahead) > 1 and not track.head.parked
    track.head = replace(track.head, box=path.boxes[-1], paths={True: ahead} if goes_on else {})
    if looked_at and not track.unsupported_s:
        track.misses += 1
        track.miss_count += 1
    rivals = [s.box for s in detections if s.family == track.head.family]
    duplicate = (boxes.iou(np.array(rivals).reshape(-1, 4), track.head.box) > 0.55).any()
    misses = MOST_MISSES * (4 if track.head.rigid and track.best_score > LIKELY else 1)
    if track.misses >= misses:
        track.supported_count = track.detected_count  # all that was carried since may be scenery
        track.miss_count -= track.misses
        return False
    return not duplicate


def _starts_track(detection: Detection, carried: Floats) -> bool:
    """Every detection does, but for a bare blob on a track that the flow carries."""
    near = boxes.share_inside(detection.box, boxes.grown(carried, 0.25)) > 0.3
    return detection.family != UNKNOWN or not near.any()


def _record(
    track: OpenTrack,
    detection: Detection,
    sample: Sample,
    others: Sequence[Detection],
    background: Image | None,
) -> None:
    neighbours = np.array([other.box for other in others]).reshape(-1, 4)
    # What stands lower in the picture is nearer to the camera.
    in_front = neighbours[neighbours[:, 3] > detection.box[3]]
    hidden = min(float(boxes.share_inside(detection.box, in_front).sum()), 1.0)
    quality = view_quality(detection.box, detection.score, hidden)
    if track.best is None or quality > 1.1 * track.best.quality:
        track.best = BestView.take(sample, detection, quality, neighbours, background)
    track.detections.append(replace(detection, paths={}))
    track.hidden.append(hidden)
    track.qualities.append(quality)
    track.misses, track.best_score = 0, max(track.best_score, detection.score)
    track.detected[-1] = detection.family != UNKNOWN
    track.families.update({detection.family: detection.score})
    track.carried_s, track.detected_count = 0.0, len(track.times_s)
    recent = detection.appearance * (1.05 - hidden) + track.head.appearance
    family = track.families.most_common(1)[0][0]
    recent = recent / np.linalg.norm(recent)
    # Where the schedule's flow was lost at once, one that knows the velocity may hold.
    paths = {way: path for way, path in detection.paths.items() if path.supported[:2].all()}
    track.head = replace(
        detection, family=family, appearance=recent, velocity=track.velocity, paths=paths
    )
