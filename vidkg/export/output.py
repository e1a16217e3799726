"""Where an export goes, and in which format."""

import json
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from vidkg.errors import VidkgError
from vidkg.storage.files import replacing
from vidkg.storage.folder import LibraryFolder

Destination = str | Path | BinaryIO

RDF_FORMATS = {  # name -> other names; the first is its extension
    "turtle": ("ttl",),
    "ntriples": ("nt", "n-triples"),
    "nquads": ("nq", "n-quads"),
    "trig": ("trig",),
    "jsonld": ("jsonld", "json-ld"),
    "rdfxml": ("rdf", "owl", "xml", "rdf/xml"),
}
FORMATS = RDF_FORMATS | {
    "csv": ("csv",),
    "parquet": ("parquet", "pq"),
    "vtt": ("vtt", "webvtt"),
    "annotations": ("annotations", "annotation", "anno", "oa", "web-annotation"),
    "coco": ("coco",),
    "mot": ("mot",),
}


def format_for(destination: Destination, format: str | None) -> str:
    """As given, else by the file's extension; a stream gets Turtle."""
    extension = Path(destination).suffix[1:] if isinstance(destination, str | Path) else "ttl"
    wanted = (format or extension).lower()
    for name, aliases in FORMATS.items():
        if wanted in (name, *aliases):
            return name
    problem = f"{format!r} is not a format" if format else f"{destination} does not name a format"
    known = ", ".join(aliases[0] for aliases in FORMATS.values())
    raise VidkgError(f"{problem}; give one of {known} as the extension or with --format")


def refuse_to_overwrite(folder: LibraryFolder, destination: Destination) -> None:
    """Footage and the library's own files are never an output."""
    if not isinstance(destination, str | Path):
        return
    path = Path(destination).expanduser().resolve()
    if path.is_file():
        with folder.reading() as catalogue:
            sources = [each.path for each in catalogue.videos()]
        stored = (folder.catalogue_file, folder.pushes_file, folder.layers_dir / path.name)
        kept = set(map(Path.resolve, (*stored, *sources)))
        if path in kept or path.parent in kept:  # a folder of stills is one video
            raise VidkgError(f"{destination} is footage or part of the library; write elsewhere")


@contextmanager
def writing_to(destination: Destination) -> Iterator[BinaryIO]:
    """A file appears whole or not at all, and an existing one survives a failed export."""
    if not isinstance(destination, str | Path):
        yield destination
        return
    path = Path(destination).expanduser()
    if path.is_dir():
        raise VidkgError(f"{path} is a folder; name a file in it")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path.resolve()) as temporary, temporary.open("wb") as file:
        yield file


@contextmanager
def writing_csv(destination: Destination) -> Iterator[BinaryIO]:
    """As `writing_to`. A file that is not plain ASCII gets the mark by which Excel knows UTF-8."""
    if not isinstance(destination, str | Path):
        yield destination
        return
    with writing_to(destination) as file, TemporaryFile() as text:
        yield text
        text.seek(0)
        is_plain = all(block.isascii() for block in iter(lambda: text.read(1 << 20), b""))
        file.write(b"" if is_plain else BOM_UTF8)
        text.seek(0)
        shutil.copyfileobj(text, file)


def encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def write_array(output: BinaryIO, items: Iterable[object]) -> int:
    """One item a line. Returns how many there were."""
    count = 0
    output.write(b"[")
    for count, item in enumerate(items, 1):
        output.write((b",\n" if count > 1 else b"\n") + encoded(item))
    output.write(b"\n]")
    return count
