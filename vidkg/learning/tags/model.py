"""Learned tags as a library keeps and runs them."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vidkg.core.records import Analysis, Floats, Track
from vidkg.indexing.event_facts import TAG_REACH_S
from vidkg.indexing.stored import Stored
from vidkg.learning.arrays import Arrays, arrays_of, estimator_of, under, within
from vidkg.learning.features.extraction import Advance
from vidkg.learning.features.pictures import Looker, PictureFeatures
from vidkg.learning.features.sources import Source
from vidkg.learning.features.supervectors import Supervectors
from vidkg.learning.origins import Origin
from vidkg.learning.tags.tagger import SparseTagger
from vidkg.media import decode_image
from vidkg.models.encoder import unit
from vidkg.models.runtime import core_count
from vidkg.storage.analysis import read_embeddings, read_thumbnail
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.folder import LibraryFolder

PICTURES_AT_ONCE = 64
MIN_PICTURES = 6
MIN_EACH_SIDE = 2  # pictures with a label, and without it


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
            analysis, tracks = stored.analysis(video.id), stored.tracks(video.id)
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
                seen = {
                    at: each
                    for at, each in zip(some_s, pool.map(look, some_s), strict=True)
                    if each
                }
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
