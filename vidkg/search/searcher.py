"""Searching a library: `Library.search`, and the SPARQL function vk:similarity."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from pyoxigraph import Literal, NamedNode, Store

from vidkg.attributes.zero_shot import classifier_for
from vidkg.core.arrays import Rows
from vidkg.core.times import zone_named
from vidkg.errors import VidkgError
from vidkg.facts.store import Facts
from vidkg.facts.things import Things
from vidkg.graph import iris
from vidkg.indexing.index import Index
from vidkg.search.caveats import caveats_of
from vidkg.search.doubtful import FACETS, NOT_JUDGED, Doubtful
from vidkg.search.facets import allowed_by, facets_of, narrowed
from vidkg.search.hits import hit_of, pictures
from vidkg.search.language.lexicon import Lexicon
from vidkg.search.language.parser import parse
from vidkg.search.likeness import EmbeddingTable, Example, Matches, alike, chances_of, rows_of
from vidkg.search.plans import EVERY_OBJECT, Plan, plans_for, to_sparql
from vidkg.search.results import FacetValue, Hit, Narrowing, Results
from vidkg.search.table import Memory, Table, looked_up
from vidkg.storage.files import fingerprint


class Searcher:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._memory = cached(LRUCache(1), lock=Lock())(lambda *_: Memory())

    def search(
        self,
        text: str,
        like: Example | None,
        page: tuple[str, int, int],
        now: datetime | None,
        narrowing: Narrowing | None,
    ) -> Results:
        """`page` is the order, the limit and the offset."""
        if page[0] not in ("score", "time") or min(page[1:]) < 0:
            raise VidkgError("order by 'score' or 'time', with a limit and offset of 0 or more")
        with self._index.things() as things:
            table, now = self._table(things.facts), (now or datetime.now()).astimezone(UTC)
            zones = table.once(
                "zones", lambda: [*dict.fromkeys(v.timezone for v in things.facts.videos())]
            )
            lexicon, zone = _lexicon(table, things), zone_named(zones[0]) if zones else UTC
            request = parse(text, lexicon, now, zone)
            has_words = any(each.role not in ("filler", "unused") for each in request.readings)
            if not has_words and like is None and (narrowing is None or text.strip()):
                raise VidkgError("say what to look for, as in 'red car', or give --like a picture")
            plans = plans_for(request, now, zones) if has_words else []
            doubtful = Doubtful.of(plans[0] if plans else EVERY_OBJECT)
            if request.doubtful and doubtful:
                plans = [doubtful.plan]
                request.caveats += [] if doubtful.is_exact else [NOT_JUDGED]
            answered = [] if request.unanswerable else plans

            def find() -> Matches:
                among = Matches.best_of([plan.run(table) for plan in answered]) if plans else None
                if like is None:
                    return among or EVERY_OBJECT.run(table)
                # A colour in the text overrules the example's.
                return alike(like, among, table, things, any_colour=bool(request.subject.colours))

            # People page through a search and narrow it. A file may change meanwhile.
            is_file = isinstance(like, Path | str) and iris.BASE not in str(like)
            is_kept = narrowing is not None and not is_file
            matches = table.once((*answered, has_words, like), find) if is_kept else find()
            facets: dict[str, list[FacetValue]] = {}
            if narrowing is not None:
                kept, facets = narrowed(table, matches.ids, narrowing, things.name)
                matches = Matches._make(column[kept] for column in matches)
            chosen = _paged(table, matches, *page, by_example=like is not None)
            shown = Matches._make(column[chosen] for column in matches)
            tags = [iris.short(tag.value) for tag in request.tags]
            leaves_out = not (request.doubtful or request.unanswerable) and like is None
            return Results(
                hits=list(_hits(table, things, shown, answered, tags, saving=narrowing is None)),
                total=len(matches.ids),
                counting=request.counting,
                readings=request.readings,
                caveats=caveats_of(table, request, plans, lexicon, like is not None),
                sparql=to_sparql(answered, request.counting) if answered else "",
                facets=facets,
                doubtful=_left_out(table, doubtful, narrowing) if doubtful and leaves_out else 0,
            )

    def prepare(self) -> None:
        """Reads what most searches need, so that the first ones need not wait."""
        with self._index.facts() as facts:
            facets_of(table := self._table(facts))
            EmbeddingTable.of(table)
            table.numbers("duration")
            for name in ("type", "direction", "likelyClass"):
                table.pairs(name)

    def suggest(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        with self._index.things() as things:
            return _lexicon(self._table(things.facts), things).suggest(prefix, limit)

    def thumbnail(self, iri: str) -> bytes | None:
        with self._index.things() as things:
            return next((jpeg for _, jpeg in pictures(things, things.find(iri))), None)

    @contextmanager
    def with_similarity(self) -> Iterator[tuple[Store, Callable[..., Literal | None]]]:
        """Yields the graph, and the function vk:similarity(thing, phrase[, plain]) over it."""
        with self._index.snapshot() as (facts, store):
            table, things = self._table(facts), Things(self._index.folder, facts)
            for encoder in EmbeddingTable.of(table).encoders:  # Oxigraph would swallow its error
                classifier_for(encoder).encoder  # noqa: B018
            rows = cache(lambda iri: rows_of(iris.short(iri), table, things))

            def similarity(thing: object, *phrases: object) -> Literal | None:
                texts = [each.value for each in phrases if isinstance(each, Literal)]
                if not isinstance(thing, NamedNode) or len(texts) not in (1, 2):
                    return None
                values = chances_of(table, *texts).values[rows(thing.value)]
                judged = values[~np.isnan(values)]
                return Literal(float(judged.max())) if len(judged) else None

            yield store, similarity

    def _table(self, facts: Facts) -> Table:
        """After a removal it begins anew, and so forgets the removed names."""
        return Table(facts, self._memory(facts.state.epoch, facts.state.last_removal))


def _left_out(table: Table, doubtful: Doubtful, narrowing: Narrowing | None) -> int:
    ids = doubtful.plan.run(table).ids
    if own := {name: chosen for name, chosen in (narrowing or {}).items() if name in FACETS}:
        ids = ids[np.all([*allowed_by(table, ids, own).values()], axis=0)]
    return doubtful.tally(table, ids)


def _lexicon(table: Table, things: Things) -> Lexicon:
    def make() -> Lexicon:
        users = """SELECT value, name, min(iri) FROM attributes
            WHERE name IN ('type', 'scene') AND value GLOB '*:*' GROUP BY 1, 2"""
        has_users = things.facts.state.reasoned_with != fingerprint({})
        examples: dict[str, Collection[str]] = {}
        for value, name, iri in things.facts.db.execute(users) if has_users else ():
            member = things.get(iri)
            examples[value] = {"Scene"} if name == "scene" else member.types if member else ()
        return Lexicon(things.terms, [(v.name, iris.video(v.id)) for v in table.videos], examples)

    return table.once("lexicon", make)


def _paged(
    table: Table, matches: Matches, order: str, limit: int, offset: int, by_example: bool
) -> Rows:
    """Best first, and among equals the newest; or in order of time. Undated footage comes last.

    Likeness has no sharp end, so with an example only the page is put in order of time.
    """
    chosen, stop, scores = np.arange(len(matches.ids)), offset + limit, matches.scores

    def places() -> Rows:
        return looked_up(table.times.places, matches.ids[chosen])

    if order == "time" and not by_example:
        return np.argsort(places(), stable=True)[offset:stop]
    if 0 < stop < len(chosen):
        chosen = np.flatnonzero(scores >= np.partition(scores, -stop)[-stop])
    newest = chosen
    if len(np.unique(scores[chosen])) < len(chosen):  # reading the times takes a while
        is_dated = np.append(np.isfinite(table.times.starts), False)[places()]
        newest = np.where(is_dated, -places(), places())
    chosen = chosen[np.lexsort((newest, -scores[chosen]))[offset:stop]]
    return chosen[np.argsort(places())] if order == "time" else chosen


def _hits(
    table: Table,
    things: Things,
    shown: Matches,
    plans: Sequence[Plan],
    tags: list[str],
    saving: bool,
) -> Iterator[Hit]:
    links = (plan.partner.pairs(table, shown.ids) for plan in plans if plan.partner)
    partners = {a: b for pairs in links for a, b in zip(*map(table.names, pairs), strict=True)}
    columns = table.names(shown.ids), shown.scores.tolist(), shown.rows
    for name, score, row in zip(*columns, strict=True):
        if thing := things.get(name):  # what a rule made may lie in no video
            time_s = float(EmbeddingTable.of(table).times_s[row]) if row >= 0 else None
            yield hit_of(things, thing, score, time_s, partners.get(name), tags, saving)
