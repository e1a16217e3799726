"""From a track that has ended to a stored tracklet, if it was anything."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, Flags, Floats, Tracklet, Vocabulary
from vidkg.media.images import resized
from vidkg.tracking.best_view import FOREGROUND_SHARE, BestView
from vidkg.tracking.tracker import OpenTrack

LEAST_SCORE = 0.85  # at its best
CLEAR_TRAVEL = 1.0  # in box sizes
MOVING_DOUBT = 0.5  # what is left of the detector's doubt when the box holds moving foreground
FAST_DOUBT = 0.2
ENCODER_DOUBT = 0.04  # brings the encoder's chances to the detector's scale
DARKEST_SHADOW = 0.3
SECOND_OPINION_FROM, SURE = 0.9, 0.98
PLAUSIBLE = 0.1
STILL_STEP = 1e-4

Opinion = tuple[dict[str, float], float]  # votes and confidence
Name = Callable[[BestView], Mapping[str, float]]


def finish(track: OpenTrack, vocabulary: Vocabulary, name: Name) -> Tracklet | None:
    assert track.best
    count = track.supported_count
    times_s, path = np.array(track.times_s[:count]), np.array(track.boxes[:count])
    detected = np.array(track.detected[:count])
    opinion = _opinion(track, path, vocabulary, name)
    if opinion is None:
        return None
    votes, confidence = opinion

    kept = _informative(times_s, path, detected)
    x, y = (boxes.centres(path[0]) * 999).round().astype(int)
    width, height = (boxes.sizes(path[0]) * 999).round().astype(int)
    appearance = np.asarray(track.appearance / np.linalg.norm(track.appearance), np.float32)
    return Tracklet(
        key=f"{round(times_s[0] * 1000)}-{x:03}{y:03}{width:03}{height:03}",
        times_s=times_s[kept],
        boxes_xyxy=path[kept].astype(np.float32),
        detected=detected[kept],
        votes=votes,
        confidence=confidence,
        appearance=appearance,
        best_time_s=track.best.time_s,
        best_quality=track.best.quality,
    )


def _opinion(track: OpenTrack, path: Floats, vocabulary: Vocabulary, name: Name) -> Opinion | None:
    assert track.best
    view, votes = track.best, dict(track.votes)
    looks = np.sort(track.scores)[::-1]
    confidence = float(looks[: (len(looks) + 2) // 3].mean())
    fixed_camera = view.background is not None
    foreground = fixed_camera and track.foreground_share > FOREGROUND_SHARE
    moves = foreground and _gets_somewhere(path)
    legible = view.legible

    if looks[0] < LEAST_SCORE:
        detections = track.blob_count + sum(track.detected)
        if fixed_camera:
            found = moves and (detections > 1 or boxes.travel(path) > boxes.FAST_TRAVEL)
        else:
            found = track.blob_count > 1
        if not found or _is_shadow(view):
            return None
        return (legible and _as_mobile(name(view), view, vocabulary)) or _unknown(view)

    leader = vocabulary.concepts[max(votes, key=lambda concept: votes[concept])]
    if leader.rigid and legible and SECOND_OPINION_FROM < confidence < SURE and not moves:
        _, support = _as_mobile(name(view), view, vocabulary, leader.family) or ({}, 0.0)
        confidence = max(confidence, support)
    if leader.mobile:
        doubt = FAST_DOUBT if boxes.travel(path) > boxes.FAST_TRAVEL else MOVING_DOUBT
        return votes, 1 - (1 - confidence) * doubt if moves else confidence

    carried = (boxes.share_inside(view.box, view.neighbours) > 0.2).any()
    if foreground and not carried:  # seen from above, a car is a "cell phone"
        if moves and _is_shadow(view):
            return None
        chances = name(view) if legible else {}
        if mobile := _as_mobile(chances, view, vocabulary):
            return mobile
        if moves and chances.get(leader.name, 0) < PLAUSIBLE:
            return _unknown(view)
    return votes, confidence


def _gets_somewhere(path: Floats) -> bool:
    """Leaves go to and fro, and a clock's digits stay."""
    centres = boxes.centres(path[:: max(len(path) // 8, 1)])
    walked = np.hypot(*np.diff(centres, axis=0).T).sum()
    return boxes.travel(path) > CLEAR_TRAVEL and np.hypot(*np.ptp(centres, axis=0)) > 0.5 * walked


def _is_shadow(view: BestView) -> bool:
    """A shadow too dark for the background model still dims all pixels and colours alike."""
    if (background := view.background) is None:
        return False
    where = boxes.pixel_slices(boxes.within(view.box, view.region), background.shape)
    now = resized(view.picture, (background.shape[1], background.shape[0]))
    shade = np.log((now[where] + 8.0) / (background[where] + 8.0)).reshape(-1, 3)
    changed = shade[np.abs(shade).max(axis=1) > 0.2]
    if not len(changed):
        return True
    usual = np.median(changed)
    return bool(
        np.log(DARKEST_SHADOW) < usual < 0 and np.mean(np.abs(changed - usual) < 0.15) > 0.75
    )


def _unknown(view: BestView) -> Opinion:
    return {UNKNOWN: view.quality}, 0.5


def _as_mobile(
    chances: Mapping[str, float], view: BestView, vocabulary: Vocabulary, family: str | None = None
) -> Opinion | None:
    """The encoder's choice, if it is more likely than not one family of things that move."""
    families: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for concept, chance in chances.items():
        if vocabulary.concepts[concept].mobile and family in (
            None,
            vocabulary.concepts[concept].family,
        ):
            families[vocabulary.concepts[concept].family][concept] = chance
    for kin in families.values():
        if (total := sum(kin.values())) > 0.5:
            votes = {concept: chance * view.quality for concept, chance in kin.items()}
            return votes, 1 - (1 - total) * ENCODER_DOUBT
    return None


def _informative(times_s: Floats, path: Floats, detected: Flags) -> Flags:
    """While an object stands, one point a second says as much as all of them."""
    moved = np.abs(np.diff(path, axis=0)).max(axis=1, initial=0) > STILL_STEP
    new_second = np.diff(np.floor(times_s)) > 0
    kept: Flags = detected | np.r_[True, moved | new_second] | np.r_[moved, True]
    return kept
