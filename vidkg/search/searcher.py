"""Searching a library: `Library.search`, and the SPARQL function vk:similarity."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from pyoxigraph import Literal, NamedNode, Store

from vidkg.derivation.live import LiveGraph
from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.index import DamagedIndex, Generation
from vidkg.graph.vectors import embedded_videos, open_shards
from vidkg.memo import Memo
from vidkg.recognition.judge import LEGIBLE_PX, judge_for
from vidkg.search.caveats import BlindSpots
from vidkg.search.examples import Example, alike, rows_of
from vidkg.search.facets import HitTable, Narrowing
from vidkg.search.hits import Describer
from vidkg.search.lexicon import Lexicon
from vidkg.search.likeness import Embeddings, Rows
from vidkg.search.matching import Matcher, Matches
from vidkg.search.parser import parse
from vidkg.search.plans import HIT, Clock, Plan, plans_for, to_sparql
from vidkg.search.request import Request
from vidkg.search.results import FacetValue, Hit, Results
from vidkg.storage.folder import LibraryFolder

ORDERS = ("score", "time")
PHRASES_IN_MEMORY = 8  # in one query; each holds a number for every embedding
SEARCHES_IN_MEMORY = 32  # of those with facets, which people page through and narrow

_EVERY_OBJECT = Plan("object", [f"{HIT} a vk:Object ."])


class _Knowledge:
    """What is worth keeping between searches of one generation."""

    def __init__(self, folder: LibraryFolder, store: Store, generation: Generation) -> None:
        self.key = generation, generation.stamp()
        with folder.reading() as catalogue:
            self.videos = {video.id: video for video in catalogue.videos()}
            self.zones = {camera.timezone: camera.zone for camera in catalogue.cameras()}
        self.lexicon = Lexicon(store)
        self.embeddings = Embeddings(open_shards(generation.path))
        self.blind_spots = BlindSpots(self.videos, embedded_videos(generation.path))
        self._table, self.searches = Memo(1), Memo(SEARCHES_IN_MEMORY)

    def table(self, store: Store) -> HitTable:
        return self._table.get((), lambda: HitTable(store, self.videos, self.embeddings))


class Searcher:
    def __init__(self, folder: LibraryFolder, graph: LiveGraph) -> None:
        self._folder, self._graph = folder, graph
        self._known: _Knowledge | None = None
        self._learning = threading.Lock()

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
        if order not in ORDERS or min(limit, offset) < 0:
            raise VidkgError("order by 'score' or 'time', with a limit and offset of 0 or more")
        with self._reading() as (store, known):
            clock = Clock((now or datetime.now()).astimezone(UTC), known.zones)
            request = parse(text, known.lexicon, clock.now, next(iter(known.zones.values()), UTC))
            has_words = any(each.role not in ("filler", "unused") for each in request.readings)
            if not has_words and like is None and (narrowing is None or text.strip()):
                raise VidkgError("say what to look for, as in 'red car', or give --like a picture")
            plans = plans_for(request, clock) if has_words else []
            describer = Describer(self._folder, store, known.videos, saving=narrowing is None)
            table = None if narrowing is None else known.table(store)

            def find() -> Matches:
                matcher = Matcher(store, known.embeddings, table)
                if like is None:
                    return matcher.run([] if request.unanswerable else plans or [_EVERY_OBJECT])
                by_words = matcher.run([] if request.unanswerable else plans)
                return alike(like, by_words if plans else None, known.embeddings, describer)

            facets: dict[str, list[FacetValue]] = {}
            if table is None or narrowing is None:
                matches = find()
                total = len(matches.scores)
                page = _page(
                    matches, known.embeddings, describer, order, like is not None, limit, offset
                )
            else:
                # A file may change between searches, so only its bytes or an IRI are a key.
                is_file = isinstance(like, Path | str) and iris.BASE not in str(like)
                key = object() if is_file else (repr(plans), request.unanswerable, like)
                matches, positions, ranked = known.searches.get(key, lambda: _ranked(find(), table))
                narrowed = table.narrowed(positions, narrowing, describer.name)
                ranked, facets = ranked[narrowed.kept[ranked]], narrowed.facets
                total = len(ranked)
                page = _page_by_position(ranked, positions, order, like is not None, limit, offset)
            return Results(
                hits=list(_hits(matches, page, known.embeddings, describer)),
                total=total,
                counting=request.counting,
                readings=request.readings,
                caveats=list(_caveats(store, known, request, plans, like is not None)),
                sparql=to_sparql(plans, request.counting)
                if plans and not request.unanswerable
                else "",
                facets=facets,
            )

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
                judge_for(encoder).encoder  # noqa: B018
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
                self._known = _Knowledge(self._folder, store, generation)
            return self._known


def _page(
    matches: Matches,
    embeddings: Embeddings,
    describer: Describer,
    order: str,
    by_example: bool,
    limit: int,
    offset: int,
) -> Rows:
    """Likeness has no sharp end, so for an example only the page is put in order of time."""
    chosen, stop = np.arange(len(matches.scores)), offset + limit
    if order == "score" or by_example:
        if 0 < stop < len(chosen):
            chosen = np.flatnonzero(matches.scores >= np.partition(matches.scores, -stop)[-stop])
        names = np.array(matches.iris(embeddings, chosen), str)
        chosen = chosen[np.lexsort((names, -matches.scores[chosen]))][offset:stop]
    if order == "time":
        times = dict(
            zip(chosen.tolist(), map(describer.when, matches.iris(embeddings, chosen)), strict=True)
        )
        chosen = np.array(sorted(times, key=times.__getitem__), np.intp)
        return chosen if by_example else chosen[offset:stop]
    return chosen


def _ranked(matches: Matches, table: HitTable) -> tuple[Matches, Rows, Rows]:
    """With each one's position, and their order: the best first, and among equals the newest."""
    positions = table.positions(matches.names, matches.rows)
    is_dated = np.append(table.is_dated, False)[positions]
    return (
        matches,
        positions,
        np.lexsort((np.where(is_dated, -positions, positions), -matches.scores)),
    )


