"""What to call things of the graph in front of people."""

import re
from collections.abc import Collection

from pyoxigraph import Literal, NamedNode, Store

from vidkg.graph.terms import RDFS, local_name


def label_of(store: Store, term: NamedNode) -> str:
    """In English where there is a choice. With no label, its name."""
    found = (quad.object for quad in store.quads_for_pattern(term, RDFS.label, None))
    labels = [(each.language != "en", each.value) for each in found if isinstance(each, Literal)]
    return min(labels, default=(True, local_name(term)))[1]


def narrowest(store: Store, classes: Collection[NamedNode]) -> set[NamedNode]:
    """Those that none of the others lies directly under; all, if they lie in a circle."""
    broader = {
        quad.object
        for each in classes
        for quad in store.quads_for_pattern(each, RDFS.subClassOf, None)
        if quad.object != each
    }
    return {each for each in classes if each not in broader} or set(classes)


def spelt_out(name: str) -> str:
    """With a space before each inner capital."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
