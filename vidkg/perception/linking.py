"""Which sighting at one anchor is which at the next, and the path between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.perception import boxes, flow
from vidkg.perception.assignment import best_pairs
from vidkg.perception.samples import Sample
from vidkg.perception.sightings import Sighting
from vidkg.records import UNKNOWN, Floats

LEAST_AFFINITY = 0.12
APPEARANCE_TOLERANCE = 0.15
OTHER_FAMILY = 0.3
NEARNESS = 0.3  # what lying close is worth when the flow has lost both
STANDING_OVERLAP = 0.7
PARKED_FOREGROUND = 0.15


@dataclass(frozen=True, eq=False)
class Links:
    pairs: dict[int, int]  # index at the first anchor -> index at the second
    affinity: Floats
    forwards: list[flow.Path]  # of the first anchor's sightings
    backwards: list[flow.Path]  # of the second's, also in time order


def link(samples: Sequence[Sample], starts: Sequence[Sighting], ends: Sequence[Sighting]) -> Links:
    forwards = [_path(samples, start, True) for start in starts]
    backwards = [_path(samples[::-1], end, False)[::-1] for end in ends]
    if not starts or not ends:
        return Links({}, np.zeros((len(starts), len(ends))), forwards, backwards)
    affinity = _geometry(forwards, backwards) * _resemblance(starts, ends)
    return Links(dict(best_pairs(affinity, LEAST_AFFINITY)), affinity, forwards, backwards)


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


def _path(samples: Sequence[Sample], sighting: Sighting, forwards: bool) -> flow.Path:
    """An anchor put between two others only shortens their paths, so those are kept."""
    if forwards not in sighting.paths:
        sighting.paths[forwards] = flow.follow(samples, sighting.box, sighting.look)
    return sighting.paths[forwards][: len(samples)]


def _geometry(forwards: Sequence[flow.Path], backwards: Sequence[flow.Path]) -> Floats:
    forward = np.stack([path.boxes for path in forwards]).clip(0, 1)[:, None]
    backward = np.stack([path.boxes for path in backwards]).clip(0, 1)
    overlap = boxes.iou(forward, backward)
    along = (overlap.mean(axis=2) + overlap.max(axis=2)) / 2
    starts, ends = forward[:, :, 0], backward[:, -1]
    standing = boxes.iou(starts, ends)
    growth = np.abs(np.log(boxes.sizes(starts) / boxes.sizes(ends))).sum(axis=2)
    near = NEARNESS * np.exp(-(boxes.separation(starts, ends) ** 2) / 4 - growth)
    return np.maximum(np.maximum(along, near), 0.8 * standing * (standing > STANDING_OVERLAP))


def _resemblance(starts: Sequence[Sighting], ends: Sequence[Sighting]) -> Floats:
    colours = np.stack([s.appearance for s in starts]) @ np.stack([e.appearance for e in ends]).T
    first, second = np.array([s.family for s in starts]), np.array([e.family for e in ends])
    kinship = np.where(first[:, None] == second, 1.0, OTHER_FAMILY)
    kinship[np.ix_(first == UNKNOWN, second != UNKNOWN)] = 0.5
    kinship[np.ix_(first != UNKNOWN, second == UNKNOWN)] = 0  # the flow carries a named box better
    trust = np.array([0.6 + 0.4 * end.score**4 for end in ends])
    standing = np.array([0.6 + 0.4 * start.score**4 for start in starts])[:, None]
    resemblance: Floats = np.exp((colours - 1) / APPEARANCE_TOLERANCE) * kinship
    return resemblance * np.sqrt(trust * standing)
