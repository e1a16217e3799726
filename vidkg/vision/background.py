"""Moving pixels by a mixture of Gaussians for each pixel (Stauffer and Grimson, 2000)."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core.records import Flags, Floats, Image
from vidkg.jit import compiled

BACKGROUND, SHADOW, FOREGROUND = 0, 1, 2

COMPONENTS = 3
BACKGROUND_WEIGHT = 0.75  # the heaviest components up to this weight are the background
# Variances are of the distance between two BGR colours.
LEAST_VARIANCE, NEW_VARIANCE, MOST_VARIANCE = 48.0, 200.0, 1500.0
MATCH_DISTANCE = 9.0  # squared, in variances
DARKEST_SHADOW, SHADOW_TINT = 0.5, 0.06


@dataclass(frozen=True)
class LearningRates:
    head_start_s: float = 15.0  # what the median counts as, so that 1/t does not start at 1
    memory_s: float = 40.0  # the floor under the rate of the weights
    light_s: float = 6.0  # a matched colour follows the light this fast


@dataclass(frozen=True, eq=False)
class Evidence:
    labels: Image  # BACKGROUND, SHADOW or FOREGROUND
    distance: Floats  # squared, in variances, to the nearest background component
    gain: Floats  # (3,): the picture's brightness over the model's


class BackgroundModel:
    """Starts from the temporal median of pictures that were read ahead."""

    def __init__(self, pictures: Sequence[Image], learning: LearningRates | None = None) -> None:
        self._learning = learning or LearningRates()
        self._age_s = self._learning.head_start_s
        height, width = pictures[0].shape[:2]
        self._weight = np.zeros((height, width, COMPONENTS), np.float32)
        self._mean = np.zeros((height, width, COMPONENTS, 3), np.float32)
        self._variance = np.full((height, width, COMPONENTS), NEW_VARIANCE, np.float32)
        gains = np.array([_gain(picture, pictures[0]) for picture in pictures], np.float32)
        _start(np.stack(pictures), gains, self._weight, self._mean, self._variance)

    @property
    def picture(self) -> Image:
        """The likeliest colour of each pixel."""
        return np.asarray(cv2.convertScaleAbs(self._mean[:, :, 0]), np.uint8)

    @property
    def variance(self) -> Floats:
        return self._variance[:, :, 0]

    def gain(self, picture: Image) -> Floats:
        """The picture's brightness over the model's, in each channel."""
        return _gain(picture, self._mean[:, :, 0])

    def apply(self, picture: Image, elapsed_s: float, frozen: Flags | None = None) -> Evidence:
        """Label a picture, and learn from it wherever it is not `frozen` by a tracked object."""
        self._age_s = min(self._age_s + elapsed_s, self._learning.memory_s)
        gain = self.gain(picture)
        labels = np.empty(picture.shape[:2], np.uint8)
        distance = np.empty(picture.shape[:2], np.float32)
        _update(
            picture,
            (1 / gain).astype(np.float32),
            np.zeros(labels.shape, bool) if frozen is None else frozen,
            np.float32(min(elapsed_s / self._age_s, 0.2)),
            np.float32(min(elapsed_s / self._learning.light_s, 0.3)),
            self._weight,
            self._mean,
            self._variance,
            labels,
            distance,
        )
        if (
            np.abs(gain - 1).max() > 0.1
        ):  # follow the exposure, so that thresholds keep their meaning
            self._mean *= gain.astype(np.float32)
            gain = np.ones(3)
        return Evidence(labels, distance, gain)

    def absorb(self, picture: Image, where: Flags) -> None:
        """Take these pixels as background at once: a ghost, or a patch of light."""
        self._mean[where, 0] = picture[where] / self.gain(picture)
        self._weight[where] = np.eye(COMPONENTS)[0]


def _gain(picture: Image, reference: Image | Floats) -> Floats:
    """By channel. The offset keeps noise in dark pixels from deciding it."""
    step = max(picture.shape[1] // 24, 1)
    ratios = (picture[::step, ::step] + 8.0) / (reference[::step, ::step] + 8.0)
    gain: Floats = np.sort(ratios.reshape(-1, 3), axis=0)[ratios.size // 6]
    return gain


@compiled
def _start(pictures: Image, gains: Floats, weight: Floats, mean: Floats, variance: Floats) -> None:
    count, height, width, _ = pictures.shape
    values, distances = np.empty(count, np.float32), np.empty(count, np.float32)
    for y in range(height):
        for x in range(width):
            distances[:] = 0
            for channel in range(3):
                for index in range(count):
                    values[index] = pictures[index, y, x, channel] / gains[index, channel]
                centre = mean[y, x, 0, channel] = _median(values)
                for index in range(count):
                    value = pictures[index, y, x, channel] / gains[index, channel]
                    distances[index] += (value - centre) ** 2
            weight[y, x, 0] = 1
            variance[y, x, 0] = min(max(2 * _median(distances), LEAST_VARIANCE), MOST_VARIANCE)


@compiled
def _median(values: Floats) -> float:
    """Sorts in place. For a handful of values this is several times faster than np.median."""
    for end in range(1, len(values)):
        value, slot = values[end], end
        while slot > 0 and values[slot - 1] > value:
            values[slot] = values[slot - 1]
            slot -= 1
        values[slot] = value
    return float(values[len(values) // 2])


@compiled
def _update(
    picture: Image,
    scale: Floats,
    frozen: Flags,
    rate: np.float32,
    light_rate: np.float32,
    weights: Floats,
    means: Floats,
    variances: Floats,
    labels: Image,
    distances: Floats,
) -> None:
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            blue = picture[y, x, 0] * scale[0]
            green = picture[y, x, 1] * scale[1]
            red = picture[y, x, 2] * scale[2]
            matched, nearest, heavier, squared = -1, np.float32(1e9), np.float32(0), np.float32(0)
            for k in range(COMPONENTS):
                squared = (
                    (blue - means[y, x, k, 0]) ** 2
                    + (green - means[y, x, k, 1]) ** 2
                    + (red - means[y, x, k, 2]) ** 2
                )
                distance = squared / variances[y, x, k]
                if heavier < BACKGROUND_WEIGHT:
                    nearest = min(nearest, distance)
                if distance < MATCH_DISTANCE and weights[y, x, k] > 0:
                    matched = k
                    break
                heavier += weights[y, x, k]
            distances[y, x] = nearest

            if nearest < MATCH_DISTANCE:
                labels[y, x] = BACKGROUND
            else:
                b, g, r = means[y, x, 0, 0], means[y, x, 0, 1], means[y, x, 0, 2]
                energy = b * b + g * g + r * r + 1
                shade = (blue * b + green * g + red * r) / energy
                tint = (blue - shade * b) ** 2 + (green - shade * g) ** 2 + (red - shade * r) ** 2
                shadow = DARKEST_SHADOW < shade < 1 and tint < (SHADOW_TINT * shade) ** 2 * energy
                labels[y, x] = SHADOW if shadow else FOREGROUND
                if frozen[y, x]:
                    continue

            for k in range(COMPONENTS):
                weights[y, x, k] -= rate * weights[y, x, k]
            if matched < 0:
                k = COMPONENTS - 1
                weights[y, x, 0] += weights[y, x, k]
                weights[y, x, k], variances[y, x, k] = rate, NEW_VARIANCE
                means[y, x, k, 0], means[y, x, k, 1], means[y, x, k, 2] = blue, green, red
            else:
                k = matched
                weights[y, x, k] += rate
                follow = max(rate / weights[y, x, k], light_rate)
                means[y, x, k, 0] += follow * (blue - means[y, x, k, 0])
                means[y, x, k, 1] += follow * (green - means[y, x, k, 1])
                means[y, x, k, 2] += follow * (red - means[y, x, k, 2])
                variance = variances[y, x, k] + follow * (squared - variances[y, x, k])
                variances[y, x, k] = min(max(variance, LEAST_VARIANCE), MOST_VARIANCE)
            while k > 0 and weights[y, x, k] > weights[y, x, k - 1]:
                j = k - 1
                weights[y, x, k], weights[y, x, j] = weights[y, x, j], weights[y, x, k]
                variances[y, x, k], variances[y, x, j] = variances[y, x, j], variances[y, x, k]
                for c in range(3):
                    means[y, x, k, c], means[y, x, j, c] = means[y, x, j, c], means[y, x, k, c]
                k = j
