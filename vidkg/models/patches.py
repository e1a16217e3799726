"""Self-supervised features for each patch of a picture, which stay alike across one object."""

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Image
from vidkg.media.images import resized
from vidkg.models.runtime import LazyNetwork, in_memory
from vidkg.models.store import StoredModel, stored_model

DEFAULT_PATCH_MODEL = "facebook/dinov2-small"
PATCHES = 900  # a picture


class PatchEncoder:
    def __init__(self, model: StoredModel, device: str) -> None:
        self._patch_px: int = model.facts["patch_px"]
        self._run = LazyNetwork(model, "patches", device)

    def __call__(self, image: Image) -> NDArray[np.float32]:
        """(rows, columns, features), tiling the picture."""
        aspect = image.shape[1] / image.shape[0]
        rows, columns = (max(round((PATCHES * a) ** 0.5), 2) for a in (1 / aspect, aspect))
        tiled = resized(image, (columns * self._patch_px, rows * self._patch_px))
        tokens = self._run(tiled[None])[0][0]
        return np.asarray(tokens[-rows * columns :], np.float32).reshape(rows, columns, -1)


def load_patch_encoder(device: str, name: str = DEFAULT_PATCH_MODEL) -> PatchEncoder:
    return in_memory(
        (PatchEncoder, name, device), lambda: PatchEncoder(stored_model(name, "patches"), device)
    )
