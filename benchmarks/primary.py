"""`segment --primary` on DAVIS: `python -m benchmarks.primary [score] [speed] [terms] [noise]`."""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.common import DATA, VIDKG, about, timed, video_in
from benchmarks.masks import altered, iou, print_row, salt_and_pepper, truth, written
from vidkg.core.records import Shot
from vidkg.media import frames_between, probe
from vidkg.models import ModelChoice
from vidkg.segmentation import segment
from vidkg.segmentation.primary import POSSIBLE, SALIENT, PrimaryTerms, cut_frames, look_ahead
from vidkg.vision.optical_flow import resampled

SEQUENCES = sorted(path for path in (DATA / "segmentation").iterdir() if path.is_dir())
ALL = PrimaryTerms()
TERMS = {
    "unary": replace(ALL, space=0, time=0, higher_order=0),
    "+ space": replace(ALL, time=0, higher_order=0),
    "+ time": replace(ALL, higher_order=0),
    "+ higher order (default, both models)": ALL,
    "colour model alone": replace(ALL, colour=1, boosted=0),
    "boosted model alone": replace(ALL, colour=0, boosted=1),
}
EXCERPT = 24  # frames from the start of each sequence, for the many rows of `terms` and `noise`
GRABCUT_EVERY = 6  # frames, since it takes seconds for each


def mean_j(masks, folder: Path, frames: int | None = EXCERPT, every: int = 1) -> float:
    pairs = zip(masks, truth(folder)[:frames:every], strict=True)
    return float(np.mean([iou(mask > 0, true > 0) for mask, true in pairs]))


def print_scores(name: str, scores: list[float]) -> None:
    print_row(name, [*scores, np.mean(scores)])


def score(scratch: Path) -> None:
    for name, neural in [("default", True), ("no neural model", False)]:
        scores = []
        for folder in SEQUENCES:
            segment(video_in(folder), scratch / "masks", primary=True, neural=neural)
            scores.append(mean_j(written(scratch / "masks"), folder, frames=None))
        print_scores(name, scores)


def excerpt(video: Path):
    info = probe(video)
    stretch = Shot(0, info.timeline.frame_times_s[EXCERPT], True, "start")
    return info, look_ahead(info, stretch, ModelChoice())


def noise(scratch: Path) -> None:
    scores = []
    for folder in SEQUENCES:
        info, outlook = excerpt(altered(video_in(folder), scratch / "noisy.avi", salt_and_pepper))
        scores.append(mean_j((frame.objects for frame in cut_frames(info, outlook, ALL)), folder))
    print_scores("2 % salt and pepper", scores)


def speed(scratch: Path) -> None:
    command = [*VIDKG, "segment", "--primary", "-o", scratch / "masks"]
    rates = [about(f)["frames"] / timed([*command, video_in(f)]) for f in SEQUENCES]
    print_scores("frames/s, whole process", rates)


def grabcut(picture: np.ndarray, saliency: np.ndarray) -> np.ndarray:
    kinds = np.array([cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD], np.uint8)
    labels = kinds[np.digitize(resampled(saliency, picture.shape), [POSSIBLE, SALIENT])]
    if (labels == cv2.GC_PR_FGD).sum() > 5:
        cv2.grabCut(picture, labels, None, None, None, ALL.most_cuts, cv2.GC_INIT_WITH_MASK)
    return labels == cv2.GC_PR_FGD


def terms(_scratch: Path) -> None:
    """Every row begins from the same saliency."""
    scores, cpu_s = defaultdict(list), defaultdict(list)
    for folder in SEQUENCES:
        info, outlook = excerpt(video_in(folder))
        start = (resampled(s, (info.height, info.width)) > SALIENT for s in outlook.saliency)
        scores["saliency start"].append(mean_j(start, folder))
        for name, weights in TERMS.items():
            started_s = time.process_time()
            masks = [labelled.objects > 0 for labelled in cut_frames(info, outlook, weights)]
            cpu_s[name].append((time.process_time() - started_s) / len(masks))
            scores[name].append(mean_j(masks, folder))
            if weights is ALL:
                scores["default, GrabCut's frames"].append(
                    mean_j(masks[::GRABCUT_EVERY], folder, every=GRABCUT_EVERY)
                )
        starts = list(
            zip(frames_between(info, 0, outlook.stretch.end_s), outlook.saliency, strict=True)
        )
        started_s = time.process_time()
        masks = [grabcut(frame.bgr(), salient) for frame, salient in starts[::GRABCUT_EVERY]]
        cpu_s["GrabCut"].append((time.process_time() - started_s) / len(masks))
        scores["GrabCut"].append(mean_j(masks, folder, every=GRABCUT_EVERY))
    for name, values in scores.items():
        cost = f" ({1000 * np.mean(cpu_s[name]):.0f} ms a frame)" if name in cpu_s else ""
        print_scores(name + cost, values)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (score, speed, terms, noise)}
    print_row("J", [*(folder.name for folder in SEQUENCES), "mean"])
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
