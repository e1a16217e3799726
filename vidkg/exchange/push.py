"""`vidkg push`: keeps a triple store in step with the library, by the Graph Store Protocol."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import httpx2 as httpx
from pyoxigraph import NamedNode, RdfFormat, parse

from vidkg.errors import VidkgError
from vidkg.exchange.contents import Contents, reading_contents
from vidkg.exchange.endpoint import Endpoint
from vidkg.exchange.links import Links
from vidkg.exchange.remote import Refused, Remote, checked_url, shown
from vidkg.graph import iris
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.pushes import Ledger, Pushed, open_ledger

log = logging.getLogger(__name__)

PushProgress = Callable[[int, int], None]  # told the graphs done, and how many there are

_QUERY_PATHS = {  # how a store's path for graphs ends -> how its path for queries does
    "/store": "/query",  # Oxigraph
    "/data": "/query",  # Fuseki
    "/rdf-graphs/service": "",  # GraphDB and RDF4J
    "/sparql-graph-crud-auth": "/sparql-auth",  # Virtuoso
    "/sparql-graph-crud": "/sparql",
}
_NO_ENDPOINT_STATUSES = {200, 204, 400, 404, 405, 415, 501}
_TURTLE = {"Content-Type": "text/turtle"}  # N-Triples is Turtle, which more stores take


@dataclass
class PushReport:
    """Graphs by IRI."""

    sent: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # gone from the library, but not its to remove
    triples_sent: int = 0


def push(
    folder: LibraryFolder,
    url: str,
    endpoint: str | None,
    media_base: str | None,
    dry_run: bool,
    progress: PushProgress,
) -> PushReport:
    graph_url = checked_url(url)
    graph_url = graph_url.copy_with(path=graph_url.path.rstrip("/"))
    query_url = checked_url(endpoint) if endpoint else None
    with (
        open_ledger(folder, fingerprint(str(graph_url))) as ledger,
        reading_contents(folder) as contents,
        Remote() as remote,
    ):
        media_base = ledger.media_base() if media_base is None else media_base
        links = Links(media_base, folder)
        store = _Store(remote, graph_url, query_url)
        store.check()
        if not dry_run:
            ledger.put_media_base(media_base)
        return _Push(contents, links, ledger, store, dry_run).run(progress)


def _query_url(graph_url: httpx.URL) -> httpx.URL:
    """Other stores take both at one URL."""
    for ending, replacement in _QUERY_PATHS.items():
        if graph_url.path.endswith(ending):
            return graph_url.copy_with(path=re.sub(f"{ending}$", replacement, graph_url.path))
    return graph_url


class _Store:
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
            text = self._remote.request("GET", self._of(graph), {"Accept": "text/turtle"}).content
            return sum(1 for _ in parse(text, RdfFormat.TURTLE, base_iri=graph))
        except Refused as error:
            if error.status != httpx.codes.NOT_FOUND:
                raise
            return 0
        except SyntaxError:
            raise VidkgError(
                f"{shown(self._url)} did not answer in Turtle; check the URL"
            ) from None

    def check(self) -> None:
        """Virtuoso never answers a PUT to its query page, so we look before we write."""
        try:
            found = self._remote.request("GET", self._of(f"{iris.BASE}nothing"))
            understood = "html" not in found.headers.get("Content-Type", "")
        except Refused as error:  # 404 is right, and a refused password shows again later
            understood = error.status != httpx.codes.BAD_REQUEST
        if not understood:
            raise VidkgError(
                f"{shown(self._url)} does not serve graphs; give the store's Graph Store Protocol "
                f"URL, which usually ends in one of {', '.join(_QUERY_PATHS)}"
            )

    def replace(self, graph: str, pieces: Iterator[bytes], triples: int) -> None:
        for number, piece in enumerate(pieces):
            self._remote.request("POST" if number else "PUT", self._of(graph), _TURTLE, piece)
        self._verify(graph, triples)

    def delete(self, graph: str) -> None:
        try:
            self._remote.request("DELETE", self._of(graph))
        except Refused as error:
            if error.status != httpx.codes.NOT_FOUND:
                raise
        self._verify(graph, 0)

    def _verify(self, graph: str, expected: int) -> None:
        if (held := self.triple_counts([graph])[graph]) != expected:
            raise VidkgError(
                f"{shown(self._url)} holds {held:,} triples of {graph}, and should hold "
                f"{expected:,}; check that it is the store's graph URL, and push again"
            )

    def _of(self, graph: str) -> httpx.URL:
        return self._url.copy_set_param("graph", graph)


class _Push:
    def __init__(
        self, contents: Contents, links: Links, ledger: Ledger, store: _Store, dry_run: bool
    ) -> None:
        self._contents = contents
        self._links = links
        self._ledger = ledger
        self._store = store
        self._dry_run = dry_run
        self._report = PushReport()

    def run(self, progress: PushProgress) -> PushReport:
        graphs, entries = self._contents.graphs(), self._ledger.entries()
        gone = sorted(entries.keys() - {graph.value for graph in graphs})
        # The counts also show what the store has lost since the last push.
        held = self._store.triple_counts([*gone, *(graph.value for graph in graphs)])
        for name in gone:  # first, since a removal may be a duty
            self._remove(name, entries[name], held[name])
        for done, graph in enumerate(graphs, 1):
            self._update(graph, entries.get(graph.value), held[graph.value])
            progress(done, len(graphs))
        return self._report

    def _remove(self, graph: str, entry: Pushed, held: int) -> None:
        replaced_since = entry.triples not in (None, held)
        if held and (replaced_since or not entry.ours):
            self._report.left.append(graph)
        elif held:
            self._report.removed.append(graph)
            if not self._dry_run:
                self._ledger.put(graph, Pushed(ours=True))
                self._store.delete(graph)
        if not self._dry_run:
            self._ledger.forget(graph)

    def _update(self, graph: NamedNode, entry: Pushed | None, held: int) -> None:
        name = graph.value
        stamp = fingerprint(
            self._contents.stamp(graph), self._links.source(iris.video_id(name) or "")
        )
        if entry and (entry.stamp, entry.triples) == (stamp, held):
            self._report.unchanged.append(name)
            return
        ours = not held or bool(entry and entry.ours)
        now = Pushed(ours, stamp, *self._measure(graph))
        if entry and (entry.digest, entry.triples) == (now.digest, held):
            self._report.unchanged.append(name)
        else:
            if not self._dry_run:
                self._ledger.put(name, Pushed(ours))
                self._store.replace(name, self._pieces(graph), now.triples or 0)
            self._report.sent.append(name)
            self._report.triples_sent += now.triples or 0
        if not self._dry_run:
            self._ledger.put(name, now)

    def _measure(self, graph: NamedNode) -> tuple[str, int]:
        """A digest that does not depend on the order of the triples, and their number."""
        total, triples = 0, 0
        for piece in self._pieces(graph):
            lines = piece.splitlines()
            total += sum(int.from_bytes(hashlib.sha256(line).digest()[:16]) for line in lines)
            triples += len(lines)
        return f"{total:x}", triples

    def _pieces(self, graph: NamedNode) -> Iterator[bytes]:
        return map(self._links.rewrite, self._contents.pieces(graph))
