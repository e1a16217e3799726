"""Queries on another store, by the SPARQL 1.1 Protocol."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import urlencode

import httpx2 as httpx
from pyoxigraph import (
    NamedNode,
    QueryResultsFormat,
    RdfFormat,
    Store,
    parse_query_results,
)

from vidkg.errors import VidkgError
from vidkg.exchange.remote import PASSING_STATUSES, Refused, Remote, checked_url, shown
from vidkg.graph.resources import ONTOLOGY_FILE
from vidkg.graph.sparql import Results, check_term
from vidkg.graph.syntax import check_query, plain_spaces, tokens, vk_names
from vidkg.graph.terms import ONTOLOGY, PREFIXES, VK

GRAPHS_PER_COUNT = 100

_RESULTS = "application/sparql-results+json"
_TRIPLES = "text/turtle, application/n-triples;q=0.9"


class Endpoint:
    def __init__(self, remote: Remote, url: httpx.URL) -> None:
        self._remote = remote
        self._url = url

    def results(self, text: str) -> Results:
        """Of a query that has been checked and declares its prefixes."""
        makes_triples = bool({"CONSTRUCT", "DESCRIBE"} & _keywords(text))
        headers = {
            "Accept": _TRIPLES if makes_triples else _RESULTS,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        body = urlencode({"query": text}).encode()
        response = self._remote.request("POST", self._url, headers, body)
        self._refuse_partial(response)
        try:
            if not makes_triples:
                return parse_query_results(response.content, QueryResultsFormat.JSON)
            answer = Store()
            answer.load(response.content, RdfFormat.TURTLE, base_iri=shown(self._url))
            return answer.query("CONSTRUCT WHERE { ?s ?p ?o }")
        except SyntaxError:
            problem = f"{shown(self._url)} did not answer with SPARQL results"
            raise Refused(f"{problem}; give the store's query URL", response.status_code) from None

    def triple_counts(self, graphs: Sequence[str]) -> dict[str, int]:
        counts = dict.fromkeys(graphs, 0)
        for first in range(0, len(graphs), GRAPHS_PER_COUNT):
            # Every store finds a named graph at once; not all push VALUES into GRAPH.
            each = (
                f"{{ SELECT ({graph} AS ?graph) (COUNT(*) AS ?n) "
                f"{{ GRAPH {graph} {{ ?s ?p ?o }} }} }}"
                for graph in map(NamedNode, graphs[first : first + GRAPHS_PER_COUNT])
            )
            rows: Any = self.results(f"SELECT ?graph ?n {{ {' UNION '.join(each)} }}")
            counts |= {graph.value: int(count.value) for graph, count in rows}
        return counts

    def require_graph(self, text: str) -> None:
        """Refuses what would silently match nothing there."""
        names = list(dict.fromkeys(vk_names(text)))
        if not names:
            return
        if not {"GRAPH", "FROM"} & _keywords(text) and not self._has(f"{ONTOLOGY} ?p ?o"):
            cause = (
                "does not query the union of its graphs by default; turn that on in the store"
                if self._has(f"GRAPH {ONTOLOGY} {{ {ONTOLOGY} ?p ?o }}")
                else "holds no vidkg graph; send one with `vidkg push`"
            )
            raise VidkgError(f"{shown(self._url)} {cause}")
        known = _built_in_ontology()
        for name in names:
            described = f"{VK[name]} ?p ?o"
            if not any(known.quads_for_pattern(VK[name], None, None)) and not self._has(
                f"{{ {described} }} UNION {{ GRAPH ?g {{ {described} }} }}"
            ):
                check_term(known, name)

    def _has(self, pattern: str) -> bool:
        rows: Any = self.results(f"SELECT ?p {{ {pattern} }} LIMIT 1")
        return bool(list(rows))

    def _refuse_partial(self, response: httpx.Response) -> None:
        """Virtuoso cuts an answer short, and says so in a header alone."""
        if rows := response.headers.get("X-SPARQL-MaxRows"):
            raise VidkgError(
                f"{shown(self._url)} cut the answer at {rows} rows; "
                "add a lower LIMIT, or raise its ResultSetMaxRows"
            )
        if response.headers.get("X-SQL-State") == "S1TAT":
            raise VidkgError(
                f"{shown(self._url)} ran out of time and gave part of the answer; "
                "narrow the query, or raise its MaxQueryExecutionTime"
            )


def _built_in_ontology() -> Store:
    store = Store()
    store.load(path=ONTOLOGY_FILE, format=RdfFormat.TURTLE)
    return store


def query_endpoint(url: str, text: str) -> Results:
    """With the checks, and the predeclared prefixes, of a query on the library."""
    text = plain_spaces(text.encode(errors="replace").decode())
    check_query(text)
    if "similarity" in vk_names(text):
        raise VidkgError("vk:similarity needs the library's embeddings; leave out --endpoint")
    with Remote(PASSING_STATUSES - {500}) as remote:  # 500 is for a query that cannot be run
        endpoint = Endpoint(remote, checked_url(url))
        endpoint.require_graph(text)
        return endpoint.results(_with_prefixes(text))


def _with_prefixes(text: str) -> str:
    """On the first line, so that a server's line numbers are the user's."""
    words = [token[0] for token in tokens(text)]
    declared = {name[:-1] for word, name in pairwise(words) if word.upper() == "PREFIX"}
    used = {word.partition(":")[0] for word in words if ":" in word} - declared
    return "".join(f"PREFIX {p}: <{iri}> " for p, iri in PREFIXES.items() if p in used) + text


def _keywords(text: str) -> set[str]:
    return {token[0].upper() for token in tokens(text)}
