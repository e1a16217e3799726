"""Fits the class model to the model-labelled road users, and scores it on scenes left out.

`road_user_labels.csv` gives each object's box at up to three moments. A track takes the label of
the object that it overlaps best. Classes are scored as `count` gives them: a rider and the machine
are one class, and a parent class is not right.
"""

import argparse
import csv
import json
import pickle
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.common import video_of
from benchmarks.footage import made
from vidkg.core.boxes import iou
from vidkg.core.records import Analysis, Floats, Track
from vidkg.graph.ontology import load_vocabulary
from vidkg.media import plan_spans, probe
from vidkg.tracking import classes
from vidkg.tracking.class_evidence import RIDERS, Evidence, speed_cue
from vidkg.tracking.merge import merge_spans
from vidkg.tracking.settings import Settings
from vidkg.tracking.span import analyse_span
from vidkg.tracking.stitching import stitch

LABELS = Path(__file__).with_name("road_user_labels.csv")
# No phrase, cue or setting was chosen by looking at these.
SET_ASIDE = (
    *("highway", "crash-lorry", "night-dashcam", "tunnel-dashcam", "junction"),
    *("cityflow-s03-c010", "pets2001-car-park", "car-park-overhead"),
)
COUNTED_AS = {
    "Car": "car",
    "Van": "van",
    "Pickup": "pickup",
    "Truck": "truck",
    "Bus": "bus",
    "Motorcycle": "motorcycle",
    "Motorcyclist": "motorcycle",
    "Bicycle": "cyclist",
    "Cyclist": "cyclist",
    "Person": "pedestrian",
}
KINDS = list(dict.fromkeys(COUNTED_AS.values()))
ONE_WITH = {"motorcyclist": "motorcycle", "bicycle": "cyclist"}
LEAST_OVERLAP, SLACK_S = 0.5, 0.1

MACHINE_CUES = (
    *("over a machine", "travels over a machine"),
    *("votes for the machine", "machines in the video"),
)
# Each weight: the classes that share it, and its cue.
EVERY, LARGE = (classes.EVERY_CLASS,), ("Van", "Pickup", "Truck", "Bus")
TERMS = [
    *((EVERY, cue) for cue in ("family", "detector", "encoder", "no label")),
    *(((name,), "bias") for name in ("Car", "Van", "Pickup", *RIDERS)),
    (LARGE, "height"),
    (LARGE, "lower than a car"),
    (("Motorcycle",), "width"),
    *((tuple(RIDERS), cue) for cue in ("speed", *MACHINE_CUES)),
]
PENALTY = 0.1  # on the square of each weight
# Hardly anyone runs in these clips, so each walker also counts a little as a runner.
RUNNER_SHARE, RUNNER_SPEED = 0.1, 2.5
# Likewise each rider counts as one whose machine the detector has missed.
LONE_RIDER_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    evidence: Evidence
    kinds: dict[int, str]  # by row: the labelled road users that are not doubtful

    @property
    def scene(self) -> str:
        return next((s for s in ("junction", "ucsd") if self.name.startswith(s)), self.name)

    @cached_property
    def people(self) -> set[int]:
        """The rows that the detector calls a person."""
        shares = self.evidence.votes[:, self.evidence.names.index("Person")]
        return set(np.flatnonzero(shares > 0.5).tolist())

    @cached_property
    def cases(self) -> list[tuple[Floats, Floats, float]]:
        """For each road user: the terms of its possible classes, which are right, and a weight."""
        evidence, found = self.evidence, []
        on = [np.isin(evidence.names, names) | (names == EVERY) for names, _ in TERMS]
        terms = np.dstack([evidence.cues[cue] for _, cue in TERMS]) * np.transpose(on)
        running = terms.copy()
        speed = [cue for _, cue in TERMS].index("speed")
        running[..., speed] = on[speed] * speed_cue(np.array(RUNNER_SPEED))
        lone = terms * [cue not in MACHINE_CUES for _, cue in TERMS]
        for row, kind in self.kinds.items():
            possible = evidence.possible[row]
            right = np.array([COUNTED_AS.get(name) == kind for name in evidence.names])[possible]
            if evidence.embedded[row] and right.any():
                found.append((terms[row, possible], right, 1.0))
                if kind == "pedestrian":
                    found.append((running[row, possible], right, RUNNER_SHARE))
                elif kind in ONE_WITH.values() and row in self.people:
                    found.append((lone[row, possible], right, LONE_RIDER_SHARE))
        return found


@dataclass(frozen=True)
class Answer:
    scene: str
    truth: str
    stated: str
    likeliest: str
    probability: float  # of the likeliest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(tempfile.gettempdir()) / "vidkg-analyses"
    parser.add_argument("--cache", type=Path, default=default, help="where to keep the analyses")
    cache = parser.parse_args().cache
    clips = [load(name, analysed(name, cache), own) for name, own in labels().items()]
    answers = left_out(clips)
    report("All scenes, each left out of the fitting in turn", answers)
    others = fit([clip for clip in clips if clip.scene not in SET_ASIDE])
    aside = [each for clip in clips if clip.scene in SET_ASIDE for each in answer(clip, others)]
    report("The scenes set aside, all left out together", aside)
    classes.WEIGHTS_FILE.write_text(json.dumps(fit(clips), indent=2) + "\n")


