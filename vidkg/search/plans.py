"""From a request to the conditions on its hits, and from those to the hits or to SPARQL."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from textwrap import indent
from typing import Literal as OneOf

import numpy as np
from pyoxigraph import NamedNode

from vidkg.attributes.zero_shot import classifier_for
from vidkg.core.times import zone_named
from vidkg.events.event import RELATIONS
from vidkg.graph import iris
from vidkg.graph.ontology import label, load_vocabulary, subclasses
from vidkg.graph.terms import VK, local_name
from vidkg.indexing.lone_riders import COUNTED_AS
from vidkg.search.conditions import (
    AnyOf,
    Condition,
    During,
    HasValue,
    Linked,
    Measures,
    Not,
    Path,
    Pattern,
    Resembles,
    Unassessed,
    meeting,
)
from vidkg.search.language.quantities import Bounds
from vidkg.search.language.request import Choice, Description, EventPhrase, RelationPhrase, Request
from vidkg.search.language.senses import built_in
from vidkg.search.likeness import EmbeddingTable, Matches, chances_of, encoders_of
from vidkg.search.table import Table, inverse, looked_up

HIT, OBJECT = "?hit", "?object"  # the second takes part in the first, if that is an event
_PASSIVE = {"followed": "follows", "overtaken": "overtakes"}
_TO_KEYFRAMES: dict[str, Path] = {
    "object": ("^depicts", "keyframe"),
    "event": ("participant", "^depicts", "keyframe"),
    "shot": ("^shot",),
}


@dataclass(frozen=True)
class Plan:
    """One way to find hits. A search is the union of its plans."""

    kind: OneOf["object", "event", "shot"]
    classes: HasValue
    conditions: tuple[Condition, ...] = ()
    is_doubtful: bool = False  # it finds doubtful objects, and scores them by their confidence

    @property
    def participant(self) -> Linked | None:
        """The object that takes part, if the hits are events and the text describes one."""
        return next((c for c in self.conditions if isinstance(c, Linked) and c.variable), None)

    @property
    def partner(self) -> Linked | None:
        """The first other object to which an object is related."""
        has_relations = self.kind == "object" and not self.is_doubtful
        links = (c for c in self.conditions if isinstance(c, Linked) and has_relations)
        return next((each for each in links if each.paths != (_TO_KEYFRAMES["object"],)), None)

    @property
    def scored_by(self) -> Resembles | None:
        own = self.participant.conditions if self.participant else self.conditions
        return next((c for c in own if isinstance(c, Resembles) and c.use != "forbid"), None)

    def uses(self) -> set[str]:
        """How pictures are compared with phrases."""
        pending = list(self.conditions)
        for each in pending:
            pending += each.conditions if isinstance(each, Linked) else ()
        return {each.use for each in pending if isinstance(each, Resembles)}

    def run(self, table: Table) -> Matches:
        with ThreadPoolExecutor(1) as thread:  # the encoder loads while the columns are read
            if check := self.scored_by:
                asks = (classifier_for(name).ask for name in encoders_of(table))
                start = lambda: [thread.submit(a, check.phrase, check.plain) for a in asks]  # noqa: E731
                table.once("encoders loading", start)  # later, only hits are worth the encoding
                EmbeddingTable.of(table)
            ids = table.having(self.classes.name, self.classes.values)
            ids = ids[meeting(table, ids, self.conditions)]
        if len(ids) and self.is_doubtful:
            subjects, values = table.read(
                "SELECT part, iri, confidence FROM doubtful_objects", str, float
            )[1:]
            confidences = values[looked_up(inverse(subjects), ids)]
            return Matches(ids, (1 + confidences) / 2, np.full(len(ids), -1))
        if not len(ids) or check is None:
            return Matches(ids, np.ones(len(ids), np.float32), np.full(len(ids), -1))
        ids, pictured = self.participant.pairs(table, ids) if self.participant else (ids, ids)
        chances, rows = chances_of(table, check.phrase, check.plain).best(pictured)
        scores = chances if check.use == "require" else (1 + np.nan_to_num(chances)) / 2
        return Matches(ids, scores, rows)

    def sparql(self) -> str:
        fit = "1"
        if check := self.scored_by:
            call = check.call(OBJECT if self.participant else HIT)
            fit = call if check.use == "require" else f"(1 + COALESCE({call}, 0)) / 2"
        lines = Pattern().add(HIT, [self.classes, *self.conditions]).lines
        if self.is_doubtful:
            lines, fit = [f"{HIT} vk:confidence ?confidence .", *lines], "(1 + ?confidence) / 2"
        return "\n".join([*lines, f"BIND ({fit} AS ?fit)"])


EVERY_OBJECT = Plan("object", HasValue("type", ("Object",)))


def plans_for(request: Request, now: datetime, zones: Sequence[str]) -> list[Plan]:
    """`zones` are the time zones of the library's cameras."""
    subject, times = request.subject, []
    for period, negated in request.periods:
        windows = ((zone, period.window(now, zone_named(zone))) for zone in zones)
        limits = tuple((zone, *window) for zone, window in windows if window)
        times.append(During(limits, period.daily(now.date()), negated))

    def plan(kind: OneOf["object", "event", "shot"], own: Iterable[Condition]) -> Plan:
        settings = (c for choice in request.settings for c in _setting(kind, choice))
        classes, *others = own
        assert isinstance(classes, HasValue)
        return Plan(kind, classes, (*others, *settings, *times))

    def objects(asked: Request) -> Plan:
        return plan("object", [*_subject(asked), *_bounded("duration", request.durations_s)])

    if request.events:
        return [plan("event", _events(request))]
    is_about_objects = request.names_an_object or subject.must_resemble or subject.phrase
    plans = [objects(request)] if is_about_objects else []
    if not request.counting:  # a count is of what the facts state
        plans += [*(_stand_ins(plans[0]) if plans else ()), *map(objects, _by_look(request))]
    if not plans and not request.settings:  # only a time, or a duration
        plans.append(objects(request))
    elif not plans or (_may_be_scenery(request) and not request.counting):
        plans.append(plan("shot", _shots(request, by_look=bool(plans))))
    return plans


