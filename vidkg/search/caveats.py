"""What a search could not judge, so that an empty answer is not taken for proof of absence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property

from pyoxigraph import Store

from vidkg.attributes.zero_shot import LEGIBLE_PX
from vidkg.graph import iris
from vidkg.graph.sparql import python_results
from vidkg.graph.terms import PREFIXES
from vidkg.search.language.request import Request
from vidkg.search.likeness import Embeddings
from vidkg.search.plans import Plan
from vidkg.storage.entries import Video

NAMES_SHOWN = 3
_CASTS = {"grey": "grey or infrared", "tinted": "strongly tinted"}

Videos = Mapping[str, Video]


class Caveats:
    """Of one generation. Each kind is looked up once, by the first search that needs it."""

    def __init__(
        self, videos: Videos, embedded: Iterable[str], embeddings: Embeddings, has_lines: bool
    ) -> None:
        self._videos, self._embeddings, self._has_lines = videos, embeddings, has_lines
        self._unembedded = videos.keys() - set(embedded)
        self._found: dict[str, dict[str, set[str]]] = {}

    def of(self, store: Store, request: Request, plans: list[Plan], by_example: bool) -> list[str]:
        uses = {check.use for plan in plans if plan.kind != "shot" for check in plan.checks}
        caveats = [*request.caveats, *self._of_method(request, uses, by_example)]
        scope, by_look = self._scope(request), by_example or bool(uses - {"rank"})
        for template, videos in self._lapses(store, request, by_look):
            if found := [self._videos[each] for each in sorted(scope.intersection(videos))]:
                caveats.append(template.replace("{}", _listed(found), 1))
        return caveats

    def _of_method(self, request: Request, uses: Set[str], by_example: bool) -> Iterator[str]:
        senses = (sense for each in request.happenings for sense in each.kinds.senses)
        if not self._has_lines and any("LineCrossing" in sense.lineage for sense in senses):
            yield "no line is drawn, so no crossing is known; draw one with `vidkg line add`"
        for other in (link.other for link in request.links if link.negated):
            if other.must_resemble or other.unlike:
                yield f"any such neighbour rules a hit out, whether or not it is {other.phrase!r}"
        if "forbid" in uses:
            yield "absence is judged from one picture of each object; check the hits"
        if uses - {"rank"} and (small := self._illegible):
            yield f"the appearance of {small:,} objects under {LEGIBLE_PX} px could not be judged"
        if by_example and len(self._embeddings.encoders) > 1:
            yield "a stored example is compared only with videos that were indexed with its encoder"

    @cached_property
    def _illegible(self) -> int:
        sizes_px = self._embeddings.sizes_px
        return int(((sizes_px > 0) & (sizes_px < LEGIBLE_PX)).sum())

    def _lapses(
        self, store: Store, request: Request, by_look: bool
    ) -> Iterator[tuple[str, Iterable[str]]]:
        things = [request.subject, *(link.other for link in request.links)]
        coloured = any(thing.colours for thing in things)
        scenic = any(s.role == "scene" for choice in request.settings for s in choice.senses)
        if coloured:
            for cast, videos in self._grouped(store, "?x vk:colourCast ?why").items():
                yield f"colour could not be judged in {{}}: {_CASTS[cast]} footage", videos
        if coloured or scenic or by_look:
            yield "appearance could not be judged in {}: no embeddings are stored", self._unembedded
        if any(thing.directions for thing in things):
            for videos in self._grouped(store, "?x vk:cameraMoves true").values():
                yield "direction could not be judged in {} while the camera moves", videos
        if any(thing.speeds_kmh for thing in things):
            yield from self._unassessed(store, "speed", "NearMiss")
        for sense in (sense for each in request.happenings for sense in each.kinds.senses):
            for name in sense.lineage:
                yield from self._unassessed(store, sense.name, name)
        if request.periods:
            yield (
                "time could not be judged in {}: no recording time is known",
                self._by_source[None],
            )
            doubt = "the time of {} is the container's, which may be that of an export"
            yield doubt, self._by_source["container"]
        yield "parts of {} could not be analysed; see `vidkg videos`", self._with_gaps

    def _unassessed(self, store: Store, what: str, name: str) -> Iterator[tuple[str, set[str]]]:
        pattern = f"?x vk:eventClass <{PREFIXES['vk']}{name}> ; vk:reason ?why"
        for reason, videos in self._grouped(store, pattern).items():
            yield f"{what} could not be judged in some or all of {{}}: {reason}", videos

    def _grouped(self, store: Store, pattern: str) -> dict[str, set[str]]:
        """The videos that hold the pattern, by its ?why."""
        if pattern not in self._found:
            query = f"SELECT DISTINCT ?why ?video {{ GRAPH ?video {{ {pattern} }} }} ORDER BY ?why"
            rows = python_results(store.query(query, prefixes=PREFIXES))
            found = defaultdict(set)
            for row in rows if isinstance(rows, list) else ():
                assert isinstance(row, dict)
                found[row["why"]].add(iris.video_id(row["video"]) or "")
            self._found[pattern] = dict(found)
        return self._found[pattern]

    def _scope(self, request: Request) -> set[str]:
        """The videos of the cameras that the search is about."""
        scope = set(self._videos)
        places = [choice for each in request.events for _, choice in each.places]
        for choice in (*request.settings, *places):
            if not choice.negated and all(s.role not in ("scene", "tag") for s in choice.senses):
                named = {term.value.partition("/place/")[0] for term in choice.terms}
                scope &= {key for key, names in self._iris.items() if names & named}
        return scope

    @cached_property
    def _iris(self) -> dict[str, set[str]]:
        return {
            key: {iris.video(key).value, iris.camera(video.camera.name).value}
            for key, video in self._videos.items()
        }

    @cached_property
    def _by_source(self) -> defaultdict[str | None, set[str]]:
        found = defaultdict[str | None, set[str]](set)
        for key, video in self._videos.items():
            found[video.time_source].add(key)
        return found

    @cached_property
    def _with_gaps(self) -> set[str]:
        return {key for key, video in self._videos.items() if video.gaps}


def _listed(videos: list[Video]) -> str:
    names = sorted(f"{video.camera.name}/{video.name}" for video in videos)
    if len(names) == 1:
        return names[0]
    more = ", ..." if len(names) > NAMES_SHOWN else ""
    return f"{len(names):,} videos ({', '.join(names[:NAMES_SHOWN])}{more})"
