"""From a trail that has ended to a stored tracklet, if it was anything."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from vidkg.perception import boxes
from vidkg.perception.best_view import BestView
from vidkg.perception.tracker import Trail
from vidkg.records import UNKNOWN, Flags, Floats, Image, Tracklet, Vocabulary

LEAST_SCORE = 0.85  # at its best
CLEAR_TRAVEL = 1.0  # in box sizes
CLEAR_VOTE = 0.85  # the winning concept's share
LEGIBLE_PX = 48  # the encoder cannot judge smaller crops
STILL_STEP = 1e-4

Name = Callable[[Image], Mapping[str, float]]


def finish(trail: Trail, vocabulary: Vocabulary, name: Name) -> Tracklet | None:
    assert trail.best
    count = trail.supported_count
    times_s, path = np.array(trail.times_s[:count]), np.array(trail.boxes[:count])
    detected = np.array(trail.detected[:count])
    moves = trail.best.background is not None and _clearly_moves(path)
    looks = np.sort(trail.scores)[::-1]
    confidence = float(looks[: (len(looks) + 1) // 2].mean())
    votes = dict(trail.votes)

    if looks[0] < LEAST_SCORE:
        if not moves or trail.blob_count + detected.sum() < 2 and boxes.travel(path) < 3:
            return None
        votes, confidence = _name_mover(trail.best, vocabulary, name)
    else:
        leader = vocabulary.concepts[max(votes, key=lambda concept: votes[concept])]
        carried = (boxes.share_inside(trail.best.box, trail.best.neighbours) > 0.2).any()
        if moves and not leader.mobile and not carried:
            votes, confidence = _name_mover(trail.best, vocabulary, name)
        elif leader.mobile and np.sqrt(trail.best.picture.size / 3) > LEGIBLE_PX:
            if votes[leader.name] < CLEAR_VOTE * sum(votes.values()) or leader.name in (
                "Bus",
                "Train",
            ):
                votes = _weigh_in(votes, name(trail.best.picture), vocabulary)
    if not votes:
        return None

    kept = _informative(times_s, path, detected)
    x, y = (boxes.centres(path[0]) * 999).round().astype(int)
    width, height = (boxes.sizes(path[0]) * 999).round().astype(int)
    appearance = np.asarray(trail.appearance / np.linalg.norm(trail.appearance), np.float32)
    return Tracklet(
        key=f"{round(times_s[0] * 1000)}-{x:03}{y:03}{width:03}{height:03}",
        times_s=times_s[kept],
        boxes_xyxy=path[kept].astype(np.float32),
        detected=detected[kept],
        votes=votes,
        confidence=confidence,
        appearance=appearance,
        best_time_s=trail.best.time_s,
        best_quality=trail.best.quality,
    )


def _clearly_moves(path: Floats) -> bool:
    """It gets somewhere, where leaves go to and fro and a clock's digits stay."""
    centres = boxes.centres(path[:: max(len(path) // 8, 1)])
    walked = np.hypot(*np.diff(centres, axis=0).T).sum()
    return boxes.travel(path) > CLEAR_TRAVEL and np.hypot(*np.ptp(centres, axis=0)) > 0.5 * walked


def _name_mover(
    view: BestView, vocabulary: Vocabulary, name: Name
) -> tuple[dict[str, float], float]:
    if np.sqrt(view.picture.size / 3) < LEGIBLE_PX:
        return {UNKNOWN: view.quality}, 0.5
    chances = name(view.picture)
    families: Counter[str] = Counter()
    for concept, chance in chances.items():
        if vocabulary.concepts[concept].mobile:
            families.update({vocabulary.concepts[concept].family: chance})
    family, chance = families.most_common(1)[0]
    if chance < 0.5:
        return {UNKNOWN: view.quality}, 0.5
    kin = {
        c: p * view.quality for c, p in chances.items() if vocabulary.concepts[c].family == family
    }
    return kin, 0.9 + 0.1 * chance


def _weigh_in(
    votes: Mapping[str, float], chances: Mapping[str, float], vocabulary: Vocabulary
) -> dict[str, float]:
    """The encoder chooses among the detector's candidates and their kin; it never vetoes."""
    family = vocabulary.concepts[max(votes, key=lambda concept: votes[concept])].family
    total = sum(votes.values())
    candidates = {*votes, *(c for c in chances if vocabulary.concepts[c].family == family)}
    joint = {c: (votes.get(c, 0) / total + 0.05) * (chances[c] + 0.02) for c in sorted(candidates)}
    return {concept: total * share / sum(joint.values()) for concept, share in joint.items()}


def _informative(times_s: Floats, path: Floats, detected: Flags) -> Flags:
    """While an object stands, one point a second says as much as all of them."""
    moved = np.abs(np.diff(path, axis=0)).max(axis=1, initial=0) > STILL_STEP
    new_second = np.diff(np.floor(times_s)) > 0
    kept: Flags = detected | np.r_[True, moved | new_second] | np.r_[moved, True]
    return kept
