"""`vidkg export`: checks the request and picks the writer."""

from pathlib import Path

from vidkg.derivation.live import LiveGraph
from vidkg.errors import VidkgError
from vidkg.exchange.output import Destination, writing_to
from vidkg.exchange.rdf import write_rdf
from vidkg.storage.entries import Video
from vidkg.storage.folder import LibraryFolder


def export(
    folder: LibraryFolder,
    destination: Destination,
    format: str,
    video: Video | None,
    classes: list[str],
) -> None:
    refuse_to_overwrite(folder, destination)
    if format == "mot":
        _export_mot(folder, destination, video, classes)
    elif classes:
        raise VidkgError("--class narrows --format mot only; narrow RDF with a CONSTRUCT query")
    else:
        with LiveGraph(folder).reading() as store, writing_to(destination) as output:
            write_rdf(store, output, format, video.id if video else None)


def refuse_to_overwrite(folder: LibraryFolder, destination: Destination) -> None:
    """Footage and the library's own files are never an output."""
    if not isinstance(destination, str | Path):
        return
    path = Path(destination).expanduser().resolve()
    if path.is_file():
        with folder.reading() as catalogue:
            sources = [each.path for each in catalogue.videos()]
        own = path == folder.catalogue_file.resolve() or path.parent == folder.layers_dir.resolve()
        if own or path in map(Path.resolve, sources):
            raise VidkgError(f"{destination} is footage or part of the library; write elsewhere")


def _export_mot(
    folder: LibraryFolder, destination: Destination, video: Video | None, classes: list[str]
) -> None:
    from vidkg.derivation.footage import camera_footage  # numpy, which RDF does without
    from vidkg.exchange.mot import concepts_under, write_mot

    concepts = concepts_under(classes)
    with folder.reading() as catalogue:
        videos = catalogue.videos(video.camera if video else None)
    if video is None and len(videos) != 1:
        raise VidkgError(f"MOT rows are of one video, of {len(videos)} here; name it with --video")
    wanted = (video or videos[0]).id
    with camera_footage(folder, videos) as footage, writing_to(destination) as output:
        write_mot(next(each for each in footage if each.video.id == wanted), output, concepts)
