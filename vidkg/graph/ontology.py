"""The built-in ontology: the one source of concept names and of detector labels.

Names here are local names in vk:, such as "Car".
"""

import re
from collections import defaultdict
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING

from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, parse

from vidkg.graph.resources import ONTOLOGY_FILE
from vidkg.graph.terms import OWL, RDF, RDFS, VK, local_name

if TYPE_CHECKING:
    from vidkg.core.records import Vocabulary

# Classes that a track may have though detectors lack them, with what a detector calls them.
SEEN_AS = {
    "Van": ("Car", "Truck"),
    "Pickup": ("Car", "Truck"),
    "MotorVehicle": ("Car", "Truck", "Bus"),
    "Cyclist": ("Person",),
    "Motorcyclist": ("Person",),
}


@cache
def triples() -> tuple[Triple, ...]:
    return tuple(quad.triple for quad in parse(path=ONTOLOGY_FILE, format=RdfFormat.TURTLE))


@cache
def digest() -> str:
    """Changes with the ontology's triples, and not with its comments or layout."""
    return sha256(re.sub(r"_:\w+", "_:", " ".join(map(str, triples()))).encode()).hexdigest()


@cache
def known_terms() -> frozenset[str]:
    """Every class, property and individual."""
    return frozenset(_values(RDF.type))


@cache
def classes() -> frozenset[str]:
    return frozenset(name for name, types in _values(RDF.type).items() if OWL.Class in types)


@cache
def object_properties() -> frozenset[str]:
    return frozenset(
        name for name, kinds in _values(RDF.type).items() if OWL.ObjectProperty in kinds
    )


@cache
def superclasses(name: str) -> tuple[str, ...]:
    """The class itself, then every vk: class above it, nearest first."""
    return _ancestors(name, RDFS.subClassOf)


@cache
def superproperties(name: str) -> tuple[str, ...]:
    """The property itself, then every vk: property above it, nearest first."""
    return _ancestors(name, RDFS.subPropertyOf)


@cache
def subclasses(name: str) -> tuple[str, ...]:
    """The class itself and every class below it, in alphabetical order."""
    return tuple(sorted(other for other in classes() if name in superclasses(other)))


@cache
def subproperties(name: str) -> tuple[str, ...]:
    return name, *(
        each for each in _values(RDFS.subPropertyOf) if name in superproperties(each)[1:]
    )


def label(name: str, language: str = "en") -> str:
    return next(text.value for text in _texts(name, RDFS.label) if text.language == language)


@cache
def load_vocabulary() -> "Vocabulary":
    from vidkg.core.records import (
        UNKNOWN,
        Concept,
        Vocabulary,
    )  # brings numpy, which queries do without

    by_label = {
        spelling: name
        for name in _values(VK.detectorLabel)
        for text in _texts(name, VK.detectorLabel)
        # Detectors write "traffic light", "traffic_light", "traffic-light" and "trafficlight".
        for spelling in (text.value.replace(" ", joint) for joint in (" ", "_", "-", ""))
    }
    names = (*_values(VK.detectorLabel), *SEEN_AS, UNKNOWN)
    concepts = {
        name: Concept(
            name=name,
            phrase=label(name),
            family=_inherited(detected, VK.family) or detected,
            mobile=_inherited(name, VK.mobile) == "true",
            rigid="Vehicle" in superclasses(name) or name == UNKNOWN,
            above=tuple(each for each in superclasses(name)[1:] if each in names),
            seen_as=SEEN_AS.get(name, ()),
        )
        for name in names
        for detected in SEEN_AS.get(name, (name,))[:1]
    }
    return Vocabulary(concepts, by_label)


@cache
def _values(predicate: NamedNode) -> dict[str, list[object]]:
    found: dict[str, list[object]] = defaultdict(list)
    for triple in triples():
        subject = triple.subject
        if triple.predicate == predicate and isinstance(subject, NamedNode) and subject in VK:
            found[local_name(subject)].append(triple.object)
    return dict(found)


def _texts(name: str, predicate: NamedNode) -> list[Literal]:
    return [value for value in _values(predicate).get(name, ()) if isinstance(value, Literal)]


def _ancestors(name: str, predicate: NamedNode) -> tuple[str, ...]:
    found = [name]
    for child in found:
        for parent in _values(predicate).get(child, ()):
            if isinstance(parent, NamedNode) and parent in VK and local_name(parent) not in found:
                found.append(local_name(parent))
    return tuple(found)


def _inherited(name: str, annotation: NamedNode) -> str | None:
    texts = (text for owner in superclasses(name) for text in _texts(owner, annotation))
    return next((text.value for text in texts), None)
