"""From a request to SPARQL.

Nothing that the user typed is written into it but the phrases for the encoder, which hold only
letters, digits and spaces and go through `Literal`. All else is a term from the store or a number.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from itertools import count
from textwrap import indent
from typing import Literal as OneOf

from pyoxigraph import Literal, NamedNode

from vidkg.attributes.zero_shot import ABSENT, PRESENT
from vidkg.graph.facts import moment
from vidkg.graph.ontology import label, load_vocabulary, subclasses
from vidkg.graph.terms import VK, local_name
from vidkg.search.language.periods import DAY_MIN, TimePhrase
from vidkg.search.language.quantities import Bounds
from vidkg.search.language.request import Choice, Description, EventPhrase, RelationPhrase, Request
from vidkg.search.language.senses import Sense, built_in

HIT, OBJECT = "?hit", "?object"  # the second takes part in the first, if that is an event
_NODES = {
    "near": "Nearness",
    "follows": "Following",
    "overtakes": "Overtaking",
    "rides": "Riding",
    "carries": "Carrying",
}
_PASSIVE = {"followed": "follows", "overtaken": "overtakes"}


@dataclass(frozen=True)
class Check:
    """A phrase that the picture of `variable` is compared with."""

    variable: str
    phrase: str
    use: OneOf["rank", "require", "forbid"]
    plain: str = ""  # what it would be without the words in question

    def call(self) -> str:
        phrases = (Literal(phrase) for phrase in (self.phrase, self.plain) if phrase)
        return f"vk:similarity({self.variable}, {', '.join(map(str, phrases))})"


@dataclass
class Plan:
    """One way to find hits. A search is the union of its plans."""

    kind: OneOf["object", "event", "shot"]
    pattern: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    partner: str | None = None  # the variable of the first related object

    @property
    def scored_by(self) -> Check | None:
        """The first check of the hit's own picture that does not forbid."""
        own = (each for each in self.checks if each.variable in (HIT, OBJECT))
        return next((each for each in own if each.use != "forbid"), None)

    @property
    def is_unconditional(self) -> bool:
        return self.pattern in ([f"{HIT} a vk:Object ."], [f"{HIT} a vk:Shot ."])


@dataclass(frozen=True)
class Clock:
    now: datetime
    zones: Mapping[str, tzinfo]  # those of the library's cameras, by name


def plans_for(request: Request, clock: Clock) -> list[Plan]:
    subject = request.subject
    if request.events:
        return [_Writer(request, clock).event_plan()]
    plans = []
    if request.names_an_object or subject.must_resemble or subject.phrase:
        plans.append(_Writer(request, clock).object_plan())
    if not request.counting:  # a count is of what the graph states
        plans += [_Writer(each, clock).object_plan() for each in _by_look(request)]
    if not plans and not request.settings:  # only a time, or a duration
        plans.append(_Writer(request, clock).object_plan())
    elif not plans or (_may_be_scenery(request) and not request.counting):
        plans.append(_Writer(request, clock).shot_plan(by_look=bool(plans)))
    return plans


def to_sparql(plans: Sequence[Plan], counting: bool) -> str:
    """The whole search as one query, which gives the same hits."""
    bodies = ["\n".join(_with_checks(plan)) for plan in plans]
    if len(bodies) > 1:
        bodies = [" UNION ".join(f"{{\n{indent(body, '  ')}\n}}" for body in bodies)]
    body = indent(bodies[0], "  ")
    if counting:
        return f"SELECT (COUNT(DISTINCT {HIT}) AS ?count) WHERE {{\n{body}\n}}"
    head = f"SELECT {HIT} (MAX(?fit) AS ?score) WHERE"
    return f"{head} {{\n{body}\n}}\nGROUP BY {HIT}\nORDER BY DESC(?score) {HIT}"


