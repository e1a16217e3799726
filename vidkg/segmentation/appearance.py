"""Model parameter estimation (MPE): what each concept looks like, as mixtures of Gaussians."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture

from vidkg.core.records import Flags, Floats, Image
from vidkg.jit import compiled
from vidkg.vision.masks.cues import slopes
from vidkg.vision.optical_flow import Field

NOISE_VARIANCE = 9.0  # of grey levels; also keeps flat and grey pictures from being singular
SAMPLES_PER_COMPONENT = 20

PIXELS_PER_REGION = 400
PIXELS_PER_CONCEPT = 6000


class Mixture:
    """Each fit starts from the last, and EM never lowers the likelihood of the samples given."""

    def __init__(self, components: int) -> None:
        self._components = components
        self._model: GaussianMixture | None = None

    @property
    def fitted(self) -> bool:
        return self._model is not None

    def fit(self, samples: NDArray[Any]) -> None:
        """Too few samples leave it as it was."""
        components = min(self._components, len(samples) // SAMPLES_PER_COMPONENT)
        if components == 0:
            return
        if self._model is None or not components <= self._model.n_components <= len(samples):
            self._model = GaussianMixture(
                components,
                reg_covar=NOISE_VARIANCE,
                tol=0.02,
                init_params="k-means++",
                random_state=0,
                warm_start=True,
            )
        self._model.fit(np.asarray(samples, np.float64))

    def log_density(self, features: NDArray[Any]) -> Field:
        """For an array whose last axis holds the features."""
        assert self._model is not None
        whiteners = self._model.precisions_cholesky_
        offsets = np.log(self._model.weights_) + np.linalg.slogdet(whiteners)[1]
        offsets -= features.shape[-1] / 2 * np.log(2 * np.pi)
        rows = np.ascontiguousarray(features.reshape(-1, features.shape[-1]).T, np.float32)
        parameters = (np.asarray(a, np.float32) for a in (self._model.means_, whiteners, offsets))
        exponents = _exponents(rows, *parameters)
        top = exponents.max(0)
        exponents -= top
        density = top + np.log(np.exp(np.maximum(exponents, -30), out=exponents).sum(0))
        return cast(Field, density.reshape(features.shape[:-1]))


@compiled
def _exponents(rows: Field, means: Field, whiteners: Field, offsets: Field) -> Field:
    """Each component's weighted log density, many times faster than `score_samples` finds it."""
    depth, count = rows.shape
    exponents = np.empty((len(means), count), np.float32)
    whitened = np.empty(count, np.float32)
    for k in range(len(means)):
        exponents[k] = offsets[k]
        for axis in range(depth):
            whitened[:] = 0
            for feature in range(axis + 1):
                mean, scale = means[k, feature], whiteners[k, feature, axis]
                for i in range(count):
                    whitened[i] += (rows[feature, i] - mean) * scale
            for i in range(count):
                exponents[k, i] -= np.float32(0.5) * whitened[i] * whitened[i]
    return exponents


def sample(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` rows, the same ones on every run."""
    if len(rows) <= count:
        return rows
    return rows[np.random.default_rng(0).integers(len(rows), size=count)]


@dataclass(frozen=True, eq=False)
class ConceptModel:
    """Colour and gradient are independent given the concept."""

    colour: Mixture
    gradient: Mixture


def estimate(frames: Iterable[tuple[Image, Mapping[str, Flags]]]) -> dict[str, ConceptModel]:
    """From pictures with each concept's pixels. A concept with too few pixels is left out."""
    rows: dict[str, list[Floats]] = defaultdict(list)
    for picture, regions in frames:
        features = np.dstack([picture, slopes(picture)])
        for concept, pixels in regions.items():
            rows[concept].append(sample(features[pixels], PIXELS_PER_REGION))
    learned = {}
    for concept, parts in rows.items():
        features = sample(np.concatenate(parts), PIXELS_PER_CONCEPT)
        appearance = ConceptModel(Mixture(6), Mixture(3))
        appearance.colour.fit(features[:, :3])
        appearance.gradient.fit(features[:, 3:])
        if appearance.colour.fitted:
            learned[concept] = appearance
    return learned
