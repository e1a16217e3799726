"""Splitting a camera's videos into views. It depends on the videos alone, not on ingest order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING

from vidkg.indexing.stored import Stored
from vidkg.storage.analysis import read_backgrounds
from vidkg.storage.archive import DamagedLayer
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

if TYPE_CHECKING:
    from vidkg.vision.views import Signature

MAIN_VIEW = "main"
RECENT_VIEWS = 32  # a video is compared with no more, so a folder of unrelated films stays cheap
SCENES_COMPARED = 6


def assign_views(videos: Sequence[Video], stored: Stored) -> dict[str, str]:
    """The view of each of a camera's videos, which come in order of recording.

    A video joins the view whose latest video shows the same background, so a view follows slow
    changes of light and season. The first view is "main"; others take their first video's id.
    """
    signatures = lru_cache(2 * RECENT_VIEWS)(partial(_signatures, stored))
    views: dict[str, str] = {}
    latest: list[str] = []  # the latest video of each view, newest first
    for video in videos:
        inputs = [stored.stamp(each) for each in (video.id, *latest)]
        find = partial(_matching, signatures, video.id, latest)
        has_background, match = stored.cache.value(video.id, "view", inputs, find)
        if match:
            views[video.id] = views[match]
        else:
            views[video.id] = MAIN_VIEW if has_background and not latest else video.id
        if has_background:
            latest = [video.id, *(each for each in latest if each != match)][:RECENT_VIEWS]
    return views


def same_scene(mine: Sequence[bytes], theirs: Sequence[bytes]) -> bool | None:
    """Whether two sets of backgrounds show one scene, even if the camera was knocked between them.

    None if either is empty.
    """
    from vidkg.vision.registration import register

    if not mine or not theirs:
        return None
    return any(register(one, other) is not None for one in mine for other in theirs)


def scenes_of(folder: LibraryFolder, videos: Sequence[Video]) -> list[bytes]:
    """The backgrounds of videos spread over the whole period, so that some are in daylight."""
    from vidkg.vision.registration import informative

    layers = [video.layers[ANALYSIS] for video in videos if ANALYSIS in video.layers]
    spread = layers[:: -1 - len(layers) // SCENES_COMPARED]
    found = []
    for layer in spread:
        with suppress(DamagedLayer):
            found += [*islice(informative(read_backgrounds(folder.layer_file(layer))), 1)]
    return [each.jpeg for each in found]


def _matching(
    signatures: Callable[[str], list["Signature"]], video_id: str, candidates: list[str]
) -> tuple[bool, str | None]:
    from vidkg.vision.views import same_view

    own = signatures(video_id)
    matches = (
        other
        for other in candidates
        if any(same_view(mine, theirs) for mine in own for theirs in signatures(other))
    )
    return bool(own), next(matches, None)


def _signatures(stored: Stored, video_id: str) -> list["Signature"]:
    """The first, middle and last look of the view in which the video opens."""
    from vidkg.vision.views import same_view, signature_of

    looks: list[Signature] = []
    for background in stored.backgrounds(video_id):
        look = signature_of(background.jpeg)
        if look.informative and (not looks or same_view(looks[-1], look)):
            looks.append(look)
    return [looks[at] for at in sorted({0, len(looks) // 2, len(looks) - 1})] if looks else []
