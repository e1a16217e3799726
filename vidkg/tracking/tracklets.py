"""From a track that has ended to a stored tracklet."""

import numpy as np

from vidkg.core import boxes
from vidkg.core.records import UNKNOWN, DetectionTable, Flags, Floats, Tracklet
from vidkg.media.images import resized
from vidkg.tracking.best_view import BestView
from vidkg.tracking.tracker import OpenTrack

CLEAR_TRAVEL = 1.0  # in box sizes
FOREGROUND_SHARE = 0.3  # of a box; with less, what it holds is part of the scene
DARKEST_SHADOW = 0.3
STILL_STEP = 1e-4


def finish(track: OpenTrack, concepts: tuple[str, ...]) -> Tracklet | None:
    """Returns None for bare blobs that got nowhere or are a shadow."""
    assert track.best
    count = track.supported_count
    times_s, path = np.array(track.times_s[:count]), np.array(track.boxes[:count])
    detected = np.array(track.detected[:count])
    if not detected.any() and not _is_a_mover(track, path, track.best):
        return None
    seen, weights = track.detections, np.array(track.qualities)
    table = DetectionTable(
        concepts=concepts,
        times_s=np.array([each.time_s for each in seen]),
        boxes_xyxy=np.array([each.box for each in seen], np.float32),
        scores=np.array([each.class_scores for each in seen], np.float16),
        appearances=np.array([255 * each.appearance + 0.5 for each in seen], np.uint8),
        foreground=np.array([each.template.foreground_share for each in seen], np.float16),
        sides_px=np.array([each.side_px for each in seen], np.float16),
        hidden=np.array(track.hidden, np.float16),
    )
    votes = weights @ table.scores
    best_scores = np.sort([each.score for each in seen])[::-1][: (len(seen) + 2) // 3]
    appearance = table.clarity @ table.appearances.astype(np.float32)

    kept = _informative(times_s, path, detected)
    return Tracklet(
        key=track.key,
        times_s=times_s[kept],
        boxes_xyxy=path[kept].astype(np.float32),
        detected=detected[kept],
        votes={concepts[at]: round(float(votes[at]), 6) for at in np.flatnonzero(votes)}
        or {UNKNOWN: track.best.quality},
        confidence=round(float(best_scores.mean()), 4),
        appearance=(appearance / np.linalg.norm(appearance)).astype(np.float32),
        best_time_s=track.best.time_s,
        best_quality=track.best.quality,
        detections=table,
        misses=track.miss_count,
        predecessor=track.predecessor,
        link=track.link,
    )


def _is_a_mover(track: OpenTrack, path: Floats, view: BestView) -> bool:
    again = len(track.detections) > 1
    if view.background is None:
        return again
    foreground = max(each.template.foreground_share for each in track.detections)
    moves = foreground > FOREGROUND_SHARE and _gets_somewhere(path)
    return moves and (again or boxes.travel(path) > boxes.FAST_TRAVEL) and not _is_shadow(view)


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


def _informative(times_s: Floats, path: Floats, detected: Flags) -> Flags:
    """While an object stands, one point a second says as much as all of them."""
    moved = np.abs(np.diff(path, axis=0)).max(axis=1, initial=0) > STILL_STEP
    new_second = np.diff(np.floor(times_s)) > 0
    kept: Flags = detected | np.r_[True, moved | new_second] | np.r_[moved, True]
    return kept
