"""What the tagger needs of one picture, from an image file or a moment of a video."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidkg.core.records import Floats, Image
from vidkg.learning.features.descriptors import working_size
from vidkg.learning.features.sources import FeatureCache, Source
from vidkg.media import fit_area, frames_between
from vidkg.media.images import decode_picture, resized
from vidkg.models import ModelChoice, load_encoder
from vidkg.storage.files import fingerprint

FRAME_PIXELS = 384 * 216  # as ingest embeds a keyframe
LATEST_S = 2.0  # after a moment, in which its frame must come
IMAGES = "images"  # the one cache of all image files


@dataclass(frozen=True, eq=False)
class PictureFeatures:
    picture: Image  # small, so that thousands fit in memory
    embedding: Floats | None

    @classmethod
    def of(cls, picture: Image, embedding: Floats | None) -> "PictureFeatures":
        return cls(resized(picture, working_size((picture.shape[1], picture.shape[0]))), embedding)


@dataclass(frozen=True)
class Looker:
    cache_dir: Path
    encoder: str | None

    def at_image(self, data: bytes) -> PictureFeatures:
        key = int.from_bytes(hashlib.sha256(data).digest()[:7])
        return self._look(decode_picture(data), IMAGES, key)

    def at_moment(self, source: Source, time_s: float) -> PictureFeatures | None:
        """None where the video cannot be read."""
        from_s = min(time_s, source.info.timeline.frame_times_s[-1]) - 1e-3
        for frame in frames_between(source.info, from_s, from_s + LATEST_S):
            picture = frame.bgr(fit_area(frame.size, FRAME_PIXELS))
            return self._look(
                picture, source.id, round(frame.time_s * 1000), *source.overrides.items()
            )
        return None

    def _look(self, picture: Image, owner: str, key: int, *overrides: object) -> PictureFeatures:
        if self.encoder is None:
            return PictureFeatures.of(picture, None)
        cache = FeatureCache(
            self.cache_dir, owner, fingerprint("picture", self.encoder, *overrides)
        )
        if not (found := cache.get([key])):
            embedding = load_encoder(ModelChoice(encoder=self.encoder)).embed_image(picture)
            found[key] = embedding.astype("<f2").tobytes()
            cache.put(found)
        return PictureFeatures.of(picture, np.frombuffer(found[key], "<f2").astype(np.float32))
