"""Searching: by words, by an example, and by facets."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from vidkg.media import encode_jpeg, fit_area
from vidkg.media.images import decode_picture, resized
from vidkg.search.results import Results
from vidkg.web.site import TheSite, graph_iri

router = APIRouter(tags=["Search"])

Values = Annotated[list[str], Query(default_factory=list)]

PICTURE_PIXELS = 1024 * 1024  # more than the encoder looks at
LONGEST_PHRASE = 4  # words that a suggestion may complete
SUGGESTIONS = 8


@dataclass(frozen=True)
class Suggestion:
    text: str
    phrase: str
    role: str


@router.get("/search", response_model_exclude={"hits": {"__all__": {"thumbnail"}}})
def search(
    site: TheSite,
    concept: Annotated[list[str], Query(alias="class", default_factory=list)],
    colour: Values,
    event: Values,
    camera: Values,
    day: Values,
    hour: Values,
    q: str = "",
    like: str | None = None,
    picture: str | None = None,
    order: Literal["score", "time"] = "score",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=0, le=1000)] = 40,
) -> Results:
    """As `vidkg search`; with no words or example, every object, newest first.

    `like` is a hit's IRI and `picture` a key from /api/pictures. A facet's parameter takes the
    `value`s that `facets` lists, and may be repeated.
    """
    example = site.picture(picture) if picture else graph_iri(like) if like else None
    narrow = {"class": concept, "colour": colour, "event": event, "camera": camera}
    narrow |= {"day": day, "hour": hour}
    return site.library.search(q, example, order=order, limit=limit, offset=offset, narrow=narrow)


@router.get("/suggestions")
def suggestions(site: TheSite, q: Annotated[str, Query(max_length=1000)] = "") -> list[Suggestion]:
    """The text with its last words completed by phrases that the library knows."""
    starts = [word.start() for word in re.finditer(r"[\u3400-\u9fff]|[^\s\u3400-\u9fff]+", q)]
    for start in starts[-LONGEST_PHRASE:]:
        known = site.library.suggest(q[start:], SUGGESTIONS + 1)
        longer = [(phrase, role) for phrase, role in known if len(phrase) > len(q[start:])]
        if known:
            return [Suggestion(q[:start] + phrase, phrase, role) for phrase, role in longer]
    return []


@router.post("/pictures")
async def add_picture(site: TheSite, request: Request) -> dict[str, str]:
    """Takes a picture as the body, and gives the `key` by which to search. It is not stored."""
    return {"key": site.keep_picture(await run_in_threadpool(_reduced, await request.body()))}


@router.get("/pictures/{key}", response_class=Response)
def picture(site: TheSite, key: str) -> Response:
    """One of the last few pictures that were sent."""
    return Response(site.picture(key), media_type="image/jpeg")


def _reduced(data: bytes) -> bytes:
    image = decode_picture(data)
    size = fit_area((image.shape[1], image.shape[0]), PICTURE_PIXELS)
    return encode_jpeg(resized(image, size), quality=95)
