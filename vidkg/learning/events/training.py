"""From the user's examples to a detector."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from unicodedata import normalize

import numpy as np

from vidkg.errors import UnreadableVideo, VidkgError
from vidkg.learning.events.detector import EventDetector
from vidkg.learning.events.model import EventModel
from vidkg.learning.events.scanning import lively_stretches, windows_in
from vidkg.learning.examples import RELEVANCES, Example
from vidkg.learning.features.extraction import Extractor
from vidkg.learning.features.sources import Source
from vidkg.learning.locating import Locator, blaming
from vidkg.records import Flags
from vidkg.storage.analysis import read_analysis
from vidkg.storage.corrections import Correction
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

MIN_POSITIVES = MIN_NEGATIVES = 3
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
    folder: LibraryFolder, videos: Sequence[Video], clips: Sequence[Clip], window_s: int
) -> list[Clip]:
    """Windows that the detector will meet, clear of the examples, from as many videos as may be."""
    random = np.random.default_rng(0)
    groups = {clip.source.id: clip.group for clip in clips}

    @cache
    def windows(index: int) -> list[Clip]:
        video = videos[index]
        if ANALYSIS not in video.layers or not video.path.exists():
            return []
        source = Source.of_video(video)
        taken = {s for clip in clips if clip.source.id == video.id for s in clip.seconds}
        analysis = read_analysis(folder.layer_file(video.layers[ANALYSIS]))
        free = [
            Clip(source, each.start, each.stop, "negative", groups.get(video.id, video.id))
            for stretch in lively_stretches(analysis, source.seconds(), window_s)
            for each in windows_in(stretch, window_s, window_s)
            if taken.isdisjoint(each)
        ]
        return [free[k] for k in random.permutation(len(free))]

    order, sampled = random.permutation(len(videos)).tolist(), list[Clip]()
    for turn in range(NEGATIVES_SAMPLED):
        for index in order:
            sampled += windows(index)[turn : turn + 1]
            if len(sampled) == NEGATIVES_SAMPLED:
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
    relevance, groups = np.array([(clip.relevance, clip.group) for clip in clips]).T
    detector = EventDetector().fit(rows, relevance, groups)
    score = None if math.isnan(detector.cv_score_) else detector.cv_score_
    sampled = np.array([not clip.row for clip in clips])
    if (kept := ~_doubtful(detector, relevance, sampled)).sum() < len(clips):
        detector = EventDetector().fit(rows[kept], relevance[kept], groups[kept])
    model = EventModel(detector, extractor.codebook, extractor.encoder, window_s)
    return Trained(model, score, [clips[k] for k in np.flatnonzero(kept)], int(sampled[kept].sum()))


def _doubtful(detector: EventDetector, relevance: np.ndarray, sampled: Flags) -> Flags:
    """A sample may hold the event. Learned as a negative, it could never be found."""
    scores = detector.cv_scores_
    usual = [np.median(scores[relevance == each]) for each in ("positive", "negative")]
    most = min(int(DOUBTFUL_SHARE * sampled.sum()), (relevance == "negative").sum() - MIN_NEGATIVES)
    highest = np.argsort(np.where(sampled, -scores, np.inf))[:most]
    doubtful = np.zeros(len(scores), bool)
    doubtful[highest] = scores[highest] > np.mean(usual)
    return doubtful