def _with_checks(plan: Plan) -> Iterator[str]:
    yield from plan.pattern
    for check in plan.checks:
        if check.use != "rank":
            test = f">= {PRESENT}" if check.use == "require" else f"< {ABSENT}"
            yield f"FILTER ({check.call()} {test})"
    if (first := plan.scored_by) is None:
        yield "BIND (1 AS ?fit)"
    elif first.use == "rank":
        yield f"BIND ((1 + COALESCE({first.call()}, 0)) / 2 AS ?fit)"
    else:
        yield f"BIND ({first.call()} AS ?fit)"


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


def _path(subject: Description, link: RelationPhrase) -> str:
    """The property path from the subject to the other thing."""
    things = subject, link.other
    riders = [each.is_a("Cyclist") or each.is_a("Motorcyclist") for each in things]
    traffic = all(rides or each.is_a("Vehicle") for each, rides in zip(things, riders, strict=True))
    name = _PASSIVE.get(link.relation, link.relation)
    steps = [f"vk:{name}"]
    if name in ("behind", "ahead"):  # in traffic by the order of travel, else as the camera sees it
        steps = ["vk:follows"] if traffic else ["vk:follows", "vk:behind"]
    elif name == "near" and traffic:  # of two that drive, the graph says this rather than vk:near
        steps += ["vk:follows", "^vk:follows", "vk:overtakes", "^vk:overtakes"]
    if link.relation in (*_PASSIVE, "ahead"):
        steps = [f"^{step}" for step in steps]
    if name not in ("rides", "carries"):  # it is the machine that follows or overtakes
        steps += [f"vk:rides/{step}" for step in steps if riders[0]]
        steps += [f"{step}/^vk:rides" for step in steps if riders[1]]
    return "|".join(steps)


def _term(term: NamedNode | Literal) -> str:
    if isinstance(term, NamedNode) and term in VK and local_name(term).isalnum():
        return f"vk:{local_name(term)}" if term == VK[local_name(term)] else str(term)
    return str(term)


def _minus(lines: Iterable[str]) -> str:
    return f"MINUS {{ {' '.join(lines)} }}"


