"""Searching a library: `Library.search`, and the SPARQL function vk:similarity."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pyoxigraph import Literal, NamedNode, Store

from vidkg.attributes.zero_shot import classifier_for
from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.index import DamagedIndex, Generation
from vidkg.graph.vectors import embedded_videos, open_shards
from vidkg.indexing.live import LiveGraph
from vidkg.memo import Memo
from vidkg.search.caveats import Caveats
from vidkg.search.examples import Example, alike, rows_of
from vidkg.search.extracts import Extracts, graph_stamps
from vidkg.search.hits import Describer
from vidkg.search.language.lexicon import Lexicon
from vidkg.search.language.parser import parse
from vidkg.search.language.request import Request
from vidkg.search.likeness import Embeddings, Rows
from vidkg.search.matching import Matcher, Matches
from vidkg.search.paging import Page
from vidkg.search.patterns import Fact
from vidkg.search.plans import HIT, Clock, Plan, plans_for, to_sparql
from vidkg.search.results import FacetValue, Hit, Narrowing, Results
from vidkg.search.table import HitTable
from vidkg.storage.folder import LibraryFolder

if TYPE_CHECKING:
    from vidkg.search.facets import Facets

PHRASES_IN_MEMORY = 8  # in one query; each holds a number for every embedding
SEARCHES_IN_MEMORY = 32  # of those with facets, which people page through and narrow

_EVERY_OBJECT = Plan("object", [f"{HIT} a vk:Object ."])


class _Knowledge:
    """What is worth keeping between searches of one generation."""

    def __init__(
        self, folder: LibraryFolder, store: Store, generation: Generation, extracts: Extracts
    ) -> None:
        self.key = generation, generation.stamp()
        with folder.reading() as catalogue:
            self.videos = {video.id: video for video in catalogue.videos()}
            self.zones = {camera.timezone: camera.zone for camera in catalogue.cameras()}
        self.lexicon = Lexicon(store)
        self.embeddings = Embeddings(open_shards(generation.path))
        embedded = embedded_videos(generation.path)
        self.caveats = Caveats(self.videos, embedded, self.embeddings, self.lexicon.has_lines)
        self.extracts = Extracts() if extracts.is_worn(len(self.videos)) else extracts
        self.searches = Memo(SEARCHES_IN_MEMORY)
        self._generation, self._made = generation, Memo(2)

    def table(self, store: Store) -> HitTable:
        def make() -> HitTable:
            stamps = graph_stamps(store, self._generation)
            return HitTable(self.extracts, stamps, self.videos, self.embeddings)

        return self._made.get("table", make)

    def facets(self, store: Store) -> "Facets":
        from vidkg.search.facets import Facets  # brings SciPy, which a plain search does without

        return self._made.get("facets", lambda: Facets(store, self.table(store)))


class Searcher:
    def __init__(self, folder: LibraryFolder, graph: LiveGraph) -> None:
        self._folder, self._graph = folder, graph
        self._known: _Knowledge | None = None
        self._learning = threading.Lock()
        self._has_searched = False

    def search(
        self,
        text: str,
        like: Example | None,
        order: str,
        limit: int,
        offset: int,
        now: datetime | None,
        narrowing: Narrowing | None = None,
    ) -> Results:
        page = Page(order, limit, offset, by_example=like is not None)
        # A table pays only over several searches, and a command makes one.
        by_table, self._has_searched = self._has_searched or narrowing is not None, True
        with self._reading() as (store, known):
            clock = Clock((now or datetime.now()).astimezone(UTC), known.zones)
            request = parse(text, known.lexicon, clock.now, next(iter(known.zones.values()), UTC))
            has_words = any(each.role not in ("filler", "unused") for each in request.readings)
            if not has_words and like is None and (narrowing is None or text.strip()):
                raise VidkgError("say what to look for, as in 'red car', or give --like a picture")
            plans = plans_for(request, clock) if has_words else []
            describer = Describer(self._folder, store, known.videos, saving=narrowing is None)
            matcher = Matcher(store, known.embeddings, known.table(store) if by_table else None)

            def find() -> Matches:
                if like is None:
                    return matcher.run([] if request.unanswerable else plans or [_EVERY_OBJECT])
                among = matcher.run([] if request.unanswerable else plans) if plans else None
                names_a_colour = bool(request.subject.colours)  # which overrules the example's
                return alike(like, among, known.embeddings, describer, names_a_colour)

            counts: dict[str, list[FacetValue]] = {}
            if narrowing is None:
                matches = find()
                total, chosen = len(matches.scores), page.of(matches, known.embeddings, describer)
            else:
                # A file may change between searches, so only its bytes or an IRI are a key.
                is_file = isinstance(like, Path | str) and iris.BASE not in str(like)
                key = object() if is_file else (repr(plans), request.unanswerable, like)
                facets = known.facets(store)
                matches, places, ranked = known.searches.get(key, lambda: facets.ranked(find()))
                kept, counts = facets.narrowed(places, narrowing, describer.name)
                total, chosen = int(kept.sum()), page.of_ranked(ranked[kept[ranked]], places)
            caveats = known.caveats.of(store, request, plans, by_example=like is not None)
            answerable = plans and not request.unanswerable
            return Results(
                hits=list(_hits(matches, chosen, known.embeddings, describer, request)),
                total=total,
                counting=request.counting,
                readings=request.readings,
                caveats=caveats,
                sparql=to_sparql(plans, request.counting) if answerable else "",
                facets=counts,
            )

    def prepare(self) -> None:
        """Reads what the facets and most searches need, so that the first ones need not wait."""
        with self._reading() as (store, known):
            for pattern in known.facets(store).common_facts():
                known.table(store).fitting(store, Fact(pattern))

    def suggest(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        with self._reading() as (_, known):
            return known.lexicon.suggest(prefix, limit)

    def thumbnail(self, iri: str) -> bytes | None:
        with self._reading() as (store, known):
            describer = Describer(self._folder, store, known.videos)
            return describer.thumbnail(describer.node(iri))

    @contextmanager
    def with_similarity(self) -> Iterator[tuple[Store, Callable[..., Literal | None]]]:
        """A snapshot, and the function vk:similarity(thing, phrase[, plain]) over it."""
        with self._reading() as (store, known):
            embeddings, describer = known.embeddings, Describer(self._folder, store, known.videos)
            for encoder in embeddings.encoders:  # Oxigraph would swallow an error from inside
                classifier_for(encoder).encoder  # noqa: B018
            chances = lru_cache(PHRASES_IN_MEMORY)(embeddings.chances)
            rows = cache(lambda iri: rows_of(iri, embeddings, describer))

            def similarity(thing: object, *phrases: object) -> Literal | None:
                texts = [each.value for each in phrases if isinstance(each, Literal)]
                if not isinstance(thing, NamedNode) or len(texts) not in (1, 2):
                    return None
                values = chances(*texts).values[rows(thing.value)]
                judged = values[~np.isnan(values)]
                return Literal(float(judged.max())) if len(judged) else None

            yield store, similarity

    @contextmanager
    def _reading(self) -> Iterator[tuple[Store, _Knowledge]]:
        for is_last in (False, True):
            with self._graph.snapshot() as (store, generation):
                try:
                    known = self._knowledge(store, generation)
                except DamagedIndex:
                    if is_last:
                        raise
                else:
                    yield store, known
                    return
            self._graph.rebuild()

    def _knowledge(self, store: Store, generation: Generation) -> _Knowledge:
        with self._learning:
            if self._known is None or self._known.key != (generation, generation.stamp()):
                extracts = self._known.extracts if self._known else Extracts()
                self._known = _Knowledge(self._folder, store, generation, extracts)
            return self._known


def _hits(
    matches: Matches, page: Rows, embeddings: Embeddings, describer: Describer, request: Request
) -> Iterator[Hit]:
    for index, iri in zip(page, matches.iris(embeddings, page), strict=True):
        row, score = matches.rows[index], float(matches.scores[index])
        time_s = float(embeddings.times_s[row]) if row >= 0 else None
        if hit := describer.hit(iri, score, time_s, matches.partners.get(iri)):
            yield describer.tagged(hit, request.tags) if hit.kind == "shot" else hit
