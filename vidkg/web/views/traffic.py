"""A camera's views: the background of each, and where everything went on it."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.places import Calibration, Line, Zone
from vidkg.core.records import Image
from vidkg.errors import VidkgError
from vidkg.facts.rows import GRID
from vidkg.facts.store import IN_GRAPH
from vidkg.graph.ontology import subclasses
from vidkg.indexing.views import layout_of, showing, views_of
from vidkg.library import Library
from vidkg.media import Size, fit_area
from vidkg.storage.entries import Video

Layer = Literal["paths", "heat"]
Concept = Literal[
    "Object",
    "Vehicle",
    "Car",
    "Van",
    "Pickup",
    "Truck",
    "Bus",
    "Motorcycle",
    "Bicycle",
    "Cyclist",
    "Person",
    "Animal",
]
Polyline = NDArray[np.uint16]  # (n, 2), in GRID steps

POINT = np.dtype("2u2")
PICTURE_PIXELS = 1280 * 720
HEAT_CELLS = 192 * 108
HEADINGS = 12
SMOOTH_UP_TO = 3000  # paths; more cover each other anyway
PATHS_AT_ONCE = 2000


@dataclass(frozen=True)
class View:
    name: str
    video_id: str  # of the video that shows it, and on which shapes are drawn
    videos: int
    duration_s: float
    width: int
    height: int
    is_fixed: bool  # False if the camera moves, and so has no background
    lines: tuple[Line, ...]
    zones: tuple[Zone, ...]
    calibration: Calibration | None


@dataclass(frozen=True, eq=False)
class Paths:
    size: Size  # in the picture's proportions
    with_class: list[tuple[str, bytes]]


def views(library: Library, camera: str) -> list[View]:
    """The one with the most footage comes first."""
    found = []
    for name, view in _views(library, camera).items():
        video, background = showing(library.folder, view)
        with library.index.facts() as facts:
            layout = layout_of(facts, video.camera, name)
        size = len(view), sum(each.duration_s for each in view), video.width, video.height
        found.append(View(name, video.id, *size, background is not None, **vars(layout)))
    return found


def background(library: Library, camera: str, view: str) -> bytes | None:
    _, shown = showing(library.folder, _chosen(library, camera, view))
    return shown.jpeg if shown else None


def paths(library: Library, camera: str, view: str) -> Paths:
    """Returns where everything went in a view."""
    videos, found = _chosen(library, camera, view), list[tuple[str, bytes]]()
    query = f"SELECT concept, path FROM appearances WHERE {IN_GRAPH} AND length(path)"
    with library.index.facts() as facts:
        for video in videos:
            found += facts.db.execute(query, [f"video/{video.id}"])
    return Paths((videos[0].width * GRID, videos[0].height * GRID), found)


def layer(paths: Paths, layer: Layer, concept: str) -> bytes:
    """A transparent PNG of all the paths of that class, coloured by heading or by number."""
    concepts = subclasses(concept)
    chosen = [np.frombuffer(path, POINT) for own, path in paths.with_class if own in concepts]
    draw, pixels = (_by_heading, PICTURE_PIXELS) if layer == "paths" else (_heat, HEAT_CELLS)
    return cv2.imencode(".png", draw(chosen, fit_area(paths.size, pixels)))[1].tobytes()


def _views(library: Library, camera: str) -> dict[str, list[Video]]:
    videos = library.videos(camera)
    with library.index.facts() as facts:
        return views_of(facts, videos[0].camera, videos) if videos else {}


def _chosen(library: Library, camera: str, view: str) -> list[Video]:
    if chosen := _views(library, camera).get(view):
        return chosen
    raise VidkgError(f"the camera has no view {view[:80]!r} now; open its page again")


def _by_heading(paths: list[Polyline], size: Size) -> Image:
    """The hue is the heading: red to the right, then clockwise round the colour wheel."""
    picture = np.zeros((size[1], size[0], 4), np.uint8)
    hues = np.array([[(180 * n // HEADINGS, 170, 255) for n in range(HEADINGS)]], np.uint8)
    colours = cv2.cvtColor(cv2.cvtColor(hues, cv2.COLOR_HSV2BGR), cv2.COLOR_BGR2BGRA)[0].tolist()
    is_few = len(paths) <= SMOOTH_UP_TO
    thickness, style = (2, cv2.LINE_AA) if is_few else (1, cv2.LINE_8)
    scale, shift = np.array(size) / GRID, 4
    for path in paths:
        right, down = (path[-1].astype(int) - path[0]) * scale
        heading = round(math.atan2(down, right) / math.tau * HEADINGS) % HEADINGS
        corners = (path * scale * 2**shift).astype(np.int32)
        cv2.polylines(picture, [corners], False, colours[heading], thickness, style, shift)
    return picture


def _heat(paths: list[Polyline], size: Size) -> Image:
    """How much path runs through each cell, so that a parked car does not outshine the traffic."""
    passes = np.zeros(size[0] * size[1])
    for first, stop in pairwise([*range(0, len(paths), PATHS_AT_ONCE), len(paths)]):
        scale = np.array(size, np.float32) / (GRID + 1)
        starts = np.concatenate([path[:-1] for path in paths[first:stop]]) * scale
        ends = np.concatenate([path[1:] for path in paths[first:stop]]) * scale
        steps = np.ceil(np.hypot(*(ends - starts).T)).astype(int).clip(1)
        along = np.arange(steps.sum()) - np.repeat(steps.cumsum() - steps, steps)
        strides = np.repeat((ends - starts) / steps[:, None], steps, 0)
        x, y = (np.repeat(starts, steps, 0) + strides * along[:, None]).astype(int).T
        passes += np.bincount(y * size[0] + x, minlength=len(passes))
    smooth = cv2.GaussianBlur(passes.reshape(size[::-1]), (0, 0), 2.0)
    level = (255 * np.sqrt(smooth / max(smooth.max(), 1e-9))).astype(np.uint8)
    colours = cv2.applyColorMap(level, cv2.COLORMAP_INFERNO)
    return np.dstack([colours, np.minimum(2 * level.astype(int), 220)]).astype(np.uint8)
