"""The doubtful objects that a search leaves out, or lists if it is asked to.

Little is stated of them: a likely class, a time, a scene and their passages. A condition on
anything else cannot be judged, and so rules none of them out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from vidkg.facts.rows import AS_DOUBTFUL, DOUBTFUL
from vidkg.graph.ontology import subclasses
from vidkg.search.conditions import (
    AnyOf,
    Condition,
    During,
    HasValue,
    Linked,
    Measures,
    Not,
    Resembles,
)
from vidkg.search.plans import Plan
from vidkg.search.table import Ids, Table

FACETS = "class", "camera", "day", "hour"  # those that doubtful objects have
NOT_JUDGED = "doubtful objects are told apart only by class, time, scene, camera, line and zone"

_PASSAGES = {"LineCrossing", "ZoneVisit", "Movement"}
_COMMON = {"type": "likelyClass"} | {name: name for name in ("camera", "video", "duration")}
_OF_OBJECT, _OF_PASSAGE = _COMMON | {"scene": "scene"}, _COMMON | AS_DOUBTFUL


class Doubtful(NamedTuple):
    """A search, turned on the doubtful objects."""

    plan: Plan
    passage: Linked | None  # if the search is for crossings, visits or movements
    is_exact: bool  # every condition could be judged

    @classmethod
    def of(cls, plan: Plan) -> "Doubtful | None":
        """Returns None for a search that is about no objects, as one for shots is."""
        subject, passage = plan.participant, None
        of_object: list[Condition] = [plan.classes, *plan.conditions]
        of_event: list[Condition] = []
        if plan.kind == "event":
            of_event = [each for each in of_object if each is not subject]
            of_object = [*(subject.conditions if subject else ())]
            if _PASSAGES.issuperset(plan.classes.values or ()):
                kept, of_event = _sorted_out(of_event, _OF_PASSAGE)
                passage = Linked((("^passageOf",),), tuple(kept))
        if plan.kind != "object" and not (subject or passage):
            return None
        # An event's time and scene are its object's too, but not its class or its length.
        settings, unjudged = _sorted_out(of_event, {n: n for n in ("camera", "video", "scene")})
        kept, others = _sorted_out(of_object, _OF_OBJECT)
        conditions = *kept, *settings, *([passage] if passage else [])
        turned = Plan("object", HasValue("type", (DOUBTFUL,)), conditions, is_doubtful=True)
        return cls(turned, passage, not (unjudged or others))

    def tally(self, table: Table, ids: Ids) -> int:
        """Returns how many hits these objects would add: their passages, or themselves."""
        return len(self.passage.pairs(table, ids)[0] if self.passage and len(ids) else ids)


def _sorted_out(
    conditions: Iterable[Condition], names: Mapping[str, str]
) -> tuple[list[Condition], list[Condition]]:
    """Returns those that can be judged, in these names of their properties, and the others."""
    kept, others = list[Condition](), list[Condition]()
    for each in conditions:
        if each == HasValue("type", ("Object",)) or (
            isinstance(each, Resembles) and each.use == "rank"
        ):
            continue  # they rule nothing out
        if turned := _turned(each, names):
            kept.append(turned)
        else:
            others.append(each)
    return kept, others


def _turned(condition: Condition, names: Mapping[str, str]) -> Condition | None:
    match condition:
        case HasValue("type", tuple(classes)) if "type" in names:
            below = {name for each in classes for name in (each, *subclasses(each))}
            return HasValue(names["type"], tuple(sorted(below)))
        case HasValue(name) | Measures(name) if name in names:
            return replace(condition, name=names[name])
        case During():
            return condition
        case Not(parts) | AnyOf(parts):
            kept, others = _sorted_out(parts, names)
            return type(condition)(tuple(kept)) if kept and not others else None
    return None
