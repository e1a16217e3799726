"""Which detection at one anchor is which at the next, and the path between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.core import boxes
from vidkg.core.arrays import length
from vidkg.core.records import UNKNOWN, Floats
from vidkg.tracking import fitted, propagation
from vidkg.tracking.assignment import best_pairs
from vidkg.tracking.detections import Detection
from vidkg.tracking.fitted import Features
from vidkg.vision.samples import Sample

LEAST_LOG_ODDS = -0.5
# A link with less is left to stitching, which compares whole tracks.
SURE_IF_RIGID, SURE_LOG_ODDS = 1.5, 3.3
PARKED_OVERLAP = 0.35


@dataclass(frozen=True, eq=False)
class Associations:
    pairs: dict[int, int]  # index at the first anchor -> index at the second
    log_odds: Floats  # (starts, ends): that they are one object
    forwards: list[propagation.Path]  # of the first anchor's detections
    backwards: list[propagation.Path]  # of the second's, also in time order
    features: Features

    def is_sure(self, start: int) -> bool:
        least = SURE_IF_RIGID if self.features["rigid"][start, 0] else SURE_LOG_ODDS
        return bool(self.log_odds[start, self.pairs[start]] > least)


def link(
    samples: Sequence[Sample], starts: Sequence[Detection], ends: Sequence[Detection]
) -> Associations:
    """Pairs detections on the first of the samples with those on the last."""
    forwards = _paths(samples, starts, True)
    backwards = [path[::-1] for path in _paths(samples[::-1], ends, False)]
    if not starts or not ends:
        return Associations({}, np.zeros((len(starts), len(ends))), forwards, backwards, {})
    elapsed_s = samples[-1].time_s - samples[0].time_s
    features = _features(starts, ends, forwards, backwards, elapsed_s)
    log_odds = fitted.log_odds("link", features)
    unnamed = np.array([end.family == UNKNOWN for end in ends])
    for index, start in enumerate(starts):
        if start.family != UNKNOWN:  # the flow carries a named box better than a blob does
            log_odds[index, unnamed] = -np.inf
        if start.parked and not forwards[index].gets_away:
            # The flow may have followed a passer-by, and the light may have changed.
            overlap = boxes.iou(start.box, np.array([end.box for end in ends]))
            kin = (overlap > PARKED_OVERLAP) & [end.family == start.family for end in ends]
            log_odds[index] = np.where(kin, SURE_LOG_ODDS + 10 * overlap**2, -np.inf)
    rows, columns = np.nonzero(log_odds > LEAST_LOG_ODDS)
    # Of two boxes on one object, the likelier should go on.
    scores = np.add.outer([start.score for start in starts], [end.score for end in ends])
    pairs = best_pairs(rows, columns, (log_odds - LEAST_LOG_ODDS + scores)[rows, columns])
    return Associations(pairs, log_odds, forwards, backwards, features)


def blend(times_s: Floats, forward: Floats, backward: Floats) -> Floats:
    """One path from both, each bent to end on its far anchor and trusted by how near it came."""
    forward, backward = forward.clip(0, 1), backward.clip(0, 1)
    start, end = forward[0], backward[-1]
    done = boxes.progress(start, end, (times_s - times_s[0]) / (times_s[-1] - times_s[0]))[:, None]
    options = [
        (forward + done * (end - forward[-1]), boxes.iou(forward[-1], end) ** 2 * (1.2 - done)),
        (
            backward + (1 - done) * (start - backward[0]),
            boxes.iou(backward[0], start) ** 2 * (0.2 + done),
        ),
        (start + done * (end - start), np.full_like(done, 0.1)),
    ]
    path = sum(path * weight for path, weight in options) / sum(weight for _, weight in options)
    return np.asarray(path).clip(0, 1)


def _features(
    starts: Sequence[Detection],
    ends: Sequence[Detection],
    forwards: Sequence[propagation.Path],
    backwards: Sequence[propagation.Path],
    elapsed_s: float,
) -> Features:
    first, second = np.array([s.box for s in starts])[:, None], np.array([e.box for e in ends])
    step = max(len(forwards[0].boxes) // 5, 1)
    moments = np.r_[0 : len(forwards[0].boxes) - 1 : step, -1]
    ahead, back = (np.stack([p.boxes[moments] for p in side]) for side in (forwards, backwards))
    overlaps = boxes.iou(ahead.clip(0, 1)[:, None], back.clip(0, 1))
    along = overlaps.mean(axis=2)
    shares = [[path.supported.mean() for path in side] for side in (forwards, backwards)]
    held = np.sqrt(np.outer(shares[0], shares[1]))
    alike = np.stack([s.appearance for s in starts]) @ np.stack([e.appearance for e in ends]).T
    unlike = np.sqrt((1 - alike).clip(0))
    cut_off = boxes.at_border(first) | boxes.at_border(second)
    rigid = np.array([[start.rigid] for start in starts])
    scores = np.array([[s.score] for s in starts]), np.array([e.score for e in ends])
    families = np.array([[s.family] for s in starts]), np.array([e.family for e in ends])
    growth = np.abs(np.log(boxes.sizes(second) / boxes.sizes(ahead[:, None, -1].clip(0, 1))))
    growth = growth.mean(axis=-1).clip(0, 1.5) * np.where(cut_off, 0.3, 1)

    has_course = np.array([[start.velocity is not None] for start in starts])
    velocity = np.array([np.zeros(2) if s.velocity is None else s.velocity for s in starts])
    expected = velocity[:, None] * elapsed_s * boxes.growth(first, second)[..., None]
    size = np.sqrt(np.maximum(boxes.areas(first), boxes.areas(second)))
    off_course = length(boxes.centres(second - first) - expected) / (size + length(expected) / 2)
    nearness = np.exp(-np.where(has_course, 2 * off_course, boxes.separation(first, second) / 2))
    appeal = (along * (0.3 + held) + 0.3 * nearness) * np.exp(-4 * unlike)
    return {
        "overlap": along,
        "held_overlap": along * held,
        "held_apart": held * (1 - overlaps.max(axis=2)),
        "unlike": unlike,
        "unlike_whole": unlike * ~cut_off,
        "rigid": rigid,
        "cut_off": cut_off,
        "growth": growth,
        "held_growth": growth * held,
        "off_course": has_course * np.log1p(2 * off_course),
        "has_course": has_course,
        "blind": ~has_course * (1 - held) ** 2,
        "separation": np.log1p(boxes.separation(first, second)) * ~has_course,
        "other_family": (families[0] != families[1]) & (families[0] != UNKNOWN),
        "rival_end": _rivalry(appeal * scores[1], appeal),
        "rival_start": _rivalry((appeal * np.maximum(scores[0], 0.5)).T, appeal.T).T,
    }


def _rivalry(appeal_as_rival: Floats, appeal: Floats) -> Floats:
    """From 0 to 1: the strongest other candidate of each row, against each one."""
    top = np.sort(np.c_[appeal_as_rival, np.zeros(len(appeal))], axis=1)[:, -2:]
    rival = np.where(appeal_as_rival == top[:, 1:], top[:, :1], top[:, 1:])
    return np.asarray(rival / (rival + appeal + 1e-9))


def _paths(
    samples: Sequence[Sample], detections: Sequence[Detection], forwards: bool
) -> list[propagation.Path]:
    """An anchor put between two others only shortens their paths, so those are kept."""
    if new := [each for each in detections if len(each.paths.get(forwards, ())) < len(samples)]:
        starts, templates = np.array([each.box for each in new]), [each.template for each in new]
        known = (each.velocity if forwards else None for each in new)
        velocities = np.array([np.zeros(2) if each is None else each for each in known])
        paths = propagation.follow(samples, starts, templates, velocities)
        for detection, path in zip(new, paths, strict=True):
            detection.paths[forwards] = path
    return [detection.paths[forwards][: len(samples)] for detection in detections]
