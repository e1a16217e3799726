"""The facts of events and relations, and of where none could be looked for."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from hashlib import sha256
from typing import Any

import numpy as np

from vidkg.core.places import Line, Zone
from vidkg.core.times import Gap
from vidkg.events.event import RELATIONS, Event, NotAssessed
from vidkg.events.observation import Observation
from vidkg.events.passages import PassageThresholds
from vidkg.events.registry import Scope, detect, not_assessed
from vidkg.events.relations import RelationThresholds, farther_in_line
from vidkg.events.visibility import SHIFTED
from vidkg.facts import rows
from vidkg.facts.rows import Attribute, Part, Role, Row, listed, significant
from vidkg.graph import iris
from vidkg.graph.ontology import classes
from vidkg.indexing.corrected_events import some_points
from vidkg.indexing.footage import Footage
from vidkg.indexing.object_facts import ScenesAt, corrected, rounded
from vidkg.indexing.observing import Observed, Observer
from vidkg.storage.corrections import Correction
from vidkg.storage.drawings import Drawing
from vidkg.storage.files import fingerprint
from vidkg.storage.learned import Findings, LearnedModel

TAG_REACH_S = 2.0  # keyframes of one shot that lie this near a tagged picture share its tags
NOT_SCANNED = "the learned model has not seen this video; run `vidkg train apply`"


_quoted = cache(json.dumps)


class EventFacts:
    """Of one video, in parts, so that a new line or a change in the day's flow derives little."""

    def __init__(self, observer: Observer, footage: Footage, scenes_at: ScenesAt) -> None:
        self._observer, self._footage, self._scenes_at = observer, footage, scenes_at
        self._layout = observer.view.layout(footage)
        self._place = cache(partial(iris.place, footage.video.camera.name))
        self._places = cache(self._find_places)

    @property
    def _observed(self) -> Observed:
        return self._observer.observed(self._footage)

    def parts(self, drawings: Sequence[Drawing]) -> dict[str, Part]:
        """Their inputs are those beside the observer's."""
        observer, layout, footage = self._observer, self._layout, self._footage
        setup = observer.limits_stamp, layout.zones, layout.calibration
        passing = observer.limits[PassageThresholds], layout.zones
        lasting = observer.lasting(footage)[0]
        parts = {
            "conduct": Part((setup, lasting), self._conduct),
            "unusual": Part((setup, observer.view.flow(footage).digest()), self._unusual),
            "relations": Part(observer.limits[RelationThresholds], self._relations),
        }
        if footage.video.corrections:
            parts["confirmed"] = Part((layout.places, lasting), self._confirmed)
        if len(layout.places) > 1:
            parts["movements"] = Part((passing, layout.lines), self._movements, is_inert=True)
        for each in (drawing for drawing in drawings if drawing.kind != "calibration"):
            shape, is_line = layout.place(each.name), each.kind == "line"
            at_place = partial(self._at_place, each, shape)
            parts[f"{each.kind} {each.name}"] = Part((passing, shape), at_place, is_inert=is_line)
        return parts

    def learned_parts(
        self, models: Sequence[LearnedModel], findings: Mapping[str, Findings]
    ) -> dict[str, Part]:
        parts = {}
        for model in models:
            found, is_event = findings.get(model.name), model.kind == "event"
            inputs = model.classes, found and found.inputs, is_event and self._layout.zones
            derive = partial(self._learned if is_event else self._tags, model, found)
            parts[f"learned {model.name}"] = Part(inputs, derive)
        return parts

    def _conduct(self) -> Iterator[Row]:
        observed, lasting = self._observed, self._observer.lasting(self._footage)[0]
        events = [observed.event_of(each) for each in lasting if not each.began_earlier]
        yield from self._own([*events, *detect(observed.observation, Scope.CONDUCT)])
        speeds_kmh = observed.observation.speeds_kmh()
        for track, seen in enumerate(observed.objects):
            if seen.begins_here and track in speeds_kmh:
                yield Attribute(seen.name, "speedKmh", significant(speeds_kmh[track]))

    def _unusual(self) -> Iterator[Row]:
        yield from self._own(detect(self._observed.observation, Scope.UNUSUAL))
        yield from map(self._not_assessed, not_assessed(self._observed.observation))

    def _movements(self) -> Iterator[Row]:
        return self._passages(lambda seen: detect(seen, Scope.PASSAGE))

    def _passages(self, find: Callable[[Observation], Sequence[Event]]) -> Iterator[Row]:
        """The events that `find` gives, and those that it would give for the doubtful objects."""
        yield from self._own(find(self._observed.observation))
        doubtful, video_id = self._observer.doubtful(self._footage), self._footage.video.id
        for event in doubtful.own(find(doubtful.observation)) if doubtful.names else ():
            owner, (placed, _) = (
                doubtful.names[event.tracks[0]],
                self._places((*event.places.items(),)),
            )
            name = iris.within(video_id, "passage", _key(event, [owner], placed))
            timed = name, "DoubtfulPassage", *rounded(event.start_s, event.end_s)
            at = {rows.AS_DOUBTFUL[role]: self._place(each) for role, each in event.places.items()}
            way = at["passed"], at.get("passedFrom"), event.facts.get("crossingDirection")
            yield rows.DoubtfulPassage._make((*timed, event.kind, owner, *way))

    def _at_place(self, drawing: Drawing, shape: Line | Zone | None) -> Iterator[Row]:
        """Its crossings or visits, and when it is not seen though the camera is steady."""
        gaps = [Gap(0.0, self._footage.video.duration_s, SHIFTED)]
        if shape:
            yield from self._passages(lambda seen: seen.passages(shape))
            sight = self._observed.observation.video.visibility
            gaps = [gap for gap in sight.out_of_sight(shape) if gap not in sight.out_of_sight()]
        kinds = ("LineCrossing",) if drawing.kind == "line" else ("ZoneVisit", "Movement")
        place = {drawing.kind: self._place(drawing.name)}
        yield from (self._not_assessed(NotAssessed(kinds, *gap), **place) for gap in gaps)

    def _relations(self) -> Iterator[Row]:
        observed, from_s = self._observed, self._footage.counted.start_s
        found = detect(observed.observation, Scope.RELATION)
        yield from self._rows(own := observed.own(found))
        confirmed = [event for event in observed.review.confirmed if event.kind in RELATIONS]
        stated_before = {(r.kind, frozenset(r.tracks)) for r in found if r.start_s < from_s}
        for relation in [*own, *confirmed]:
            agent, target = (observed.names[track] for track in relation.tracks)
            if (relation.kind, frozenset(relation.tracks)) not in stated_before:
                yield Attribute(agent, RELATIONS[relation.kind], target)
                if relation.kind == "Nearness":
                    yield Attribute(target, "near", agent)
                    farther = farther_in_line(relation, observed.observation.video.tracks)
                    if farther is not None:
                        back, front = (target, agent) if farther else (agent, target)
                        yield Attribute(back, "behind", front)

    def _confirmed(self) -> Iterator[Row]:
        observed = self._observed
        for lasting in self._observer.lasting(self._footage)[0]:
            observed.event_of(lasting)  # so that its members in later files are known
        events = (event for event in observed.review.confirmed if event.kind in classes())
        return self._rows([e for e in events if all(map(self._layout.place, e.places.values()))])

    def _learned(self, model: LearnedModel, found: Findings | None) -> Iterator[Row]:
        (kind,), observed = model.classes.values(), self._observed
        spotted = found.found if found else ()
        events = [Event(kind, a_s, b_s, facts={"confidence": sure}) for a_s, b_s, sure in spotted]
        confirmed = [event for event in observed.review.confirmed if event.kind == kind]
        yield from self._rows([*observed.own(events), *confirmed])
        yield from () if found else [self._not_scanned(kind)]

    def _tags(self, model: LearnedModel, found: Findings | None) -> Iterator[Row]:
        if not found or not found.found:
            yield from () if found else [self._not_scanned("Tag")]
            return
        footage, analysis = self._footage, self._footage.analysis()
        shot_at: Callable[[float], int]
        shot_at = partial(bisect_right, [shot.start_s - 1e-6 for shot in analysis.shots])
        tagged_s = np.array([time_s for time_s, _ in found.found])
        shots = np.array([shot_at(time_s) for time_s in tagged_s])
        keyframes_s = {each.time_s for each in analysis.keyframes}
        for time_s in keyframes_s | {seen.track.best.best_time_s for seen in footage.objects()}:
            distances_s = np.where(shots == shot_at(time_s), np.abs(tagged_s - time_s), np.inf)
            if distances_s.min() <= TAG_REACH_S:
                keyframe = iris.at(footage.video.id, "keyframe", time_s)
                for label in found.found[distances_s.argmin()][1]:
                    yield Attribute(keyframe, "tag", model.classes[label])

    def _own(self, events: Sequence[Event]) -> Iterator[Row]:
        return self._rows(self._observed.own(events))

    def _rows(self, events: Sequence[Event]) -> Iterator[Row]:
        """A line on a motorway has them by the hundred thousand, so this loop is kept lean."""
        observed, video_id = self._observed, self._footage.video.id
        names, sure = observed.names, observed.confidences
        corrections = observed.review.about(events)
        for event, zones in zip(events, observed.observation.zones_of(events), strict=True):
            kind, roles, facts, said = event.kind, event.roles, event.facts, corrections.get(event)
            roles = (*roles, *_elsewhere(said, names)) if said else roles
            players = [names[track] for _, track in roles]
            placed, columns = self._places(tuple(event.places.items()))
            word = "relation" if kind in RELATIONS else "event"
            name = iris.within(video_id, word, _key(event, players, placed))
            start_s, end_s = rounded(event.start_s, event.end_s)
            yield from corrected(name, said) if said else ()
            if kind in RELATIONS:  # they lie in no zone, so that drawing one leaves them alone
                yield rows.Relation(name, kind, start_s, end_s, *players)
                continue
            mean = sum([sure[track] for _, track in roles]) / len(roles) if roles else 1.0
            is_confirmed = said and any(each.action == "confirm" for each in said)
            confidence = 1.0 if is_confirmed else significant(float(facts.get("confidence", mean)))
            timed = name, kind, start_s, end_s, self._scenes_at(start_s), confidence
            ground = some_points(event).astype(np.float32).tobytes()
            yield rows.Event._make((*timed, *columns, facts.get("crossingDirection"), ground))
            for position, (role, track) in enumerate(roles):
                yield Role(name, role, names[track], position)
            for zone in zones:
                yield Attribute(name, "zone", self._place(zone))
            for key, value in facts.items():
                if key not in ("confidence", "crossingDirection"):
                    plain = value if isinstance(value, str) else significant(value)
                    yield Attribute(name, key, plain)
            if kind not in classes():
                yield Attribute(name, "type", "LearnedEvent")

    def _find_places(self, places: tuple[tuple[str, str], ...]) -> tuple[str, list[str | None]]:
        """Returns an event's places as JSON, and as columns."""
        named = {role: self._place(name) for role, name in places}
        return json.dumps(dict(sorted(places))), list(map(named.get, rows.PLACES))

    def _not_scanned(self, kind: str) -> rows.Coverage:
        whole = NotAssessed((kind,), 0, self._footage.video.duration_s, NOT_SCANNED)
        return self._not_assessed(whole)

    def _not_assessed(self, stretch: NotAssessed, **place: Any) -> rows.Coverage:
        where = [(f"<{iris.full(role)}>", f"<{iris.full(at)}>") for role, at in place.items()]
        stamp = fingerprint(stretch.reason, stretch.kinds, where)
        key = f"{round(stretch.start_s * 1000)}-{stamp[:8]}"
        name = iris.within(self._footage.video.id, "not-assessed", key)
        times_s = rounded(stretch.start_s, stretch.end_s)
        return rows.Coverage(
            name, "NotAssessed", *times_s, stretch.reason, listed(stretch.kinds), **place
        )


def _key(event: Event, players: list[str], places_json: str) -> str:
    """Its start, and a hash of the JSON of its kind, participants and places."""
    who = ", ".join([f'"{iris.BASE}{name}"' for name in players[: 2 if len(players) < 3 else 1]])
    text = f"[{_quoted(event.kind)}, {f'[{who}]' if len(players) < 3 else who}, {places_json}]"
    return f"{round(event.start_s * 1000)}-{sha256(text.encode()).hexdigest()[:8]}"


def _elsewhere(said: Iterable[Correction], names: list[str]) -> Iterator[tuple[str, int]]:
    """The roles in a confirmed event of objects that only other files show."""
    numbers = {name: number for number, name in enumerate(names)}
    for correction in said:
        roles = correction.details.get("elsewhere", ()) if correction.action == "confirm" else ()
        yield from ((role, numbers[name]) for role, name in roles if name in numbers)
