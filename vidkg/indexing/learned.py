"""The triples for what the user's learned models have found."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from pyoxigraph import Triple

from vidkg.events.event import Event, NotAssessed
from vidkg.graph import iris
from vidkg.graph.parts import Part
from vidkg.graph.terms import VK
from vidkg.indexing.footage import Footage
from vidkg.indexing.happenings import describe_events, describe_not_assessed
from vidkg.indexing.watching import CameraWatch
from vidkg.storage.learned import Findings, LearnedModel

TAG_REACH_S = 2.0  # keyframes of one shot that lie this near a tagged picture share its tags
NOT_SCANNED = "the learned model has not seen this video; run `vidkg train apply`"


def learned_parts(
    watch: CameraWatch,
    footage: Footage,
    models: Sequence[LearnedModel],
    findings: Mapping[str, Findings],
) -> dict[str, Part]:
    parts = {}
    for model in models:
        found = findings.get(model.name)
        inputs = watch.inputs(footage), model.classes, found and found.inputs
        describe = _tags if model.kind == "tags" else _events
        parts[f"learned {model.name}"] = Part(
            inputs, partial(describe, watch, footage, model, found)
        )
    return parts


def detections(model: LearnedModel, found: Findings | None) -> list[Event]:
    (kind,) = model.classes.values()
    return [
        Event(kind, start_s, end_s, facts={"confidence": confidence})
        for start_s, end_s, confidence in (found.found if found else ())
    ]


def _events(
    watch: CameraWatch, footage: Footage, model: LearnedModel, found: Findings | None
) -> Iterator[Triple]:
    (kind,), watched = model.classes.values(), watch.watched(footage)
    confirmed = [event for event in watched.review.confirmed if event.kind == kind]
    yield from describe_events(watched, [*watched.own(detections(model, found)), *confirmed])
    if found is None:
        whole = NotAssessed((kind,), 0.0, footage.video.duration_s, NOT_SCANNED)
        yield from describe_not_assessed(footage, [whole])


def _tags(
    _: CameraWatch, footage: Footage, model: LearnedModel, found: Findings | None
) -> Iterator[Triple]:
    if found is None:
        whole = NotAssessed(("Tag",), 0.0, footage.video.duration_s, NOT_SCANNED)
        yield from describe_not_assessed(footage, [whole])
    if not found or not found.found:
        return
    analysis = footage.analysis()
    shot_at = partial(bisect_right, [shot.start_s - 1e-6 for shot in analysis.shots])
    tagged_s = np.array([time_s for time_s, _ in found.found])
    shots = np.array([shot_at(time_s) for time_s in tagged_s])
    keyframes_s = {each.time_s for each in analysis.keyframes}
    for time_s in keyframes_s | {seen.track.best.best_time_s for seen in footage.objects()}:
        distances_s = np.where(shots == shot_at(time_s), np.abs(tagged_s - time_s), np.inf)
        if distances_s.min() <= TAG_REACH_S:
            keyframe = iris.at(footage.video.id, "keyframe", time_s)
            for label in found.found[distances_s.argmin()][1]:
                yield Triple(keyframe, VK.tag, VK[model.classes[label]])
