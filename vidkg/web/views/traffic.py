"""A camera's views: the background of each, and where everything went on it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.places import Calibration, Line, Zone
from vidkg.core.records import Image
from vidkg.errors import VidkgError
from vidkg.graph.ontology import subclasses
from vidkg.indexing.footage import Footage
from vidkg.indexing.layout import Setup, by_view, layout_of, opening_background, showing
from vidkg.library import Library
from vidkg.media import Size, fit_area
from vidkg.memo import Memo

Layer = Literal["paths", "heat"]
# Those that tracks have. Finer ones, such as a taxi, are known only to the graph.
Concept = Literal[
    "Object", "Vehicle", "Car", "Truck", "Bus", "Motorcycle", "Bicycle", "Person", "Animal"
]
Polyline = NDArray[np.int32]  # (n, 2), in GRID steps

GRID = 4096  # steps across the picture, both ways
TOLERANCE = 0.003  # of the picture; a path's corners are kept if they stand out further
PICTURE_PIXELS = 1280 * 720
HEAT_CELLS = 192 * 108
HEADINGS = 12
SMOOTH_UP_TO = 3000  # paths; more cover each other anyway
PATHS_AT_ONCE = 2000
VIEWS_KEPT = 4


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


class Traffic:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._paths = Memo(VIEWS_KEPT)

    def views(self, camera: str) -> list[View]:
        """The one with the most footage comes first."""
        with self._library.folder.reading() as catalogue:
            setup = Setup.of(catalogue, catalogue.camera(camera))
        with self._library.footage(camera) as footage:
            views = [_view(view, setup) for view in by_view(footage).values()]
        return sorted(views, key=lambda view: -view.duration_s)

    def background(self, camera: str, view: str) -> bytes | None:
        with self._library.footage(camera) as footage:
            background = opening_background(showing(_chosen(footage, view)))
        return background.jpeg if background else None

    def layer(self, camera: str, view: str, layer: Layer, concept: Concept) -> bytes:
        """A transparent PNG of all the paths of that class, coloured by heading or by number."""
        concepts = subclasses(concept)
        with self._library.footage(camera) as footage:
            chosen = _chosen(footage, view)
            by_concept = self._paths.get(
                tuple(each.inputs for each in chosen), partial(_paths_by_concept, chosen)
            )
            shown = showing(chosen).video
        paths = [path for name in by_concept if name in concepts for path in by_concept[name]]
        draw, pixels = (_by_heading, PICTURE_PIXELS) if layer == "paths" else (_heat, HEAT_CELLS)
        size = fit_area((shown.width * GRID, shown.height * GRID), pixels)
        return cv2.imencode(".png", draw(paths, size))[1].tobytes()


def _view(view: list[Footage], setup: Setup) -> View:
    shown, layout = showing(view), layout_of(view, setup)
    return View(
        name=shown.view,
        video_id=shown.video.id,
        videos=len(view),
        duration_s=sum(each.video.duration_s for each in view),
        width=shown.video.width,
        height=shown.video.height,
        is_fixed=opening_background(shown) is not None,
        lines=layout.lines,
        zones=layout.zones,
        calibration=layout.calibration,
    )


def _chosen(footage: list[Footage], view: str) -> list[Footage]:
    if chosen := by_view(footage).get(view):
        return chosen
    raise VidkgError(f"the camera has no view {view[:80]!r} now; open its page again")


def _paths_by_concept(view: list[Footage]) -> dict[str, list[Polyline]]:
    paths = defaultdict(list)
    for footage in view:
        inputs = footage.inputs, GRID, TOLERANCE
        for concept, corners in footage.remembered("paths", inputs, partial(_paths, footage)):
            paths[concept].append(np.array(corners, np.int32).reshape(-1, 2))
    return paths


def _paths(footage: Footage) -> list[tuple[str, list[int]]]:
    """Of the middle of each box's lower side, which is the point that lines and zones count."""
    moving = [shot for shot in footage.analysis().shots if shot.camera_moves]
    paths = []
    for seen in footage.objects():
        if not any(shot.start_s <= seen.track.start_s < shot.end_s for shot in moving):
            left, _, right, bottom = seen.track.boxes_xyxy.T
            feet = (np.stack([(left + right) / 2, bottom], -1).clip(0, 1) * GRID).astype(np.int32)
            corners = cv2.approxPolyDP(feet, TOLERANCE * GRID, closed=False)
            paths.append((seen.concept, corners.ravel().tolist()))
    return paths


def _by_heading(paths: list[Polyline], size: Size) -> Image:
    """The hue is the heading: red to the right, then clockwise round the colour wheel."""
    picture = np.zeros((size[1], size[0], 4), np.uint8)
    hues = np.array([[(180 * n // HEADINGS, 170, 255) for n in range(HEADINGS)]], np.uint8)
    colours = cv2.cvtColor(cv2.cvtColor(hues, cv2.COLOR_HSV2BGR), cv2.COLOR_BGR2BGRA)[0].tolist()
    is_few = len(paths) <= SMOOTH_UP_TO
    thickness, style = (2, cv2.LINE_AA) if is_few else (1, cv2.LINE_8)
    scale, shift = np.array(size) / GRID, 4
    for path in paths:
        right, down = (path[-1] - path[0]) * scale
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
