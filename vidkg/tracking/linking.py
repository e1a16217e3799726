"""Which detection at one anchor is which at the next, and the path between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Floats
from vidkg.tracking import propagation
from vidkg.tracking.assignment import best_pairs
from vidkg.tracking.detections import Detection
from vidkg.vision.samples import Sample

LEAST_AFFINITY = 0.12
APPEARANCE_TOLERANCE = 0.12
CUT_OFF_TOLERANCE = 2.0
RIGID_TRUST, SUPPLE_TRUST = 0.8, 0.0
PARKED_OVERLAP = 0.35
OTHER_FAMILY = 0.3
NEARNESS = 0.3  # what lying close is worth when the flow has lost both
STANDING_OVERLAP = 0.7
RIVAL_SHARE, RIVAL_SCORE = 0.5, 0.95
COURSE_SPREAD, OFF_COURSE = 0.3, 0.4


@dataclass(frozen=True, eq=False)
class Associations:
    pairs: dict[int, int]  # index at the first anchor -> index at the second
    affinity: Floats
    forwards: list[propagation.Path]  # of the first anchor's detections
    backwards: list[propagation.Path]  # of the second's, also in time order
    doubtful: set[int]  # of the first anchor's; left to stitching, which compares whole tracks


def link(
    samples: Sequence[Sample], starts: Sequence[Detection], ends: Sequence[Detection]
) -> Associations:
    forwards = _paths(samples, starts, True)
    backwards = [path[::-1] for path in _paths(samples[::-1], ends, False)]
    if not starts or not ends:
        return Associations({}, np.zeros((len(starts), len(ends))), forwards, backwards, set())
    along = _overlap_along(forwards, backwards)
    ahead, back = ([path.supported.mean() for path in paths] for paths in (forwards, backwards))
    held = np.sqrt(np.outer(ahead, back))
    elapsed_s = samples[-1].time_s - samples[0].time_s
    plausible = _resemblance(starts, ends) * _on_course(starts, ends, elapsed_s)
    # Where both flows hold and agree, a change of look or of speed is only perspective.
    trust = np.array([[RIGID_TRUST if start.rigid else SUPPLE_TRUST] for start in starts])
    plausible **= 1 - trust * np.minimum(along / 0.6, 1) * held
    affinity = np.maximum(along, _nearness(starts, ends)) * plausible
    for index, start in enumerate(starts):
        # The flow may have followed a passer-by, and the light may have changed.
        if start.parked and not forwards[index].gets_away:
            overlap = boxes.iou(start.box, np.array([end.box for end in ends]))
            affinity[index] = overlap * (overlap > PARKED_OVERLAP)
    affinity *= _kinship(starts, ends)
    rows, columns = np.nonzero(affinity > LEAST_AFFINITY)
    pairs = best_pairs(rows, columns, affinity[rows, columns] - LEAST_AFFINITY)
    return Associations(
        pairs, affinity, forwards, backwards, _close_calls(affinity, pairs, starts, ends)
    )


def blend(times_s: Floats, forward: Floats, backward: Floats) -> Floats:
    """One path from both, each bent to end on its far anchor and trusted by how near it came."""
    forward, backward = forward.clip(0, 1), backward.clip(0, 1)
    start, end = forward[0], backward[-1]
    done = ((times_s - times_s[0]) / (times_s[-1] - times_s[0]))[:, None]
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


def _close_calls(
    affinity: Floats, pairs: dict[int, int], starts: Sequence[Detection], ends: Sequence[Detection]
) -> set[int]:
    """The pairs that a swap with another, or a sure detection left over, would nearly equal."""
    rows, columns = np.array(list(pairs.items()), int).reshape(-1, 2).T
    among = affinity[np.ix_(rows, columns)]
    own = among.diagonal()
    swapped = (among + among.T) / (own[:, None] + own) - np.eye(len(own))
    spare_starts = [
        i for i, start in enumerate(starts) if start.score > RIVAL_SCORE and i not in pairs
    ]
    spare_ends = [j for j, end in enumerate(ends) if end.score > RIVAL_SCORE and j not in columns]
    spare = np.hstack(
        [affinity[np.ix_(rows, spare_ends)], affinity[np.ix_(spare_starts, columns)].T]
    )
    rivals = np.hstack([swapped, spare / own[:, None]]).max(axis=1, initial=0)
    return {row for row in rows[rivals > RIVAL_SHARE].tolist() if not starts[row].parked}


def _on_course(starts: Sequence[Detection], ends: Sequence[Detection], elapsed_s: float) -> Floats:
    """Less than 1 where a link would have an object turn or stop short."""
    first, second = np.array([start.box for start in starts]), np.array([end.box for end in ends])
    factors = np.ones((len(starts), len(ends)))
    for index, start in enumerate(starts):
        if start.velocity is not None:
            size = np.sqrt(boxes.areas(first[index]))
            expected = start.velocity * elapsed_s / size
            miss = np.hypot(*(boxes.centres(second - first[index]) / size - expected).T)
            spread = COURSE_SPREAD * (1 + 2 * np.hypot(*expected))
            factors[index] = OFF_COURSE + (1 - OFF_COURSE) * np.exp(-((miss / spread) ** 2) / 2)
    return factors


def _paths(
    samples: Sequence[Sample], detections: Sequence[Detection], forwards: bool
) -> list[propagation.Path]:
    """An anchor put between two others only shortens their paths, so those are kept."""
    if new := [detection for detection in detections if forwards not in detection.paths]:
        starts, templates = np.array([each.box for each in new]), [each.template for each in new]
        for detection, path in zip(
            new, propagation.follow(samples, starts, templates), strict=True
        ):
            detection.paths[forwards] = path
    return [detection.paths[forwards][: len(samples)] for detection in detections]


def _overlap_along(
    forwards: Sequence[propagation.Path], backwards: Sequence[propagation.Path]
) -> Floats:
    forward = np.stack([path.boxes for path in forwards]).clip(0, 1)[:, None]
    overlap = boxes.iou(forward, np.stack([path.boxes for path in backwards]).clip(0, 1))
    return np.asarray((overlap.mean(axis=2) + overlap.max(axis=2)) / 2)


def _nearness(starts: Sequence[Detection], ends: Sequence[Detection]) -> Floats:
    first, second = np.array([s.box for s in starts])[:, None], np.array([e.box for e in ends])
    standing = boxes.iou(first, second)
    growth = np.abs(np.log(boxes.sizes(first) / boxes.sizes(second))).sum(axis=2)
    near = NEARNESS * np.exp(-(boxes.separation(first, second) ** 2) / 4 - growth)
    return np.asarray(np.maximum(near, 0.8 * standing * (standing > STANDING_OVERLAP)))


def _resemblance(starts: Sequence[Detection], ends: Sequence[Detection]) -> Floats:
    colours = np.stack([s.appearance for s in starts]) @ np.stack([e.appearance for e in ends]).T
    first, second = (boxes.at_border(np.array([s.box for s in side])) for side in (starts, ends))
    tolerance = APPEARANCE_TOLERANCE * np.where(first[:, None] | second, CUT_OFF_TOLERANCE, 1)
    return np.asarray(np.exp((colours - 1) / tolerance))


def _kinship(starts: Sequence[Detection], ends: Sequence[Detection]) -> Floats:
    first, second = np.array([s.family for s in starts]), np.array([e.family for e in ends])
    kinship = np.where(first[:, None] == second, 1.0, OTHER_FAMILY)
    kinship[np.ix_(first == UNKNOWN, second != UNKNOWN)] = 0.5
    kinship[np.ix_(first != UNKNOWN, second == UNKNOWN)] = 0  # the flow carries a named box better
    before, after = (
        [0.6 + 0.4 * detection.score**4 for detection in side] for side in (starts, ends)
    )
    return np.asarray(kinship * np.sqrt(np.outer(before, after)))
