"""Each object's best view, with its mask, as a COCO data set."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import cv2
import numpy as np

from vidkg.core.records import Flags, Floats, Track
from vidkg.errors import VidkgError
from vidkg.export.links import Links
from vidkg.export.listing import Listing
from vidkg.export.output import encoded, write_array, writing_to
from vidkg.facts.things import Thing
from vidkg.graph import iris, ontology
from vidkg.ingest.sources import open_source
from vidkg.media import encode_jpeg, frames_between
from vidkg.storage.analysis import read_mask
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Portion
from vidkg.vision.masks import Mask

SLACK_S = 0.002  # a best view's time is a frame's, up to rounding
JPEG_QUALITY = 95


def write_coco(
    listing: Listing,
    portions: Sequence[Portion],
    links: Links,
    images_dir: Path | None,
    output: BinaryIO,
) -> None:
    """With `images_dir`, the frames are saved there under the names that the file gives."""
    with TemporaryFile() as annotations:  # they are found together with the images, and come after
        writer = _Writer(listing.things.folder, links, images_dir, annotations)
        images = (image for each in portions for image in writer.images(each, listing.tracks(each)))
        output.write(b'{"info":{"description":"Model-labelled by vidkg"},"licenses":[],"images":')
        write_array(output, images)
        output.write(b',"annotations":[')
        annotations.seek(0)
        shutil.copyfileobj(annotations, output)
    output.write(b'\n],"categories":')
    categories = writer.categories.items()
    named = ({"id": key, "name": name, "iri": iris.full(name)} for name, key in categories)
    write_array(output, named)
    output.write(b"}\n")


class _Writer:
    def __init__(
        self, folder: LibraryFolder, links: Links, images_dir: Path | None, annotations: BinaryIO
    ) -> None:
        # Numbered from the ontology, so that two exports agree.
        names = sorted(ontology.subclasses("Object"))
        self.categories = {name: key for key, name in enumerate(names, 1)}
        self._folder, self._links, self._images_dir = folder, links, images_dir
        self._annotations = annotations
        self._image_ids, self._annotation_ids = count(1), count(1)

    def images(self, portion: Portion, objects: list[tuple[Thing, Track]]) -> Iterator[object]:
        """Writes each image's annotations as it gives the image."""
        video, best_views = portion.video, defaultdict(set)
        for index, (_, track) in enumerate(objects):
            best_views[track.best.best_time_s].add(index)
        starts_s, ends_s = np.reshape([(t.start_s, t.end_s) for _, t in objects], (-1, 2)).T
        for time_s in sorted(filter(portion.interval.holds, best_views)):
            image_id, name = next(self._image_ids), f"{video.id}/{round(time_s * 1000)}.jpg"
            for index in np.flatnonzero((starts_s <= time_s) & (time_s <= ends_s)).tolist():
                is_best = index in best_views[time_s]
                self._annotate(image_id, video, *objects[index], time_s, is_best)
            if self._images_dir:
                _save_frame(video, time_s, self._images_dir / name)
            yield {
                "id": image_id,
                "file_name": name,
                "width": video.width,
                "height": video.height,
                "video": video.name,
                "time_s": round(time_s, 3),
                "link": self._links.link(f"{iris.video(video.id).value}#t={time_s:.3f}"),
            }

    def _annotate(
        self,
        image_id: int,
        video: Video,
        thing: Thing,
        track: Track,
        time_s: float,
        is_best_view: bool,
    ) -> None:
        """The library has no mask for the others in the picture, so their outline is their box."""
        size = video.width, video.height
        box = track.boxes_at(np.array([time_s]))[0].clip(0, 1) * np.tile(size, 2)
        layer_file = self._folder.layer_file(video.layers[ANALYSIS])
        stored = read_mask(layer_file, track.best.key) if is_best_view else None
        outlines = _outlines(Mask.decode(stored).drawn(size)) if stored else []
        polygons = outlines or [box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2).round(2)]
        key = next(self._annotation_ids)
        annotation = {
            "id": key,
            "image_id": image_id,
            "category_id": self.categories.setdefault(thing.row.concept, len(self.categories) + 1),
            "bbox": np.r_[box[:2], box[2:] - box[:2]].round(2).tolist(),
            "area": round(sum(cv2.contourArea(each.astype("f")) for each in polygons), 2),
            "iscrowd": 0,  # trainers drop a crowd, and would learn its objects as background
            "segmentation": [each.ravel().tolist() for each in polygons],
            "has_mask": bool(outlines),
            "score": thing.one("confidence"),
            "iri": thing.iri,
        }
        self._annotations.write((b",\n" if key > 1 else b"\n") + encoded(annotation))


def _outlines(pixels: Flags) -> list[Floats]:
    """Polygons along the outer edges of the pixels. COCO's cannot have holes."""
    corners = cv2.dilate(np.pad(pixels, (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [each.reshape(-1, 2).astype(float) for each in contours]


def _save_frame(video: Video, time_s: float, path: Path) -> None:
    info = open_source(video)
    frame = next(frames_between(info, time_s - SLACK_S, time_s + 1), None)
    if frame is None:
        raise VidkgError(f"{video.path} has no frame at {time_s:.3f} s any more; ingest it again")
    with writing_to(path) as file:
        file.write(encode_jpeg(frame.bgr(exact=True), JPEG_QUALITY))
