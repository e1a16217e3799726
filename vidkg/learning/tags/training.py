"""From the user's labelled pictures to a tagger."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidkg.errors import VidkgError, blaming
from vidkg.learning.examples import Labelled
from vidkg.learning.features.extraction import Advance
from vidkg.learning.features.pictures import Looker, PictureFeatures
from vidkg.learning.features.sources import Source
from vidkg.learning.features.supervectors import Supervectors
from vidkg.learning.locating import Locator
from vidkg.learning.origins import Origin
from vidkg.learning.tags.model import MIN_EACH_SIDE, MIN_PICTURES, TagModel, feature_blocks
from vidkg.learning.tags.tagger import SparseTagger
from vidkg.models.runtime import core_count
from vidkg.storage.catalogue import checked_name
from vidkg.storage.files import file_sha256

FEATURES = {"both": (0.75, 0.25), "embedding": (1.0,), "supervector": (1.0,)}  # with their weights
IMAGE_SUFFIXES = ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp"
MAX_PICTURES = 10_000
MAX_LABELS = 2000
SHORT_CLIP_S = 10.0  # its middle stands for it when no time is given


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
