"""The facts of what the analysis saw: shots, gaps, keyframes, objects and regions."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from vidkg.core.boxes import centres, feet
from vidkg.core.records import Track
from vidkg.events.paths import EDGE
from vidkg.events.perspective import FOCAL_LENGTH
from vidkg.facts import rows
from vidkg.facts.rows import GRID, Attribute, Names, Row, scores_text, significant
from vidkg.facts.triples import points
from vidkg.graph import iris
from vidkg.indexing.footage import Footage, SeenObject
from vidkg.indexing.observing import Observer
from vidkg.storage.corrections import Correction
from vidkg.storage.entries import Video

ScenesAt = Callable[[float], Names]

MIN_TRAVEL_SIZES = 0.5  # an object that ends nearer than this to where it began has no direction
MIN_GROWTH = 1.5  # boxes change by less than this as things turn or hide each other
SPEED_STEP_S = 0.5  # the path is measured in steps this long, so that a jittering box adds little
PATH_TOLERANCE = 0.003  # of the picture; a path's corners are kept if they stand out further


def object_rows(observer: Observer, footage: Footage, scenes_at: ScenesAt) -> Iterator[Row]:
    video, analysis = footage.video, footage.analysis()
    both = observer.observed(footage), observer.doubtful(footage)
    objects = [(seen, each.class_of(at)) for each in both for at, seen in enumerate(each.objects)]
    shots_s = [shot.start_s for shot in analysis.shots]

    def shot_at(time_s: float) -> int:
        return max(0, bisect_right(shots_s, time_s + 1e-6) - 1)

    yield from corrected(f"video/{video.id}", (c for c in video.corrections if c.target == "video"))
    for shot in analysis.shots:
        name, times_s = iris.at(video.id, "shot", shot.start_s), rounded(shot.start_s, shot.end_s)
        yield rows.Shot(name, "Shot", *times_s, bool(shot.camera_moves), shot.opening)
    for start_s, end_s, reason in analysis.gaps:
        name = iris.at(video.id, "gap", start_s)
        yield rows.Coverage(name, "Gap", *rounded(start_s, end_s), reason)
    keyframes = [(each.time_s, str(each.reason)) for each in analysis.keyframes]
    keyframes += [(seen.track.best.best_time_s, "object") for seen, _ in objects]
    named = {
        iris.at(video.id, "keyframe", time_s): (time_s, why) for time_s, why in keyframes[::-1]
    }
    for name, (time_s, reason) in named.items():
        shot_name = iris.at(video.id, "shot", shots_s[shot_at(time_s)])
        times_s = rounded(time_s, time_s)
        yield rows.Keyframe(name, "Keyframe", *times_s, scenes_at(time_s), shot_name, reason)
    for seen, concept in objects:
        track = seen.track
        # Under a moving camera a parked car crosses the picture, which says nothing of the car.
        is_steady = not analysis.shots[shot_at(track.start_s)].camera_moves
        if seen.begins_here:
            yield from _object(video, seen, concept, scenes_at, is_steady)
        stated = rows.DOUBTFUL if seen.doubtful else concept
        yield (region := _region(video, seen, stated))
        name = iris.within(video.id, "appearance", track.key)
        path = _path(track) if is_steady and not seen.doubtful else b""
        timed = name, stated, *rounded(track.start_s, track.end_s)
        yield rows.Appearance(*timed, seen.name, region.iri, seen.spans_files, path)


def _object(
    video: Video, seen: SeenObject, concept: str, scenes_at: ScenesAt, is_steady: bool
) -> Iterator[Row]:
    whole, label = seen.whole, seen.verdict.label
    times_s = rounded(whole.start_s, max(whole.end_s, seen.verdict.end_s or 0.0))
    confidence = 1.0 if seen.certain else significant(whole.confidence)
    common = *times_s, scenes_at(whole.start_s), confidence
    scores = scores_text({concept: 1.0} if label else whole.class_scores)
    if seen.doubtful:
        yield rows.DoubtfulObject(seen.name, rows.DOUBTFUL, *common, concept, scores)
    else:
        speed, direction = _motion(whole, video) if is_steady else (None, None)
        yield rows.Object(seen.name, concept, *common, speed, direction, scores)
    yield from corrected(seen.name, seen.verdict.corrections)
    if label:  # the class may be the user's
        yield Attribute(seen.name, "type", iris.short(label.details["class"]), 1.0)


def rounded(start_s: float, end_s: float) -> tuple[float, float]:
    return round(float(start_s), 3), round(float(end_s), 3)


def corrected(subject: str, corrections: Iterable[Correction]) -> Iterator[Attribute]:
    for correction in corrections:
        yield Attribute(subject, "correction", f"correction/{correction.id}")
        if correction.action == "note":
            yield Attribute(subject, "note", correction.details["text"])
        elif correction.action == "confirm":
            yield Attribute(subject, "confirmed", True)


def _motion(track: Track, video: Video) -> tuple[float | None, str | None]:
    """Its speed in picture widths a second, and the way that it goes."""
    duration_s = track.end_s - track.start_s
    if duration_s <= 0:
        return None, None
    times_s = np.append(np.arange(track.start_s, track.end_s, SPEED_STEP_S), track.end_s)
    boxes = track.boxes_at(times_s)
    boxes[:, 1::2] *= video.height / video.width  # so that both axes are in picture widths
    path = centres(boxes)
    speed = significant(np.hypot(*np.diff(path, axis=0).T).sum() / duration_s)
    right, down = path[-1] - path[0]
    if np.hypot(right, down) <= MIN_TRAVEL_SIZES * (boxes[:, 2:] - boxes[:, :2]).mean():
        return speed, None
    if abs(right) > abs(down) and not _mostly_in_depth(track, video.width / video.height):
        return speed, "right" if right > 0 else "left"
    return speed, "down" if down > 0 else "up"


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
    grows = sizes.max() > MIN_GROWTH * sizes.min()
    return bool(rises_as_it_recedes and grows and abs(away) > 2 * abs(aside))


def _path(track: Track) -> bytes:
    steps = (feet(track.boxes_xyxy).clip(0, 1) * GRID).astype(np.int32)
    return bytes(cv2.approxPolyDP(steps, PATH_TOLERANCE * GRID, closed=False).astype(np.uint16))


def _region(video: Video, seen: SeenObject, concept: str) -> rows.Region:
    """The object's best view in this file."""
    best = seen.track.best
    left, top, right, bottom = best.box_at(best.best_time_s).clip(0, 1).tolist()
    x, y, width, height = left, top, right - left, bottom - top
    pixels = x * video.width, y * video.height, width * video.width, height * video.height
    return rows.Region(
        iris.within(video.id, "region", best.key),
        concept,
        # With no end, a Media Fragment would hold the box there until the video ends.
        *rounded(best.best_time_s, best.best_time_s + video.duration_s / video.frame_count),
        keyframe=iris.at(video.id, "keyframe", best.best_time_s),
        depicts=seen.name,
        box=f"{x:.4f},{y:.4f},{width:.4f},{height:.4f}",
        pixels=",".join(f"{n:.0f}" for n in pixels),
        outline=None if best.outline_xy is None else points(best.outline_xy.tolist()),
        area=None if best.mask_area is None else significant(best.mask_area, 4),
    )