class _Writer:
    def __init__(self, request: Request, clock: Clock) -> None:
        self._request, self._clock = request, clock
        self._numbers = count(1)
        self._checks: list[Check] = []
        self._partner: str | None = None

    def object_plan(self) -> Plan:
        lines = [*self._subject(HIT), *self._lasting(HIT, self._request.durations_s)]
        return self._plan("object", lines)

    def event_plan(self) -> Plan:
        request = self._request
        first, *others = request.events
        lines = self._happening(HIT, first)
        if request.names_an_object or request.subject.phrase or others:
            lines += [f"{HIT} vk:participant {OBJECT} .", *self._subject(OBJECT)]
        for other in others:
            event = self._variable("event")
            lines += [f"{event} vk:participant {OBJECT} .", *self._happening(event, other)]
        return self._plan("event", lines)

    def shot_plan(self, by_look: bool) -> Plan:
        request = self._request
        if by_look:
            plain = request.whole_plain if request.subject.must_resemble else ""
            self._checks.append(Check(HIT, request.whole_phrase, "require", plain))
        elif request.whole_phrase:
            self._checks.append(Check(HIT, request.whole_phrase, "rank"))
        return self._plan("shot", [f"{HIT} a vk:Shot .", *self._lasting(HIT, request.durations_s)])

    def _plan(self, kind: OneOf["object", "event", "shot"], lines: list[str]) -> Plan:
        for setting in self._request.settings:
            lines += self._setting(kind, setting)
        for period, negated in self._request.periods:
            lines += self._period(period, negated)
        # MINUS takes away from what stands before it, so it goes last.
        lines.sort(key=lambda line: line.startswith(("MINUS", "FILTER")))
        return Plan(kind, lines, self._checks, self._partner)

    def _subject(self, variable: str) -> list[str]:
        lines = self._thing(variable, self._request.subject, ranked=True)
        for link in self._request.links:
            lines += self._link(variable, link)
        for happening in self._request.happenings:
            if happening.kinds.negated:
                lines += self._never(variable, happening)
        return lines

    def _thing(self, variable: str, thing: Description, ranked: bool = False) -> list[str]:
        lines = [] if thing.kinds else [f"{variable} a vk:Object ."]
        for choice in thing.classes:
            unknown = [VK.UnknownObject] if choice.negated else []  # it may be anything
            lines += self._among(variable, "a", [*choice.terms, *unknown], choice.negated)
        for predicate, choice in thing.colours:
            lines += self._known(variable, _term(predicate), choice.terms, choice.negated)
        for choice in thing.directions:
            lines += self._direction(variable, choice)
        lines += self._bounded(variable, "speedKmh", thing.speeds_kmh)
        if thing.must_resemble:
            self._checks.append(Check(variable, thing.phrase, "require", thing.plain))
        elif ranked and thing.phrase:
            self._checks.append(Check(variable, thing.phrase, "rank"))
        for words in thing.unlike:
            phrase = f"{thing.phrase} with {words}" if thing.phrase else words
            self._checks.append(Check(variable, phrase, "forbid", thing.phrase))
        return lines

    def _direction(self, variable: str, choice: Choice) -> list[str]:
        names = [Literal(sense.name) for sense in choice.senses]
        if Literal("any") not in names:
            return self._known(variable, "vk:direction", names, choice.negated)
        moves = f"{variable} vk:direction [] ."
        # Only a fixed camera gives a speed in the picture, and so tells that a thing stands still.
        return [f"{variable} vk:imageSpeed [] .", _minus([moves])] if choice.negated else [moves]

    def _link(self, variable: str, link: RelationPhrase) -> list[str]:
        other, checks = self._variable("other"), len(self._checks)
        relation = _PASSIVE.get(link.relation, link.relation)
        lines = [f"{variable} {_path(self._request.subject, link)} {other} ."]
        if link.durations_s:
            node = self._variable("relation")
            kinds = [VK[_NODES[relation]]] if relation in _NODES else [VK.Following, VK.Nearness]
            lines += [f"{node} vk:participant {variable}, {other} ."]
            lines += [*self._among(node, "a", kinds), *self._lasting(node, link.durations_s)]
        lines += self._thing(other, link.other)
        if link.negated:
            del self._checks[checks:]  # any such neighbour rules it out, whatever it looks like
            return [_minus(lines)]
        self._partner = self._partner or other
        return lines

    def _happening(self, variable: str, happening: EventPhrase) -> list[str]:
        lines = self._among(variable, "a", happening.kinds.terms)
        for predicate, choice in happening.places:
            lines += self._among(variable, _term(predicate), choice.terms, choice.negated)
        for choice in happening.crossing_directions:
            names = [Literal(sense.name) for sense in choice.senses]
            lines += self._among(variable, "vk:crossingDirection", names, choice.negated)
        return lines + self._lasting(variable, happening.durations_s)

    def _never(self, variable: str, happening: EventPhrase) -> list[str]:
        """It took part in no such event, at a time and place where one would have been seen."""
        event, lapse = self._variable("event"), self._variable("unassessed")
        lines = [
            _minus([f"{event} vk:participant {variable} .", *self._happening(event, happening)])
        ]
        above = [VK[name] for sense in happening.kinds.senses for name in sense.lineage]
        unassessed = [
            *self._among(lapse, "vk:eventClass", [each for each in above if each != VK.Event]),
            f"{lapse} vk:slot {lapse}Slot ; vk:start {lapse}Start ; vk:end {lapse}End .",
            f"{variable} vk:slot {lapse}Slot ; vk:start {event}Start ; vk:end {event}End .",
            f"FILTER ({lapse}Start < {event}End && {event}Start < {lapse}End)",
        ]
        lines.append(_minus(unassessed))
        for _, choice in happening.places:
            place, camera = self._variable("place"), self._variable("camera")
            lines += [self._values(place, choice.terms), f"{place} vk:camera {camera} ."]
            lines += [f"{variable} vk:camera {camera} ."]
        return lines

    def _setting(self, kind: str, choice: Choice) -> list[str]:
        path = {"object": "^vk:depicts/vk:keyframe", "shot": "^vk:shot"}
        path["event"] = f"vk:participant/{path['object']}"
        predicates = {"tag": f"{path[kind]}/vk:tag"}
        by_role: dict[str, list[Sense]] = {}
        for sense in choice.senses:
            by_role.setdefault(sense.role, []).append(sense)
        options = [
            self._among(HIT, predicates.get(role, f"vk:{role}"), Choice(senses).terms)
            for role, senses in by_role.items()
        ]
        if not choice.negated:
            union = " UNION ".join(f"{{ {' '.join(lines)} }}" for lines in options)
            return options[0] if len(options) == 1 else [union]
        known = [f"FILTER EXISTS {{ {HIT} vk:scene [] }}"] if "scene" in by_role else []
        return [*known, *map(_minus, options)]

    def _period(self, period: TimePhrase, negated: bool) -> list[str]:
        start, now = self._variable("start"), self._clock.now
        lines, tests = [f"{HIT} vk:startedAt {start} ."], []
        windows = {name: period.window(now, zone) for name, zone in self._clock.zones.items()}
        if limits := {name: [*map(_time, ends)] for name, ends in windows.items() if ends}:
            end, (first, stop) = self._variable("end"), next(iter(limits.values()))
            lines.append(f"{HIT} vk:endedAt {end} .")
            if len({tuple(each) for each in limits.values()}) > 1:
                zone, first, stop = map(self._variable, ("zone", "from", "until"))
                rows = " ".join(f"({Literal(name)} {a} {b})" for name, (a, b) in limits.items())
                lines += [f"{HIT} vk:camera/vk:timeZone {zone} ."]
                lines += [f"VALUES ({zone} {first} {stop}) {{ {rows} }}"]
            tests.append(f"{start} < {stop} && {end} >= {first}")
        if minutes := period.daily(now.date()):
            minute, seconds = self._variable("minute"), self._variable("seconds")
            lines += [
                f"{HIT} vk:duration {seconds} .",
                f"BIND (60e0 * HOURS({start}) + MINUTES({start}) + SECONDS({start}) / 60e0"
                f" AS {minute})",
            ]
            shifts = (-DAY_MIN, 0, DAY_MIN) if minutes[1] > DAY_MIN else (0, DAY_MIN)
            overlaps = (
                f"{minute} < {minutes[1] + by} && {minute} + {seconds} / 60e0 >= {minutes[0] + by}"
                for by in shifts
            )
            tests.append(f"({' || '.join(overlaps)})")
        test = " && ".join(tests) or "true"
        return [*lines, f"FILTER (!({test}))" if negated else f"FILTER ({test})"]

    def _lasting(self, variable: str, bounds: list[Bounds]) -> list[str]:
        return self._bounded(variable, "duration", bounds)

    def _bounded(self, variable: str, name: str, bounds: list[Bounds]) -> list[str]:
        if not bounds:
            return []
        value = self._variable(name)
        tests = " && ".join(each.test(value) for each in bounds)
        return [f"{variable} vk:{name} {value} .", f"FILTER ({tests})"]

    def _known(
        self, variable: str, predicate: str, values: Sequence[NamedNode | Literal], negated: bool
    ) -> list[str]:
        """A negation needs a known value."""
        known = [f"{variable} {predicate} [] ."] if negated else []
        return known + self._among(variable, predicate, values, negated)

    def _among(
        self,
        variable: str,
        predicate: str,
        values: Sequence[NamedNode | Literal],
        negated: bool = False,
    ) -> list[str]:
        if len(set(values)) == 1:
            lines = [f"{variable} {predicate} {_term(values[0])} ."]
        else:
            value = self._variable("any")
            lines = [self._values(value, values), f"{variable} {predicate} {value} ."]
        return [_minus(lines)] if negated else lines

    def _values(self, variable: str, values: Sequence[NamedNode | Literal]) -> str:
        return f"VALUES {variable} {{ {' '.join(map(_term, dict.fromkeys(values)))} }}"

    def _variable(self, name: str) -> str:
        return f"?{name}{next(self._numbers)}"


def _time(time: datetime) -> str:
    return f'"{moment(time).value}"^^xsd:dateTime'