def to_sparql(plans: Sequence[Plan], counting: bool) -> str:
    """The whole search as one query, which gives the same hits."""
    bodies = [plan.sparql() for plan in plans]
    if len(bodies) > 1:
        bodies = [" UNION ".join(f"{{\n{indent(body, '  ')}\n}}" for body in bodies)]
    body = indent(bodies[0], "  ")
    if counting:
        return f"SELECT (COUNT(DISTINCT {HIT}) AS ?count) WHERE {{\n{body}\n}}"
    head = f"SELECT {HIT} (MAX(?fit) AS ?score) WHERE"
    return f"{head} {{\n{body}\n}}\nGROUP BY {HIT}\nORDER BY DESC(?score) {HIT}"


def _stand_ins(plan: Plan) -> Iterator[Plan]:
    """Where rider and machine have one track, the bicycle is in a Cyclist, and the motorcyclist
    in a Motorcycle that moves.
    """
    if names := _counted_as(plan.classes):
        alone = HasValue("direction"), Not((Linked((("rides",), ("^rides",)), ()),))
        yield Plan("object", HasValue("type", names), (*plan.conditions, *alone))


def _counted_as(classes: HasValue) -> tuple[str, ...]:
    return tuple(COUNTED_AS[name] for name in classes.values or () if name in COUNTED_AS)


def _by_look(request: Request) -> Iterator[Request]:
    """The tracker misses many a bag or bicycle that shows well in its owner's picture."""
    subject, detected = request.subject, load_vocabulary().concepts
    if any(link.visible for link in request.links):
        unseen = [link for link in request.links if not link.visible]
        yield replace(request, links=unseen, subject=replace(subject, must_resemble=True))
    elif len(subject.kinds) == 1 and subject.kinds[0].name.startswith("vk:"):
        name, *above = subject.kinds[0].lineage
        parent = next((each for each in above if each in detected), None)
        is_finest = subject.kinds[0].terms == (VK[name],) and subclasses(name) == (name,)
        if parent and is_finest and name not in detected:
            others = [choice for choice in subject.classes if choice.negated]
            coarse = replace(subject, classes=[Choice([built_in(parent, "class")]), *others])
            if not subject.must_resemble:
                coarse = replace(
                    coarse, phrase=label(name), plain=label(parent), must_resemble=True
                )
            yield replace(request, subject=coarse)


def _may_be_scenery(request: Request) -> bool:
    """What never moves is not tracked, and what is odd is not detected: a keyframe may show it."""
    thing, concepts = request.subject, load_vocabulary().concepts
    facts = thing.colours, thing.directions, thing.speeds_kmh, thing.unlike
    if any(facts) or request.links or request.happenings or request.durations_s:
        return False
    if any(choice.negated for choice in thing.classes):
        return False
    known = [concepts.get(sense.name.removeprefix("vk:")) for sense in thing.kinds]
    return thing.must_resemble or (bool(known) and all(c and not c.mobile for c in known))


def _events(request: Request) -> Iterator[Condition]:
    first, *others = request.events
    yield from _event(first)
    if request.names_an_object or request.subject.phrase or others:
        also = (Linked((("^participant",),), (*_event(each),)) for each in others)
        classes, *rest = _subject(request)
        assert isinstance(classes, HasValue)
        classes = HasValue("type", (*(classes.values or ()), *_counted_as(classes)))
        yield Linked((("participant",),), (classes, *rest, *also), variable=OBJECT)


def _shots(request: Request, by_look: bool) -> Iterator[Condition]:
    yield HasValue("type", ("Shot",))
    yield from _bounded("duration", request.durations_s)
    if by_look:
        plain = request.whole_plain if request.subject.must_resemble else ""
        yield Resembles(request.whole_phrase, "require", plain)
    elif request.whole_phrase:
        yield Resembles(request.whole_phrase, "rank")


