"""Fits the detector's calibration and the tracker's scores, and checks them on other clips.

Identities come from the clips with true tracks and, on two roads, from vidkg itself with the
detector on four frames a second. Which tracks are real comes from the first and from the
model-labelled candidates. `fit_priors.json` gives each weight its sign, and the value that it
keeps where these clips say little.
"""

import argparse
import hashlib
import json
import pickle
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from benchmarks import examples
from benchmarks.common import video_of
from benchmarks.examples import Examples, Judge, LinkRecorder
from benchmarks.truth import FITTED, HELD_OUT, Truth, truth_of
from vidkg.core import boxes
from vidkg.core.records import Analysis
from vidkg.graph.ontology import load_vocabulary
from vidkg.media import Span, frames_between, probe
from vidkg.models import ModelChoice, load_detector
from vidkg.models.detector import CALIBRATIONS
from vidkg.models.runtime import LazyNetwork
from vidkg.models.store import model_folder
from vidkg.tracking import fitted
from vidkg.tracking.settings import EFFORTS, Effort, Settings
from vidkg.tracking.span import analyse_span
from vidkg.tracking.stitching import stitch

PRIORS = json.loads(Path(__file__).with_name("fit_priors.json").read_text())
PULL = {"join": 3.0}  # towards the priors; 1 for the others
# Each road, and how far down its picture is too distant to be told.
ROADS = {"motorway-720p": 0.42, "sbi-highwayi": 0.12}
LABELLED = (
    *("crash-tanker-motorbike", "pets2001-car-park", "night-dashcam", "crash-lorry"),
    *("shop-front", "ucsd-ped2-01", "junction-mkv", "fall", "car-park-overhead"),
)
LABELLED_HELD_OUT = (
    *("highway", "bikes-cuts", "car-roundabout", "night-intersection", "tunnel-dashcam"),
    *("scooter-black", "driveway-brightness"),
)
EFFORTS["dense"] = Effort(0.04, 0.22, 400_000, np.inf)
EFFORTS["few frames"] = Effort(0.45, 0.3, 280_000, np.inf)
FRAMES_TO_CALIBRATE = 12  # of each clip


class Run(NamedTuple):
    """Another start puts the anchors on other frames, which makes more examples."""

    clip: str
    effort: str = "standard"
    start_s: float = 0.0


