"""A learned event as a library keeps and runs it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation, find_objects, label

from vidkg.core.records import Analysis, Flags, Floats
from vidkg.errors import VidkgError
from vidkg.learning.arrays import Arrays, arrays_of, estimator_of, under, within
from vidkg.learning.events.detector import EventDetector
from vidkg.learning.features.extraction import VERSION, Advance, Extractor
from vidkg.learning.features.sources import Source
from vidkg.learning.features.words import Codebook, window_vector
from vidkg.storage.analysis import read_analysis
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.learned import Origin

MIN_POSITIVES = MIN_NEGATIVES = 3

MIN_ACTIVITY = 0.001  # of the picture that is foreground; under it a second is still
STEPS_A_WINDOW = 4
WINDOWS_AT_ONCE = 128
BEGINS_AT, HOLDS_AT = 0.5, 0.35  # confidences; an event does not break at a brief doubt


@dataclass(frozen=True, eq=False)
class EventModel:
    estimator: EventDetector
    codebook: Codebook
    encoder: str
    window_s: int

    def arrays(self) -> dict[str, Any]:
        plain = {"version": VERSION, "encoder": self.encoder, "window_s": self.window_s}
        estimator = under("estimator", arrays_of(self.estimator))
        return plain | estimator | under("codebook", self.codebook.centres)

    @classmethod
    def of(cls, arrays: Arrays) -> "EventModel":
        if arrays["version"] != VERSION:
            raise VidkgError("it was trained on another version's features; train it again")
        return cls(
            estimator_of(EventDetector, within("estimator", arrays)),
            Codebook(within("codebook", arrays)),
            arrays["encoder"].item(),
            arrays["window_s"].item(),
        )

    @property
    def is_fitted(self) -> bool:
        return hasattr(self.estimator, "weights_")

    @property
    def score(self) -> float | None:
        score = getattr(self.estimator, "cv_score_", math.nan)
        return None if math.isnan(score) else score

    def keeping(self, kept: Sequence[bool], origins: Sequence[Origin]) -> "EventModel":
        """Returns the model of only some of its examples, whose origins these are."""
        return replace(self, estimator=detector_of(self.estimator.examples_[kept], origins))

    def find(self, folder: LibraryFolder, video: Video, advance: Advance) -> list[list[Any]]:
        source = Source.of_video(video)
        analysis = read_analysis(folder.layer_file(video.layers[ANALYSIS]))
        stretches = lively_stretches(analysis, source.seconds(), self.window_s)
        extractor = Extractor(folder.features_dir, self.codebook, self.encoder, advance)
        return list(map(list, scan(self.estimator, extractor, source, stretches, self.window_s)))


def detector_of(vectors: Floats, origins: Sequence[Origin]) -> EventDetector:
    """Fits a detector. With too few examples it only holds them, until more negatives come."""
    detector, relevance = EventDetector(), [each.relevance for each in origins]
    if relevance.count("positive") < MIN_POSITIVES or relevance.count("negative") < MIN_NEGATIVES:
        detector.examples_ = vectors.astype(np.float16)
        return detector
    return detector.fit(vectors, np.array(relevance), np.array([each.group for each in origins]))


class Occurrence(NamedTuple):
    start_s: float
    end_s: float
    confidence: float


def lively_stretches(analysis: Analysis, seconds: range, window_s: int) -> list[range]:
    """The seconds in or near which something moves, broken at every cut."""
    signals, lively = analysis.signals, np.zeros(len(seconds), bool)
    moving = signals.times_s[signals.activity >= MIN_ACTIVITY].astype(int)
    lively[moving[moving < len(seconds)]] = True
    for shot in analysis.shots:
        lively[int(shot.start_s) : round(shot.end_s)] |= shot.camera_moves
    lively = binary_dilation(lively, iterations=max(window_s // 2, 1))
    cuts = sorted({round(shot.start_s) for shot in analysis.shots})
    return [
        range(*ends)
        for run in _runs(lively)
        for ends in pairwise([run.start, *(c for c in cuts if run.start < c < run.stop), run.stop])
    ]


def windows_in(stretch: range, window_s: int, step_s: int) -> list[range]:
    """They cover it. One that is shorter than a window is taken whole."""
    last = max(len(stretch) - window_s, 0)
    return [stretch[first : first + window_s] for first in [*range(0, last, step_s), last]]


def scan(
    detector: EventDetector,
    extractor: Extractor,
    source: Source,
    stretches: Sequence[range],
    window_s: int,
) -> list[Occurrence]:
    scores = second_scores(detector, extractor, source, stretches, window_s)
    return [
        Occurrence(start_s, min(end_s, source.duration_s), confidence)
        for stretch in stretches
        for start_s, end_s, confidence in events_in(detector.confidence(scores[stretch]), stretch)
    ]


def second_scores(
    detector: EventDetector,
    extractor: Extractor,
    source: Source,
    stretches: Sequence[range],
    window_s: int,
) -> Floats:
    """The mean score of the windows that hold each second; -inf where there is none."""
    step_s = max(window_s // STEPS_A_WINDOW, 1)
    windows = [each for stretch in stretches for each in windows_in(stretch, window_s, step_s)]
    totals, counts = np.zeros((2, len(source.seconds())))
    for first in range(0, len(windows), WINDOWS_AT_ONCE):
        batch = windows[first : first + WINDOWS_AT_ONCE]
        (summaries,) = extractor.summaries([(source, sorted(set().union(*batch)))])
        readable = [seen for each in batch if (seen := [s for s in each if s in summaries])]
        if readable:
            vectors = np.array([window_vector([summaries[s] for s in seen]) for seen in readable])
            for seen, score in zip(readable, detector.decision_function(vectors), strict=True):
                totals[seen] += score
                counts[seen] += 1
    return np.where(counts > 0, totals / counts.clip(1), -np.inf)


def events_in(confidences: Floats, stretch: range) -> Iterator[Occurrence]:
    for run in _runs(confidences >= HOLDS_AT):
        if (peak := float(confidences[run].max())) >= BEGINS_AT:
            yield Occurrence(stretch[run].start, stretch[run].stop, round(peak, 4))


def _runs(flags: Flags) -> list[slice]:
    return [run for (run,) in find_objects(label(flags)[0])]
