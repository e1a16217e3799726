"""The names of things in the graph. They come from content and names, never from paths."""

from urllib.parse import quote

from pyoxigraph import NamedNode

from vidkg.graph.terms import PREFIXES

BASE = "https://w3id.org/vidkg/id/"
_VK = PREFIXES["vk"]


def short(iri: str) -> str:
    """As the facts name it: "Car" for vk:Car, and "video/..." for what lies under BASE."""
    name = iri.removeprefix(BASE).removeprefix(_VK)
    return name if full(name) == iri else iri


def full(name: str) -> str:
    return name if ":" in name else BASE + name if "/" in name else _VK + name


def video(video_id: str) -> NamedNode:
    """Also names the graph that holds the video's triples."""
    return NamedNode(f"{BASE}video/{video_id}")


def within(video_id: str, kind: str, key: str) -> str:
    """The short name of something that belongs to one video, such as an "object"."""
    return f"video/{video_id}/{kind}/{key}"


def at(video_id: str, kind: str, time_s: float) -> str:
    """That of something that is named by when it begins: a "shot", a "gap" or a "keyframe"."""
    return within(video_id, kind, str(round(time_s * 1000)))


def camera(name: str) -> NamedNode:
    """Also names the graph that holds the camera's triples."""
    return NamedNode(BASE + of_camera(name))


def of_camera(name: str) -> str:
    return f"camera/{quote(name, safe='')}"


def place(camera_name: str, name: str) -> str:
    """The short name of a line or a zone."""
    return f"{of_camera(camera_name)}/place/{quote(name, safe='')}"


def video_id(iri: str) -> str | None:
    """Of the video that the IRI names or belongs to."""
    kind, _, rest = iri.removeprefix(BASE).partition("/")
    return rest.partition("/")[0].partition("#")[0] if kind == "video" else None
