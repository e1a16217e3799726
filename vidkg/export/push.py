"""`vidkg push`: keeps a triple store in step with the library, beside any others that share it."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from pyoxigraph import NamedNode

from vidkg.export.links import Links
from vidkg.export.rdf import Contents, reading_contents
from vidkg.export.remote import Remote, checked_url
from vidkg.export.triple_store import GraphStore
from vidkg.graph import iris
from vidkg.indexing.index import Index
from vidkg.reasoning.documents import graph_name
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.pushes import Ledger, Pushed, open_ledger

PushProgress = Callable[[int, int], None]  # told the graphs done, and how many there are

_CAMERA = re.compile(rf"<({re.escape(iris.BASE)}camera/[^/>]+)".encode())
_NUMBER = re.compile(rb'"\^\^<[^>]*#(?:\w*[iI]nteger|int|long|decimal|double|float|boolean)> \.$')


@dataclass
class PushReport:
    """Graphs by their IRIs in the store."""

    sent: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # gone from the library, but not its to remove
    shared: list[str] = field(default_factory=list)  # sent over what someone else had written
    # By the library's IRI, those that have another there, since another library had taken theirs
    renamed: dict[str, str] = field(default_factory=dict)
    triples_sent: int = 0


def push(
    index: Index,
    url: str,
    endpoint: str | None,
    media_base: str | None,
    dry_run: bool,
    progress: PushProgress,
) -> PushReport:
    folder, graph_url = index.folder, checked_url(url)
    graph_url = graph_url.copy_with(path=graph_url.path.rstrip("/"))
    query_url = checked_url(endpoint) if endpoint else None
    with (
        open_ledger(folder, fingerprint(str(graph_url))) as ledger,
        reading_contents(index) as contents,
        Remote() as remote,
    ):
        Links(media_base, folder)  # a mistake in it is told before the store is asked
        store = GraphStore(remote, graph_url, query_url)
        store.check()
        return _Push(folder, contents, ledger, store, media_base, dry_run).run(progress)


class _Push:
    def __init__(
        self,
        folder: LibraryFolder,
        contents: Contents,
        ledger: Ledger,
        store: GraphStore,
        media_base: str | None,
        dry_run: bool,
    ) -> None:
        self._contents = contents
        self._ledger = ledger
        self._store = store
        self._dry_run = dry_run
        self._graphs = contents.graphs()
        spare_names = _spare_names(folder, contents)
        others = {other: other.entries() for other in ledger.others()}
        self._recorded = ledger.entries()
        self._entries = dict(self._recorded)
        known = {graph.value for graph in self._graphs}.union(self._entries, *others.values())
        # The counts also show what the store has lost since the last push.
        self._held = store.triple_counts(sorted({*known, *spare_names.values()}))
        self._forget_if_emptied()
        remembered = [media_base, ledger.media_base()]
        for other, entries in others.items():
            if self._is_same_store(entries):
                spare = {name for name in entries if self._held.get(spare_names.get(name, ""))}
                self._adopt({name: each for name, each in entries.items() if name not in spare})
                remembered.append(other.media_base())
        self._media_base = next((each for each in remembered if each is not None), "")
        self._links = Links(self._media_base, folder)
        self._report = PushReport(renamed=self._renamed(folder, spare_names))

    def _forget_if_emptied(self) -> None:
        """In a store that has lost all our videos, another library may have taken our names."""
        videos = [
            name for name, each in self._entries.items() if iris.video_id(name) and each.digest
        ]
        if videos and not any(self._held[name] for name in videos):
            self._entries = {
                name: entry
                for name, entry in self._entries.items()
                if entry.triples == self._held[name] and not self._store.has_videos_of(name)
            }

    def _is_same_store(self, entries: Mapping[str, Pushed]) -> bool:
        """Whether most videos that went to another address are here, just as they were sent."""
        videos = [
            e.triples == self._held[name] for name, e in entries.items() if iris.video_id(name)
        ]
        return sum(videos) > len(videos) / 2

    def _adopt(self, entries: Mapping[str, Pushed]) -> None:
        """Takes over what was sent to another spelling of this store's address."""
        found_all_taken = not any(each.ours for each in self._entries.values())
        for name, entry in entries.items():
            own, held = self._entries.get(name), self._held[name]
            if held and entry.triples in (None, held) and (own is None or own.triples != held):
                self._entries[name] = entry
            elif own and found_all_taken:  # as vidkg 0.1 did, at a second spelling
                self._entries[name] = own._replace(ours=entry.ours)

    def _renamed(self, folder: LibraryFolder, spare_names: Mapping[str, str]) -> dict[str, str]:
        """A camera or an ontology whose name is another library's there goes by its spare name."""
        theirs = (each for each in folder.videos() if self._is_foreign(iris.video(each.id).value))
        same_footage = {iris.camera(video.camera.name).value for video in theirs}
        return {
            name: spare
            for name, spare in spare_names.items()
            if self._held[spare]
            or spare in self._entries
            or (self._is_foreign(name) and name not in same_footage and not self._is_same(name))
        }

    def _is_foreign(self, name: str) -> bool:
        return bool(self._held.get(name)) and not self._entries.get(name, Pushed(False)).ours

    def _is_same(self, name: str) -> bool:
        """Libraries often share an ontology, which then needs no second copy."""
        graph = NamedNode(name)
        ours = self._contents.pieces(graph)
        return self._contents.is_ontology(graph) and self._store.holds(name, b"".join(ours))

    def run(self, progress: PushProgress) -> PushReport:
        if not self._dry_run:
            self._ledger.put_media_base(self._media_base)
            for name in self._recorded.keys() - self._entries.keys():
                self._ledger.forget(name)
        names = [self._report.renamed.get(graph.value, graph.value) for graph in self._graphs]
        for name in sorted(self._entries.keys() - set(names)):  # first: a removal may be a duty
            self._remove(name)
        for done, (graph, name) in enumerate(zip(self._graphs, names, strict=True), 1):
            self._update(graph, name)
            progress(done, len(names))
        return self._report

    def _remove(self, name: str) -> None:
        entry, held = self._entries[name], self._held[name]
        replaced_since = entry.triples not in (None, held)
        if held and (replaced_since or not entry.ours):
            self._report.left.append(name)
        elif held:
            self._report.removed.append(name)
            if not self._dry_run:
                self._ledger.put(name, Pushed(ours=True))
                self._store.delete(name)
        if not self._dry_run:
            self._ledger.forget(name)

    def _update(self, graph: NamedNode, name: str) -> None:
        entry, held = self._entries.get(name), self._held[name]
        source = self._links.source(iris.video_id(name) or "")
        stamp = fingerprint(self._contents.stamp(graph), source, self._report.renamed)
        if entry and (entry.stamp, entry.triples) == (stamp, held):
            self._report.unchanged.append(name)
            now = entry
        else:
            digest, sizes = self._measure(graph)
            now = Pushed(not self._is_foreign(name), stamp, digest, held)
            if entry and (entry.digest, entry.triples) == (digest, held):
                self._report.unchanged.append(name)
            else:
                self._report.sent.append(name)
                self._report.triples_sent += sizes[-1]
                self._report.shared += [name] if held and not entry and iris.video_id(name) else []
                if not self._dry_run:
                    self._ledger.put(name, Pushed(now.ours))
                    triples = self._store.replace(name, self._pieces(graph), sizes)
                    now = now._replace(triples=triples)
        if not self._dry_run and (now is not entry or now != self._recorded.get(name)):
            self._ledger.put(name, now)

    def _measure(self, graph: NamedNode) -> tuple[str, range]:
        """A digest of the triples in any order, and how many a store may take them to be.

        Virtuoso takes 60 and 60.0 for one value, and true and 1.
        """
        total, triples, numbers, values = 0, 0, 0, set()
        is_ontology = self._contents.is_ontology(graph)  # ours never state a number twice
        for piece in self._pieces(graph):
            lines = piece.splitlines()
            total += sum(int.from_bytes(hashlib.sha256(line).digest()[:16]) for line in lines)
            triples += len(lines)
            for line in filter(_NUMBER.search, lines) if is_ontology else ():
                numbers += 1
                values.add(line.partition(b'"')[0])
        return f"{total:x}", range(triples - numbers + len(values), triples + 1)

    def _pieces(self, graph: NamedNode) -> Iterator[bytes]:
        renamed = self._report.renamed

        def rename(found: re.Match[bytes]) -> bytes:
            return f"<{renamed.get(name := found[1].decode(), name)}".encode()

        pieces = map(self._links.rewrite, self._contents.pieces(graph))
        return (_CAMERA.sub(rename, piece) for piece in pieces) if renamed else pieces


def _spare_names(folder: LibraryFolder, contents: Contents) -> dict[str, str]:
    """For each graph that is named by the user's word, a name that no other library would give."""
    with folder.reading() as catalogue:
        uids = {iris.camera(c.name).value: catalogue.camera_uids(c)[0] for c in catalogue.cameras()}
        uids |= {graph_name(name).value: catalogue.uid() for name in catalogue.ontologies()}
    held = {graph.value for graph in contents.graphs()}
    return {name: f"{name}@{fingerprint(uid)[:8]}" for name, uid in uids.items() if name in held}
