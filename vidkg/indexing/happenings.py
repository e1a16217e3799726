"""The triples for events, relations, lines and zones."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from pyoxigraph import Literal, NamedNode, Triple

from vidkg.core.places import Line, Zone
from vidkg.core.records import Gap
from vidkg.events.event import Event, NotAssessed
from vidkg.events.relations import farther_in_line
from vidkg.events.visibility import SHIFTED
from vidkg.graph import iris
from vidkg.graph.facts import Fact, about, double, points, types
from vidkg.graph.ontology import classes, superproperties
from vidkg.graph.parts import Part
from vidkg.graph.terms import RDF, RDFS, VK
from vidkg.indexing.corrected_statements import corrected
from vidkg.indexing.footage import Footage
from vidkg.indexing.layout import Setup, shape_of
from vidkg.indexing.watching import CameraWatch, Watched, flow_stamp
from vidkg.storage.entries import Camera
from vidkg.storage.files import fingerprint

RELATIONS = {
    "Nearness": "near",
    "Following": "follows",
    "Overtaking": "overtakes",
    "Riding": "rides",
    "Carrying": "carries",
}


def event_parts(watch: CameraWatch, footage: Footage) -> dict[str, Part]:
    """Split so that a new line, or a change in the day's flow, derives little again."""
    tracks, layout, limits = watch.inputs(footage), watch.layout(footage), watch.setup.thresholds
    everything = tracks, watch.thresholds_stamp, layout.zones, layout.calibration
    watched = partial(watch.watched, footage)
    flow = watch.flow(footage)

    def conduct() -> Iterator[Triple]:
        observation = watched().observation
        yield from _events(watched(), observation.conduct())
        for track, speed_kmh in observation.speeds_kmh().items():
            if (seen := watched().objects[track]).begins_here:
                yield Triple(seen.iri, VK.speedKmh, double(speed_kmh, digits=3))

    def unusual() -> Iterator[Triple]:
        observation = watched().observation
        yield from _events(watched(), observation.against_the_usual(flow))
        yield from describe_not_assessed(footage, observation.not_assessed(flow))

    def visits() -> Iterator[Triple]:
        return _events(watched(), watched().observation.visits_and_movements())

    def crossings(line: Line) -> Iterator[Triple]:
        return _events(watched(), watched().observation.passages(line))

    def confirmed() -> Iterator[Triple]:
        events = watched().review.confirmed
        placed = (event for event in events if all(map(layout.place, event.places.values())))
        return describe_events(watched(), [event for event in placed if event.kind in classes()])

    parts = {
        "conduct": Part(everything, conduct),
        "unusual": Part((everything, flow_stamp(flow)), unusual),
        "relations": Part((tracks, limits.relation), lambda: _relations(watched())),
    }
    if footage.video.corrections:
        parts["confirmed"] = Part((tracks, layout.zones, layout.lines), confirmed)
    passing = tracks, limits.passage, layout.zones
    if layout.zones:
        parts["visits"] = Part(passing, visits)
    for line in layout.lines:
        parts[f"line {line.name}"] = Part((passing, line), partial(crossings, line))
    for drawing in watch.setup.drawings:
        if drawing.kind != "calibration":
            shape = layout.place(drawing.name)
            unseen = partial(_out_of_sight, watch, footage, drawing.kind, drawing.name)
            parts[f"sight of {drawing.name}"] = Part((tracks, drawing.kind, shape), unseen)
    return parts


def describe_setup(camera: Camera, setup: Setup, views: dict[str, str]) -> Iterator[Triple]:
    """`views` gives the view of each video."""
    for drawing in setup.drawings:
        shape = shape_of(drawing)
        if not isinstance(shape, Line | Zone):
            continue
        facts: list[Fact] = [
            (RDFS.label, Literal(shape.name)),
            (VK.camera, iris.camera(camera.name)),
            (VK.points, points(shape.points)),
        ]
        if drawing.video_id in views:
            facts.append((VK.view, iris.view(camera.name, views[drawing.video_id])))
        if isinstance(shape, Line):
            names = (
                (VK.forwardName, Literal(shape.forward)),
                (VK.backwardName, Literal(shape.backward)),
            )
            facts += [*types("Line"), *names]
        elif shape.lineage[0] in classes():
            facts += types(shape.lineage[0])
        else:  # the reasoner adds what follows from the user's class
            facts += [(RDF.type, NamedNode(shape.lineage[0])), *types("Zone")]
        if isinstance(shape, Zone) and shape.speed_limit_kmh:
            facts.append((VK.speedLimitKmh, double(shape.speed_limit_kmh)))
        yield from about(iris.place(camera.name, shape.name), *facts)


def detected_events(watch: CameraWatch, footage: Footage) -> Iterator[Event]:
    """All that the built-in detectors find in a video, the cheapest first."""
    observation = watch.watched(footage).observation
    for line in watch.layout(footage).lines:
        yield from observation.passages(line)
    yield from observation.visits_and_movements()
    yield from observation.conduct()
    yield from observation.against_the_usual(watch.flow(footage))
    yield from map(_placeless, observation.relations())


