"""Finding a corrected object again by where it was."""

from collections.abc import Sequence

import numpy as np

from vidkg.perception.boxes import iou
from vidkg.records import Floats, Track
from vidkg.storage.corrections import Anchor

SAMPLES = 16
LEAST_OVERLAP = 0.4
STRICTEST_OVERLAP = 0.97
SLACK_S = 0.15  # another analysis sees an object from a slightly different frame


def anchor_of(track: Track, among: Sequence[Track], video_id: str, subject: int = 0) -> Anchor:
    """Where another track lies close, as a duplicate does, only a closer one will count as it."""
    times_s = np.linspace(track.start_s, track.end_s, 2 * SAMPLES + 1)[1::2]
    boxes = track.boxes_at(times_s)
    rivals = [other for other in among if other.key != track.key]
    nearest = _overlaps(times_s, boxes, _during(rivals, times_s)).max(axis=0, initial=0)
    least = np.where(nearest < LEAST_OVERLAP, LEAST_OVERLAP, (1 + nearest) / 2)
    samples = np.column_stack([times_s, boxes, least.clip(max=STRICTEST_OVERLAP)]).round(6)
    return Anchor(subject, video_id, track.start_s, track.end_s, track.key, samples.tolist())


def tracks_at(anchor: Anchor, tracks: Sequence[Track]) -> list[Track]:
    """The anchored object, best match first. A later analysis may hold it in several pieces."""
    samples = np.array(anchor.samples)
    times_s, boxes, least = samples[:, 0], samples[:, 1:5], samples[:, 5]
    near = _during(tracks, times_s)
    if not near:
        return []
    overlaps = _overlaps(times_s, boxes, near)
    overlaps += np.array([[1e-3 * (track.key == anchor.key)] for track in near])
    wins = ((overlaps == overlaps.max(axis=0)) & (overlaps >= least)).sum(axis=1)
    chances = [np.count_nonzero(_present(track, times_s)) for track in near]
    return [near[k] for k in np.argsort(-wins, kind="stable") if 2 * wins[k] > chances[k]]


def _during(tracks: Sequence[Track], times_s: Floats) -> list[Track]:
    first_s, last_s = times_s[0] - SLACK_S, times_s[-1] + SLACK_S
    return [track for track in tracks if track.start_s <= last_s and track.end_s >= first_s]


def _present(track: Track, times_s: Floats) -> Floats:
    within = (times_s >= track.start_s - SLACK_S) & (times_s <= track.end_s + SLACK_S)
    return within.astype(float)


def _overlaps(times_s: Floats, boxes_xyxy: Floats, tracks: Sequence[Track]) -> Floats:
    rows = [iou(track.boxes_at(times_s), boxes_xyxy) * _present(track, times_s) for track in tracks]
    return np.reshape(rows, (len(tracks), len(times_s)))
