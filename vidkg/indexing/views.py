"""A camera's views: which videos show each, and where the camera's shapes lie in it."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from vidkg.core.places import Calibration, Layout, Shape, shape_of
from vidkg.core.records import Background
from vidkg.events.event import Thresholds
from vidkg.events.registry import DEFAULT_THRESHOLDS
from vidkg.events.visibility import IN_SIGHT
from vidkg.facts.store import Facts
from vidkg.indexing.stored import Stored
from vidkg.storage.analysis import read_backgrounds
from vidkg.storage.archive import DamagedLayer
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.drawings import Drawing, drawings_of, pictures_of, thresholds_of
from vidkg.storage.entries import ANALYSIS, Camera, Video
from vidkg.storage.folder import LibraryFolder
from vidkg.vision.registration import Signature, informative, register, same_view, signature_of

Item = TypeVar("Item")

MAIN_VIEW = "main"
RECENT_VIEWS = 32  # a video is compared with no more, so a folder of unrelated films stays cheap
SCENES_COMPARED = 6
SPREAD = (1, 4, 16, 64, 256, 1024)  # which of a view's videos stand for it, since one may be dark


@dataclass(frozen=True)
class Setup:
    """All that a user has said about one camera."""

    drawings: list[Drawing]
    pictures: dict[str, bytes]
    thresholds: Thresholds

    @classmethod
    def of(cls, catalogue: Catalogue, camera: Camera) -> "Setup":
        known = DEFAULT_THRESHOLDS.by_name()
        values = {k: v for k, v in thresholds_of(catalogue, camera).items() if k in known}
        pictures = pictures_of(catalogue, camera)
        return cls(drawings_of(catalogue, camera), pictures, DEFAULT_THRESHOLDS.changed(values))


def assign_views(
    videos: Sequence[Video], recent: Mapping[str, str], stored: Stored
) -> dict[str, tuple[str, Mapping[str, str]]]:
    """Returns the view of each of a camera's videos, and `recent` as it is after that one.

    A video joins the view whose latest video shows the same background, so a view follows slow
    changes of light and season. The first view is "main"; others take their first video's id.

    Args:
        videos: In order of recording.
        recent: The views before them, each by the id of its latest video; newest first.
        stored: All those videos.
    """
    signatures = lru_cache(2 * RECENT_VIEWS)(partial(_signatures, stored))
    views = {}
    for video in videos:
        inputs = [stored.stamp(each) for each in (video.id, *recent)]
        find = partial(_matching, signatures, video.id, list(recent))
        has_background, match = stored.cache.value(video.id, "view", inputs, find)
        view = recent.get(match, MAIN_VIEW if has_background and not recent else video.id)
        if has_background:
            others = [each for each in recent.items() if each[0] != match]
            recent = dict([(video.id, view), *others][:RECENT_VIEWS])
        views[video.id] = view, recent
    return views


def same_scene(mine: Sequence[bytes], theirs: Sequence[bytes]) -> bool | None:
    """Whether two sets of backgrounds show one scene, even if the camera was knocked between them.

    None if either is empty.
    """
    if not mine or not theirs:
        return None
    return any(register(one, other) is not None for one in mine for other in theirs)


def scenes_of(folder: LibraryFolder, videos: Sequence[Video]) -> list[bytes]:
    """The backgrounds of videos spread over the whole period, so that some are in daylight."""
    layers = [video.layers[ANALYSIS] for video in videos if ANALYSIS in video.layers]
    spread = layers[:: -1 - len(layers) // SCENES_COMPARED]
    found = []
    for layer in spread:
        with suppress(DamagedLayer):
            found += [*islice(informative(read_backgrounds(folder.layer_file(layer))), 1)]
    return [each.jpeg for each in found]


def _matching(
    signatures: Callable[[str], list[Signature]], video_id: str, candidates: list[str]
) -> tuple[bool, str | None]:
    own = signatures(video_id)
    shown = ((other, theirs) for other in candidates if own for theirs in signatures(other))
    matches = (other for other, theirs in shown if any(same_view(mine, theirs) for mine in own))
    return bool(own), next(matches, None)


def _signatures(stored: Stored, video_id: str) -> list[Signature]:
    """The first, middle and last signature of the view in which the video opens."""
    signatures: list[Signature] = []
    for background in stored.backgrounds(video_id):
        signature = signature_of(background.jpeg)
        if signature.informative and (not signatures or same_view(signatures[-1], signature)):
            signatures.append(signature)
    chosen = sorted({0, len(signatures) // 2, len(signatures) - 1})
    return [signatures[at] for at in chosen if signatures]


def views_of(facts: Facts, camera: Camera, videos: Sequence[Video]) -> dict[str, list[Video]]:
    """Groups a camera's videos by view. The one with the most footage comes first."""
    names = dict(facts.db.execute("SELECT id, view FROM videos WHERE camera_id = ?", [camera.id]))
    views = defaultdict(list)
    for video in (video for video in videos if video.id in names):
        views[names[video.id]].append(video)
    return dict(sorted(views.items(), key=lambda view: -sum(v.duration_s for v in view[1])))


def spread(view: Sequence[Item]) -> list[Item]:
    """A few of a view's videos. The choice seldom changes as the view grows."""
    return [view[index] for index in sorted({min(number, len(view)) - 1 for number in SPREAD})]


def opening_background(folder: LibraryFolder, video: Video) -> Background | None:
    """The one that decides the video's view."""
    layer = video.layers.get(ANALYSIS)
    return next(informative(read_backgrounds(folder.layer_file(layer))), None) if layer else None


def showing(folder: LibraryFolder, view: Sequence[Video]) -> tuple[Video, Background | None]:
    """The video that shows a view best. A dark or blurred picture compresses to little."""
    shown = ((video, opening_background(folder, video)) for video in spread(view))
    return max(shown, key=lambda each: len(each[1].jpeg) if each[1] else 0)


def layout_of(facts: Facts, camera: Camera, view: str) -> Layout:
    query = "SELECT layout FROM views WHERE camera_id = ? AND name = ?"
    shapes = (shape for text in facts.column(query, camera.id, view) for shape in json.loads(text))
    return Layout.of([shape_of(*shape) for shape in shapes])


def find_shapes(
    folder: LibraryFolder, setup: Setup, own: Collection[str], samples: Sequence[Video]
) -> list[tuple[str, Shape]]:
    """Returns the shapes that a view shows, each with its kind.

    Args:
        folder: The library.
        setup: The camera's.
        own: The ids of those of the view's videos that were drawn on.
        samples: Videos of the view, to which a shape from another view is registered.
    """
    shapes = []
    for drawing in sorted(setup.drawings, key=lambda each: each.video_id not in own):
        shape = shape_of(drawing.kind, drawing.shape)
        if drawing.video_id not in own:
            found = (_registered(folder, setup, drawing, video) for video in samples)
            if (homography := next(filter(None, found), None)) is None:
                continue
            shape = shape.moved(np.array(homography))
        if isinstance(shape, Calibration) or shape.share_in_picture() >= IN_SIGHT:
            shapes.append((str(drawing.kind), shape))
    return shapes


def _registered(folder: LibraryFolder, setup: Setup, drawing: Drawing, video: Video) -> Any:
    def find() -> object:
        picture = setup.pictures.get(drawing.picture_id or "")
        background = opening_background(folder, video)
        homography = register(picture, background.jpeg) if picture and background else None
        return None if homography is None else homography.tolist()

    with closing(Stored(folder, [video])) as stored:
        kind = f"place of {drawing.picture_id}"
        return stored.cache.value(video.id, kind, stored.stamp(video.id), find)
