"""The stored tracks of the objects that an export lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from vidkg.core.records import Track
from vidkg.export.things import Things
from vidkg.indexing.footage import Footage, camera_footage
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Portion


@dataclass(frozen=True)
class Tracked:
    iri: str
    class_iri: str
    track: Track  # in one file


def tracks_by_video(
    folder: LibraryFolder, things: Things, portions: Sequence[Portion]
) -> Iterator[tuple[Portion, Footage, list[Tracked]]]:
    """One video at a time, with its objects in order of start."""
    for camera, own in groupby(portions, key=lambda portion: portion.video.camera):
        with folder.reading() as catalogue:
            videos = catalogue.videos(camera)
        with camera_footage(folder, videos) as recording:
            by_id = {footage.video.id: footage for footage in recording}
            for portion in own:
                if footage := by_id.get(portion.video.id):
                    yield portion, footage, _tracked(things, portion, footage)


def _tracked(things: Things, portion: Portion, footage: Footage) -> list[Tracked]:
    classes = {thing.iri: thing.one("class") for thing in things.within(portion, "Object")}
    objects = sorted(footage.objects(), key=lambda seen: (seen.track.start_s, seen.track.key))
    return [
        Tracked(seen.iri.value, classes[seen.iri.value], seen.track)
        for seen in objects
        if seen.iri.value in classes
    ]
