"""Object detection: the same steps before and after the network on every device."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidkg.core.records import Floats, Image
from vidkg.models.choice import ModelChoice
from vidkg.models.runtime import LazyNetwork, in_memory
from vidkg.models.store import StoredModel, stored_model

STRIDE_PX = 32
LOWEST_SCORE = 0.3
# DETR was never shown a picture narrower or lower than this. For each pixel that one falls short,
# the sides of its boxes drift right and down by this much, against its own boxes at full size.
FAMILIAR_PX, DRIFT_XYXY = np.array([368, 407]), np.array([0.062, 0.057, 0.017, 0.023])
# The slope and offset that turn a score's log-odds into true ones, by model. A file of this name
# in a model's folder in the cache comes first; `benchmarks/fit.py` writes either.
CALIBRATIONS = Path(__file__).with_name("calibrations.json")


@dataclass(frozen=True, eq=False)
class Detections:
    boxes_xyxy: Floats  # (n, 4), as fractions of the picture given
    scores: Floats  # (n, labels)


class ObjectDetector:
    def __init__(self, model: StoredModel, network: LazyNetwork) -> None:
        self.labels: list[str] = [label.lower() for label in model.facts["labels"]]
        self._fixed_size = model.facts["fixed_size"]
        self._box_head = [
            np.load(model.folder / f"{name}.npy").astype(np.float32)
            for name in model.facts["box_head"]
        ]
        self._network, self.calibration = network, _calibration_of(model)
        self.load = network.load  # a head start; the first call would load it too

    def input_size(self, width: float, height: float) -> tuple[int, int]:
        """The nearest size that the model takes."""
        across, down = self._fixed_size or (
            max(round(side / STRIDE_PX), 2) * STRIDE_PX for side in (width, height)
        )
        return across, down

    def __call__(self, image: Image) -> Detections:
        from vidkg.media.images import resized  # brings OpenCV and PyAV, which search does without

        picture = resized(image, self.input_size(image.shape[1], image.shape[0]))
        logits, boxes = (output[0] for output in self._network(picture[None]))
        scores = self._scores(logits.astype(np.float32))
        found = scores.sum(axis=1) >= LOWEST_SCORE
        centres, sizes = np.hsplit(self._centres_and_sizes(boxes[found]), 2)
        corners: Floats = np.hstack([centres - sizes / 2, centres + sizes / 2])
        if self._box_head:
            corners = _without_drift(corners, picture.shape[1::-1])
        return Detections(corners.clip(0, 1), scores[found])

    def calibrated(self, scores: Floats) -> Floats:
        """Rescales (n, labels) scores, so that each row adds up to the chance of a real object."""
        total = scores.sum(axis=1, keepdims=True).clip(1e-4, 1 - 1e-4)
        slope, offset = self.calibration
        return np.asarray(scores / total * _sigmoid(slope * np.log(total / (1 - total)) + offset))

    def _centres_and_sizes(self, values: Floats) -> Floats:
        """DETR's last layers run here, as bfloat16 would round boxes to 1/256 of the picture."""
        for layer in self._box_head:
            values = values @ layer[:-1] + layer[-1]
            values = _sigmoid(values) if layer is self._box_head[-1] else values.clip(0)
        return values

    def _scores(self, logits: Floats) -> Floats:
        if logits.shape[1] > len(self.labels):  # the last column is "no object"
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            scores = odds[:, :-1] / odds.sum(axis=1, keepdims=True)
        else:
            chances = _sigmoid(logits)  # each label's own, so the best speaks for the box
            scores = chances * (chances.max(axis=1) / chances.sum(axis=1).clip(1e-9))[:, None]
        return np.asarray(scores, np.float32)


def _calibration_of(model: StoredModel) -> tuple[float, float]:
    """A model that was never fitted is taken at its word, unless it is a DETR."""
    own = model.folder / CALIBRATIONS.name
    known = json.loads((own if own.exists() else CALIBRATIONS).read_text())
    alike = known.get(ModelChoice.detector) if model.facts["box_head"] else None
    slope, offset = known.get(model.name) or alike or (1.0, 0.0)
    return slope, offset


def _without_drift(boxes_xyxy: Floats, size: tuple[int, ...]) -> Floats:
    drift = DRIFT_XYXY * np.tile((FAMILIAR_PX / size - 1).clip(0), 2)
    cut_off = boxes_xyxy > 0.99
    return np.where(cut_off, boxes_xyxy, boxes_xyxy - drift).astype(np.float32)


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def load_detector(choice: ModelChoice) -> ObjectDetector:
    def load() -> ObjectDetector:
        model = stored_model(choice.detector, "detector")
        return ObjectDetector(model, LazyNetwork(model, "detect", choice.device))

    return in_memory((ObjectDetector, choice.detector, choice.device), load)
