"""Where links to footage lead outside the library: nowhere, unless the user gives a URL."""

import os
import re
from urllib.parse import quote, urlsplit

from pyoxigraph import NamedNode

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.storage.entries import Video
from vidkg.storage.files import file_url
from vidkg.storage.folder import LibraryFolder

_FIELD = re.compile(r"\{([^{}]*)\}")
_TIME = re.compile(r"\d+\.\d+")  # in a fragment, whose pixels are whole numbers
_LINK = re.compile(rf"(?<=> <){re.escape(iris.BASE)}video/\w+#[^>\"\s]*(?=> \.\n)".encode())


class Links:
    """`media_base` is a folder's URL, or a pattern with {name}, {camera}, {id} or {path}."""

    def __init__(self, media_base: str | None, folder: LibraryFolder) -> None:
        self._urls: dict[str, str] = {}
        self._paces: dict[str, float] = {}
        if not media_base:
            return
        pattern = media_base if _FIELD.search(media_base) else f"{media_base.rstrip('/')}/{{name}}"
        owners: dict[str, Video] = {}
        for video in folder.videos():
            url = self._urls[video.id] = _url(pattern, video)
            self._paces[video.id] = video.file_pace
            if owners.setdefault(url, video) is not video:
                raise VidkgError(
                    f"--media-base would give two videos named {video.name!r} the same URL; "
                    "end it with {camera}/{name}, {path} or {id}"
                )

    def source(self, video_id: str) -> str:
        return self._urls.get(video_id) or iris.video(video_id).value

    def link(self, link: str) -> str:
        """A player goes by the file's own timing, which `--fps` overrules only in the library."""
        if not self._urls:
            return link
        video_id, fragment = iris.video_id(link) or "", link.partition("#")[2]
        if (pace := self._paces.get(video_id, 1.0)) != 1:
            fragment = _TIME.sub(lambda found: f"{float(found[0]) * pace:.3f}", fragment)
        return f"{self.source(video_id)}#{fragment}"

    def rewrite(self, ntriples: bytes) -> bytes:
        if not self._urls:
            return ntriples
        return _LINK.sub(lambda found: self.link(found[0].decode()).encode(), ntriples)


def _url(pattern: str, video: Video) -> str:
    fields = {
        "name": quote(os.fsencode(video.path.name), safe=""),
        "camera": quote(video.camera.name, safe=""),
        "id": video.id,
        "path": file_url(video.path).removeprefix("file:///"),
    }
    try:
        url = _FIELD.sub(lambda found: fields[found[1]], pattern)
        url = NamedNode(url.replace(" ", "%20")).value
    except (KeyError, ValueError):
        raise VidkgError(
            "--media-base must be a URL such as https://example.org/footage/, in which "
            "{name}, {camera}, {id} and {path} may stand"
        ) from None
    if urlsplit(url).password or "#" in url:
        raise VidkgError("--media-base is written into every link; leave out the password or #")
    return url
