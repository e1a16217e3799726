"""Which class each track has, from the detector, the encoder, its size and its motion.

The model is a conditional logit. Each class of a track gets a sum of weighted evidence, and the
softmax of those sums gives the probabilities. `benchmarks/classes.py` fits the weights.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from vidkg.core.records import UNKNOWN, Analysis, Floats, Track, Vocabulary
from vidkg.tracking.class_evidence import RIDERS, Evidence, encoder_scores

WEIGHTS_FILE = Path(__file__).with_name("classes.json")
EVERY_CLASS = "*"
Weights = Mapping[str, Mapping[str, float]]  # by class, or EVERY_CLASS, then by cue

STATED_FROM = 0.5  # a less likely class gives way to the one above it
LEAST_SCORE = 0.005  # that is kept
UNSEEN_WEIGHT = 0.1  # of a piece that the encoder has not seen


def classified(tracks: Sequence[Track], analysis: Analysis, vocabulary: Vocabulary) -> list[Track]:
    """Returns a video's tracks with their class scores and the class that is stated.

    A track that the encoder has not seen keeps the detector's shares.
    """
    if not tracks:
        return []
    scores = class_scores(Evidence(tracks, analysis.shots, vocabulary), fitted_weights())
    return [
        replace(track, concept=stated(own, vocabulary), class_scores=own)
        for track, own in zip(tracks, scores, strict=True)
    ]


def pooled(whole: Track, pieces: Sequence[Track]) -> Track:
    """Returns one object's track with the class that its classified pieces give together."""
    totals: Counter[str] = Counter()
    named = [piece for piece in pieces if piece.concept != UNKNOWN] or pieces
    for piece in named:
        scores = piece.class_scores or {piece.concept: 1.0}
        totals.update({name: _weight(piece) * score for name, score in scores.items()})
    scores = {name: round(total / totals.total(), 4) for name, total in totals.most_common()}
    likeliest = next(iter(scores))
    concept = likeliest if scores[likeliest] >= STATED_FROM else max(named, key=_weight).concept
    return replace(whole, concept=concept, class_scores=scores)


def stated(scores: Mapping[str, float], vocabulary: Vocabulary) -> str:
    """Returns the likeliest class or, when that is unsure, the nearest above it that is sure."""
    ranked, concepts = sorted(scores, key=lambda name: -scores[name]), vocabulary.concepts
    if scores[ranked[0]] >= STATED_FROM:
        return ranked[0]
    # Person means on foot, so it cannot stand for a rider of either kind.
    if sum(scores.get(name, 0) for name in RIDERS) >= STATED_FROM:
        return next(name for name in ranked if name in RIDERS)
    for parent in (each for name in ranked for each in (name, *concepts[name].above)):
        below = (name for name in scores if parent in (name, *concepts[name].above))
        if sum(scores[name] for name in below) >= STATED_FROM:
            return parent
    return UNKNOWN if UNKNOWN in scores else ranked[0]


def class_scores(evidence: Evidence, weights: Weights) -> list[dict[str, float]]:
    """Returns the probability of each track's likely classes."""
    probabilities = _probabilities(evidence, weights)
    scores: list[dict[str, float]] = [{} for _ in probabilities]
    rows, columns = np.nonzero(probabilities >= LEAST_SCORE)
    kept = probabilities[rows, columns].round(4).tolist()
    for row, column, score in zip(rows.tolist(), columns.tolist(), kept, strict=True):
        scores[row][evidence.names[column]] = score
    return scores


@cache
def fitted_weights() -> Weights:
    weights: Weights = json.loads(WEIGHTS_FILE.read_text())
    return weights


def _probabilities(evidence: Evidence, weights: Weights) -> Floats:
    if not evidence.embedded.any():
        return evidence.votes
    logits = np.where(evidence.possible, 0.0, -np.inf)
    for name, own in weights.items():
        columns = [name in (each, EVERY_CLASS) for each in evidence.names]
        for cue, weight in own.items():
            logits[:, columns] += weight * evidence.cues[cue][:, columns]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    named = (1 - evidence.unnamed.sum(axis=1)) / odds.sum(axis=1)
    fused = odds * named[:, None] + evidence.unnamed
    return np.where(evidence.embedded[:, None], fused, evidence.votes)


def _weight(track: Track) -> float:
    votes = sum(vote for part in track.parts for vote in part.votes.values()) + 1e-9
    return votes * (1 if encoder_scores(track) else UNSEEN_WEIGHT)