def event_iri(watched: Watched, event: Event) -> NamedNode:
    cast = [watched.objects[track].iri.value for track in event.tracks]
    who = cast if len(cast) <= 2 else cast[0]
    name = f"{round(event.start_s * 1000)}-{fingerprint(event.kind, who, event.places)[:8]}"
    segment = "relation" if event.kind in RELATIONS else "event"
    return iris.within(watched.footage.video.id, segment, name)


def _events(watched: Watched, events: Sequence[Event]) -> Iterator[Triple]:
    return describe_events(watched, watched.own(events))


def describe_events(watched: Watched, events: Sequence[Event]) -> Iterator[Triple]:
    footage, tracks = watched.footage, watched.observation.video.tracks
    corrections = watched.review.about(events)
    place = cache(partial(iris.place, footage.video.camera.name))
    for event, zones in zip(events, _zones_of(events, watched.observation.zones), strict=True):
        cast = [(role, watched.objects[track].iri) for role, track in event.roles]
        confidences = [tracks[track].confidence for track in event.tracks] or [1.0]
        confidence = event.facts.get("confidence", sum(confidences) / len(confidences))
        said = corrections.get(event, [])
        if any(correction.action == "confirm" for correction in said):
            confidence = 1.0
        facts = [
            *types(event.kind),
            *(() if event.kind in classes() else types("LearnedEvent")),
            *footage.timeline.timed(event.start_s, event.end_s),
            *((VK[each], iri) for role, iri in cast for each in superproperties(role)),
            *(
                (VK[each], place(at))
                for role, at in event.places.items()
                for each in superproperties(role)
            ),
            *((VK.zone, place(zone)) for zone in zones),
            *(
                (VK[key], _literal(value))
                for key, value in event.facts.items()
                if key != "confidence"
            ),
        ]
        if event.kind not in RELATIONS:
            facts.append((VK.confidence, _literal(confidence)))
        iri = event_iri(watched, event)
        yield from about(iri, *facts)
        yield from corrected(iri, said)


def _placeless(relation: Event) -> Event:
    """Relations lie in no zone, so that drawing one does not derive them again."""
    return Event(relation.kind, relation.start_s, relation.end_s, relation.roles)


def _relations(watched: Watched) -> Iterator[Triple]:
    relations = watched.observation.relations()
    yield from _events(watched, list(map(_placeless, relations)))
    confirmed = [event for event in watched.review.confirmed if event.kind in RELATIONS]
    stated_before = {(r.kind, frozenset(r.tracks)) for r in relations if r.start_s < watched.from_s}
    for relation in [*watched.own(relations), *confirmed]:
        agent, target = (watched.objects[track].iri for track in relation.tracks)
        if (relation.kind, frozenset(relation.tracks)) not in stated_before:
            yield Triple(agent, VK[RELATIONS[relation.kind]], target)
            if relation.kind == "Nearness":
                yield Triple(target, VK.near, agent)
                farther = farther_in_line(relation, watched.observation.video.tracks)
                if farther is not None:
                    back, front = (target, agent) if farther else (agent, target)
                    yield Triple(back, VK.behind, front)


def _out_of_sight(watch: CameraWatch, footage: Footage, kind: str, name: str) -> Iterator[Triple]:
    """Where this one line or zone is not seen, though the camera is steady."""
    gaps = [Gap(0.0, footage.video.duration_s, SHIFTED)]
    if shape := watch.layout(footage).place(name):
        visibility = watch.watched(footage).observation.video.visibility
        gaps = [
            gap for gap in visibility.out_of_sight(shape) if gap not in visibility.out_of_sight()
        ]
    kinds = ("LineCrossing",) if kind == "line" else ("ZoneVisit", "Movement")
    unseen = (NotAssessed(kinds, gap.start_s, gap.end_s, gap.reason) for gap in gaps)
    return describe_not_assessed(
        footage, unseen, (VK[kind], iris.place(footage.video.camera.name, name))
    )


def describe_not_assessed(
    footage: Footage, stretches: Iterable[NotAssessed], *facts: Fact
) -> Iterator[Triple]:
    for each in stretches:
        name = f"{round(each.start_s * 1000)}-{fingerprint(each.reason, each.kinds, facts)[:8]}"
        yield from about(
            iris.within(footage.video.id, "not-assessed", name),
            *types("NotAssessed"),
            *footage.timeline.timed(each.start_s, each.end_s),
            (VK.reason, Literal(each.reason)),
            *((VK.eventClass, VK[kind]) for kind in each.kinds),
            *facts,
        )


def _zones_of(events: Sequence[Event], zones: Sequence[Zone]) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in events]
    if zones and events:
        spots = [np.empty((0, 2)) if e.points_xy is None else e.points_xy for e in events]
        owners = np.repeat(np.arange(len(events)), [len(each) for each in spots])
        points_xy = np.concatenate(spots)
        for zone in zones:
            for owner in np.unique(owners[zone.contains(points_xy)]):
                found[owner].append(zone.name)
    return found


def _literal(value: float | str) -> Literal:
    return Literal(value) if isinstance(value, str) else double(value, digits=3)
