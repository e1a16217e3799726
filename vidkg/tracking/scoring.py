"""How likely each track is a real object, and no double or part of another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.special import expit

from vidkg.core import boxes
from vidkg.core.arrays import Rows, length
from vidkg.core.records import UNKNOWN, Floats, Track, Tracklet, Vocabulary
from vidkg.core.track_table import TrackTable
from vidkg.tracking import fitted
from vidkg.tracking.continuity import seen_s
from vidkg.tracking.fitted import Features, logit, ramp

LEAST_KEPT = 0.15  # a track with less confidence stays in the analysis, and is no object
UNNAMED_SCORE = 0.2  # of a mover that neither model can name
COMMON = {"Person", "MotorVehicle", "Bicycle"}  # in such footage; a train or a kite seldom is real
LEGIBLE_PX = 45
MOMENTS = 12  # at which a track is compared with those around it
TRACKS_AT_ONCE = 500
BORROWED_OVERLAP = 0.35


def scored(tracks: Sequence[Track], vocabulary: Vocabulary) -> list[Track]:
    """Returns one shot's tracks with their confidence, less the ends that others have caught."""
    evidence = Evidence(tracks, vocabulary)
    confidences = expit(fitted.log_odds("track", evidence.features()))
    kept = evidence.own_stretches_s(confidences)
    found = []
    for track, confidence, (from_s, to_s) in zip(tracks, confidences.tolist(), kept, strict=True):
        own = slice(track.times_s.searchsorted(from_s, "right"), track.times_s.searchsorted(to_s))
        times_s, path = track.times_s[own], track.boxes_xyxy[own]
        found.append(replace(track, times_s=times_s, boxes_xyxy=path, confidence=confidence))
    return found


