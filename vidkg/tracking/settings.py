"""What decides how a video is analysed, and so names its stored analysis."""

from dataclasses import dataclass, field

from vidkg.models import ModelChoice

# Raise it when an analysis changes enough for `ingest` to make stored ones again.
VERSION = 4


@dataclass(frozen=True)
class Effort:
    sample_interval_s: float
    anchor_interval_s: float  # while something moves
    detector_pixels: int  # for the whole picture
    most_doubt: float  # the detections that two anchors may leave unlinked, without one between


EFFORTS = {
    "fast": Effort(0.11, 2.0, 220_000, 2.0),
    "standard": Effort(0.06, 1.33, 420_000, 1.0),
    "thorough": Effort(0.06, 0.67, 600_000, 0.5),
}


@dataclass(frozen=True)
class Settings:
    models: ModelChoice = field(default_factory=ModelChoice)
    effort: str = "standard"
