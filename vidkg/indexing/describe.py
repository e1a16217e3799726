"""The triples for what perception saw: videos, shots, gaps, keyframes, objects and regions."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

import numpy as np
from pyoxigraph import Literal, NamedNode, Triple

from vidkg.core.records import Shot, Track
from vidkg.events.paths import EDGE
from vidkg.events.perspective import FOCAL_LENGTH
from vidkg.graph import iris
from vidkg.graph.facts import Fact, about, double, points, seconds, text, types
from vidkg.graph.terms import PROV, RDF, RDFS, VK
from vidkg.indexing.corrected_statements import corrected, describe_corrections
from vidkg.indexing.footage import Footage, SeenObject
from vidkg.indexing.watching import Watched
from vidkg.storage.entries import Camera, Video

MIN_TRAVEL_SIZES = 0.5  # an object that ends nearer than this to where it began has no direction
MIN_GROWTH = 1.5  # boxes change by less than this as things turn or hide each other
SPEED_STEP_S = 0.5  # the path is measured in steps this long, so that a jittering box adds little


def describe_camera(camera: Camera, views: Iterable[str]) -> Iterator[Triple]:
    iri = iris.camera(camera.name)
    yield from about(
        iri,
        *types("Camera"),
        (RDFS.label, Literal(camera.name)),
        (VK.timeZone, Literal(camera.timezone)),
        (VK.timeZoneAssumed, Literal(camera.timezone_assumed)),
    )
    for view in views:
        facts = (RDFS.label, Literal(view)), (VK.camera, iri)
        yield from about(iris.view(camera.name, view), *types("View"), *facts)


def describe_footage(watched: Watched) -> Iterator[Triple]:
    footage = watched.footage
    analysis, timeline = footage.analysis(), footage.timeline
    frames = _Frames(footage)
    yield from _video(footage)
    yield from _provenance(footage.video)
    yield from describe_corrections(footage.video, timeline)
    for shot in analysis.shots:
        facts = (
            (VK.cameraMoves, Literal(bool(shot.camera_moves))),
            (VK.opening, Literal(shot.opening)),
        )
        timed = timeline.timed(shot.start_s, shot.end_s)
        yield from about(frames.iri("shot", shot.start_s), *types("Shot"), *timed, *facts)
    for gap in analysis.gaps:
        facts_of_gap = *timeline.timed(gap.start_s, gap.end_s), (VK.reason, Literal(gap.reason))
        yield from about(frames.iri("gap", gap.start_s), *types("Gap"), *facts_of_gap)
    for keyframe in analysis.keyframes:
        yield from frames.keyframe(keyframe.time_s, keyframe.reason)
    for index, seen in enumerate(watched.objects):
        if seen.begins_here:
            shot = frames.shot_at(seen.track.start_s)
            yield from _object(footage, seen, watched.class_of(index), shot)
            yield from corrected(seen.iri, seen.verdict.corrections)
        if seen.spans_files:
            yield from _appearance(footage, seen)
        best_time_s = seen.track.best.best_time_s
        yield from frames.keyframe(best_time_s, "object")
        yield from _region(footage, seen, frames.iri("keyframe", best_time_s))


class _Frames:
    """Names moments of a video, and describes each keyframe once."""

    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self._shots = footage.analysis().shots
        self._starts_s = [shot.start_s for shot in self._shots]
        self._described: set[NamedNode] = set()

    def iri(self, kind: str, time_s: float) -> NamedNode:
        return iris.at(self._footage.video.id, kind, time_s)

    def shot_at(self, time_s: float) -> Shot:
        return self._shots[max(0, bisect_right(self._starts_s, time_s + 1e-6) - 1)]

    def keyframe(self, time_s: float, reason: str) -> list[Triple]:
        iri, timeline = self.iri("keyframe", time_s), self._footage.timeline
        if iri in self._described:
            return []
        self._described.add(iri)
        return about(
            iri,
            *types("Keyframe"),
            (VK.video, timeline.video),
            (VK.shot, self.iri("shot", self.shot_at(time_s).start_s)),
            (VK.time, seconds(time_s)),
            (VK.link, timeline.link(time_s)),
            (VK.reason, Literal(reason)),
        )


def _video(footage: Footage) -> list[Triple]:
    video, timeline = footage.video, footage.timeline
    repeated_s = footage.share.repeated_s(video.duration_s)
    return about(
        timeline.video,
        *types("Video"),
        (RDFS.label, text(video.name)),
        (VK.camera, timeline.camera),
        (VK.view, footage.view_iri),
        (VK.duration, seconds(video.duration_s)),
        (VK.link, timeline.link(0.0, video.duration_s)),
        (VK.width, Literal(video.width)),
        (VK.height, Literal(video.height)),
        (VK.frameCount, Literal(video.frame_count)),
        (VK.frameRate, double(video.frame_count / video.duration_s, digits=5)),
        (VK.codec, Literal(video.codec)),
        (VK.byteSize, Literal(video.size_bytes)),
        (VK.sha256, Literal(video.sha256)),
        (VK.timesEstimated, Literal(video.times_estimated)),
        (VK.coverage, double(video.coverage, digits=6)),
        *([(VK.repeatedDuration, seconds(repeated_s))] if repeated_s else []),
        *timeline.by_the_clock(0.0, video.duration_s),
        *([(VK.timeSource, Literal(video.time_source))] if video.time_source else []),
    )


def _provenance(video: Video) -> Iterator[Triple]:
    named = ("detector", "encoder", "effort", "version")
    for layer in video.layers.values():
        activity = iris.within(video.id, layer.stage, layer.key)
        facts = (
            (VK[name], Literal(value))
            if name in named
            else (VK.setting, Literal(f"{name}={value}"))
            for name, value in layer.provenance.items()
        )
        yield from about(activity, *types("Analysis"), *facts)
        yield Triple(iris.video(video.id), PROV.wasGeneratedBy, activity)


def _object(footage: Footage, seen: SeenObject, concept: str, shot: Shot) -> list[Triple]:
    whole, label = seen.whole, seen.verdict.label
    return about(
        seen.iri,
        *types(concept),
        (VK["class"], VK[concept]),
        *([(RDF.type, NamedNode(label.details["class"]))] if label else []),  # it may be the user's
        (VK.confidence, double(1.0 if label else whole.confidence, digits=3)),
        *footage.timeline.timed(whole.start_s, max(whole.end_s, seen.verdict.end_s or 0.0)),
        # Under a moving camera a parked car crosses the picture, which says nothing about the car.
        *([] if shot.camera_moves else _motion(whole, footage.video)),
    )


def _motion(track: Track, video: Video) -> Iterator[Fact]:
    duration_s = track.end_s - track.start_s
    if duration_s <= 0:
        return
    times_s = np.append(np.arange(track.start_s, track.end_s, SPEED_STEP_S), track.end_s)
    boxes = track.boxes_at(times_s)
    boxes[:, 1::2] *= video.height / video.width  # so that both axes are in picture widths
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    yield VK.imageSpeed, double(np.hypot(*np.diff(centres, axis=0).T).sum() / duration_s, digits=3)
    right, down = centres[-1] - centres[0]
    if np.hypot(right, down) > MIN_TRAVEL_SIZES * (boxes[:, 2:] - boxes[:, :2]).mean():
        across, along = "right" if right > 0 else "left", "down" if down > 0 else "up"
        aspect = video.width / video.height
        sideways = abs(right) > abs(down) and not _mostly_in_depth(track, aspect)
        yield VK.direction, Literal(across if sideways else along)


def _mostly_in_depth(track: Track, aspect: float) -> bool:
    """Perspective sweeps what comes straight on to one side. Its size tells the true way."""
    boxes = track.boxes_xyxy
    boxes = boxes[((boxes > EDGE) & (boxes < 1 - EDGE)).all(1)]
    if len(boxes) < 2:
        return False
    left, top, right, bottom = boxes[[0, -1]].T
    sizes = np.sqrt(np.abs((right - left) * (bottom - top) * aspect)).clip(1e-3)
    aside, away = np.diff([((left + right) / 2 - 0.5) * aspect / sizes, FOCAL_LENGTH / sizes])[:, 0]
    rises_as_it_recedes = away * (bottom[1] - bottom[0]) < 0
    return bool(
        rises_as_it_recedes
        and sizes.max() > MIN_GROWTH * sizes.min()
        and abs(away) > 2 * abs(aside)
    )


def _appearance(footage: Footage, seen: SeenObject) -> list[Triple]:
    iri = iris.within(footage.video.id, "appearance", seen.track.key)
    timed = footage.timeline.timed(seen.track.start_s, seen.track.end_s)
    return [Triple(seen.iri, VK.appearance, iri), *about(iri, *types("Appearance"), *timed)]


def _region(footage: Footage, seen: SeenObject, keyframe: NamedNode) -> list[Triple]:
    """The object's best view in this file. Its name is the key of its thumbnail and mask."""
    video, best = footage.video, seen.track.best
    box = best.boxes_xyxy[np.abs(best.times_s - best.best_time_s).argmin()]
    left, top, right, bottom = box.clip(0, 1).tolist()
    x, y, width, height = left, top, right - left, bottom - top
    pixels = x * video.width, y * video.height, width * video.width, height * video.height
    # With no end, a Media Fragment would hold the box there until the video ends.
    frame_s = best.best_time_s, best.best_time_s + video.duration_s / video.frame_count
    return about(
        iris.within(video.id, "region", best.key),
        *types("Region"),
        (VK.keyframe, keyframe),
        (VK.depicts, seen.iri),
        (VK["class"], VK[seen.concept]),
        (VK.box, Literal(f"{x:.4f},{y:.4f},{width:.4f},{height:.4f}")),
        (VK.link, footage.timeline.link(*frame_s, space=",".join(f"{n:.0f}" for n in pixels))),
        *([] if best.outline_xy is None else [(VK.outline, points(best.outline_xy.tolist()))]),
        *([] if best.mask_area is None else [(VK.area, double(best.mask_area))]),
    )
