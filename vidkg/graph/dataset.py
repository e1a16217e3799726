"""The index seen through rdflib."""

import weakref
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from oxrdflib import OxigraphStore
from pyoxigraph import Store
from rdflib import Dataset

from vidkg.graph.syntax import check_query
from vidkg.graph.terms import PREFIXES


class _Snapshot(OxigraphStore):
    def add_graph(self, graph: Any) -> None:
        """rdflib calls this merely to look at a graph, which a read-only store would refuse."""

    def query(self, query: Any, initNs: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(query, str):
            check_query(query, {prefix: str(iri) for prefix, iri in initNs.items()})
        return super().query(query, initNs, *arguments, **options)


def as_dataset(snapshot: AbstractContextManager[Store]) -> Dataset:
    """Nothing is copied. The snapshot is held for as long as the dataset is."""
    held = ExitStack()
    store = _Snapshot(store=held.enter_context(snapshot))
    weakref.finalize(store, held.close)
    dataset = Dataset(store, default_union=True)
    for prefix, iri in PREFIXES.items():
        dataset.bind(prefix, iri, replace=True)
    return dataset
