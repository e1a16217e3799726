"""The corrections that change one video's tracks: splits, and merges of pieces of one path."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from vidkg.derivation.corrections.anchors import tracks_at
from vidkg.perception.boxes import iou
from vidkg.records import Flags, Track, Tracklet
from vidkg.storage.corrections import Correction

LONGEST_BRIDGE_S = 5.0  # over a longer absence, a straight path would cross lines that it never did
SAME_PLACE_OVERLAP = 0.3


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
        if track.start_s < at_s <= track.end_s:
            before = _assembled([_cut(part, part.times_s < at_s) for part in track.parts])
            after = _assembled([_cut(part, part.times_s >= at_s) for part in track.parts])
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
    subjects = {
        track: anchor.subject
        for anchor in correction.anchors
        if anchor.video_id == video_id
        for track in tracks_at(anchor, shaped.tracks)
    }
    pieces = sorted(subjects, key=lambda track: (track.start_s, track.key))
    if not pieces:
        return
    joined, lead = pieces[0], subjects[pieces[0]]
    for piece in pieces[1:]:
        if _continues(joined, piece):
            rest = [_cut(part, part.times_s > joined.end_s) for part in piece.parts]
            longer = _assembled([*joined.parts, *rest])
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


def _assembled(parts: Sequence[Tracklet | None]) -> Track:
    from vidkg.perception.stitching import assemble  # slow to import, and seldom needed

    return assemble([part for part in parts if part])
