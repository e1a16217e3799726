"""A learned event as a library keeps and runs it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vidkg.core.records import Floats
from vidkg.errors import VidkgError
from vidkg.learning.arrays import Arrays, arrays_of, estimator_of, under, within
from vidkg.learning.events.detector import EventDetector
from vidkg.learning.events.scanning import lively_stretches, scan
from vidkg.learning.features.extraction import VERSION, Advance, Extractor
from vidkg.learning.features.sources import Source
from vidkg.learning.features.words import Codebook
from vidkg.learning.origins import Origin
from vidkg.storage.analysis import read_analysis
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

MIN_POSITIVES = MIN_NEGATIVES = 3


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
