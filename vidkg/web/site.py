"""What the routes share."""

import hashlib
from collections.abc import Callable
from threading import Condition, Lock
from typing import Annotated, ParamSpec, TypeVar, cast

from cachetools import LRUCache, cached
from fastapi import Depends, HTTPException, Request

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.library import Library
from vidkg.storage.entries import Video
from vidkg.web.answering import Limits
from vidkg.web.views.playback import Playback
from vidkg.web.workers import QueryWorkers

P = ParamSpec("P")
Value = TypeVar("Value")

PICTURES_KEPT = 8
ANSWERS_KEPT = 64


class Site:
    def __init__(self, library: Library, limits: Limits) -> None:
        self.library = library
        self.workers = QueryWorkers(library.folder.path, limits)
        self.playback = Playback()
        self._answers_of = cached(LRUCache(1), lock=Lock())(lambda _: _remembering())
        self._pictures: LRUCache[str, bytes] = LRUCache(PICTURES_KEPT)

    def version(self) -> str:
        """Changes whenever what the library shows does."""
        with self.library.index.facts() as facts:
            return f"{facts.state.revision}-{facts.state.epoch}"

    def complete_graph(self) -> None:
        with self.library.index.facts(with_graph=True):
            pass

    def remembered(self, call: Callable[P, Value], *args: P.args, **kwargs: P.kwargs) -> Value:
        """The call's result, which is kept until the library changes."""
        return cast(Value, self._answers_of(self.version())(call, *args, **kwargs))

    def videos(self) -> list[Video]:
        return self.remembered(self.library.videos)

    def video(self, video_id: str) -> Video:
        """By its id alone, so that a path in a request never reaches the disk."""
        with self.library.folder.reading() as catalogue:
            if found := catalogue.video_by_id(video_id):
                return found
        raise HTTPException(404, "the library has no such video; it may have been removed")

    def keep_picture(self, picture: bytes) -> str:
        """In memory only, so that a search by it can have a URL."""
        key = hashlib.sha256(picture).hexdigest()[:16]
        self._pictures[key] = picture
        return key

    def picture(self, key: str) -> bytes:
        if picture := self._pictures.get(key):
            return picture
        raise VidkgError("the server no longer holds that picture; drop it here again")


def _remembering() -> Callable[..., object]:
    once = cached(LRUCache(ANSWERS_KEPT), condition=Condition())
    return once(lambda call, *args, **kwargs: call(*args, **kwargs))


def graph_iri(text: str) -> str:
    """For arguments that Library would otherwise also take as the name of a file."""
    if not text.startswith(iris.BASE) or ".." in text.replace("\\", "/").split("/"):
        raise VidkgError(f"{text[:80]!r} is not an IRI of this library; copy one from a hit")
    return text


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]
