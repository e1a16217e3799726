"""Three made-up vehicles, with real video files of them."""

from dataclasses import replace

from tests.attributes.looks import BLUE, RED, WHITE, look, scene_look
from tests.builders import FPS, analysis, put_video, scene, tracklet
from vidkg.storage.files import file_sha256

MARKUP = '<img src=x onerror="window.injected=1">'
SIZE = (320, 180)
DURATION_S = 10


def cast():
    return [
        (tracklet(1, 5, (0.1, 0.3), (0.9, 0.3), look=0), look("red car", RED)),
        (tracklet(2, 6, (0.1, 0.55), (0.9, 0.55), look=1), look("blue car", BLUE)),
        (tracklet(5, 9, (0.9, 0.8), (0.1, 0.8), "Truck", look=2), look("white truck", WHITE)),
    ]


def pictures():
    """A pure green square is wherever the first car's box is."""
    car = cast()[0][0]
    boxes = dict(zip((car.times_s * FPS).round().tolist(), car.boxes_xyxy, strict=True))
    for frame in range(DURATION_S * FPS):
        picture = scene(0, SIZE) // 3
        if frame in boxes:
            left, top, right, bottom = (boxes[frame] * (*SIZE, *SIZE)).round().astype(int)
            picture[top:bottom, left:right] = 0, 255, 0
        yield picture


def add_footage(library, path, name, camera, start, **more):
    made = analysis(*(each for each, _ in cast()), duration_s=DURATION_S, **more)
    looks = {"k0": scene_look("street")} | {each.key: own for each, own in cast()}
    with library.index.editing() as catalogue:
        video = put_video(library, catalogue, made, name, camera, start, looks=looks)
        facts = {"path": path, "size_bytes": path.stat().st_size, "width": 320, "height": 180}
        catalogue.put_video(replace(video, sha256=file_sha256(path), **facts))
