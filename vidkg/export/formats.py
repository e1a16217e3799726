"""`vidkg export`: checks the request and picks the writer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from vidkg.errors import VidkgError
from vidkg.export.annotations import write_annotations, write_webvtt
from vidkg.export.links import Links
from vidkg.export.listing import Listing
from vidkg.export.output import (
    RDF_FORMATS,
    Destination,
    refuse_to_overwrite,
    writing_csv,
    writing_to,
)
from vidkg.export.rdf import reading_contents, write_rdf
from vidkg.graph import iris
from vidkg.graph.terms import VK
from vidkg.indexing.index import Index
from vidkg.reasoning.documents import documents_of
from vidkg.reasoning.glossary import Glossary
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Portion, Selection

_TABLES = {"object": "objects", "event": "events", "trajector": "trajectories"}


@dataclass(frozen=True)
class ExportRequest:
    format: str
    selection: Selection
    classes: Sequence[str] = ()
    table: str | None = None
    media_base: str | None = None
    images: Path | None = None


def export(index: Index, destination: Destination, request: ExportRequest) -> None:
    _check(request)
    refuse_to_overwrite(folder := index.folder, destination)
    with folder.reading() as catalogue:
        portions = request.selection.portions(catalogue)
    links = Links(request.media_base, folder)
    if request.format in ("mot", "vtt") and len(portions) != 1:
        raise VidkgError(
            f"{request.format} is of one video, of {len(portions)} here; name it with --video"
        )
    if request.format in RDF_FORMATS:
        with reading_contents(index) as contents, writing_to(destination) as output:
            chosen = None if request.selection.is_everything else portions
            write_rdf(contents, output, request.format, links, chosen)
        return
    table = _table(request, destination)
    classes = _classes(folder, request, table) if request.classes else []
    writing = writing_csv if request.format == "csv" else writing_to
    with index.things() as things, writing(destination) as output:
        _write_things(Listing(things, classes), portions, links, request, table, output)


def _check(request: ExportRequest) -> None:
    if request.classes and request.format in RDF_FORMATS:
        raise VidkgError("--class does not narrow RDF; do that with a CONSTRUCT query")
    if request.table and request.format not in ("csv", "parquet"):
        raise VidkgError("--table is for CSV and Parquet only; leave it out")
    if request.images and request.format != "coco":
        raise VidkgError("--images is for --format coco only; leave it out")


def _table(request: ExportRequest, destination: Destination) -> str:
    """As given, else as the file's name says: gate-events.csv holds events."""
    stem = Path(destination).stem if isinstance(destination, str | Path) else ""
    for root, table in _TABLES.items():
        if root in (request.table or stem).lower():
            return table
    if request.table:
        raise VidkgError(f"{request.table!r} is not a table; use {', '.join(_TABLES.values())}")
    return "objects"


def _classes(folder: LibraryFolder, request: ExportRequest, table: str) -> list[str]:
    with folder.reading() as catalogue:
        glossary = Glossary.uncounted(documents_of(catalogue.ontologies()))

    def iri_of(word: str) -> str:
        if request.format in ("vtt", "annotations"):  # these hold both kinds
            with suppress(VidkgError):
                return glossary.subclass(VK.Event, word).value
        is_table = request.format in ("csv", "parquet")
        parent = VK.Event if is_table and table == "events" else VK.Object
        return glossary.subclass(parent, word).value

    return [iris.short(iri_of(word)) for word in request.classes]


def _write_things(
    listing: Listing,
    portions: list[Portion],
    links: Links,
    request: ExportRequest,
    table: str,
    output: BinaryIO,
) -> None:
    """The writers that need numpy or Arrow are imported late, since RDF does without them."""
    if request.format == "annotations":
        write_annotations(listing, portions, links, output)
    elif request.format == "vtt":
        write_webvtt(listing, portions[0], output)
    elif request.format == "coco":
        from vidkg.export.coco import write_coco

        write_coco(listing, portions, links, request.images, output)
    elif request.format == "mot":
        from vidkg.export.mot import write_mot

        write_mot(listing, portions[0], output)
    else:
        from vidkg.export.tables import write_table

        write_table(listing, portions, links, table, request.format, output)
