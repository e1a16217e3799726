"""Labelled examples for the tracker's fitted scores, from analysed clips."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN
from vidkg.graph.ontology import load_vocabulary
from vidkg.tracking import scoring, stitching
from vidkg.tracking.continuity import seen_s
from vidkg.tracking.detections import features as detection_features
from vidkg.tracking.tracker import FlowTracker

LABELS = Path(__file__).with_name("road_user_labels.csv")
NOTHING, NOT_KNOWN = -1, -2  # in place of an id
SAME, CLEAR_OF = 0.4, 0.15  # overlaps with a true box


class Examples(NamedTuple):
    features: dict[str, np.ndarray]
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def where(cls, known, features, labels, weights=1.0) -> "Examples":
        columns = {name: np.broadcast_to(v, known.shape)[known] for name, v in features.items()}
        return cls(columns, labels[known], np.broadcast_to(weights, known.shape)[known])

    @classmethod
    def joined(cls, parts) -> "Examples":
        parts = list(parts)
        columns = {k: np.concatenate([p.features[k] for p in parts]) for k in parts[0].features}
        labels, weights = zip(*(part[1:] for part in parts), strict=True)
        return cls(columns, np.concatenate(labels), np.concatenate(weights))


class LinkRecorder(FlowTracker):
    """A tracker that keeps the evidence for every link that it weighs."""

    def __init__(self):
        super().__init__()
        self.weighed = []

    def link(self, samples, detections):
        links = super().link(samples, detections)
        if links.features:
            heads = [track.detections[-1] for track in self.open_tracks]
            sides = [[(d.time_s, d.box, d.family) for d in side] for side in (heads, detections)]
            moving = np.array([not track.head.parked for track in self.open_tracks])
            self.weighed.append((links.features, *sides, moving))
        return links


class Judge:
    """Says which true object a box is. Without `complete`, the truth may lack some."""

    def __init__(self, truth, frame_times_s, complete):
        self.truth, self._frame_times_s, self._complete = truth, frame_times_s, complete
        self._in_frame = cache(truth.in_frame)
        concepts = load_vocabulary().concepts.values()
        self.families = {each.family for each in concepts if truth.covers(each.name)}

    def at(self, time_s):
        return self._in_frame(int(np.abs(self._frame_times_s - time_s).argmin()))

    def identity(self, time_s, box, family):
        if family not in (*self.families, UNKNOWN) or self.truth.is_ignored(box[None])[0]:
            return NOT_KNOWN
        ids, true = self.at(time_s)
        overlaps = np.r_[boxes.iou(true, box), 0, 0]
        second, best = np.sort(overlaps)[-2:]
        if best > SAME and second < 0.8 * best:
            return ids[overlaps.argmax()]
        return NOTHING if best < CLEAR_OF and self._complete else NOT_KNOWN


def links(weighed, judge) -> Examples:
    found = []
    for features, starts, ends, moving in weighed:
        first, second = (np.array([judge.identity(*d) for d in side]) for side in (starts, ends))
        known = _comparable(first[:, None], second) & moving[:, None]
        found.append(Examples.where(known, features, first[:, None] == second))
    return Examples.joined(found)


def joins(analysis, judge) -> Examples:
    """From the first rounds. A join that skips a piece of its object is neither right nor wrong."""
    vocabulary, found = load_vocabulary(), []

    def identity(track, end):
        family = vocabulary.concepts[track.concept].family
        times_s = np.concatenate([seen_s(part) for part in track.parts])[:: -1 if end else 1][:3]
        ids = (judge.identity(at_s, track.boxes_at(at_s), family) for at_s in times_s)
        return next((each for each in ids if each != NOT_KNOWN), NOT_KNOWN)

    for done in range(3):
        rounds = stitching.ROUNDS[:done]
        for tracks in stitching.joined_by_shot(
            analysis.tracklets, analysis.shots, vocabulary, rounds
        ):
            first, last = (np.array([identity(t, end) for t in tracks]) for end in (0, -1))
            from_s = np.array([seen_s(track.parts[0])[0] for track in tracks])
            counts = np.array([sum(len(seen_s(part)) for part in t.parts) for t in tracks])
            for rows, columns, features in stitching.candidates(tracks, tracks, vocabulary):
                same = last[rows] == first[columns]
                next_s = np.full(len(tracks), np.inf)
                np.minimum.at(next_s, rows[same], from_s[columns[same]])
                skips = same & (from_s[columns] > next_s[rows])
                # A mistake between long tracks costs more.
                weights = np.minimum(counts[rows], counts[columns]).clip(max=9) ** 0.5 / 2
                known = _comparable(last[rows], first[columns]) & ~skips
                found.append(Examples.where(known, features, same, weights))
    return Examples.joined(found)


def _comparable(first, second):
    return (np.minimum(first, second) > NOT_KNOWN) & (np.maximum(first, second) >= 0)


def detections(analysis, judge) -> Examples:
    """A detection is real if it is the strongest on a true object."""
    looks, found, concepts = defaultdict(list), [], load_vocabulary().concepts
    for table in (part.detections for part in analysis.tracklets):
        families = np.array([concepts[name].family for name in table.concepts])
        columns = table.times_s, table.scores.astype(float), table.boxes_xyxy, table.sides_px
        for time_s, own, *row in zip(*columns, strict=True):
            if own.any():
                family = families[own.argmax()]
                looks[time_s].append((own[families == family].sum(), *row, family))
    for time_s, rows in looks.items():
        rows.sort(key=lambda row: -row[0])
        scores, seen, sides_px, families = map(np.array, zip(*rows, strict=True))
        known = np.isin(families, [*judge.families]) & ~judge.truth.is_ignored(seen)
        overlaps = np.c_[boxes.iou(seen[:, None], judge.at(time_s)[1]), np.zeros(len(seen))]
        real, rigid = np.zeros(len(seen), bool), np.full(len(seen), judge.truth.of_vehicles)
        for index in np.flatnonzero(known):
            real[index] = overlaps[index].max() > SAME
            overlaps[:, overlaps[index].argmax()] *= not real[index]
        found.append(
            Examples.where(known, detection_features(seen, scores, sides_px, families, rigid), real)
        )
    return Examples.joined(found)


def tracks(analysis, verdicts) -> tuple[Examples, Examples]:
    """For the score of a track alone, and among the others. `verdicts` gives 1, 0 or NaN each."""
    vocabulary, alone, among = load_vocabulary(), [], []
    for found in stitching.joined_by_shot(analysis.tracklets, analysis.shots, vocabulary):
        evidence, real = scoring.Evidence(found, vocabulary), verdicts(found)
        weights = np.array([track.end_s - track.start_s for track in found]).clip(1, 16) ** 0.5 / 2
        alone.append(Examples.where(~np.isnan(real), evidence.alone, real == 1, weights))
        among.append(Examples.where(~np.isnan(real), evidence.features(), real == 1, weights))
    return Examples.joined(alone), Examples.joined(among)


def by_truth(judge, found):
    """A track is real if, for most of its time, it is the best one on a true object."""
    vocabulary, real, taken = load_vocabulary(), np.full(len(found), np.nan), set()
    times_s = judge._frame_times_s[:: max(len(judge._frame_times_s) // 300, 1)]
    for index in _strongest_first(found):
        track = found[index]
        own_s = times_s[(times_s >= track.start_s) & (times_s <= track.end_s)]
        path = track.boxes_at(own_s)
        scored, matched = ~judge.truth.is_ignored(path), []
        for time_s, box in zip(own_s[scored], path[scored], strict=True):
            ids, true = judge.at(time_s)
            free = boxes.iou(true, box) * [(time_s, each) not in taken for each in ids]
            if free.max(initial=0) > SAME:
                matched.append((time_s, ids[free.argmax()]))
        if vocabulary.concepts[track.concept].family in judge.families and scored.sum() > 1:
            real[index] = len(matched) > 0.5 * scored.sum()
            taken.update(matched if real[index] else ())
    return real


def by_labels(clip, found):
    """By the model-labelled candidates. Of the tracks on one road user, the best is real.

    What could not be made out by eye counts as not real, so that its like is doubtful.
    """
    votes = defaultdict(list)
    order = _strongest_first(found)
    for time_s, box, label in _labels()[clip]:
        there = [i for i in order if found[i].start_s - 0.05 <= time_s <= found[i].end_s + 0.05]
        on_it = [i for i in there if boxes.iou(found[i].boxes_at(time_s), box) > 0.55]
        if label != "other":
            kin = set()  # a rider and the machine are both real
            for index in on_it:
                family = load_vocabulary().concepts[found[index].concept].family
                is_new = family not in kin and not (kin and family == UNKNOWN)
                votes[index].append(label not in ("part", "nothing", "unreadable") and is_new)
                kin.add(family)
    return np.array(
        [np.mean(votes[i]) >= 0.5 if votes[i] else np.nan for i in range(len(found))], float
    )


def _strongest_first(found):
    weights = [sum(len(seen_s(part)) * part.confidence**2 for part in t.parts) for t in found]
    return np.argsort(weights)[::-1].tolist()


@cache
def _labels():
    found = defaultdict(list)
    with LABELS.open() as file:
        for row in csv.DictReader(file):
            box = np.array([float(row[side]) for side in ("left", "top", "right", "bottom")])
            found[row["clip"]].append((float(row["time_s"]), box, row["label"]))
    return found
