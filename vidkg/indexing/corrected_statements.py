"""The triples that say who corrected what, and when."""

from collections.abc import Iterable, Iterator

from pyoxigraph import Literal, NamedNode, Triple

from vidkg.graph import iris
from vidkg.graph.facts import Timeline, about, moment, text, types
from vidkg.graph.terms import VK
from vidkg.storage.corrections import Correction
from vidkg.storage.entries import Video


def iri_of(correction: Correction) -> NamedNode:
    return NamedNode(f"{iris.BASE}correction/{correction.id}")


def describe_corrections(video: Video, timeline: Timeline) -> Iterator[Triple]:
    """Those whose first anchor is in this video."""
    for correction in video.corrections:
        anchor = correction.anchors[0]
        if anchor.video_id == video.id:
            yield from about(
                iri_of(correction),
                *types("Correction"),
                (VK.action, Literal(correction.action)),
                (VK.author, Literal(correction.author)),
                (VK.madeAt, moment(correction.made_at)),
                (VK.video, timeline.video),
                (VK.link, timeline.link(anchor.start_s, anchor.end_s)),
            )
            if correction.target == "video":
                yield from corrected(timeline.video, [correction])


def corrected(subject: NamedNode, corrections: Iterable[Correction]) -> Iterator[Triple]:
    for correction in corrections:
        yield Triple(subject, VK.correction, iri_of(correction))
        if correction.action == "note":
            yield Triple(subject, VK.note, text(correction.details["text"]))
        elif correction.action == "confirm":
            yield Triple(subject, VK.confirmed, Literal(True))
