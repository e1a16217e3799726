"""A learned event as a library keeps and runs it."""

from dataclasses import dataclass
from typing import Any

from vidkg.errors import VidkgError
from vidkg.learning.arrays import Arrays, arrays_of, estimator_of, under, within
from vidkg.learning.events.detector import EventDetector
from vidkg.learning.events.scanning import lively_stretches, scan
from vidkg.learning.features.extraction import VERSION, Advance, Extractor
from vidkg.learning.features.sources import Source
from vidkg.learning.features.words import Codebook
from vidkg.storage.analysis import read_analysis
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder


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

    def find(self, folder: LibraryFolder, video: Video, advance: Advance) -> list[list[Any]]:
        source = Source.of_video(video)
        analysis = read_analysis(folder.layer_file(video.layers[ANALYSIS]))
        stretches = lively_stretches(analysis, source.seconds(), self.window_s)
        extractor = Extractor(folder.features_dir, self.codebook, self.encoder, advance)
        return list(map(list, scan(self.estimator, extractor, source, stretches, self.window_s)))
