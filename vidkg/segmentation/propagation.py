"""The main object over a video, a stretch at a time: find what is salient, then cut each frame."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from vidkg.core.records import Image, Shot
from vidkg.media import Frame, Size, VideoInfo, fit_area, frames_between
from vidkg.models import ModelChoice, load_detector
from vidkg.models.patches import load_patch_encoder
from vidkg.models.runtime import core_count
from vidkg.segmentation.labelled import LabelledFrame, stretches
from vidkg.segmentation.primary import MainObject, PrimaryTerms, solving_window
from vidkg.segmentation.saliency import NeuralCues, SmallFrame, Superpixels, key_frames, saliency
from vidkg.vision.optical_flow import Field, dense_flow, resampled

MAIN_OBJECT = "MainObject"
STRETCH_FRAMES = 120  # bounds memory, and the matching of every frame with every key frame
VIEW_PIXELS = 427 * 240
NETWORK_PIXELS = 640 * 360
WORK_PIXELS = 1280 * 720  # at most; a large object is cut at a smaller size
WINDOW_PIXELS = 60_000  # what the window around the object should hold at the working size
EXAMPLES = 10


@dataclass(frozen=True, eq=False)
class Outlook:
    """What is known of a stretch before any pixel is cut."""

    stretch: Shot
    views: list[SmallFrame]
    saliency: list[Field]
    examples: list[tuple[Image, Field]]  # at the working size

    @property
    def work_size(self) -> Size:
        height, width = self.examples[0][0].shape[:2]
        return width, height


def label_main_object(
    info: VideoInfo, shots: Sequence[Shot], models: ModelChoice | None
) -> Iterator[LabelledFrame]:
    for stretch in stretches(info, shots, STRETCH_FRAMES):
        if outlook := look_ahead(info, stretch, models):
            yield from cut_frames(info, outlook, PrimaryTerms())


def look_ahead(info: VideoInfo, stretch: Shot, models: ModelChoice | None) -> Outlook | None:
    """None if the stretch has no readable frame."""
    decoded = frames_between(info, stretch.start_s, stretch.end_s)
    frames = [frame.reduced(WORK_PIXELS) for frame in decoded]
    if not frames:
        return None
    pictures = [frame.bgr(fit_area(frame.size, VIEW_PIXELS)) for frame in frames]
    pool = ThreadPoolExecutor(core_count())
    try:
        keys = [frames[key] for key in key_frames(len(frames))]
        cues = list(pool.map(_neural_cues, keys, [models] * len(keys))) if models else []
        forward = [*pool.map(dense_flow, pictures, pictures[1:]), None]
        backward = [None, *pool.map(dense_flow, pictures[1:], pictures)]
        superpixels = list(pool.map(Superpixels, pictures))
    finally:
        pool.shutdown(cancel_futures=True)
    views = [SmallFrame(*parts) for parts in zip(pictures, forward, backward, strict=True)]
    salient = saliency(views, superpixels, cues)
    size = _work_size(frames[0].size, salient)
    chosen = np.unique(np.linspace(0, len(frames) - 1, EXAMPLES).astype(int))
    return Outlook(stretch, views, salient, [(frames[i].bgr(size), salient[i]) for i in chosen])


def cut_frames(info: VideoInfo, outlook: Outlook, terms: PrimaryTerms) -> Iterator[LabelledFrame]:
    main = MainObject(outlook.examples, terms)
    frames = frames_between(info, outlook.stretch.start_s, outlook.stretch.end_s)
    for frame, view, salient in zip(frames, outlook.views, outlook.saliency, strict=True):
        mask = main.mask(frame.bgr(outlook.work_size), salient, view.backward)
        full = resampled(mask, frame.size[::-1]) > 0.5
        yield LabelledFrame(frame, full.astype(np.uint32), {1: MAIN_OBJECT})


def _neural_cues(frame: Frame, models: ModelChoice) -> NeuralCues:
    picture = frame.bgr(fit_area(frame.size, NETWORK_PIXELS))
    return NeuralCues(load_detector(models)(picture), load_patch_encoder(models.device)(picture))


def _work_size(size: Size, salient: Sequence[Field]) -> Size:
    shares = [
        field[window].size / field.size for field in salient if (window := solving_window(field))
    ]
    return fit_area(size, WINDOW_PIXELS / float(np.mean(shares or [1])))