WITH_TRUTH = [Run(clip, start_s=start_s) for clip in FITTED for start_s in (0.0, 0.5)]
WITH_IDENTITIES = [
    *WITH_TRUTH,
    *map(Run, ROADS),
    Run("motorway-720p", start_s=0.5),
    Run("detrac-intersection", "few frames"),
    *(Run("motorway-720p", "few frames", start_s) for start_s in (0.0, 0.24)),
]
WITH_LABELS = [*map(Run, (*ROADS, *LABELLED))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(tempfile.gettempdir()) / "vidkg-answers"
    parser.add_argument("--cache", type=Path, default=default, help="for the networks' answers")
    parser.add_argument("--detector", help="only calibrate this model")
    parser.add_argument("--passes", type=int, default=2, help="each analyses with the last's fit")
    given = parser.parse_args()
    remember_answers(given.cache)
    calibrate(given.detector or ModelChoice.detector)
    if not given.detector:
        for _ in range(given.passes):
            roads = {clip: dense_truth(clip) for clip in ROADS}
            fit_all({run: analysed(run) for run in {*WITH_IDENTITIES, *WITH_LABELS}}, roads)
        report()


def remember_answers(folder: Path) -> None:
    """Makes the networks answer from disk what they have answered before."""
    folder.mkdir(parents=True, exist_ok=True)
    ask = LazyNetwork.__call__

    def remembered(network, *inputs):
        model, part, _ = network._source
        question = [model.folder.name, part, *((each.shape, each.tobytes()) for each in inputs)]
        path = folder / hashlib.sha256(pickle.dumps(question)).hexdigest()
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                pickle.dump(ask(network, *inputs), file)
            Path(file.name).replace(path)
        return pickle.loads(path.read_bytes())

    LazyNetwork.__call__ = remembered


def calibrate(name: str) -> None:
    """Platt scaling: a detection is right if it overlaps a true box by half."""
    detector, by_label = load_detector(ModelChoice(detector=name)), load_vocabulary().by_label
    scores, right = [], []
    for clip in FITTED:
        truth, info = truth_of(clip), probe(video_of(clip))
        wanted = [label in by_label and truth.covers(by_label[label]) for label in detector.labels]
        zoom = min((EFFORTS["standard"].detector_pixels / info.width / info.height) ** 0.5, 2)
        size = detector.input_size(info.width * zoom, info.height * zoom)
        for number, frame in enumerate(frames_between(info, 0, info.duration_s)):
            if number % round(info.duration_s * info.fps / FRAMES_TO_CALIBRATE) == 0:
                found = detector(frame.bgr(size))
                known = np.take(wanted, found.scores.argmax(axis=1))
                known &= ~truth.is_ignored(found.boxes_xyxy)
                overlaps = boxes.iou(found.boxes_xyxy[known, None], truth.in_frame(number)[1])
                scores += found.scores[known].sum(axis=1).clip(1e-4, 1 - 1e-4).tolist()
                right += (overlaps.max(axis=1, initial=0) > 0.5).tolist()
    model = LogisticRegression().fit(logit(scores)[:, None], right)
    detector.calibration = round(model.coef_.item(), 2), round(model.intercept_.item(), 2)
    is_default = name == ModelChoice.detector
    path = CALIBRATIONS if is_default else model_folder(name, "detector") / CALIBRATIONS.name
    path.write_text(json.dumps({name: detector.calibration}) + "\n")
    print(f"{name}: slope and offset {detector.calibration}, from {len(scores)} detections")


def analysed(run: Run) -> tuple[Analysis, list]:
    """Returns the analysis, and the evidence for each link that was weighed."""
    info, recorder = probe(video_of(run.clip)), LinkRecorder()
    span, settings = Span(0, run.start_s, info.duration_s), Settings(effort=run.effort)
    analysis = analyse_span(info, span, settings, load_vocabulary(), tracker=recorder).analysis
    times_s = info.timeline.frame_times_s  # so that frames keep their numbers
    earlier_s = times_s[times_s < analysis.frame_times_s[0] - 1e-4]
    return replace(
        analysis, frame_times_s=np.r_[earlier_s, analysis.frame_times_s]
    ), recorder.weighed


def dense_truth(clip: str) -> Truth:
    analysis, info = analysed(Run(clip, "dense"))[0], probe(video_of(clip))
    size = np.array([info.width, info.height] * 2)
    blank = Truth(np.empty((0, 7)), np.array([[0, 0, 1, ROADS[clip]]]) * size, size, True)
    tracks = stitch(analysis, load_vocabulary())
    vehicles = [each for each in tracks if blank.covers(each.concept) and not each.doubtful]
    rows = blank.rows_of(vehicles, analysis.frame_times_s)
    rows = rows[(rows[:, 3] + rows[:, 5] / 2) > ROADS[clip] * info.height]
    return replace(blank, rows=np.c_[rows, np.ones(len(rows))])


def fit_all(runs: dict[Run, tuple[Analysis, list]], roads: dict[str, Truth]) -> None:
    """In the order in which the scores are used, since each shapes the examples of the next."""
    judges = {
        run: Judge(
            roads.get(run.clip) or truth_of(run.clip),
            runs[run][0].frame_times_s,
            run.clip not in roads,
        )
        for run in WITH_IDENTITIES
    }
    fit("detection", [examples.detections(runs[run][0], judges[run]) for run in WITH_TRUTH])
    fit("link", [examples.links(runs[run][1], judges[run]) for run in WITH_IDENTITIES])
    fit("join", [examples.joins(runs[run][0], judges[run]) for run in WITH_IDENTITIES])
    verdicts = [(run, partial(examples.by_truth, judges[run])) for run in WITH_TRUTH]
    verdicts += [(run, partial(examples.by_labels, run.clip)) for run in WITH_LABELS]
    for step, score in enumerate(("alone", "track")):
        fit(score, [examples.tracks(runs[run][0], verdict)[step] for run, verdict in verdicts])
    scores = (
        f' "{score}": {{\n' + ",\n".join(f'  "{k}": {v}' for k, v in weights.items()) + "\n }"
        for score, weights in fitted.WEIGHTS.items()
    )
    fitted.WEIGHTS_FILE.write_text("{\n" + ",\n".join(scores) + "\n}\n")


def fit(score: str, clips: list[Examples]) -> None:
    """A logistic regression with weights for supple and for rigid things, pulled together."""
    sizes = np.array([max(clip.labels.sum(), 20) for clip in clips])
    evened = zip(clips, np.sqrt(sizes.mean() / sizes), strict=True)
    features, labels, counts = Examples.joined(c._replace(weights=c.weights * w) for c, w in evened)
    table, rigid = np.column_stack([*features.values()]).astype(float), features["rigid"][:, None]
    terms = np.c_[np.ones(len(table)), table * ~rigid, table * rigid]
    prior, pull = np.array([PRIORS[score].get(name, 0) for name in features]), PULL.get(score, 1)

    def loss(weights):
        log_odds, (supple, stiff) = terms @ weights, np.split(weights[1:], 2)
        off, apart = (supple + stiff) / 2 - prior, supple - stiff
        total = counts @ (np.logaddexp(0, log_odds) - labels * log_odds)
        slope = terms.T @ (counts * (expit(log_odds) - labels))
        penalty = pull * (off @ off + apart @ apart) / 2
        return total + penalty, slope + pull * np.r_[0, off / 2 + apart, off / 2 - apart]

    start = np.r_[0, prior, prior]
    signs = [(0 if each > 0 else None, 0 if each < 0 else None) for each in start]
    best = minimize(loss, start, jac=True, bounds=signs).x
    supple, stiff = np.split(best[1:], 2)
    pairs = np.c_[np.r_[best[0], supple], np.r_[0, stiff - supple]].round(2) + 0.0
    fitted.WEIGHTS[score] = dict(zip(["bias", *features], pairs.tolist(), strict=True))
    print(f"{score}: {len(labels)} examples, {labels.sum()} of them right", flush=True)


def report() -> None:
    """On clips that the fit has not seen."""
    found = {"detection": [], "link": [], "join": [], "track": []}
    for clip in (*HELD_OUT, *LABELLED_HELD_OUT):
        analysis, weighed = analysed(Run(clip))
        verdict = partial(examples.by_labels, clip)
        if clip in HELD_OUT:
            judge = Judge(truth_of(clip), analysis.frame_times_s, complete=True)
            found["detection"].append(examples.detections(analysis, judge))
            found["link"].append(examples.links(weighed, judge))
            found["join"].append(examples.joins(analysis, judge))
            verdict = partial(examples.by_truth, judge)
        found["track"].append(examples.tracks(analysis, verdict)[1])
    print("\n| Score | Cases | Right | Calibration error | Errors in the least sure tenth |")
    print("|---" * 5 + "|")
    for score, parts in found.items():
        features, labels, _ = Examples.joined(parts)
        chances = expit(fitted.log_odds(score, features))
        close = labels | (chances > 0.01)  # most pairs are plainly not one object
        chances, labels = chances[close], labels[close]
        error = np.abs(np.bincount((chances * 10).astype(int), chances - labels)).sum() / len(
            labels
        )
        wrong = ((chances >= 0.5) != labels)[np.argsort(np.abs(chances - 0.5))]
        least_sure = f"{wrong[: len(wrong) // 10].sum()} of {wrong.sum()}"
        print(f"| {score} | {len(labels)} | {1 - wrong.mean():.1%} | {error:.3f} | {least_sure} |")


if __name__ == "__main__":
    main()
