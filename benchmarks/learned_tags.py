"""Learned tags on Corel5k and MSRC-v2: python -m benchmarks.learned_tags --cache DIR

The first run embeds 5,590 pictures, which takes about ten minutes of one core.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.learning_data import pictures
from vidkg.learning import SparseTagger
from vidkg.learning.tags.model import FEATURES

PAPER = {"ridge_share": 0}
ROWS = [
    ("default", "both", {}),
    ("no label embedding", "both", {"label_embedding": "none"}),
    ("Huang's label embedding", "both", {"label_embedding": "huang"}),
    ("Wang's label embedding", "both", {"label_embedding": "wang"}),
    ("kernel ridge alone", "both", {"label_embedding": "none", "ridge_share": 1}),
    ("default", "embedding", {}),
    ("default", "supervector", {}),
    *(
        (f"l1 alone, label embedding: {variant}", features, PAPER | {"label_embedding": variant})
        for features in ("embedding", "supervector")
        for variant in ("none", "huang", "wang")
    ),
]


def per_word(given, truth, words):
    """Precision and recall averaged over the words, and the F1 of those two."""
    given, truth = given[:, words], truth[:, words]
    right = (given & truth).sum(0)
    precision, recall = (right / given.sum(0).clip(1)).mean(), (right / truth.sum(0)).mean()
    return precision, recall, 2 * precision * recall / (precision + recall)


def measure(data, features, settings):
    blocks = list(data.features.values()) if features == "both" else [data.features[features]]
    rows, train, truth = np.hstack(blocks), ~data.test, data.labels[data.test]
    shapes = list(zip([block.shape[1] for block in blocks], FEATURES[features], strict=True))
    started, started_cpu = time.perf_counter(), time.process_time()
    tagger = SparseTagger(shapes, **settings).fit(rows[train], data.labels[train])
    took = f"{time.perf_counter() - started:.1f} ({time.process_time() - started_cpu:.1f})"
    adaptive, scores = (
        tagger.predict(rows[data.test]) > 0,
        tagger.decision_function(rows[data.test]),
    )
    words = truth.any(0) & data.labels[train].any(0)
    top_five = tagger.set_params(n_labels=5).choose(scores)
    plain_five = tagger.set_params(rarity=0).choose(scores)
    usual = tagger.set_params(n_labels=round(data.labels[train].sum(1).mean())).choose(scores)
    figures = (
        tagger.cv_score_,
        *(f1_score(truth.ravel(), given.ravel()) for given in (adaptive, usual)),
        *per_word(top_five, truth, words),
        per_word(plain_five, truth, words)[2],
    )
    return [tagger.label_embedding_, *(f"{figure:.3f}" for figure in figures), took]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the features")
    parser.add_argument("--sets", nargs="+", default=["msrc-v2", "corel5k"])
    parser.add_argument("--rows", nargs="+", type=int, default=range(len(ROWS)))
    options = parser.parse_args()
    for name in options.sets:
        data = pictures(name, options.cache)
        print(
            f"\n{name}\n| Method | Features | Label embedding | Micro-F1: folds | adaptive | fixed "
            "number | Top 5: P | R | F1 | F1, no rarity | Training s (CPU) |\n" + "|---" * 11 + "|"
        )
        for title, features, settings in (ROWS[row] for row in options.rows):
            cells = [title, features, *measure(data, features, settings)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
