"""Finding the stretch of video that an IRI stands for."""

from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode, Store

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.terms import VK


@dataclass(frozen=True)
class Moment:
    """Something timed, as the graph has it."""

    iri: str
    video_id: str
    start_s: float
    end_s: float
    objects: frozenset[str]


def find_moment(store: Store, text: str) -> Moment:
    iri, _, fragment = text.strip().strip("<>").partition("#t=")
    video_id = iris.video_id(iri)
    try:
        facts = [
            (quad.predicate, quad.object)
            for quad in store.quads_for_pattern(NamedNode(iri), None, None)
        ]
        keyframes = [value for name, value in facts if name == VK.keyframe]
        for keyframe in keyframes:
            assert isinstance(keyframe, NamedNode)
            facts += [
                (q.predicate, q.object) for q in store.quads_for_pattern(keyframe, VK.time, None)
            ]
        marks_s = [float(mark) for mark in fragment.partition("&")[0].split(",") if fragment]
    except ValueError:
        facts = []
    if not facts or not video_id:
        raise VidkgError(
            f"{text[:120]!r} is no object or event here; copy an IRI from `vidkg query`"
        )

    def numbers(*names: NamedNode) -> list[float]:
        return [float(v.value) for name, v in facts if name in names and isinstance(v, Literal)]

    times_s = marks_s or numbers(VK.start, VK.end, VK.time) or [0.0, *numbers(VK.duration)]
    roles = VK.participant, VK.depicts
    objects = {v.value for name, v in facts if name in roles and isinstance(v, NamedNode)}
    return Moment(iri, video_id, min(times_s), max(times_s), frozenset({iri, *objects}))
