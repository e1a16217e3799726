"""Finding a corrected object again by where it was, and splitting and merging its tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vidkg.core.boxes import iou
from vidkg.core.records import Flags, Floats, Track, Tracklet
from vidkg.storage.corrections import Anchor, Correction
from vidkg.tracking.assembly import assemble
from vidkg.tracking.classes import pooled

SAMPLES = 16
LEAST_OVERLAP = 0.4
STRICTEST_OVERLAP = 0.97
SLACK_S = 0.15  # another analysis sees an object from a slightly different frame

LONGEST_BRIDGE_S = 5.0  # over a longer absence, a straight path would cross lines that it never did
SAME_PLACE_OVERLAP = 0.3


def anchor_of(track: Track, among: Sequence[Track], video_id: str, subject: int = 0) -> Anchor:
    """Where another track lies close, as a duplicate does, only a closer one will count as it."""
    times_s = np.linspace(track.start_s, track.end_s, 2 * SAMPLES + 1)[1::2]
    boxes = track.boxes_at(times_s)
    # Most objects have a doubtful double, which would tie them to this one analysis.
    rivals = [t for t in among if t.key != track.key and (track.doubtful or not t.doubtful)]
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


@dataclass
class Reshaped:
    tracks: list[Track]
    cut_ends: set[str] = field(default_factory=set)  # keys of tracks that no other file continues
    cut_starts: set[str] = field(default_factory=set)  # and that continue no other file
    absorbed: set[tuple[str, int]] = field(default_factory=set)  # a merge's id, and its subject

    def swap(self, old: Sequence[Track], new: Sequence[Track]) -> None:
        kept = [track for track in self.tracks if track not in old]
        self.tracks = sorted([*kept, *new], key=lambda track: (track.start_s, track.key))


def reshapes(correction: Correction) -> bool:
    return correction.action in ("split", "merge")


def reshape(tracks: list[Track], corrections: Sequence[Correction], video_id: str) -> Reshaped:
    shaped = Reshaped(tracks)
    for correction in filter(reshapes, corrections):
        (_split if correction.action == "split" else _merge)(shaped, correction, video_id)
    return shaped


def _split(shaped: Reshaped, correction: Correction, _: str) -> None:
    at_s = correction.details["at_s"]
    for track in tracks_at(correction.anchors[0], shaped.tracks):
        if at_s <= track.start_s < SLACK_S:  # where its file begins
            shaped.cut_starts.add(track.key)
        elif track.start_s < at_s <= track.end_s:
            before = _assembled([_cut(part, part.times_s < at_s) for part in track.parts], track)
            after = _assembled([_cut(part, part.times_s >= at_s) for part in track.parts], track)
            shaped.swap([track], [before, after])
            if track.key in shaped.cut_ends:
                shaped.cut_ends.add(after.key)
            if track.key in shaped.cut_starts:
                shaped.cut_starts.add(before.key)
            if after.key == track.key:
                shaped.cut_ends.discard(after.key)
            shaped.cut_ends.add(before.key)
            shaped.cut_starts.add(after.key)
            return


def _merge(shaped: Reshaped, correction: Correction, video_id: str) -> None:
    own = (anchor for anchor in correction.anchors if anchor.video_id == video_id)
    subjects = {
        track: anchor.subject for anchor in own for track in tracks_at(anchor, shaped.tracks)
    }
    pieces = sorted(subjects, key=lambda track: (track.start_s, track.key))
    if not pieces:
        return
    joined, lead = pieces[0], subjects[pieces[0]]
    for piece in pieces[1:]:
        if _continues(joined, piece):
            rest = [_cut(part, part.times_s > joined.end_s) for part in piece.parts]
            longer = _assembled([*joined.parts, *rest], joined, piece)
            shaped.swap([joined, piece], [longer])
            if piece.end_s > joined.end_s and piece.key not in shaped.cut_ends:
                shaped.cut_ends.discard(joined.key)
            if subjects[piece] != lead:
                shaped.absorbed.add((correction.id, subjects[piece]))
            joined = longer
        else:
            joined, lead = piece, subjects[piece]


def _continues(earlier: Track, later: Track) -> bool:
    stayed = iou(earlier.boxes_xyxy[-1], later.boxes_xyxy[0]) > SAME_PLACE_OVERLAP
    return later.start_s - earlier.end_s <= LONGEST_BRIDGE_S or bool(stayed)


def _cut(part: Tracklet, kept: Flags) -> Tracklet | None:
    """The key, which names the thumbnail and the mask, stays with the best view."""
    if not kept.any():
        return None
    times_s = part.times_s[kept]
    piece = replace(
        part, times_s=times_s, boxes_xyxy=part.boxes_xyxy[kept], detected=part.detected[kept]
    )
    if kept[abs(part.times_s - part.best_time_s).argmin()]:
        return piece
    return replace(
        piece,
        key=f"{part.key}~{round(times_s[0] * 1000)}-{round(times_s[-1] * 1000)}",
        best_time_s=float(times_s[len(times_s) // 2]),
        best_quality=-1.0,
        outline_xy=None,
        mask_area=None,
    )


def _assembled(parts: Sequence[Tracklet | None], *sources: Track) -> Track:
    """A split or a merge says who is who. The class and the confidence are still the sources'."""
    track = pooled(assemble([part for part in parts if part]), sources)
    return replace(track, confidence=max(each.confidence for each in sources))
