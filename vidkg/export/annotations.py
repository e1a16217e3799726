"""Objects and events as W3C Web Annotations, and as WebVTT cues for players."""

from collections.abc import Sequence
from html import escape
from typing import BinaryIO

from vidkg.export.links import Links
from vidkg.export.listing import Listing
from vidkg.export.output import encoded, write_array
from vidkg.facts import rows
from vidkg.facts.things import Thing
from vidkg.graph import iris
from vidkg.storage.files import fingerprint
from vidkg.storage.selection import Portion

CONTEXT = "http://www.w3.org/ns/anno.jsonld"
MEDIA_FRAGMENTS = "http://www.w3.org/TR/media-frags/"
SHORTEST_CUE_S = 1.0  # a crossing takes no time, and still has to be read


def write_annotations(
    listing: Listing, portions: Sequence[Portion], links: Links, output: BinaryIO
) -> None:
    """A collection with one page."""
    name = fingerprint([(each.video.id, *each.interval) for each in portions])
    iri = f"{iris.BASE}annotations/{name}"
    collection = {"@context": CONTEXT, "id": iri, "type": "AnnotationCollection"}
    page = {"id": f"{iri}/page", "type": "AnnotationPage", "startIndex": 0}
    output.write(encoded(collection | {"first": page}).removesuffix(b"}}") + b',"items":')
    entries = ((*entry, portion) for portion in portions for entry in listing.both(portion))
    annotations = (_annotation(listing, *entry, links) for entry in entries)
    output.write(b'},"total":%d}\n' % write_array(output, annotations))


def _annotation(
    listing: Listing, thing: Thing, seen: rows.Timed, portion: Portion, links: Links
) -> object:
    source = {"id": links.source(portion.video.id), "type": "Video"}
    texts = [
        ("describing", listing.summary(thing)),
        *(("commenting", n) for n in thing.all("note")),
    ]
    terms = [
        ("identifying", thing.iri),
        *(("classifying", iris.full(c)) for c in listing.things.classes(thing)),
    ]
    video = listing.things.video(portion.video.id) or thing.video
    region = listing.things.get(seen.region) if isinstance(seen, rows.Appearance) else None
    own = [link := video.link(seen.start_s, seen.end_s)]
    if region and isinstance(best := region.row, rows.Region):
        own.append(f"{video.link(best.start_s, best.end_s)}&xywh={best.pixels}")
    fragments = (links.link(each).partition("#")[2] for each in own)
    selectors = (
        {"type": "FragmentSelector", "conformsTo": MEDIA_FRAGMENTS, "value": fragment}
        for fragment in fragments
    )
    return {
        "id": iris.full(iris.within(video.id, "annotation", fingerprint(thing.iri, link))),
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


def write_webvtt(listing: Listing, portion: Portion, output: BinaryIO) -> None:
    """A cue's identifier is the IRI, with the time added since an object may come back."""
    output.write(b"WEBVTT\n")
    for thing, seen in listing.both(portion):
        end_s = max(min(seen.end_s, portion.video.duration_s), seen.start_s + SHORTEST_CUE_S)
        text = " ".join(" - ".join([listing.summary(thing), *thing.all("note")]).split())
        name = f"{thing.iri}#t={seen.start_s:.3f}"
        times = f"{_timestamp(seen.start_s)} --> {_timestamp(end_s)}"
        output.write(f"\n{name}\n{times}\n{escape(text, quote=False)}\n".encode())


def _timestamp(time_s: float) -> str:
    minutes, milliseconds = divmod(round(time_s * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
