"""Made-up analyses and libraries, for tests that need no decoding and no model."""

import hashlib
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np

from vidkg.core.records import (
    DOUBTFUL_BELOW,
    Analysis,
    Background,
    SceneKeyframe,
    Shot,
    Signals,
    SpanResult,
    Tracklet,
)
from vidkg.graph.ontology import load_vocabulary
from vidkg.media import VideoWriter, encode_jpeg
from vidkg.models import ModelChoice
from vidkg.storage.analysis import write_span
from vidkg.storage.entries import ANALYSIS, Camera, Layer, Video
from vidkg.storage.files import file_sha256
from vidkg.tracking.assembly import assemble
from vidkg.tracking.scoring import scored

FPS = 10


def scene(seed=0, size=(320, 180)):
    """A picture with edges everywhere. Each seed is another view."""
    blocks = np.random.default_rng(seed).integers(30, 225, (18, 32, 3), dtype=np.uint8)
    smooth = cv2.resize(blocks, size, interpolation=cv2.INTER_CUBIC)
    return smooth // 64 * 64 + 20


def tracklet(
    start_s, end_s, start_xy=(0.2, 0.5), end_xy=None, concept="Car", size=0.1, look=0, **more
):
    """Its centre moves evenly between the points. Those of one `look` have the same colours.

    With a doubtful `confidence`, its detections are as weak as gives its track that confidence.
    """
    times_s = np.arange(round(start_s * FPS), round(end_s * FPS) + 1) / FPS
    centres = np.linspace(start_xy, end_xy or start_xy, len(times_s))
    fields = {
        "key": f"t{round(start_s * 1000)}-{round(start_xy[0] * 1000)}-{round(start_xy[1] * 1000)}",
        "times_s": times_s,
        "boxes_xyxy": np.hstack([centres - size / 2, centres + size / 2]).astype(np.float32),
        "detected": np.arange(len(times_s)) % 5 == 0,
        "votes": {concept: float(len(times_s[::5]))},
        "confidence": 0.99,
        "appearance": np.eye(16, dtype=np.float32)[look],
        "best_time_s": float(times_s[len(times_s) // 2]),
        "best_quality": 1.0,
    }
    made = Tracklet(**fields | more)
    if made.confidence >= DOUBTFUL_BELOW:
        return made

    def surplus(score):
        [track] = scored([assemble([replace(made, confidence=score)])], load_vocabulary())
        return track.confidence - made.confidence

    scores = np.linspace(0.02, 0.99, 25)
    return replace(made, confidence=float(min(scores, key=lambda score: abs(surplus(score)))))


def analysis(*tracklets, duration_s=10.0, view=0, **more):
    """One shot of a fixed camera that looks at `scene(view)`; with no view, a moving camera."""
    seconds = np.arange(np.ceil(duration_s))
    level = np.ones(len(seconds))
    backgrounds = () if view is None else (Background(0, duration_s, encode_jpeg(scene(view))),)
    fields = {
        "frame_times_s": np.arange(round(duration_s * FPS)) / FPS,
        "shots": (Shot(0.0, duration_s, camera_moves=view is None, opening="start"),),
        "gaps": (),
        "tracklets": tracklets,
        "keyframes": (SceneKeyframe(0.0, "shot"),),
        "backgrounds": backgrounds,
        "still_blobs": (),
        "signals": Signals(
            times_s=seconds,
            brightness=0.5 * level,
            contrast=0.2 * level,
            sharpness=0.05 * level,
            change=0.1 * level,
            activity=0.02 * level,
            shift_xy=np.zeros((len(seconds), 2)),
        ),
    }
    return Analysis(**fields | more)


def add_video(
    library, analysis, name="a.mp4", camera="gate", start=None, timezone="UTC", source="name"
):
    """Enters an analysis as if it had been ingested. `name` stands in for the file's content."""
    library.folder.create()
    with library.index.editing() as catalogue:
        return put_video(library, catalogue, analysis, name, camera, start, timezone, source)


def put_video(
    library,
    catalogue,
    analysis,
    name,
    camera="gate",
    start=None,
    timezone="UTC",
    source="name",
    looks=None,
    masks=None,
):
    """As `add_video`, inside `library.index.editing()`, to add many at once.

    `looks` are by key, and in the default encoder's space. Their swatches serve as thumbnails.
    """
    sha256 = hashlib.sha256(name.encode()).hexdigest()
    file = library.folder.layer_file_for(sha256[:16], ANALYSIS, "built")
    thumbnails = {key: encode_jpeg(look.swatch[..., :3]) for key, look in (looks or {}).items()}
    write_span(file, SpanResult(analysis, thumbnails, masks or {}, looks=looks or {}))
    settings = {"encoder": ModelChoice().encoder} if looks else {}
    provenance = {"detector": "none", "encoder": "none", "effort": "standard", "version": "0"}
    video = Video(
        id=sha256[:16],
        sha256=sha256,
        name=name,
        path=Path("/footage") / camera / name,
        size_bytes=1000,
        camera=catalogue.camera_once_named(camera)
        or catalogue.save_camera(Camera(0, camera, timezone, False)),
        width=1280,
        height=720,
        duration_s=analysis.shots[-1].end_s,
        frame_count=len(analysis.frame_times_s),
        codec="h264",
        times_estimated=False,
        clock=datetime.fromisoformat(start) if isinstance(start, str) else start,
        time_source=start and source,
        gaps=analysis.gaps,
        layers={
            ANALYSIS: Layer(sha256[:16], ANALYSIS, "built", settings, provenance, file_sha256(file))
        },
    )
    catalogue.put_video(video)
    return video


def quads(library):
    """All that the graph says of the footage, for comparing libraries."""
    with library.index.graph() as store:
        return {str(quad) for quad in store if "/ontology" not in quad.graph_name.value}


def write_quiet_video(path, duration_s=1.0, view=0):
    """A real file in which nothing happens, so that analysing it is quick."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path, (160, 96)) as writer:
        for frame in range(round(duration_s * FPS)):
            writer.write(scene(view, (160, 96)), frame / FPS)
    return path
