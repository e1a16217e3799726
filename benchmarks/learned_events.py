"""Learned events: python -m benchmarks.learned_events --cache DIR

The first run describes an hour of video, which takes about ten minutes of one core.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linprog
from sklearn.metrics import average_precision_score, roc_curve

from benchmarks.learning_data import clips
from vidkg.learning import EventDetector
from vidkg.learning.events.detector import FEATURE_SHARES, distances, kernels, widths
from vidkg.learning.events.model import scan
from vidkg.learning.events.ordinal import NEGATIVE, POSITIVE, RELATED, TREATMENTS, fuse
from vidkg.learning.features.descriptors import describe_second
from vidkg.learning.features.seconds import read_seconds
from vidkg.learning.features.sources import Source
from vidkg.learning.folds import grouped_folds
from vidkg.media import VideoWriter, frames_between

NEAR_MISSES = [
    {"PushUps", "WallPushups", "HandstandPushups"},
    {"HandstandPushups", "HandstandWalking"},
    {"BodyWeightSquats", "Lunges"},
    {"JumpingJack", "JumpRope", "TrampolineJumping"},
]
DRAWS, POSITIVES, RELATED_CLIPS = 10, 3, 10
MISSES_A_FALSE_ALARM = 12.5
LAST_TEST_GROUP = "g07"
JOINED_FPS = 25
DEFAULT = EventDetector()
SHARES = [*FEATURE_SHARES.values()]


def miss_probability(truth, scores):
    """Where it is 12.5 times the probability of a false alarm."""
    false_alarms, hits, _ = roc_curve(truth, scores, drop_intermediate=False)
    return float(np.interp(0, MISSES_A_FALSE_ALARM * false_alarms - (1 - hits), 1 - hits))


def kernel_regression(among, towards, relevance, related):
    used = (relevance != RELATED) | (related != "dropped")
    targets = np.where(relevance == RELATED, 1 if related == "positive" else -1, relevance)[used]
    own, other = (np.tensordot(SHARES, each, 1) for each in (among, towards))
    dual = np.linalg.solve(own[used][:, used] + 0.3 * np.eye(used.sum()), targets - targets.mean())
    return other[:, used] @ dual


def lp_boost(among, towards, relevance, nu=0.2):
    """Late fusion with the weights that give held-out scores the widest soft margin."""
    signs = np.where(relevance == POSITIVE, POSITIVE, NEGATIVE)

    def each_feature(rows, of):
        own = among[:, rows][:, :, rows]
        singles = [fuse(k[None], signs[rows], [1], DEFAULT.costs) for k in own]
        return np.array(
            [one.scores(k[None][:, :, rows]) for one, k in zip(singles, of, strict=True)]
        ).T

    count, held_out = len(signs), np.zeros((len(signs), len(among)))
    for train, held in grouped_folds(range(count), signs, most=3):
        held_out[held] = each_feature(train, among[:, held])
    costs = 1 / (2 * nu * np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum()))
    # The unknowns: weights, bias, margin, slacks.
    margins = np.c_[-signs[:, None] * held_out, -signs, np.ones(count), -np.eye(count)]
    solved = linprog(
        np.r_[np.zeros(len(among) + 1), -1, costs],
        margins,
        np.zeros(count),
        [np.r_[np.ones(len(among)), np.zeros(count + 2)]],
        [1],
        [(0, 1)] * len(among) + [(None, None)] * 2 + [(0, None)] * count,
    )
    return each_feature(np.arange(count), towards) @ solved.x[: len(among)]


def scores_by_method(apart, train, relevance, test):
    """As EventDetector does it, but from distances that are measured once for all the runs."""
    own = apart[:, train][:, :, train]
    among, towards = (kernels(d, widths(own)) for d in (own, apart[:, test][:, :, train]))

    def run(rows=slice(None), shares=SHARES, costs=DEFAULT.costs, **choices):
        return fuse(among[rows], relevance, shares, costs, **choices).scores(towards[rows])

    found = {name: run([k], [1]) for k, name in enumerate(FEATURE_SHARES)}
    found["default: early fusion"] = run()
    found["early fusion, equal shares"] = run(shares=[1] * len(SHARES))
    found["late fusion"] = run(fusion="late")
    found["the paper: late fusion, equal shares and costs"] = run(
        shares=[1] * len(SHARES), costs=(1, 1, 1), fusion="late"
    )
    found["LPBoost"] = lp_boost(among, towards, relevance)
    for related in TREATMENTS[1:]:
        found[f"SVM, related {related}"] = run(related=related)
        found[f"kernel regression, related {related}"] = kernel_regression(
            among, towards, relevance, related
        )
    return found


def averaged(runs):
    """`runs` are pairs of the truth and the scores by method."""
    figures = defaultdict(list)
    for truth, by_method in runs:
        for method, scores in by_method.items():
            figures[method].append(
                (average_precision_score(truth, scores), miss_probability(truth, scores))
            )
    return {method: "{:.3f} / {:.3f}".format(*np.mean(each, 0)) for method, each in figures.items()}


def few_examples(random, train, positive, near):
    """Three positives, some related clips, and all the unrelated ones."""
    chosen = random.choice(train[positive[train]], POSITIVES, replace=False)
    related = random.permutation(train[near[train]])[:RELATED_CLIPS]
    negative = train[~near[train] & ~positive[train]]
    sizes = len(chosen), len(related), len(negative)
    return np.r_[chosen, related, negative], np.repeat([POSITIVE, RELATED, NEGATIVE], sizes)


def action_columns(data, apart):
    train, test = map(
        np.flatnonzero, (data.groups > LAST_TEST_GROUP, data.groups <= LAST_TEST_GROUP)
    )
    full, few = [], []
    for number, name in enumerate(sorted(set(data.labels))):
        positive = data.labels == name
        signs = np.where(positive[train], POSITIVE, NEGATIVE)
        full.append((positive[test], scores_by_method(apart, train, signs, test)))
        alike = set().union(*(each for each in NEAR_MISSES if name in each)) - {name}
        for draw in range(DRAWS):
            random = np.random.default_rng([draw, number])
            examples = few_examples(random, train, positive, np.isin(data.labels, list(alike)))
            few.append((positive[test], scores_by_method(apart, *examples, test)))
    return {"ucf101-10": averaged(full), "ucf101-10, 3 positives": averaged(few)}


def fight_columns(data, apart):
    positive, folds = data.labels == "fight", grouped_folds(data.groups)
    scores = defaultdict(lambda: np.zeros(len(positive)))
    for train, held in folds:
        signs = np.where(positive[train], POSITIVE, NEGATIVE)
        for method, found in scores_by_method(apart, train, signs, held).items():
            scores[method][held] = found
    return {"surveillance-fight": averaged([(positive, scores)])}


def joined_video(data, order, path):
    """Returns when each clip starts, and when the last ends."""
    counts = [source.info.frame_count for source in (data.sources[k] for k in order)]
    if not path.exists():
        frames = (f for k in order for f in frames_between(data.sources[k].info, 0, np.inf))
        unfinished = path.with_stem("unfinished")
        with VideoWriter(unfinished, (320, 240)) as writer:
            for number, frame in enumerate(frames):
                writer.write(frame.bgr((320, 240)), number / JOINED_FPS)
        unfinished.replace(path)
    return np.cumsum([0, *counts]) / JOINED_FPS


def temporal_ap(detections, truths, least_overlap):
    unmatched, right = list(truths), []
    for start, end, _ in sorted(detections, key=lambda each: -each.confidence):
        overlaps = [
            (min(end, b) - max(start, a)) / (max(end, b) - min(start, a)) for a, b in unmatched
        ]
        right.append(max(overlaps, default=0) >= least_overlap)
        if right[-1]:
            unmatched.pop(int(np.argmax(overlaps)))
    hits = np.array(right, bool)
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].sum() / len(truths), hits


def temporal(data, cache):
    """Only the events that a library would assert are scored."""
    train = data.groups > LAST_TEST_GROUP
    order = np.random.default_rng(0).permutation(np.flatnonzero(~train))
    edges_s = joined_video(data, order, cache / "joined.mp4")
    source = Source.of_file(cache / "joined.mp4")
    cuts = [round(at) for at in edges_s[:-1]] + [len(source.seconds())]
    layouts = {"unknown": [source.seconds()], "given": list(map(range, cuts, cuts[1:]))}
    figures, took_s = defaultdict(list), []
    for name in sorted(set(data.labels)):
        positive, started = data.labels == name, time.process_time()
        detector = EventDetector().fit(data.vectors[train], positive[train], data.groups[train])
        took_s.append(time.process_time() - started)
        window_s = round(
            np.median([data.sources[k].duration_s for k in np.flatnonzero(positive & train)])
        )
        places = np.flatnonzero(positive[order])
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        truths = {
            "unknown": [(edges_s[run[0]], edges_s[run[-1] + 1]) for run in runs],
            "given": [(edges_s[at], edges_s[at + 1]) for at in places],
        }
        for layout, stretches in layouts.items():
            found = scan(detector, data.extractor, source, stretches, window_s)
            (loose, _), (strict, hits) = (temporal_ap(found, truths[layout], o) for o in (0.3, 0.5))
            figures[layout].append((loose, strict, hits.sum(), len(found), len(truths[layout])))
    print(f"\nOne video of {source.duration_s:.0f} s")
    for layout, rows in figures.items():
        (loose, strict, *_), (*_, right, asserted, real) = np.mean(rows, 0), np.sum(rows, 0)
        print(
            f"cuts {layout}: temporal mean AP {loose:.3f} at IoU 0.3 and {strict:.3f} at 0.5; "
            f"{right:.0f} right of {asserted:.0f} asserted and {real:.0f} real"
        )
    print(f"Training on {train.sum()} clips, with folds: {np.median(took_s):.1f} CPU s")


def speed(data):
    cv2.setNumThreads(1)
    sources = data.sources[:: len(data.sources) // 10]
    describe_second(next(read_seconds(sources[0].info, [0])))  # compiles
    started = time.process_time()
    seconds = [
        data.extractor.codebook.encode(describe_second(second))
        for source in sources
        for second in read_seconds(source.info, source.seconds())
    ]
    rate = len(seconds) / (time.process_time() - started)
    print(f"Motion features at 320x240, decoding included: {rate:.1f} times real time on one core")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the features")
    parser.add_argument("parts", nargs="*", help="any of: table, temporal, speed (default: all)")
    options = parser.parse_args()
    parts = options.parts or ["table", "temporal", "speed"]
    actions = clips("ucf101-10", options.cache, lambda row: row["group"] <= LAST_TEST_GROUP)
    if "table" in parts:
        columns = {}
        for data, measure in (
            (actions, action_columns),
            (clips("surveillance-fight", options.cache), fight_columns),
        ):
            columns |= measure(data, distances(data.vectors, data.vectors, [*FEATURE_SHARES]))
        print(f"| AP / miss probability | {' | '.join(columns)} |\n" + "|---" * 4 + "|")
        for method in columns["ucf101-10"]:
            print(f"| {method} | {' | '.join(each[method] for each in columns.values())} |")
    if "temporal" in parts:
        temporal(actions, options.cache)
    if "speed" in parts:
        speed(actions)


if __name__ == "__main__":
    main()
