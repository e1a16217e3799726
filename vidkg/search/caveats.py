"""What a search could not judge, so that an empty answer is not taken for proof of absence."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from vidkg.attributes.zero_shot import LEGIBLE_PX
from vidkg.facts.rows import IndexedVideo
from vidkg.graph import iris
from vidkg.search.language.lexicon import Lexicon
from vidkg.search.language.request import Request
from vidkg.search.likeness import EmbeddingTable
from vidkg.search.plans import Plan
from vidkg.search.table import Table, quoted

NAMES_SHOWN = 3
_CASTS = {"grey": "grey or infrared", "tinted": "strongly tinted"}

Lapse = tuple[str, Iterable[IndexedVideo]]  # a sentence in which {} stands for the videos


def caveats_of(
    table: Table, request: Request, plans: list[Plan], lexicon: Lexicon, by_example: bool
) -> list[str]:
    uses = {use for plan in plans if plan.kind != "shot" for use in plan.uses()}
    caveats = [*request.caveats, *_of_method(table, request, uses, lexicon, by_example)]
    places = [choice for each in request.events for _, choice in each.places]
    scopes = [  # the cameras and videos that the search is about
        {iris.short(term.value).partition("/place/")[0] for term in choice.terms}
        for choice in (*request.settings, *places)
        if not choice.negated and all(s.role not in ("scene", "tag") for s in choice.senses)
    ]
    for template, videos in _lapses(table, request, by_look=by_example or bool(uses - {"rank"})):
        if found := [v for v in videos if all({v.graph, v.camera_graph} & each for each in scopes)]:
            caveats.append(template.replace("{}", _listed(found), 1))
    return caveats


def _of_method(
    table: Table, request: Request, uses: Set[str], lexicon: Lexicon, by_example: bool
) -> Iterator[str]:
    senses = (sense for each in request.happenings for sense in each.kinds.senses)
    if not lexicon.has_lines and any("LineCrossing" in sense.lineage for sense in senses):
        yield "no line is drawn, so no crossing is known; draw one with `vidkg line add`"
    for other in (link.other for link in request.links if link.negated):
        if other.must_resemble or other.unlike:
            yield f"any such neighbour rules a hit out, whether or not it is {other.phrase!r}"
    if "forbid" in uses:
        yield "absence is judged from one picture of each object; check the hits"
    if uses - {"rank"}:
        sizes_px = EmbeddingTable.of(table).sizes_px
        if small := int(((sizes_px > 0) & (sizes_px < LEGIBLE_PX)).sum()):
            yield f"the appearance of {small:,} objects under {LEGIBLE_PX} px could not be judged"
    if by_example and len(EmbeddingTable.of(table).encoders) > 1:
        yield "a stored example is compared only with videos that were indexed with its encoder"


def _lapses(table: Table, request: Request, by_look: bool) -> Iterator[Lapse]:
    things = [request.subject, *(link.other for link in request.links)]
    coloured = any(thing.colours for thing in things)
    scenic = any(s.role == "scene" for choice in request.settings for s in choice.senses)
    if coloured:
        casts = "SELECT part, value FROM attributes WHERE name = 'colourCast'"
        for cast, videos in _videos_by_value(table, casts):
            yield f"colour could not be judged in {{}}: {_CASTS[cast]} footage", videos
    if coloured or scenic or by_look:
        embedded = set(table.homes(table.read("SELECT part FROM embeddings")[0]).tolist())
        bare = (video for number, video in enumerate(table.videos) if number not in embedded)
        yield "appearance could not be judged in {}: no embeddings are stored", bare
    if any(thing.directions for thing in things):
        for _, videos in _videos_by_value(table, "SELECT part, '' FROM shots WHERE camera_moves"):
            yield "direction could not be judged in {} while the camera moves", videos
    unassessed = [("speed", "NearMiss")] * any(thing.speeds_kmh for thing in things)
    senses = (sense for each in request.happenings for sense in each.kinds.senses)
    for what, name in (*unassessed, *((s.name, name) for s in senses for name in s.lineage)):
        listed = quoted(json.dumps(name))
        query = f"SELECT part, reason FROM coverage WHERE instr(event_class, {listed})"
        for reason, videos in _videos_by_value(table, query):
            yield f"{what} could not be judged in some or all of {{}}: {reason}", videos
    if request.periods:
        undated = (video for video in table.videos if video.time_source is None)
        yield "time could not be judged in {}: no recording time is known", undated
        doubtful = (video for video in table.videos if video.time_source == "container")
        yield "the time of {} is the container's, which may be that of an export", doubtful
    for _, videos in _videos_by_value(table, "SELECT part, '' FROM coverage WHERE concept = 'Gap'"):
        yield "parts of {} could not be analysed; see `vidkg videos`", videos


def _videos_by_value(table: Table, query: str) -> list[Lapse]:
    """The query gives parts, each with a value."""

    def find() -> list[Lapse]:
        parts, values = table.read(query, str)
        found = defaultdict(set)
        for value, home in zip(table.names(values), table.homes(parts).tolist(), strict=True):
            found[value].add(table.videos[home])
        return sorted(found.items())

    return table.once(("videos", query), find)


def _listed(videos: list[IndexedVideo]) -> str:
    names = sorted(f"{video.camera}/{video.name}" for video in videos)
    if len(names) == 1:
        return names[0]
    more = ", ..." if len(names) > NAMES_SHOWN else ""
    return f"{len(names):,} videos ({', '.join(names[:NAMES_SHOWN])}{more})"
