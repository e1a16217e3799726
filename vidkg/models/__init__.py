"""Pretrained models: fetched and converted once, then run without torch."""

from vidkg.models.choice import ModelChoice
from vidkg.models.detector import Detections, Detector, load_detector
from vidkg.models.encoder import Encoder, load_encoder
from vidkg.models.store import prepare

__all__ = [
    "Detections",
    "Detector",
    "Encoder",
    "ModelChoice",
    "load_detector",
    "load_encoder",
    "prepare",
]
