"""From the user's examples to a detector."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from unicodedata import normalize

import numpy as np

from vidkg.core.records import Flags, Floats
from vidkg.errors import UnreadableVideo, VidkgError, blaming
from vidkg.learning.events.detector import EventDetector
from vidkg.learning.events.model import (
    MIN_NEGATIVES,
    MIN_POSITIVES,
    EventModel,
    detector_of,
    lively_stretches,
    windows_in,
)
from vidkg.learning.examples import RELEVANCES, Example
from vidkg.learning.features.extraction import Extractor
from vidkg.learning.features.sources import Source
from vidkg.learning.locating import Locator
from vidkg.storage.analysis import read_analysis
from vidkg.storage.corrections import Correction
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.learned import Origin

MAX_EXAMPLES = 2000
LONGEST_EXAMPLE_S = 300
SHORTEST_WINDOW_S, LONGEST_WINDOW_S = 2, 30
PIECES_OF_A_NEGATIVE = 8  # windows that stand for one that is much longer than the event
NEGATIVES_SAMPLED = 80
DOUBTFUL_SHARE = 0.2  # of the sampled negatives, which may be the event itself


@dataclass(frozen=True)
class Clip:
    """An example, found."""

    source: Source
    start_s: float
    end_s: float
    relevance: str
    group: str
    row: str = ""  # none for a negative that was sampled

    @property
    def seconds(self) -> range:
        return self.source.seconds(self.start_s, self.end_s)

    @property
    def origin(self) -> Origin:
        where = self.source.id, self.start_s, self.end_s
        return Origin(*where, self.group, self.relevance, is_sampled=not self.row)


@dataclass(frozen=True)
class Trained:
    model: EventModel
    score: float | None
    clips: list[Clip]  # in the order of the estimator's levels
    sampled: int


def find_clips(examples: Sequence[Example], locator: Locator) -> list[Clip]:
    """Where one stretch is named twice, it counts once; two opinions of it are refused."""
    if len(examples) > MAX_EXAMPLES:
        raise VidkgError(f"{len(examples):,} examples are too many; give up to {MAX_EXAMPLES:,}")
    clips: dict[tuple[str, range], Clip] = {}
    groups: dict[str, str] = {}
    for number, example in enumerate(examples, 1):
        row, relevance = example.row or f"example {number}", normalize("NFKC", example.relevance)
        relevance = relevance.casefold().strip(" .")
        with blaming(row):
            if relevance not in RELEVANCES:
                raise VidkgError(
                    f"{example.relevance!r} is no relevance; write positive, related or negative"
                )
            located = locator.locate(example.source, example.start_s, example.end_s)
            source, start_s, end_s = locator.stretch(located)
            if relevance != "negative" and end_s - start_s > LONGEST_EXAMPLE_S:
                raise VidkgError(
                    f"an example lasts at most {LONGEST_EXAMPLE_S} s, and this one "
                    f"{end_s - start_s:.0f} s; give the start and end of the event"
                )
            group = groups.setdefault(source.id, example.group or source.id)
            clip = Clip(source, start_s, end_s, relevance, group, row)
            if (same := clips.setdefault((source.id, clip.seconds), clip)).relevance != relevance:
                raise VidkgError(
                    f"it is {relevance}, and {same.row} is {same.relevance} for the same seconds; "
                    "keep one, since the whole picture is judged"
                )
    return list(clips.values())


def judged_clip(correction: Correction, video: Video) -> Clip:
    """An event that someone confirmed or rejected."""
    start_s, end_s = correction.anchors[0].start_s, correction.anchors[0].end_s
    end_s = min(end_s, start_s + LONGEST_EXAMPLE_S, video.duration_s)
    relevance = "positive" if correction.action == "confirm" else "negative"
    row = f"correction {correction.id}"
    return Clip(Source.of_video(video), start_s, end_s, relevance, video.id, row)


def beside(given: Sequence[Clip], more: Iterable[Clip]) -> list[Clip]:
    """Those of `more` whose stretch is new, each in the group that its video already has."""
    groups = {clip.source.id: clip.group for clip in given}
    clips = {(clip.source.id, clip.seconds): clip for clip in given}
    for clip in more:
        grouped = replace(clip, group=groups.get(clip.source.id, clip.group))
        clips.setdefault((clip.source.id, clip.seconds), grouped)
    return list(clips.values())[len(given) :]


def window_of(clips: Sequence[Clip]) -> int:
    """Refuses too few positives."""
    lengths_s = [len(clip.seconds) for clip in clips if clip.relevance == "positive"]
    if len(lengths_s) < MIN_POSITIVES:
        raise VidkgError(
            f"training needs at least {MIN_POSITIVES} different positive examples, and has "
            f"{len(lengths_s)}; add {MIN_POSITIVES - len(lengths_s)} more"
        )
    return int(np.clip(round(np.median(lengths_s)), SHORTEST_WINDOW_S, LONGEST_WINDOW_S))


def in_windows(clips: Sequence[Clip], window_s: int) -> Iterator[Clip]:
    for clip in clips:
        if clip.relevance == "negative" and len(clip.seconds) > 3 * window_s:
            step_s = max(window_s, math.ceil(len(clip.seconds) / PIECES_OF_A_NEGATIVE))
            for piece in windows_in(clip.seconds, window_s, step_s):
                yield replace(clip, start_s=piece.start, end_s=piece.stop)
        else:
            yield clip


def sample_negatives(
    folder: LibraryFolder,
    videos: Sequence[Video],
    examples: Sequence[Origin],
    window_s: int,
    wanted: int = NEGATIVES_SAMPLED,
) -> list[Clip]:
    """Windows that the detector will meet, clear of the examples, from as many videos as may be."""
    random = np.random.default_rng(0)
    groups = {each.content_id: each.group for each in examples}

    @cache
    def windows(index: int) -> list[Clip]:
        video = videos[index]
        if ANALYSIS not in video.layers or not video.path.exists():
            return []
        source = Source.of_video(video)
        own = (each for each in examples if each.content_id == video.id)
        taken = {second for each in own for second in source.seconds(each.start_s, each.end_s)}
        analysis = read_analysis(folder.layer_file(video.layers[ANALYSIS]))
        free = [
            Clip(source, each.start, each.stop, "negative", groups.get(video.id, video.id))
            for stretch in lively_stretches(analysis, source.seconds(), window_s)
            for each in windows_in(stretch, window_s, window_s)
            if taken.isdisjoint(each)
        ]
        return [free[k] for k in random.permutation(len(free))]

    order, sampled = random.permutation(len(videos)).tolist(), list[Clip]()
    for turn in range(wanted):
        for index in order:
            sampled += windows(index)[turn : turn + 1]
            if len(sampled) == wanted:
                return sampled
    return sampled


def check_negatives(clips: Sequence[Clip]) -> None:
    found = Counter(clip.relevance for clip in clips)["negative"]
    if found < MIN_NEGATIVES:
        raise VidkgError(
            f"training needs at least {MIN_NEGATIVES} negative examples, and has {found}; add "
            f"{MIN_NEGATIVES - found} more, or give none and ingest footage to sample them from"
        )


def train(clips: list[Clip], extractor: Extractor, window_s: int) -> Trained:
    vectors = extractor.vectors([(clip.source, clip.seconds) for clip in clips])
    for clip, vector in zip(clips, vectors, strict=True):
        if vector is None and clip.row:
            raise UnreadableVideo(f"{clip.row}: no frame of it can be read; leave it out")
    clips = [clip for clip, vector in zip(clips, vectors, strict=True) if vector is not None]
    check_negatives(clips)
    rows = np.array([vector for vector in vectors if vector is not None])
    detector, score, kept = _fitted(rows, [clip.origin for clip in clips])
    model = EventModel(detector, extractor.codebook, extractor.encoder, window_s)
    clips = list(compress(clips, kept))
    return Trained(model, score, clips, sum(not clip.row for clip in clips))


def with_new_negatives(
    model: EventModel,
    origins: Sequence[Origin],
    folder: LibraryFolder,
    videos: Sequence[Video],
    wanted: int,
) -> tuple[EventModel, list[Origin]]:
    """Returns the model fitted again, with negatives in place of those that were removed."""
    clips = sample_negatives(folder, videos, origins, model.window_s, wanted)
    extractor = Extractor(folder.features_dir, model.codebook, model.encoder, lambda _: None)
    vectors = extractor.vectors([(clip.source, clip.seconds) for clip in clips])
    new = [
        (c.origin, vector) for c, vector in zip(clips, vectors, strict=True) if vector is not None
    ]
    origins = [*origins, *(origin for origin, _ in new)]
    rows = np.vstack([model.estimator.examples_, *(vector for _, vector in new)])
    detector, _, kept = _fitted(rows, origins)
    return replace(model, estimator=detector), list(compress(origins, kept))


def _fitted(rows: Floats, origins: Sequence[Origin]) -> tuple[EventDetector, float | None, Flags]:
    """Returns a detector, its score over all the rows, and the rows that it learned from."""
    detector, kept = detector_of(rows, origins), np.ones(len(rows), bool)
    if not hasattr(detector, "cv_score_"):
        return detector, None, kept
    score = None if math.isnan(detector.cv_score_) else detector.cv_score_
    relevance = np.array([each.relevance for each in origins])
    kept = ~_doubtful(detector, relevance, np.array([each.is_sampled for each in origins]))
    if not kept.all():
        detector = detector_of(rows[kept], list(compress(origins, kept)))
    return detector, score, kept


def _doubtful(detector: EventDetector, relevance: np.ndarray, sampled: Flags) -> Flags:
    """A sample may hold the event. Learned as a negative, it could never be found."""
    scores = detector.cv_scores_
    usual = [np.median(scores[relevance == each]) for each in ("positive", "negative")]
    most = min(int(DOUBTFUL_SHARE * sampled.sum()), (relevance == "negative").sum() - MIN_NEGATIVES)
    highest = np.argsort(np.where(sampled, -scores, np.inf))[:most]
    doubtful = np.zeros(len(scores), bool)
    doubtful[highest] = scores[highest] > np.mean(usual)
    return doubtful
