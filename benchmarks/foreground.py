"""`segment` and ingest's masks on fixed cameras.

`python -m benchmarks.foreground [PART...]`: score, speed, stored, terms, noise, shake, shadows or
taught.
"""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.common import DATA, VIDKG, about, timed, video_in
from benchmarks.masks import altered, iou, print_row, salt_and_pepper, truth, written
from vidkg.core import boxes
from vidkg.graph.ontology import load_vocabulary, superclasses
from vidkg.media import plan_spans, probe
from vidkg.models import ModelChoice
from vidkg.segmentation import segment
from vidkg.segmentation.concepts import ConceptTerms
from vidkg.segmentation.job import analyse
from vidkg.segmentation.labelling import label_tracked
from vidkg.tracking.settings import Settings
from vidkg.tracking.span import analyse_span
from vidkg.tracking.stitching import stitch
from vidkg.vision.masks import Mask

HIGHWAY, FALL = SEQUENCES = [DATA / "foreground" / name for name in ("highway", "fall")]
OBJECT, SHADOW, UNSCORED = 255, 50, 170
ALL = ConceptTerms()
TERMS = {
    "unary": replace(ALL, space=0, time=0),
    "+ space": replace(ALL, time=0),
    "+ time (default)": ALL,
    "+ higher order": replace(ALL, higher_order=0.3),
}


def scored(masks, true_masks, folder: Path):
    first, last = about(folder)["scored_frames"]
    return list(zip(masks, true_masks, strict=True))[first - 1 : last]


def print_scores(name: str, pairs) -> None:
    """Precision, recall, F, and the share of shadow that is labelled as an object."""
    counts = sum(
        np.bincount((true + 256 * (mask > 0)).ravel(), minlength=512) for mask, true in pairs
    )
    left, labelled = counts.reshape(2, 256)
    precision = labelled[OBJECT] / labelled[[0, SHADOW, OBJECT]].sum()
    recall = labelled[OBJECT] / (labelled + left)[OBJECT]
    f_measure = 2 * precision * recall / (precision + recall)
    shadow = labelled[SHADOW] / max((labelled + left)[SHADOW], 1)
    print_row(name, [precision, recall, f_measure, shadow])


def score(scratch: Path) -> None:
    for folder in SEQUENCES:
        legend = segment(video_in(folder), scratch / "masks").legend
        pairs = scored(written(scratch / "masks"), truth(folder), folder)
        print_scores(folder.name, pairs)
        counts = sum(np.bincount(mask[true == OBJECT], minlength=256) for mask, true in pairs)
        shares = {name: counts[value] / counts.sum() for value, name in legend.items()}
        vehicles = sum(
            v
            for name, v in shares.items()
            if name != "Background" and "Vehicle" in superclasses(name)
        )
        named = ", ".join(f"{name} {share:.3f}" for name, share in shares.items())
        print(f"{folder.name}: {vehicles:.3f} of true object pixels are a Vehicle ({named})")


def speed(scratch: Path) -> None:
    seconds = timed([*VIDKG, "segment", video_in(HIGHWAY), "-o", scratch / "masks"])
    print(f"highway: {about(HIGHWAY)['frames'] / seconds:.1f} frames/s, whole process")


def stored(_scratch: Path) -> None:
    """The masks of ingest. The truth does not part objects that touch, so each is compared with
    its true blob, cut off near its box; those that stand alone are also scored uncut."""
    for folder in [HIGHWAY, DATA / "clips" / "motorway-720p"]:
        info = probe(video_in(folder))
        result = analyse_span(info, plan_spans(info)[0], Settings(), load_vocabulary())
        costs = Counter(result.cost_s)
        added = costs["mask"] / (costs.total() - costs["mask"])
        print(f"{folder.name}: masks add {added:.1%} to the time of the analysis")
        if folder == HIGHWAY:
            true_masks, first = truth(folder), about(folder)["scored_frames"][0]
            near, alone = [], []
            for track in stitch(result.analysis, load_vocabulary()):
                index = round(track.best.best_time_s * info.fps)
                if index + 1 < first or track.doubtful:
                    continue
                true = true_masks[index]
                mask = Mask.decode(result.masks[track.best.key]).drawn((info.width, info.height))
                mask &= true != UNSCORED
                _, parts = cv2.connectedComponents((true == OBJECT).astype(np.uint8))
                blob = parts == 1 + np.bincount(parts[mask], minlength=2)[1:].argmax()
                box = boxes.grown(track.boxes_at(np.array(track.best.best_time_s)), 0.15)
                inside = np.zeros_like(blob)
                inside[boxes.pixel_slices(box, blob.shape)] = True
                near.append(iou(mask, blob & inside))
                alone.append(iou(mask, blob))
            print(f"highway: mean IoU {np.mean(near):.3f} over {len(near)} objects' stored masks")
            print(f"highway: mean IoU {np.mean(alone):.3f} against whole true blobs")


