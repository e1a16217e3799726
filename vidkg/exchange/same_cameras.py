"""Which of another library's cameras are this library's too. A name alone does not tell."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from vidkg.derivation.views import same_scene, scenes_of
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera, Video
from vidkg.storage.folder import LibraryFolder


def match_cameras(
    folder: LibraryFolder,
    catalogue: Catalogue,
    other: LibraryFolder,
    their_videos: Sequence[Video],
    their_uids: Iterable[Mapping[str, Any]],
) -> dict[int, Camera]:
    """Returns our cameras by the ids of theirs.

    Two are one if they have been before, or if they share a name and a video or a scene.
    """
    by_uid = {
        uid: camera for camera in catalogue.cameras() for uid in catalogue.camera_uids(camera)
    }
    same = {row["camera_id"]: by_uid[row["uid"]] for row in their_uids if row["uid"] in by_uid}
    by_camera = defaultdict(list)
    for video in their_videos:
        by_camera[video.camera].append(video)
    for theirs, videos in by_camera.items():
        if theirs.id not in same and (ours := catalogue.camera_once_named(theirs.name)):
            own = catalogue.videos(ours)
            shares_video = not {video.id for video in own}.isdisjoint(video.id for video in videos)
            if shares_video or same_scene(scenes_of(folder, own), scenes_of(other, videos)):
                same[theirs.id] = ours
    return same