class Evidence:
    """What is known of one shot's tracks, by column."""

    def __init__(self, tracks: Sequence[Track], vocabulary: Vocabulary) -> None:
        concepts = [vocabulary.concepts[track.detected_concept] for track in tracks]
        self._families = np.array([each.family for each in concepts])
        kinds = [(each.mobile, each.rigid, each.name == UNKNOWN) for each in concepts]
        self._mobile, self._rigid, self._unnamed = np.array(kinds).T
        self._common = np.array([bool(COMMON & {each.name, *each.above}) for each in concepts])
        self._paths = TrackTable.of(tracks)
        self._seen_s = np.array([(seen_s(t.parts[0])[0], seen_s(t.parts[-1])[-1]) for t in tracks])
        self._times_s = np.linspace(self._paths.starts_s, self._paths.ends_s, MOMENTS, axis=1)
        self._boxes = self._paths.boxes_at(np.arange(len(tracks))[:, None], self._times_s)
        spread = np.ptp(np.sort(self._boxes, axis=1)[:, 1:-1], axis=1)  # less a stray end
        self._travel = boxes.moved_sizes(spread, np.median(boxes.sizes(self._boxes), axis=1))
        # Rectangles in time and x find the few tracks that can touch each other.
        reach = [
            (t.start_s, t.boxes_xyxy[:, 0].min(), t.end_s, t.boxes_xyxy[:, 2].max()) for t in tracks
        ]
        self._rectangles = shapely.box(*np.array(reach).T)
        self._tree = shapely.STRtree(self._rectangles)
        self.alone = self._own_features(np.array([_summary(t, vocabulary) for t in tracks]))

    def features(self) -> Features:
        """Each track's own evidence, and how much of it a stronger one explains."""
        strength = fitted.log_odds("alone", self.alone)
        double, part = np.zeros((2, *self._times_s.shape))
        attached, aboard, fragment = np.zeros((3, len(strength)))
        for own, other in self._neighbours():
            times_s, ours = self._times_s[own], self._boxes[own]
            theirs = self._paths.boxes_at(other[:, None], times_s)
            present = times_s >= self._paths.starts_s[other, None]
            present &= times_s <= self._paths.ends_s[other, None]
            there = present * expit(strength[other, None])
            inside = boxes.share_inside(ours, theirs)
            stronger = (strength[other] > strength[own]) | (
                (strength[other] == strength[own]) & (other < own)
            )
            kin = (stronger & (self._families[own] == self._families[other]))[:, None] * there
            rival = np.where(self._common[own, None], kin, stronger[:, None] * there)
            np.maximum.at(double, own, rival * ramp(boxes.iou(ours, theirs), 0.3, 0.7))
            np.maximum.at(part, own, kin * ramp(inside, 0.5, 0.9))

            # A load, a trailer or a driver goes wherever its vehicle goes.
            offsets = boxes.centres(ours - theirs) / boxes.sizes(theirs)
            share = present / present.sum(axis=1, keepdims=True).clip(1)
            usual = (offsets * share[..., None]).sum(axis=1, keepdims=True)
            drift = (length(offsets - usual) * share).sum(axis=1)
            in_step = ramp(self._travel[own], 0.5, 1.5) * (1 - ramp(drift, 0.1, 0.3))
            carried = in_step * (self._rigid & ~self._unnamed)[other]
            np.maximum.at(attached, own, carried * (kin * ramp(inside, 0.15, 0.5)).mean(axis=1))
            small = ramp(boxes.areas(theirs) / boxes.areas(ours), 3, 5) * ramp(inside, 0.7, 0.95)
            np.maximum.at(aboard, own, carried * (there * small).mean(axis=1))

            # A blob is often a limb, a shadow or a piece of something that the detector knows.
            around = boxes.grown(theirs, 0.25)
            near = np.maximum(boxes.share_inside(ours, around), boxes.share_inside(around, ours))
            moves = self._mobile[other] & (self._travel[other] > boxes.STILL_SIZES)
            known = moves & (stronger | ~self._unnamed[other])
            covered = (present * np.sqrt(there) * ramp(near, 0.2, 0.5)).mean(axis=1)
            np.maximum.at(fragment, own, self._unnamed[own] * known * covered)
        return {
            "alone": strength,
            "rigid": self._rigid,
            "double": double.mean(axis=1),
            "part": part.mean(axis=1),
            "attached": attached,
            "aboard": aboard,
            "fragment": fragment,
        }

    def own_stretches_s(self, confidences: Floats) -> Floats:
        """Beyond its detections, a box that runs into another object has been caught by it.

        Returns the last such moment before each track's detections, and the first after them.
        """
        before_s, after_s = np.full(len(confidences), -np.inf), np.full(len(confidences), np.inf)
        for own, other in self._neighbours():
            counts = (confidences[other] > 0.5) & self._mobile[other]
            counts &= confidences[own] >= LEAST_KEPT
            own, other = own[counts], other[counts]
            for end, limits_s in enumerate((before_s, after_s)):
                from_s, to_s = self._seen_s[other].T
                edge_s = self._seen_s[own, end] + (1e-4 if end else -1e-4)
                stretch_s = (from_s.clip(edge_s), to_s) if end else (from_s, to_s.clip(max=edge_s))
                real = stretch_s[0] <= stretch_s[1]
                pairs, times_s = self._paths.samples(own[real], *(s[real] for s in stretch_s))
                one, another = own[real][pairs], other[real][pairs]
                ours, theirs = (self._paths.boxes_at(which, times_s) for which in (one, another))
                caught = boxes.iou(ours, theirs) > BORROWED_OVERLAP
                caught &= np.abs(times_s - self._seen_s[one, end]) > 1e-4 / 2
                extreme = np.minimum if end else np.maximum
                extreme.at(limits_s, one[caught], times_s[caught] + (-1e-6 if end else 1e-6))
        return np.stack([before_s, after_s], axis=1)

    def _neighbours(self) -> Iterator[tuple[Rows, Rows]]:
        for first in range(0, len(self._rectangles), TRACKS_AT_ONCE):
            own, other = self._tree.query(self._rectangles[first : first + TRACKS_AT_ONCE])
            yield own[own + first != other] + first, other[own + first != other]

    def _own_features(self, summaries: Floats) -> Features:
        best, mean, count, misses, foreground, side_px, followed_s, scenery, named = summaries.T
        duration_s = self._paths.ends_s - self._paths.starts_s
        travel = self._travel.clip(0, 5) * ramp(foreground, 0.05, 0.2)  # and not only dragged along
        moves = ramp(travel, 0.2, 1.0)
        return {
            "best_score": logit(best),
            "mean_score": mean,
            "detections": np.log(count.clip(1, 20)),
            "moving_detections": np.log(count.clip(1, 20)) * moves,
            "standing_score": logit(best) * (1 - moves),
            "standing": (1 - moves) * self._mobile,
            "scenery": scenery * ramp(side_px, 20, LEGIBLE_PX),
            # The detector is sure of what is large and real.
            "weak_and_large": (1 - best) * ramp(side_px, 35, 80),
            "misses": misses / (misses + count),
            "hidden": 1 - (followed_s + 1) / (duration_s + 1).clip(followed_s + 1),
            "travel": np.log1p(travel),
            "foreground": ramp(foreground, 0.05, 0.4),
            "rigid": self._rigid,
            "unnamed": self._unnamed,
            # Seen from above, a car is a "cell phone" to the detector but not to the encoder.
            "uncommon": (~self._common & ~self._unnamed) * (1 - moves * named),
            "backdrop": ramp(boxes.areas(self._boxes).mean(axis=1), 0.2, 0.5) * (1 - moves),
            "tiny": 1 - ramp(side_px, 15, LEGIBLE_PX),
        }


def _summary(track: Track, vocabulary: Vocabulary) -> tuple[float, ...]:
    scores, foreground, sides_px = np.hstack([_detections(part) for part in track.parts])
    named = max(_mobile_score(part, vocabulary) for part in track.parts)
    if track.concept == UNKNOWN:  # the encoder stands in for the detector
        scores = np.full(len(scores), max(named, scores.max(), UNNAMED_SCORE))
    elif scores.any():
        scores = scores[scores > 0]
    best = np.sort(scores)[::-1][: (len(scores) + 2) // 3].mean()
    misses = sum(part.misses for part in track.parts)
    followed_s = sum(part.times_s[-1] - part.times_s[0] for part in track.parts)
    seen = [sum(part.encoder_scores.values()) for part in track.parts if part.encoder_scores]
    scenery = (1 - max(seen, default=1)) ** 2
    looks = len(scores), misses, foreground.mean(), sides_px.max() or LEGIBLE_PX
    return best, scores.mean(), *looks, followed_s, scenery, named


def _detections(part: Tracklet) -> Floats:
    """Three rows: the score, the share of foreground and the size of each."""
    if table := part.detections:
        scores = table.scores.sum(axis=1, dtype=np.float32)
        return np.array([scores, table.foreground, table.sides_px], np.float32)
    return np.tile([[part.confidence], [0.5], [LEGIBLE_PX]], len(seen_s(part)))


def _mobile_score(part: Tracklet, vocabulary: Vocabulary) -> float:
    concepts, scores = vocabulary.concepts, part.encoder_scores
    return sum(scores[name] for name in scores if name not in concepts or concepts[name].mobile)
