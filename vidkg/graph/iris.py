"""The names of things in the graph. They come from content and names, never from paths."""

from urllib.parse import quote

from pyoxigraph import NamedNode

BASE = "https://w3id.org/vidkg/id/"


def video(video_id: str) -> NamedNode:
    """Also names the graph that holds the video's triples."""
    return NamedNode(f"{BASE}video/{video_id}")


def within(video_id: str, kind: str, key: str) -> NamedNode:
    """Something that belongs to one video, such as an "object" or a "shot"."""
    return NamedNode(f"{BASE}video/{video_id}/{kind}/{key}")


def at(video_id: str, kind: str, time_s: float) -> NamedNode:
    """Something that is named by when it begins: a "shot", a "gap" or a "keyframe"."""
    return within(video_id, kind, str(round(time_s * 1000)))


def camera(name: str) -> NamedNode:
    """Also names the graph that holds the camera's triples."""
    return NamedNode(f"{BASE}camera/{quote(name, safe='')}")


def view(camera_name: str, name: str) -> NamedNode:
    return NamedNode(f"{camera(camera_name).value}/view/{name}")


def place(camera_name: str, name: str) -> NamedNode:
    """A line or a zone."""
    return NamedNode(f"{camera(camera_name).value}/place/{quote(name, safe='')}")


def video_id(iri: str) -> str | None:
    """Of the video that the IRI names or belongs to."""
    kind, _, rest = iri.removeprefix(BASE).partition("/")
    return rest.partition("/")[0].partition("#")[0] if kind == "video" else None
