"""Carrying a camera's lines, zones and calibration over to each of its views."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from vidkg.core.places import Calibration, Line, Zone
from vidkg.core.records import Background, Floats
from vidkg.events.thresholds import Thresholds
from vidkg.events.visibility import IN_SIGHT
from vidkg.indexing.footage import Footage
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.drawings import Drawing, drawings_of, pictures_of, thresholds_of
from vidkg.storage.entries import Camera
from vidkg.vision.registration import informative, register

Shape = Line | Zone | Calibration

PICTURES_TRIED = 6  # of a view's videos, since one may be dark


@dataclass(frozen=True)
class Setup:
    """All that a user has said about one camera."""

    drawings: list[Drawing]
    pictures: dict[str, bytes]
    thresholds: Thresholds

    @classmethod
    def of(cls, catalogue: Catalogue, camera: Camera) -> "Setup":
        known = Thresholds().by_name()
        values = {k: v for k, v in thresholds_of(catalogue, camera).items() if k in known}
        pictures = pictures_of(catalogue, camera)
        return cls(drawings_of(catalogue, camera), pictures, Thresholds().changed(values))


@dataclass(frozen=True)
class Layout:
    """The shapes that one view shows, in its own coordinates."""

    lines: tuple[Line, ...] = ()
    zones: tuple[Zone, ...] = ()
    calibration: Calibration | None = None

    def place(self, name: str) -> Line | Zone | None:
        places: tuple[Line | Zone, ...] = (*self.lines, *self.zones)
        return next((place for place in places if place.name == name), None)


def shape_of(drawing: Drawing) -> Shape:
    kinds: dict[str, type[Shape]] = {"line": Line, "zone": Zone, "calibration": Calibration}
    return kinds[drawing.kind](**{name: _frozen(value) for name, value in drawing.shape.items()})


def by_view(footage: Sequence[Footage]) -> dict[str, list[Footage]]:
    views = defaultdict(list)
    for each in footage:
        views[each.view].append(each)
    return dict(views)


def spread(view: Sequence[Footage]) -> list[Footage]:
    """A few of a view's videos. The choice seldom changes as the view grows."""
    return [
        view[index] for index in sorted({min(4**n, len(view)) - 1 for n in range(PICTURES_TRIED)})
    ]


def opening_background(footage: Footage) -> Background | None:
    """The one that decides the video's view."""
    return next(informative(footage.backgrounds()), None)


def showing(view: Sequence[Footage]) -> Footage:
    """The video that shows a view best. A dark or blurred picture compresses to little."""
    return max(spread(view), key=lambda each: len(b.jpeg) if (b := opening_background(each)) else 0)


def layout_of(view: Sequence[Footage], setup: Setup) -> Layout:
    """A shape drawn on another view is moved into this one, if the two can be registered."""
    own_videos = {each.video.id for each in view}
    shapes: list[Shape] = []
    for drawing in sorted(setup.drawings, key=lambda each: each.video_id not in own_videos):
        shape = shape_of(drawing)
        if drawing.video_id not in own_videos:
            homography = _into(view, drawing.picture_id, setup) if drawing.picture_id else None
            if homography is None:
                continue
            shape = shape.moved(homography)
        if isinstance(shape, Calibration) or shape.share_in_picture() >= IN_SIGHT:
            shapes.append(shape)
    return Layout(
        tuple(shape for shape in shapes if isinstance(shape, Line)),
        tuple(shape for shape in shapes if isinstance(shape, Zone)),
        next((shape for shape in shapes if isinstance(shape, Calibration)), None),
    )


def _into(view: Sequence[Footage], picture_id: str, setup: Setup) -> Floats | None:
    for footage in spread(view):
        find = partial(_registered, setup.pictures[picture_id], footage)
        if found := footage.remembered(f"place of {picture_id}", (), find):
            return np.array(found)
    return None


def _registered(picture: bytes, footage: Footage) -> object:
    background = opening_background(footage)
    homography = register(picture, background.jpeg) if background else None
    return None if homography is None else homography.tolist()


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
