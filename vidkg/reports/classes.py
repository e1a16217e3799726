"""Which objects a count takes, and under which class."""

from collections.abc import Sequence
from typing import Any

from pyoxigraph import NamedNode

from vidkg.graph.ontology import subclasses
from vidkg.graph.terms import PREFIXES, VK, local_name
from vidkg.indexing.live import LiveGraph
from vidkg.reasoning.documents import documents_of
from vidkg.reasoning.glossary import Glossary
from vidkg.storage.folder import LibraryFolder

_COUNTED_AS = {"Bicycle": "Cyclist", "Motorcyclist": "Motorcycle"}  # one stands for both


class Classes:
    def __init__(self, folder: LibraryFolder, words: Sequence[str]) -> None:
        """With no words, every object is counted under the class that it was detected as."""
        self._detected = set() if words else set(subclasses("Object"))
        self._recognised: dict[str, str] = {}
        if words:
            with folder.reading() as catalogue:
                glossary = Glossary.uncounted(documents_of(catalogue.ontologies()))
            for word in words:
                self._add(folder, glossary.subclass(VK.Object, word))

    def of(self, iri: str, detected: str) -> str | None:
        return self._recognised.get(iri) or (detected if detected in self._detected else None)

    def _add(self, folder: LibraryFolder, wanted: NamedNode) -> None:
        """Only the graph knows that a truck is a van, or a member of one of the user's classes."""
        name = local_name(wanted)
        below = [*subclasses(name), _COUNTED_AS.get(name, name)] if wanted in VK else []
        self._detected.update(below)
        query = f"""SELECT ?object {{ ?object a {wanted} MINUS {{
            VALUES ?class {{ {" ".join(f"vk:{each}" for each in below)} }} ?object vk:class ?class
        }} }}"""
        with LiveGraph(folder).reading() as store:
            members: Any = store.query(query, prefixes=PREFIXES, use_default_graph_as_union=True)
            for (member,) in members:
                self._recognised.setdefault(member.value, name)
