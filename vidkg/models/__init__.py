"""Pretrained models: fetched and converted once, then run without torch."""

import os

from vidkg.models.choice import ModelChoice
from vidkg.models.detector import Detections, ObjectDetector, load_detector
from vidkg.models.encoder import Encoder, load_encoder
from vidkg.models.store import prepare

__all__ = [
    "Detections",
    "Encoder",
    "ModelChoice",
    "ObjectDetector",
    "load_detector",
    "load_encoder",
    "prepare",
]

# The model libraries would report home. None of them has been imported by now.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1")