def _page_by_position(
    ranked: Rows, positions: Rows, order: str, by_example: bool, limit: int, offset: int
) -> Rows:
    """As `_page`, for matches that a table has placed in time."""
    if order == "score":
        return ranked[offset : offset + limit]
    if by_example:
        ranked, offset = ranked[offset : offset + limit], 0
    return ranked[np.argsort(positions[ranked])][offset : offset + limit]


def _hits(
    matches: Matches, page: Rows, embeddings: Embeddings, describer: Describer
) -> Iterator[Hit]:
    for index, iri in zip(page, matches.iris(embeddings, page), strict=True):
        row, score = matches.rows[index], float(matches.scores[index])
        time_s = float(embeddings.times_s[row]) if row >= 0 else None
        if hit := describer.hit(iri, score, time_s, matches.partners.get(iri)):
            yield hit


def _caveats(
    store: Store, known: _Knowledge, request: Request, plans: list[Plan], by_example: bool
) -> Iterator[str]:
    yield from request.caveats
    uses = {check.use for plan in plans if plan.kind != "shot" for check in plan.checks}
    by_look = bool(uses - {"rank"})
    crossing = any("LineCrossing" in s.lineage for h in request.happenings for s in h.kinds.senses)
    if crossing and not known.lexicon.has_lines:
        yield "no line is drawn, so no crossing is known; draw one with `vidkg line add`"
    for link in request.links:
        if link.negated and (link.other.must_resemble or link.other.unlike):
            yield f"any such neighbour rules a hit out, whether or not it is {link.other.phrase!r}"
    if "forbid" in uses:
        yield "that something is absent is judged from one picture of each object; check the hits"
    sizes_px = known.embeddings.sizes_px
    if by_look and (small := np.count_nonzero((sizes_px > 0) & (sizes_px < LEGIBLE_PX))):
        yield f"the appearance of {small:,} objects under {LEGIBLE_PX} px could not be judged"
    if by_example and len(known.embeddings.encoders) > 1:
        yield "a stored example is compared only with videos that were indexed with its encoder"
    yield from known.blind_spots.of(store, request, by_look or by_example)
