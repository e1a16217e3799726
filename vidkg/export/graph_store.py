"""Another store's named graphs, by the SPARQL 1.1 Graph Store Protocol."""

import logging
import re
from collections import Counter
from collections.abc import Iterator

import httpx2 as httpx
from pyoxigraph import BlankNode, NamedNode, RdfFormat, parse

from vidkg.errors import VidkgError
from vidkg.export.endpoint import Endpoint, is_virtuoso
from vidkg.export.remote import Refused, Remote, shown
from vidkg.graph import iris
from vidkg.graph.terms import VK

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