def terms(_scratch: Path) -> None:
    for folder in SEQUENCES:
        info = probe(video_in(folder))
        analysis = analyse(info, ModelChoice(), lambda _: None)
        tracks = [each for each in stitch(analysis, load_vocabulary()) if not each.doubtful]
        for name, weights in TERMS.items():
            masks = (f.objects > 0 for f in label_tracked(info, analysis.shots, tracks, weights))
            print_scores(f"{folder.name}, {name}", scored(masks, truth(folder), folder))


def noise(scratch: Path) -> None:
    for folder in SEQUENCES:
        segment(
            altered(video_in(folder), scratch / "noisy.avi", salt_and_pepper), scratch / "masks"
        )
        pairs = scored(written(scratch / "masks"), truth(folder), folder)
        print_scores(f"{folder.name}, 2 % salt and pepper", pairs)


def shaken(index: int, picture: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Swaying by up to 3 % of the height, with jolts and half a degree of roll."""
    height, width = picture.shape[:2]
    sway = np.sin(index * np.array([0.9, 0.53, 0.71])) + np.random.default_rng(index).normal(
        0, 0.2, 3
    )
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0.5 * sway[2], 1.08)
    matrix[:, 2] += 0.025 * height * sway[:2]
    return cv2.warpAffine(
        picture, matrix, (width, height), flags=method, borderMode=cv2.BORDER_REFLECT
    )


def shake(scratch: Path) -> None:
    for folder in SEQUENCES:
        segment(altered(video_in(folder), scratch / "shaken.avi", shaken), scratch / "masks")
        moved = [shaken(i, true, cv2.INTER_NEAREST) for i, true in enumerate(truth(folder))]
        print_scores(f"{folder.name}, shaking", scored(written(scratch / "masks"), moved, folder))


def shadows(scratch: Path) -> None:
    """No data set here has people with hard shadows, so they are cast in overcast footage. The
    people's masks in the untouched video (model-labelled) give the shadows and are the truth."""
    video = video_in(DATA / "tracking" / "PETS09-S2L1")
    segment(video, scratch / "clean", objects=True)
    true_masks = []
    people = written(scratch / "clean" / "objects")

    def sunlit(_index: int, picture: np.ndarray) -> np.ndarray:
        numbers = next(people)
        shade = np.zeros(numbers.shape, np.float32)
        for number in np.unique(numbers[numbers > 0]):
            person = (numbers == number).astype(np.float32)
            feet = np.flatnonzero(person.any(1))[-1] - 3
            flatten = np.array([[1, -0.9, 0.9 * feet], [0, 0.25, 0.75 * feet]])
            shade = np.maximum(shade, cv2.warpAffine(person, flatten, numbers.shape[::-1]))
        shade = cv2.GaussianBlur(shade, (0, 0), 0.7) * (numbers == 0)
        true_masks.append(np.where(numbers > 0, OBJECT, SHADOW * (shade > 0.5)).astype(np.uint8))
        return (picture * (1 - shade[..., None] * [0.58, 0.65, 0.7])).astype(np.uint8)

    segment(altered(video, scratch / "sunlit.avi", sunlit), scratch / "masks")
    print_scores(
        "PETS09-S2L1, hard shadows", zip(written(scratch / "masks"), true_masks, strict=True)
    )


def taught(scratch: Path) -> None:
    """From the truth of 20 frames in the first half of highway, scored on the second half."""
    true_masks, lessons = truth(HIGHWAY), scratch / "lessons"
    lessons.mkdir()
    for number in range(480, 1080, 30):
        cv2.imwrite(str(lessons / f"{number:06}.png"), true_masks[number - 1])
    (lessons / "legend.json").write_text(json.dumps({SHADOW: "Background", OBJECT: "Vehicle"}))
    segment(video_in(HIGHWAY), scratch / "masks", train=lessons)
    pairs = list(zip(written(scratch / "masks"), true_masks, strict=True))
    print_scores("highway, trained on 20 masks", pairs[1085:])


if __name__ == "__main__":
    parts = {f.__name__: f for f in (score, speed, stored, terms, noise, shake, shadows, taught)}
    print_row("", ["precision", "recall", "F", "shadow labelled"])
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
