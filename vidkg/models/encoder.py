"""Pictures and phrases as unit vectors in one space."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from vidkg.media.images import resized
from vidkg.models.choice import ModelChoice
from vidkg.models.runtime import LazyNetwork
from vidkg.models.store import StoredModel, stored_model
from vidkg.records import Floats, Image


class Encoder:
    def __init__(self, model: StoredModel, device: str) -> None:
        self._model = model
        self._device = device
        self._image = LazyNetwork(model, "image", device)
        self.logit_scale: float = model.facts["logit_scale"]  # from cosines to softmax logits

    def embed_image(self, image: Image) -> Floats:
        side = self._model.facts["side_px"]
        return _unit(self._image(resized(image, (side, side))[None])[0][0])

    def embed_prompts(self, prompts: Sequence[str]) -> Floats:
        """For fixed lists of phrases. They are kept on disk, so later runs load no text model."""
        digest = hashlib.sha256(json.dumps(list(prompts)).encode()).hexdigest()[:16]
        path = self._model.folder / f"prompts-{digest}.npy"
        if not path.exists():
            vectors = self._embed_texts(prompts)
            with NamedTemporaryFile(dir=path.parent, delete=False) as scratch:
                np.save(scratch, vectors)
            Path(scratch.name).replace(path)
        stored: Floats = np.load(path)
        return stored

    def _embed_texts(self, texts: Sequence[str]) -> Floats:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._model.folder / "tokenizer.json"))
        tokens = np.load(self._model.folder / "tokens.npy", mmap_mode="r")
        network = LazyNetwork(self._model, "text", self._device)
        rows = [np.array([tokenizer.encode(text.lower()).ids], np.int64) for text in texts]
        return np.stack([_unit(network(ids, tokens[ids].astype(np.float32))[0][0]) for ids in rows])


def _unit(vector: Floats) -> Floats:
    unit: Floats = (vector / np.linalg.norm(vector)).astype(np.float32)
    return unit


@cache
def load_encoder(choice: ModelChoice) -> Encoder:
    return Encoder(stored_model(choice.encoder, "encoder"), choice.device)
