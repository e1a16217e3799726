"""Queries on another store, by the SPARQL 1.1 Protocol."""

import re
from collections.abc import Sequence
from contextlib import suppress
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
from vidkg.export.remote import PASSING_STATUSES, Refused, Remote, checked_url, shown
from vidkg.graph.resources import ONTOLOGY_FILE
from vidkg.graph.sparql import Results, check_term
from vidkg.graph.syntax import check_query, plain_spaces, tokens, vk_names
from vidkg.graph.terms import ONTOLOGY, PREFIXES, VK

GRAPHS_PER_COUNT = 100
ROUND_CAP = 100  # people set Virtuoso's cap on rows to a multiple of this

_RESULTS = "application/sparql-results+json"
_TRIPLES = "text/turtle, application/n-triples;q=0.9"
_CAP = "X-SPARQL-MaxRows"
_BOOLEAN = re.compile(rb'(XMLSchema#boolean", "value": ")([01])(?=")')


class Endpoint:
    def __init__(self, remote: Remote, url: httpx.URL) -> None:
        self._remote = remote
        self._url = url

    def results(self, text: str) -> Results:
        """Of a query that has been checked and declares its prefixes."""
        makes_triples = bool({"CONSTRUCT", "DESCRIBE"} & _keywords(text))
        response = self._ask(text, _TRIPLES if makes_triples else _RESULTS)
        try:
            if not makes_triples:
                self._refuse_cut_rows(response, text)
                return parse_query_results(_standard(response.content), QueryResultsFormat.JSON)
            answer = Store()
            answer.load(response.content, RdfFormat.TURTLE, base_iri=shown(self._url))
            self._refuse_cut_triples(response, len(answer))
            return answer.query("CONSTRUCT WHERE { ?s ?p ?o }")
        except SyntaxError:
            problem = f"{shown(self._url)} did not answer with SPARQL results"
            raise Refused(f"{problem}; give the store's query URL", response.status_code) from None

    def _ask(self, text: str, wanted: str = _RESULTS) -> httpx.Response:
        headers = {"Accept": wanted, "Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode({"query": text}).encode()
        response = self._remote.request("POST", self._url, headers, body)
        if response.headers.get("X-SQL-State") == "S1TAT":
            raise VidkgError(
                f"{shown(self._url)} ran out of time and gave part of the answer; "
                "narrow the query, or raise its MaxQueryExecutionTime"
            )
        return response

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
        if not {"GRAPH", "FROM"} & _keywords(text) and not self.has(f"{ONTOLOGY} ?p ?o"):
            cause = (
                "does not query the union of its graphs by default; turn that on in the store"
                if self.has(f"GRAPH {ONTOLOGY} {{ {ONTOLOGY} ?p ?o }}")
                else "holds no vidkg graph; send one with `vidkg push`"
            )
            raise VidkgError(f"{shown(self._url)} {cause}")
        known = _built_in_ontology()
        for name in names:
            described = f"{VK[name]} ?p ?o"
            if not any(known.quads_for_pattern(VK[name], None, None)) and not self.has(
                f"{{ {described} }} UNION {{ GRAPH ?g {{ {described} }} }}"
            ):
                check_term(known, name)

    def has(self, pattern: str) -> bool:
        rows: Any = self.results(f"SELECT * {{ {pattern} }} LIMIT 1")
        return bool(list(rows))

    def _refuse_cut_rows(self, response: httpx.Response, text: str) -> None:
        """Virtuoso says in a header that an answer reached its cap, even if it is whole."""
        if cap := response.headers.get(_CAP):
            at = next(token.start() for token in tokens(text) if token[0].upper() == "SELECT")
            with suppress(Refused):  # a query with FROM cannot be nested
                counting = f"{text[:at]} SELECT (COUNT(*) AS ?rows) {{ {{ {text[at:]}\n}} }}"
                rows: Any = parse_query_results(
                    self._ask(counting).content, QueryResultsFormat.JSON
                )
                if next(rows)[0].value == cap:
                    return
            raise self._cut(f"{cap} rows")

    def _refuse_cut_triples(self, response: httpx.Response, triples: int) -> None:
        """Virtuoso stops one triple past its cap and says nothing, so we ask for as many rows."""
        if is_virtuoso(response) or triples % ROUND_CAP == 1 < triples:  # a proxy may hide its name
            probe = self._ask(f"SELECT (1 AS ?n) {{ ?s ?p ?o . ?a ?b ?c }} LIMIT {triples}")
            if int(probe.headers.get(_CAP, triples)) < triples:
                raise self._cut(f"{triples} triples")

    def _cut(self, size: str) -> VidkgError:
        cure = "add a lower LIMIT, or raise its ResultSetMaxRows"
        return VidkgError(f"{shown(self._url)} cut the answer at {size}; {cure}")


def is_virtuoso(response: httpx.Response) -> bool:
    return response.headers.get("Server", "").startswith("Virtuoso")


def _standard(results: bytes) -> bytes:
    """Virtuoso writes true as 1, and gives blank nodes labels that no parser takes."""
    words = {b"0": b"false", b"1": b"true"}
    results = results.replace(b'"bnode", "value": "nodeID://', b'"bnode", "value": "')
    return _BOOLEAN.sub(lambda found: found[1] + words[found[2]], results)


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
