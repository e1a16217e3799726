"""Each second's words and embedding, computed when a detector first needs them."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidkg.core.records import Floats, Image
from vidkg.learning.features.descriptors import Descriptors, describe_second
from vidkg.learning.features.seconds import Second, read_seconds
from vidkg.learning.features.sources import FeatureCache, Source
from vidkg.learning.features.words import Codebook, Summary, window_vector
from vidkg.media import fit_area
from vidkg.models import ModelChoice, load_encoder
from vidkg.models.encoder import quantised
from vidkg.models.runtime import core_count
from vidkg.storage.files import fingerprint

VERSION = 1  # of what a second's summary means; detectors of another version must be retrained
FOCUS_PIXELS = 640 * 360
SECONDS_A_JOB = 30
CODEBOOK_SECONDS = 160

Stretch = tuple[Source, Sequence[int]]  # and the seconds of it
Advance = Callable[[float], object]  # told how many more seconds of video are done

MIN_POINTS = 10
MIN_SIDE = 0.5  # of the picture's shorter side
MARGIN = 1.7


def learn_codebook(stretches: Sequence[Stretch]) -> Codebook:
    """From seconds spread evenly over the stretches."""
    each = -(-CODEBOOK_SECONDS // len(stretches))
    step = -(-len(stretches) // CODEBOOK_SECONDS)

    def describe(stretch: Stretch) -> list[dict[str, Descriptors]]:
        source, seconds = stretch
        first = max((len(seconds) - each) // 2, 0)
        return list(map(describe_second, read_seconds(source.info, seconds[first : first + each])))

    with ThreadPoolExecutor(core_count()) as pool:
        return Codebook.learn([s for some in pool.map(describe, stretches[::step]) for s in some])


@dataclass(frozen=True)
class Extractor:
    cache_dir: Path
    codebook: Codebook
    encoder: str
    advance: Advance = lambda seconds: None

    def vectors(self, stretches: Sequence[Stretch]) -> list[Floats | None]:
        """None for a stretch of which no frame can be read."""
        return [
            window_vector([*own.values()]) if own else None for own in self.summaries(stretches)
        ]

    def summaries(self, stretches: Sequence[Stretch]) -> list[dict[int, Summary]]:
        """For each stretch, by second. Seconds that hold no readable frame are left out."""
        jobs = [
            (index, (source, seconds[first : first + SECONDS_A_JOB]))
            for index, (source, seconds) in enumerate(stretches)
            for first in range(0, len(seconds), SECONDS_A_JOB)
        ]
        found: list[dict[int, Summary]] = [{} for _ in stretches]
        with ThreadPoolExecutor(core_count()) as pool:
            done = pool.map(self._cached, [job for _, job in jobs])
            for (index, (_, seconds)), summaries in zip(jobs, done, strict=True):
                found[index] |= summaries
                self.advance(len(seconds))
        return found

    def _cached(self, stretch: Stretch) -> dict[int, Summary]:
        source, seconds = stretch
        recipe = fingerprint(VERSION, self.codebook.stamp, self.encoder, *source.overrides.items())
        cache = FeatureCache(self.cache_dir, source.id, recipe)
        packed = cache.get(seconds)
        if missing := [second for second in seconds if second not in packed]:
            made = dict.fromkeys(missing, b"")
            made |= {s.index: _packed(self._summary(s)) for s in read_seconds(source.info, missing)}
            cache.put(made)
            packed |= made
        return {second: _unpacked(packed[second]) for second in seconds if packed[second]}

    def _summary(self, second: Second) -> Summary:
        descriptors = describe_second(second)
        picture = second.middle.bgr(fit_area(second.middle.size, FOCUS_PIXELS))
        action = focus(picture, descriptors["hof"].places_xy)
        # At the encoder's full size: with a third of the patches, it tells a fight far less well.
        embedding = load_encoder(ModelChoice(encoder=self.encoder)).embed_image(action)
        return Summary(self.codebook.encode(descriptors), quantised(embedding))


def _packed(summary: Summary) -> bytes:
    """The codes rise, so their differences are small and compress well."""
    steps = np.concatenate([[len(summary.codes)], np.diff(summary.codes, prepend=0)])
    return zlib.compress(steps.astype("<u2").tobytes() + summary.embedding.tobytes())


def _unpacked(packed: bytes) -> Summary:
    data = zlib.decompress(packed)
    count = int.from_bytes(data[:2], "little")
    codes = np.frombuffer(data, "<u2", count, offset=2).cumsum(dtype=np.uint16)
    return Summary(codes, np.frombuffer(data, np.int8, offset=2 + 2 * count))


def focus(picture: Image, moving_xy: Floats) -> Image:
    """A square around the moving points, given as fractions; without any, the whole picture."""
    if len(moving_xy) < MIN_POINTS:
        return picture
    size = np.array(picture.shape[1::-1])
    low, high = np.quantile(moving_xy, [0.1, 0.9], axis=0) * size
    sides = np.minimum(max(MARGIN * (high - low).max(), MIN_SIDE * size.min()), size)
    corner = np.clip((low + high - sides) / 2, 0, size - sides)
    left, top, right, bottom = np.rint([*corner, *(corner + sides)]).astype(int)
    return picture[top:bottom, left:right]