def _subject(request: Request) -> Iterator[Condition]:
    subject = request.subject
    yield from _described(subject)
    if subject.phrase and not subject.must_resemble:
        yield Resembles(subject.phrase, "rank")
    yield from (_related(subject, link) for link in request.links)
    for event in (each for each in request.happenings if each.kinds.negated):
        # It took part in no such event, at a time and place where one would have been seen.
        yield Not((Linked((("^participant",),), (*_event(event),)),))
        above = (name for sense in event.kinds.senses for name in sense.lineage if name != "Event")
        yield Not((Unassessed(tuple(dict.fromkeys(above))),))
        for _, choice in event.places:
            cameras = (name.partition("/place/")[0] for name in _names(choice.terms))
            yield HasValue("camera", tuple(cameras))


def _described(thing: Description) -> Iterator[Condition]:
    """The first is a class."""
    yield from () if thing.kinds else [HasValue("type", ("Object",))]
    for choice in sorted(thing.classes, key=lambda choice: choice.negated):
        unknown = [VK.UnknownObject] if choice.negated else []  # it may be anything
        yield _among("type", _names([*choice.terms, *unknown]), choice.negated)
    for predicate, choice in thing.colours:
        yield from _known(local_name(predicate), _names(choice.terms), choice.negated)
    for choice in thing.directions:
        if "any" not in (names := tuple(sense.name for sense in choice.senses)):
            yield from _known("direction", names, choice.negated)
        else:  # only a fixed camera gives a speed in the picture, and so tells that a thing stands
            yield from [HasValue("imageSpeed")] * choice.negated
            yield _among("direction", None, choice.negated)
    yield from _bounded("speedKmh", thing.speeds_kmh)
    if thing.must_resemble:
        yield Resembles(thing.phrase, "require", thing.plain)
    for words in thing.unlike:
        phrase = f"{thing.phrase} with {words}" if thing.phrase else words
        yield Resembles(phrase, "forbid", thing.phrase)


def _related(subject: Description, link: RelationPhrase) -> Condition:
    things, name = (subject, link.other), _PASSIVE.get(link.relation, link.relation)
    riders = [each.is_a("Cyclist") or each.is_a("Motorcyclist") for each in things]
    traffic = all(rides or each.is_a("Vehicle") for each, rides in zip(things, riders, strict=True))
    steps = [name]
    if name in ("behind", "ahead"):  # in traffic by the order of travel, else as the camera sees it
        steps = ["follows"] if traffic else ["follows", "behind"]
    elif name == "near" and traffic:  # of two that drive, the facts say this rather than near
        steps += ["follows", "^follows", "overtakes", "^overtakes"]
    paths: list[Path] = [("^" * (link.relation in (*_PASSIVE, "ahead")) + step,) for step in steps]
    if name not in ("rides", "carries"):  # it is the machine that follows or overtakes
        paths += [("rides", *path) for path in paths if riders[0]]
        paths += [(*path, "^rides") for path in paths if riders[1]]
    kinds = tuple(kind for kind in RELATIONS if RELATIONS[kind] == name) or (
        "Following",
        "Nearness",
    )
    lasting = (
        [HasValue("type", kinds), *_bounded("duration", link.durations_s)]
        if link.durations_s
        else []
    )
    # Any such neighbour rules a hit out, whatever it looks like.
    other = (c for c in _described(link.other) if not (link.negated and isinstance(c, Resembles)))
    linked = Linked(tuple(paths), tuple(other), tuple(lasting))
    return Not((linked,)) if link.negated else linked


def _event(event: EventPhrase) -> Iterator[Condition]:
    yield HasValue("type", _names(event.kinds.terms))
    for predicate, choice in event.places:
        yield _among(local_name(predicate), _names(choice.terms), choice.negated)
    for choice in event.crossing_directions:
        yield _among("crossingDirection", tuple(s.name for s in choice.senses), choice.negated)
    yield from _bounded("duration", event.durations_s)


def _setting(kind: str, choice: Choice) -> Iterator[Condition]:
    options: list[Condition] = []
    for role in (roles := dict.fromkeys(sense.role for sense in choice.senses)):
        has = HasValue(role, _names(Choice([s for s in choice.senses if s.role == role]).terms))
        options.append(Linked((_TO_KEYFRAMES[kind],), (has,)) if role == "tag" else has)
    if choice.negated:
        yield from [HasValue("scene")] * ("scene" in roles)
        yield from (Not((each,)) for each in options)
    else:
        yield options[0] if len(options) == 1 else AnyOf(tuple(options))


def _bounded(name: str, bounds: Sequence[Bounds]) -> list[Condition]:
    return [Measures(name, tuple(bounds))] if bounds else []


def _known(name: str, values: tuple[str, ...], negated: bool) -> list[Condition]:
    """A negation needs a known value."""
    return [*[HasValue(name)] * negated, _among(name, values, negated)]


def _among(name: str, values: tuple[str, ...] | None, negated: bool) -> Condition:
    return Not((HasValue(name, values),)) if negated else HasValue(name, values)


def _names(terms: Iterable[NamedNode]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(iris.short(term.value) for term in terms))
