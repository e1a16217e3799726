"""A learned tagger: training it on the user's pictures, and running it as a library does."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vidkg.core.records import Analysis, Floats, Track
from vidkg.errors import VidkgError, blaming
from vidkg.indexing.event_facts import TAG_REACH_S
from vidkg.indexing.overlaps import sure
from vidkg.indexing.stored import Stored
from vidkg.learning.arrays import Arrays, arrays_of, estimator_of, under, within
from vidkg.learning.examples import Labelled
from vidkg.learning.features.extraction import Advance
from vidkg.learning.features.pictures import Looker, PictureFeatures
from vidkg.learning.features.sources import Source
from vidkg.learning.features.supervectors import Supervectors
from vidkg.learning.locating import Locator
from vidkg.learning.tags.tagger import SparseTagger
from vidkg.media import decode_image
from vidkg.models.encoder import unit
from vidkg.models.runtime import core_count
from vidkg.storage.analysis import read_embeddings, read_thumbnail
from vidkg.storage.catalogue import checked_name
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.files import file_sha256
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.learned import Origin

PICTURES_AT_ONCE = 64
MIN_PICTURES = 6
MIN_EACH_SIDE = 2  # pictures with a label, and without it

FEATURES = {"both": (0.75, 0.25), "embedding": (1.0,), "supervector": (1.0,)}  # with their weights
IMAGE_SUFFIXES = ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp"
MAX_PICTURES = 10_000
MAX_LABELS = 2000
SHORT_CLIP_S = 10.0  # its middle stands for it when no time is given


@dataclass(frozen=True, eq=False)
class TagModel:
    estimator: SparseTagger
    labels: Sequence[str]  # of the estimator's columns
    encoder: str | None
    supervectors: Supervectors | None

    def arrays(self) -> dict[str, Any]:
        plain = {"labels": self.labels, "encoder": self.encoder or ""}
        mixture = arrays_of(self.supervectors) if self.supervectors else {}
        return (
            plain | under("estimator", arrays_of(self.estimator)) | under("supervectors", mixture)
        )

    @classmethod
    def of(cls, arrays: Arrays) -> "TagModel":
        mixture = within("supervectors", arrays)
        return cls(
            estimator_of(SparseTagger, within("estimator", arrays)),
            arrays["labels"].tolist(),
            arrays["encoder"].item() or None,
            estimator_of(Supervectors, mixture) if mixture else None,
        )

    @property
    def is_fitted(self) -> bool:
        return hasattr(self.estimator, "examples_")

    @property
    def score(self) -> float | None:
        score = getattr(self.estimator, "cv_score_", math.nan)
        return None if math.isnan(score) else score

    def keeping(self, kept: Sequence[bool], origins: Sequence[Origin]) -> "TagModel":
        """Returns the model of only some of its examples, or of none if those are too few."""
        tagger = SparseTagger(**self.estimator.get_params())
        if self.is_fitted and len(labels := self.estimator.labels_[kept]) >= MIN_PICTURES:
            counts = labels.sum(axis=0)
            if (np.minimum(counts, len(labels) - counts) >= MIN_EACH_SIDE).any():
                features = self.estimator.example_features()[kept]
                tagger.fit(features, labels, [each.group for each in origins])
        return replace(self, estimator=tagger)

    def tags(self, looks: Sequence[PictureFeatures]) -> list[list[str]]:
        rows = self.estimator.predict(np.hstack(feature_blocks(looks, self.supervectors)))
        return [[self.labels[column] for column in np.flatnonzero(row).tolist()] for row in rows]

    def find(self, folder: LibraryFolder, video: Video, advance: Advance) -> list[list[Any]]:
        """Scene keyframes are tagged from what ingest stored, and the others from the file."""
        layer, source = video.layers[ANALYSIS], Source.of_video(video)
        with closing(Stored(folder, [video])) as stored:
            analysis, tracks = stored.analysis(video.id), sure(stored.tracks(video.id))
        looker, file = Looker(folder.features_dir, self.encoder), folder.layer_file(layer)
        keys = {keyframe.time_s: keyframe.key for keyframe in analysis.keyframes}
        same_encoder = self.encoder and layer.settings.get("encoder") == self.encoder
        stored_looks = read_embeddings(file) if same_encoder else {}

        def look(time_s: float) -> PictureFeatures | None:
            key = keys.get(time_s, "")
            if (key in stored_looks or not self.encoder) and (jpeg := read_thumbnail(file, key)):
                embedding = unit(stored_looks[key].embedding) if self.encoder else None
                return PictureFeatures.of(decode_image(jpeg), embedding)
            return looker.at_moment(source, time_s)

        times_s, found = _times_to_tag(analysis, tracks), list[list[Any]]()
        with ThreadPoolExecutor(core_count()) as pool:
            for first in range(0, len(times_s), PICTURES_AT_ONCE):
                some_s = times_s[first : first + PICTURES_AT_ONCE]
                looks = zip(some_s, pool.map(look, some_s), strict=True)
                seen = {at: each for at, each in looks if each}
                found += (
                    map(list, zip(seen, self.tags([*seen.values()]), strict=True)) if seen else ()
                )
                advance(video.duration_s * len(some_s) / len(times_s))
        return found


def feature_blocks(
    looks: Sequence[PictureFeatures], supervectors: Supervectors | None
) -> list[Floats]:
    embeddings = [look.embedding for look in looks if look.embedding is not None]
    blocks = [np.stack(embeddings)] if embeddings else []
    return blocks + ([supervectors.transform([x.picture for x in looks])] if supervectors else [])


def _times_to_tag(analysis: Analysis, tracks: Sequence[Track]) -> list[float]:
    """Every scene keyframe, and enough best views that each lies near one in its own shot."""
    scenes_s = {keyframe.time_s for keyframe in analysis.keyframes}
    starts_s = [shot.start_s - 1e-6 for shot in analysis.shots]
    chosen: list[float] = []
    for time_s in sorted(scenes_s | {track.best.best_time_s for track in tracks}):
        last_s = chosen[-1] if chosen else -np.inf
        cut = np.diff(np.searchsorted(starts_s, [last_s, time_s], "right"))[0]
        if time_s in scenes_s or cut or time_s - last_s > TAG_REACH_S:
            chosen.append(float(time_s))
    return chosen


@dataclass(frozen=True)
class Picture:
    """An example, found."""

    file: Path | Source
    time_s: float
    labels: frozenset[str]
    group: str
    row: str

    @property
    def origin(self) -> Origin:
        content_id = self.file.id if isinstance(self.file, Source) else ""
        return Origin(content_id, self.time_s, self.time_s, self.group)


def find_pictures(examples: Sequence[Labelled], locator: Locator) -> list[Picture]:
    """Rows that name one picture add their labels together. Letter case does not count."""
    pictures: dict[tuple[str, float], Picture] = {}
    groups: dict[str, str] = {}
    for number, example in enumerate(examples, 1):
        with blaming(row := example.row or f"example {number}"):
            given = [example.labels] if isinstance(example.labels, str) else example.labels
            labels = frozenset(checked_name(" ".join(label.lower().split())) for label in given)
            file, content, time_s = _find(example, locator)
        if same := pictures.get((content, time_s)):
            labels |= same.labels
        group = groups.setdefault(content, example.group or content)
        pictures[content, time_s] = Picture(file, time_s, labels, group, row)
        if len(pictures) > MAX_PICTURES:
            raise VidkgError(f"there are too many pictures; give up to {MAX_PICTURES:,}")
    _check([*pictures.values()])
    return [*pictures.values()]


def train(pictures: Sequence[Picture], looker: Looker, features: str, advance: Advance) -> TagModel:
    def look(picture: Picture) -> PictureFeatures:
        with blaming(picture.row):
            if isinstance(picture.file, Path):
                return looker.at_image(picture.file.read_bytes())
            if found := looker.at_moment(picture.file, picture.time_s):
                return found
            raise VidkgError(f"no frame can be read at {picture.time_s:g} s; leave it out")

    looks = []
    with ThreadPoolExecutor(core_count()) as pool:
        for each in pool.map(look, pictures):
            looks.append(each)
            advance(1)
    mixture = None if features == "embedding" else Supervectors().fit([x.picture for x in looks])
    blocks = feature_blocks(looks, mixture)
    labels = sorted({label for picture in pictures for label in picture.labels})
    table = [[label in picture.labels for label in labels] for picture in pictures]
    widths = [block.shape[1] for block in blocks]
    tagger = SparseTagger([*zip(widths, FEATURES[features], strict=True)])
    tagger.fit(np.hstack(blocks), table, [picture.group for picture in pictures])
    return TagModel(tagger, labels, looker.encoder, mixture)


def _find(example: Labelled, locator: Locator) -> tuple[Path | Source, str, float]:
    located = locator.locate(example.source, example.time_s, example.time_s)
    if isinstance(located.file, Path) and located.file.suffix.lower() in IMAGE_SUFFIXES:
        return located.file, file_sha256(located.file), 0.0
    source, start_s, end_s = locator.stretch(located)
    if located.start_s is None and source.duration_s > SHORT_CLIP_S:
        raise VidkgError(f"{source.name} is a video; say which moment in a column named time")
    return source, source.id, (start_s + end_s) / 2


def _check(pictures: Sequence[Picture]) -> None:
    if len(pictures) < MIN_PICTURES:
        raise VidkgError(
            f"training needs at least {MIN_PICTURES} different pictures, and has {len(pictures)}; "
            f"add {MIN_PICTURES - len(pictures)} more"
        )
    counts = Counter(label for picture in pictures for label in picture.labels)
    if len(counts) > MAX_LABELS:
        raise VidkgError(f"{len(counts):,} labels are too many; use up to {MAX_LABELS:,}")
    if not any(MIN_EACH_SIDE <= n <= len(pictures) - MIN_EACH_SIDE for n in counts.values()):
        raise VidkgError(
            f"training needs at least {MIN_EACH_SIDE} pictures with a label and {MIN_EACH_SIDE} "
            "without it; add some, and leave the labels empty where a picture has none"
        )
