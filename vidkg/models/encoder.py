"""Pictures and phrases as unit vectors in one space."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Floats, Image
from vidkg.models.choice import CANVAS_GREY, ModelChoice
from vidkg.models.runtime import LazyNetwork, in_memory
from vidkg.models.store import StoredModel, stored_model
from vidkg.models.tokenising import TextTokeniser

SQUARENESS = 0.2  # a long, thin picture is stretched a little, so that it has patches across
TEXTS_IN_MEMORY = 2048


class Encoder:
    def __init__(self, model: StoredModel, device: str) -> None:
        self._model = model
        self._image = LazyNetwork(model, "image", device)
        self._text = LazyNetwork(model, "text", device)
        self._tokenise = TextTokeniser(model.folder / "tokenizer.json")
        self.logit_scale: float = model.facts["logit_scale"]  # from cosines to softmax logits
        self.embed_text = lru_cache(TEXTS_IN_MEMORY)(self._embed_text)

    def embed_image(self, image: Image, patches: int | None = None) -> Floats:
        """The cost follows `patches`. Without it, the picture fills the model's whole input."""
        from vidkg.media.images import resized  # brings OpenCV and PyAV, which texts do without

        facts = self._model.facts
        side_px, patch_px = facts["side_px"], facts["patch_px"]
        rows = columns = grid = side_px // patch_px
        if patches:
            aspect = (image.shape[1] / image.shape[0]) ** (1 - SQUARENESS)
            columns = min(max(round((patches * aspect) ** 0.5), 2), grid)
            rows = min(max(round(patches / columns), 2), grid)
        top, left = (grid - rows) // 2, (grid - columns) // 2
        canvas = np.full((1, side_px, side_px, 3), CANVAS_GREY, np.uint8)
        down, across = top * patch_px, left * patch_px
        picture = resized(image, (columns * patch_px, rows * patch_px))
        canvas[0, down : down + picture.shape[0], across : across + picture.shape[1]] = picture
        covered = np.arange(grid**2).reshape(grid, grid)[top : top + rows, left : left + columns]
        computed = np.union1d(covered + facts["first_patch"], facts["global_tokens"])
        return unit(self._image(canvas, computed.astype(np.int64))[0][0])

    def embed_prompts(self, prompts: Sequence[str]) -> Floats:
        """For fixed lists of phrases. They are kept on disk, so later runs load no text model."""
        digest = hashlib.sha256(json.dumps(list(prompts)).encode()).hexdigest()[:16]
        path = self._model.folder / f"prompts-{digest}.npy"
        if path.exists():
            stored: Floats = np.load(path)
            return stored
        vectors = np.stack([self.embed_text(prompt) for prompt in prompts])
        with suppress(OSError):  # a read-only cache only costs time
            with NamedTemporaryFile(dir=path.parent, delete=False) as scratch:
                np.save(scratch, vectors)
            Path(scratch.name).replace(path)
        return vectors

    def _embed_text(self, text: str) -> Floats:
        ids = np.array([self._tokenise(text.lower())], np.int64)
        rows = np.load(self._model.folder / "tokens.npy", mmap_mode="r")[ids]
        return unit(self._text(ids, rows.astype(np.float32))[0][0])


def unit(vectors: NDArray[Any]) -> Floats:
    """Also turns stored embeddings back into numbers."""
    floats = np.asarray(vectors, np.float32)
    return np.asarray(floats / np.linalg.norm(floats, axis=-1, keepdims=True).clip(1e-9))


def quantised(vectors: Floats) -> NDArray[np.int8]:
    """The same directions in a quarter of the bytes. Cosines move by about 0.001."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True).clip(1e-9)
    return np.asarray(np.round(127 * vectors / largest), np.int8)


def load_encoder(choice: ModelChoice) -> Encoder:
    return in_memory(
        (Encoder, choice.encoder, choice.device),
        lambda: Encoder(stored_model(choice.encoder, "encoder"), choice.device),
    )
