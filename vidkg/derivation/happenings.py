"""The triples for events, relations, lines and zones."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from pyoxigraph import Literal, NamedNode, Triple

from vidkg.derivation.footage import Footage
from vidkg.derivation.layout import Setup, shape_of
from vidkg.derivation.watching import CameraWatch, Watched, flow_stamp
from vidkg.events.event import Event, NotAssessed
from vidkg.events.geometry import Line, Zone
from vidkg.events.visibility import SHIFTED
from vidkg.graph import iris
from vidkg.graph.draft import Part
from vidkg.graph.facts import Fact, about, double, points, types
from vidkg.graph.ontology import classes, superproperties
from vidkg.graph.terms import RDF, RDFS, VK
from vidkg.records import Gap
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
    everything = tracks, limits, layout.zones, layout.calibration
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
        yield from _not_assessed(footage, observation.not_assessed(flow))

    def visits() -> Iterator[Triple]:
        return _events(watched(), watched().observation.visits_and_movements())

    def crossings(line: Line) -> Iterator[Triple]:
        return _events(watched(), watched().observation.passages(line))

    parts = {
        "conduct": Part(everything, conduct),
        "unusual": Part((everything, flow_stamp(flow)), unusual),
        "relations": Part((tracks, limits.relation), lambda: _relations(watched())),
    }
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


def _events(watched: Watched, events: Sequence[Event], segment: str = "event") -> Iterator[Triple]:
    footage, tracks = watched.footage, watched.observation.cast.tracks
    events = watched.own(events)
    place = cache(partial(iris.place, footage.video.camera.name))
    for event, zones in zip(events, _zones_of(events, watched.observation.zones), strict=True):
        cast = [(role, watched.objects[track].iri) for role, track in event.roles]
        confidences = [tracks[track].confidence for track in event.tracks] or [1.0]
        who = [iri.value for _, iri in cast] if len(cast) <= 2 else cast[0][1].value
        name = f"{round(event.start_s * 1000)}-{fingerprint(event.kind, who, event.places)[:8]}"
        facts = [
            *types(event.kind),
            *footage.timeline.timed(event.start_s, event.end_s),
            *((VK[each], iri) for role, iri in cast for each in superproperties(role)),
            *(
                (VK[each], place(at))
                for role, at in event.places.items()
                for each in superproperties(role)
            ),
            *((VK.zone, place(zone)) for zone in zones),
            *((VK[key], _literal(value)) for key, value in event.facts.items()),
        ]
        if event.kind not in RELATIONS:
            facts.append((VK.confidence, double(sum(confidences) / len(confidences), digits=3)))
        yield from about(iris.within(footage.video.id, segment, name), *facts)


def _relations(watched: Watched) -> Iterator[Triple]:
    relations = watched.observation.relations()
    # Relations lie in no zone, so that drawing one does not derive them again.
    placeless = [Event(each.kind, each.start_s, each.end_s, each.roles) for each in relations]
    yield from _events(watched, placeless, "relation")
    stated_before = {(r.kind, frozenset(r.tracks)) for r in relations if r.start_s < watched.from_s}
    for relation in watched.own(relations):
        agent, target = (watched.objects[track].iri for track in relation.tracks)
        if (relation.kind, frozenset(relation.tracks)) not in stated_before:
            yield Triple(agent, VK[RELATIONS[relation.kind]], target)
            if relation.kind == "Nearness":
                yield Triple(target, VK.near, agent)


def _out_of_sight(watch: CameraWatch, footage: Footage, kind: str, name: str) -> Iterator[Triple]:
    """Where this one line or zone is not seen, though the camera is steady."""
    gaps = [Gap(0.0, footage.video.duration_s, SHIFTED)]
    if shape := watch.layout(footage).place(name):
        visibility = watch.watched(footage).observation.cast.visibility
        gaps = [
            gap for gap in visibility.out_of_sight(shape) if gap not in visibility.out_of_sight()
        ]
    kinds = ("LineCrossing",) if kind == "line" else ("ZoneVisit", "Movement")
    unseen = (NotAssessed(kinds, gap.start_s, gap.end_s, gap.reason) for gap in gaps)
    return _not_assessed(footage, unseen, (VK[kind], iris.place(footage.video.camera.name, name)))


def _not_assessed(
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
