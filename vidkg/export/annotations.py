"""Objects and events as W3C Web Annotations, and as WebVTT cues for players."""

from collections.abc import Sequence
from html import escape
from typing import BinaryIO

from vidkg.export.links import Links
from vidkg.export.output import encoded, write_array
from vidkg.export.things import Thing, Things
from vidkg.graph import iris
from vidkg.storage.files import fingerprint
from vidkg.storage.selection import Portion

CONTEXT = "http://www.w3.org/ns/anno.jsonld"
MEDIA_FRAGMENTS = "http://www.w3.org/TR/media-frags/"
SHORTEST_CUE_S = 1.0  # a crossing takes no time, and still has to be read


def write_annotations(
    things: Things, portions: Sequence[Portion], links: Links, output: BinaryIO
) -> None:
    """A collection with one page."""
    name = fingerprint([(each.video.id, each.from_s, each.until_s) for each in portions])
    iri = f"{iris.BASE}annotations/{name}"
    collection = {"@context": CONTEXT, "id": iri, "type": "AnnotationCollection"}
    page = {"id": f"{iri}/page", "type": "AnnotationPage", "startIndex": 0}
    output.write(encoded(collection | {"first": page}).removesuffix(b"}}") + b',"items":')
    annotations = (
        _annotation(things, thing, portion, links)
        for portion in portions
        for thing in things.within(portion, "Object", "Event")
    )
    output.write(b'},"total":%d}\n' % write_array(output, annotations))


def _annotation(things: Things, thing: Thing, portion: Portion, links: Links) -> object:
    source = {"id": links.source(portion.video.id), "type": "Video"}
    texts = [("describing", things.summary(thing)), *(("commenting", n) for n in thing.all("note"))]
    terms = [("identifying", thing.iri), *(("classifying", c) for c in things.classes_of(thing))]
    fragments = (
        links.link(link).partition("#")[2]
        for link in (thing.link, things.best_view(thing, portion))
        if link
    )
    selectors = (
        {"type": "FragmentSelector", "conformsTo": MEDIA_FRAGMENTS, "value": fragment}
        for fragment in fragments
    )
    return {
        "id": iris.within(portion.video.id, "annotation", fingerprint(thing.iri, thing.link)).value,
        "type": "Annotation",
        "motivation": "tagging",
        "body": [
            *(
                {"type": "TextualBody", "purpose": purpose, "value": text, "format": "text/plain"}
                for purpose, text in texts
            ),
            *({"type": "SpecificResource", "purpose": why, "source": iri} for why, iri in terms),
        ],
        "target": [
            {"type": "SpecificResource", "source": source, "selector": each} for each in selectors
        ],
    }


def write_webvtt(things: Things, portion: Portion, output: BinaryIO) -> None:
    """A cue's identifier is the IRI, with the time added since an object may come back."""
    output.write(b"WEBVTT\n")
    for thing in things.within(portion, "Object", "Event"):
        end_s = max(min(thing.end_s, portion.video.duration_s), thing.start_s + SHORTEST_CUE_S)
        text = " ".join(" - ".join([things.summary(thing), *thing.all("note")]).split())
        name = f"{thing.iri}#t={thing.start_s:.3f}"
        times = f"{_timestamp(thing.start_s)} --> {_timestamp(end_s)}"
        output.write(f"\n{name}\n{times}\n{escape(text, quote=False)}\n".encode())


def _timestamp(time_s: float) -> str:
    minutes, milliseconds = divmod(round(time_s * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