def labels() -> dict[str, list[tuple[str, Floats]]]:
    """Returns, by clip, each object's label and its rows of time and box."""
    moments, found = defaultdict(list), defaultdict(list)
    with LABELS.open() as file:
        for clip, number, *moment, label in list(csv.reader(file))[1:]:
            moments[clip, number, label].append(moment)
    for (clip, _, label), rows in moments.items():
        found[clip].append((ONE_WITH.get(label, label), np.array(rows, float)))
    return found


def analysed(name: str, cache: Path) -> Analysis:
    def analyse(path: Path) -> None:
        info, vocabulary = probe(video_of(name)), load_vocabulary()
        spans = (analyse_span(info, span, Settings(), vocabulary) for span in plan_spans(info))
        path.write_bytes(pickle.dumps(merge_spans(each.analysis for each in spans)))

    return pickle.loads(made(cache / f"{name}.pickle", analyse).read_bytes())


def load(name: str, analysis: Analysis, objects: list[tuple[str, Floats]]) -> Clip:
    tracks = stitch(analysis, load_vocabulary())
    found = {row: label_of(each, objects) for row, each in enumerate(tracks) if not each.doubtful}
    kinds = {row: label for row, label in found.items() if label in KINDS}
    return Clip(name, Evidence(tracks, analysis.shots, load_vocabulary()), kinds)


def label_of(track: Track, objects: list[tuple[str, Floats]]) -> str | None:
    """Of the objects that it overlaps well, the one that it overlaps at the most moments."""
    best, most = None, 0.0
    for label, rows in objects:
        rows = rows[(rows[:, 0] > track.start_s - SLACK_S) & (rows[:, 0] < track.end_s + SLACK_S)]
        overlaps = iou(track.boxes_at(rows[:, 0]), rows[:, 1:])
        if len(rows) and overlaps.mean() >= LEAST_OVERLAP and overlaps.sum() > most:
            best, most = label, overlaps.sum()
    return best


def fit(clips: list[Clip]) -> classes.Weights:
    """Maximises the likelihood of the labels, with a small penalty on the weights."""
    cases = [case for clip in clips for case in clip.cases]
    width = max(len(terms) for terms, _, _ in cases)
    terms, right = np.zeros((len(cases), width, len(TERMS))), np.zeros((len(cases), width), bool)
    possible, counts = right.copy(), np.array([count for _, _, count in cases])
    for row, (own, wanted, _) in enumerate(cases):
        terms[row, : len(own)], right[row, : len(own)], possible[row, : len(own)] = own, wanted, 1

    def loss(weights: Floats) -> tuple[float, Floats]:
        total, slope = PENALTY * weights @ weights, 2 * PENALTY * weights
        for sign, among in (1, possible), (-1, right):
            logits = np.where(among, terms @ weights, -np.inf)
            log_sum = np.logaddexp.reduce(logits, axis=1)
            total += sign * counts @ log_sum
            shares = counts[:, None] * np.exp(logits - log_sum[:, None])
            slope = slope + sign * np.tensordot(shares, terms, 2)
        return total, slope

    fitted = defaultdict(dict)
    best = minimize(loss, np.zeros(len(TERMS)), jac=True, method="L-BFGS-B").x
    for (names, cue), weight in zip(TERMS, best, strict=True):
        for name in names:
            fitted[name][cue] = round(float(weight), 2)
    return fitted


def left_out(clips: list[Clip]) -> list[Answer]:
    scenes = {clip.scene for clip in clips}
    weights = {scene: fit([clip for clip in clips if clip.scene != scene]) for scene in scenes}
    return [each for clip in clips for each in answer(clip, weights[clip.scene])]


def answer(clip: Clip, weights: classes.Weights) -> list[Answer]:
    scores = classes.class_scores(clip.evidence, weights)
    found = []
    for row, truth in clip.kinds.items():
        by_kind = Counter()
        for name, score in scores[row].items():
            by_kind[COUNTED_AS.get(name, name)] += score
        stated = classes.stated(scores[row], load_vocabulary())
        found.append(
            Answer(clip.scene, truth, COUNTED_AS.get(stated, stated), *by_kind.most_common()[0])
        )
    return found


def report(title: str, answers: list[Answer]) -> None:
    print(f"\n## {title}\n")
    for group, kinds in (
        ("Cars", KINDS[:1]),
        ("The others", KINDS[1:]),
        ("The others but pedestrians", KINDS[1:-1]),
    ):
        right = [each.stated == each.truth for each in answers if each.truth in kinds]
        print(f"- {group}: {sum(right)} of {len(right)} right ({np.mean(right):.1%})")
    sureness = np.array([each.probability for each in answers])
    surplus = sureness - [each.likeliest == each.truth for each in answers]
    error = np.abs(np.bincount((sureness * 10).astype(int).clip(0, 9), surplus)).sum()
    print(f"- Calibration error, in ten bins: {error / len(answers):.3f}")
    wrong = np.array([each.stated != each.truth for each in answers])[np.argsort(sureness)]
    print(f"- Errors in the least sure tenth: {wrong[: len(wrong) // 10].sum()} of {wrong.sum()}")
    table = Counter((each.truth, each.stated) for each in answers)
    columns = [*KINDS, *sorted({each.stated for each in answers} - set(KINDS))]
    print(f"\n| Label | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for truth in KINDS:
        print(f"| {truth} | {' | '.join(str(table[truth, each] or '') for each in columns)} |")


if __name__ == "__main__":
    main()
