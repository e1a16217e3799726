"""Another triple store: its queries and its named graphs, by the SPARQL 1.1 protocols."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import urlencode

import httpx2 as httpx
from pyoxigraph import (
    BlankNode,
    NamedNode,
    QueryResultsFormat,
    RdfFormat,
    Store,
    parse,
    parse_query_results,
)

from vidkg.errors import VidkgError
from vidkg.export.remote import PASSING_STATUSES, Refused, Remote, checked_url, shown
from vidkg.graph import iris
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

log = logging.getLogger(__name__)

_QUERY_PATHS = {  # how a store's path for graphs ends -> how its path for queries does
    "/store": "/query",  # Oxigraph
    "/data": "/query",  # Fuseki
    "/rdf-graphs/service": "",  # GraphDB and RDF4J
    "/sparql-graph-crud-auth": "/sparql-auth",  # Virtuoso
    "/sparql-graph-crud": "/sparql",
}
_NO_ENDPOINT_STATUSES = {200, 204, 400, 404, 405, 415, 501}
_TURTLE = {"Content-Type": "text/turtle"}  # N-Triples is Turtle, which more stores take
_WANTS_TURTLE = {"Accept": "text/turtle"}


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
                answer = self._ask(counting).content
                rows: Any = parse_query_results(answer, QueryResultsFormat.JSON)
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


def _triples_in(response: httpx.Response) -> int | None:
    try:
        return sum(1 for _ in parse(response.content, RdfFormat.TURTLE, base_iri=iris.BASE))
    except SyntaxError:
        return None


def _unlabelled(turtle: bytes) -> Counter[tuple[object, ...]]:
    triples = (quad.triple for quad in parse(turtle, RdfFormat.TURTLE, base_iri=iris.BASE))
    return Counter(tuple(None if isinstance(t, BlankNode) else t for t in each) for each in triples)


def _query_url(graph_url: httpx.URL) -> httpx.URL:
    """Other stores take both at one URL."""
    for ending, replacement in _QUERY_PATHS.items():
        if graph_url.path.endswith(ending):
            return graph_url.copy_with(path=re.sub(f"{ending}$", replacement, graph_url.path))
    return graph_url


class GraphStore:
    def __init__(self, remote: Remote, url: httpx.URL, query_url: httpx.URL | None) -> None:
        self._remote = remote
        self._url = url
        self._is_guess = query_url is None
        self._endpoint: Endpoint | None = Endpoint(remote, query_url or _query_url(url))

    def triple_counts(self, graphs: list[str]) -> dict[str, int]:
        if self._endpoint:
            try:
                return self._endpoint.triple_counts(graphs)
            except Refused as error:
                if not self._is_guess or error.status not in _NO_ENDPOINT_STATUSES:
                    raise
                self._endpoint = None
                log.warning(
                    "Counting by download, which is slow; give the query URL with --endpoint"
                )
        return {graph: self._count_by_download(graph) for graph in graphs}

    def _count_by_download(self, graph: str) -> int:
        try:
            response = self._remote.request("GET", self._of(graph), _WANTS_TURTLE)
        except Refused as error:
            if error.status != httpx.codes.NOT_FOUND:
                raise
            return 0
        if is_virtuoso(response):
            raise VidkgError("Virtuoso cuts downloads short; give its query URL with --endpoint")
        if (triples := _triples_in(response)) is None:
            raise VidkgError(f"{shown(self._url)} did not answer in Turtle; check the URL")
        return triples

    def has_videos_of(self, camera: str) -> bool:
        """True where there is no query address to ask."""
        pattern = f"GRAPH ?g {{ ?video a {VK.Video} ; {VK.camera} {NamedNode(camera)} }}"
        return self._endpoint is None or self._endpoint.has(pattern)

    def holds(self, graph: str, ntriples: bytes) -> bool:
        """Whether the graph is these triples, as far as can be told without naming blank nodes."""
        text = self._remote.request("GET", self._of(graph), _WANTS_TURTLE).content
        try:
            return _unlabelled(text) == _unlabelled(ntriples)
        except SyntaxError:
            return False

    def check(self) -> None:
        """Refuses an address that does not serve graphs, before anything is written to it.

        Virtuoso never answers a PUT to its query page. Blazegraph ignores the graph's name, and
        would take a DELETE to mean all that it holds.
        """
        try:
            found = self._remote.request("GET", self._of(f"{iris.BASE}nothing"), _WANTS_TURTLE)
            is_page = "html" in found.headers.get("Content-Type", "")
            understood = not is_page and _triples_in(found) == 0
        except Refused as error:  # 404 is right, and a refused password shows again later
            understood = error.status != httpx.codes.BAD_REQUEST
        if not understood:
            raise VidkgError(
                f"{shown(self._url)} does not serve graphs; give the store's Graph Store Protocol "
                f"URL, which usually ends in one of {', '.join(_QUERY_PATHS)}"
            )

    def replace(self, graph: str, pieces: Iterator[bytes], sizes: range) -> int:
        """Returns how many triples the store then holds, which must be one of `sizes`."""
        for number, piece in enumerate(pieces):
            self._remote.request("POST" if number else "PUT", self._of(graph), _TURTLE, piece)
        return self._verify(graph, sizes)

    def delete(self, graph: str) -> None:
        try:
            self._remote.request("DELETE", self._of(graph))
        except Refused as error:
            if error.status != httpx.codes.NOT_FOUND:
                raise
        self._verify(graph, range(1))

    def _verify(self, graph: str, sizes: range) -> int:
        if (held := self.triple_counts([graph])[graph]) not in sizes:
            raise VidkgError(
                f"{shown(self._url)} holds {held:,} triples of {graph}, and should hold "
                f"{sizes[-1]:,}; check that it is the store's graph URL, and push again"
            )
        return held

    def _of(self, graph: str) -> httpx.URL:
        return self._url.copy_set_param("graph", graph)
