from dataclasses import dataclass

CANVAS_GREY = 128


@dataclass(frozen=True)
class ModelChoice:
    """Models by Hugging Face name or local folder, and where they run."""

    detector: str = "facebook/detr-resnet-50"
    encoder: str = "google/siglip2-base-patch16-224"
    device: str = "cpu"  # OpenVINO; any other, such as "cuda", is a torch device
