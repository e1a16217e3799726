# mypy: disable-error-code=misc
"""Models as torch modules from BGR bytes to plain tensors, for both conversion and GPUs."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from vidkg.errors import VidkgError
from vidkg.models import int8
from vidkg.models.choice import CANVAS_GREY

GLOBAL_NORM = 3.0  # a global token ends up this many times as long as the median one


class EmbedOnCanvas(torch.nn.Module):
    """An image tower whose cost follows the size of the picture.

    Shrinking the input does not work: below about 80 tokens a vision transformer no longer forms
    the few very large tokens in which it gathers the whole picture, and its answers collapse. So a
    small picture lies in the middle of a grey canvas of the native size. Only its own tokens and
    those global ones are computed; the others keep the keys and values that they have on an empty
    canvas. With every token computed, this is exactly the original model.
    """

    def __init__(self, pixels: Any, model: Any) -> None:
        super().__init__()
        self.pixels, self.tower = pixels, model.vision_model
        self.projection = getattr(model, "visual_projection", torch.nn.Identity())
        config = model.config.vision_config
        self.heads = config.num_attention_heads
        empty = torch.full((1, config.image_size, config.image_size, 3), CANVAS_GREY)
        self.patch_px = config.patch_size
        with torch.no_grad():
            embedded = self.tower.embeddings(pixels(empty))
            self.first_patch = embedded.shape[1] - (config.image_size // self.patch_px) ** 2
            weights = self.tower.embeddings.patch_embedding.weight.flatten(1).clone()
            self.register_buffer("patch_weights", weights)
            self.register_buffer("places", embedded - self._patches(empty) @ weights.T)
            tokens = self._normed(embedded)
            for number, layer in enumerate(self.tower.encoder.layers):
                normed, attention = layer.layer_norm1(tokens), layer.self_attn
                keys = self._by_head(attention.k_proj(normed)).transpose(2, 3)
                self.register_buffer(f"keys{number}", keys.contiguous())
                self.register_buffer(f"values{number}", self._by_head(attention.v_proj(normed)))
                tokens = self._layer(number, tokens, 0.0)  # seeing each twice changes nothing
        lengths = tokens[0].norm(dim=-1)
        self.register_buffer("numbers", torch.arange(len(lengths)))
        large = (lengths > GLOBAL_NORM * lengths.median()).nonzero().ravel().tolist()
        self.global_tokens = sorted({*range(self.first_patch), *large})

    def forward(self, canvas_bgr: Any, computed: Any) -> Any:
        """`computed` lists the tokens to compute, in rising order."""
        patches = self._patches(canvas_bgr).index_select(1, computed)
        shown = torch.nn.functional.linear(patches, self.patch_weights)
        tokens = self._normed(shown + self.places.index_select(1, computed))
        replaced = (self.numbers[:, None] == computed).float().sum(dim=1)
        hidden = torch.cat([replaced * -1e4, computed * 0.0])[None, None, None]
        for number in range(len(self.tower.encoder.layers)):
            tokens = self._layer(number, tokens, hidden)
        tokens = self.tower.post_layernorm(tokens)
        # CLIP reads its class token, where SigLIP pools by attention.
        return self.projection(tokens[:, 0] if self.first_patch else self.tower.head(tokens))

    def _patches(self, bgr: Any) -> Any:
        """Returns the pixels of each token as a row. A class token has zeros."""
        across = self.pixels(bgr)[0].unflatten(2, (-1, self.patch_px))
        rows = across.unflatten(1, (-1, self.patch_px)).permute(1, 3, 0, 2, 4).flatten(2)
        return torch.nn.functional.pad(rows.flatten(0, 1), (0, 0, self.first_patch, 0))[None]

    def _normed(self, tokens: Any) -> Any:
        return getattr(self.tower, "pre_layrnorm", lambda same: same)(tokens)  # sic

    def _layer(self, number: int, tokens: Any, hidden: Any) -> Any:
        layer = self.tower.encoder.layers[number]
        normed, attention = layer.layer_norm1(tokens), layer.self_attn
        queries, keys, values = (
            self._by_head(part(normed))
            for part in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        keys = torch.cat([getattr(self, f"keys{number}"), keys.transpose(2, 3)], dim=3)
        values = torch.cat([getattr(self, f"values{number}"), values], dim=2)
        attended = (queries * attention.scale @ keys + hidden).softmax(dim=-1) @ values
        tokens = tokens + attention.out_proj(attended.transpose(1, 2).flatten(2))
        return tokens + layer.mlp(layer.layer_norm2(tokens))

    def _by_head(self, tokens: Any) -> Any:
        return tokens.unflatten(-1, (self.heads, -1)).transpose(1, 2).contiguous()


@dataclass(frozen=True)
class Network:
    module: Any
    example: tuple[Any, ...]
    any_size: bool = False  # its input is a picture of any height and width
    any_count: bool = False  # its last input is a list of any length
    to_int8: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class LoadedModel:
    networks: dict[str, Network]
    facts: dict[str, Any]
    tables: dict[str, Any] = field(default_factory=dict)  # arrays for use outside the networks
    tokenizer: Any = None


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError):
        raise VidkgError(f"torch finds no device '{device}' here; use --device cpu") from None


def load(name: str, kind: str, revision: str | None = None) -> LoadedModel:
    """With a revision, the model was downloaded before and nothing is fetched."""
    transformers.logging.set_verbosity_error()
    if Path(name).is_dir():
        folder, revision = Path(name), _weights_digest(Path(name))
    else:
        folder = _download(name, revision)
        revision = folder.name
    transformers.logging.disable_progress_bar()  # only the download takes long
    loaders = {"detector": _load_detector, "encoder": _load_encoder, "patches": _load_patches}
    loaded = loaders[kind](folder)
    loaded.facts["revision"] = revision
    return loaded


def _download(name: str, revision: str | None) -> Path:
    """A name may pin its own revision, as NAME@REVISION."""
    name, _, pinned = name.partition("@")
    try:
        folder = huggingface_hub.snapshot_download(
            name,
            revision=revision or pinned or None,
            local_files_only=revision is not None,
            allow_patterns=["*.json", "*.safetensors", "*.txt"],
        )
    except (OSError, ValueError) as error:
        raise VidkgError(
            "it is not a folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}); check the name, the connection and any proxy, and set "
            "HF_TOKEN if the model is gated or private"
        ) from None
    return Path(folder)


def _weights_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _preprocessing(folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads((folder / "preprocessor_config.json").read_text())
    return settings


def _blank_picture(height: int, width: int) -> Any:
    return torch.zeros((1, height, width, 3), dtype=torch.uint8)


class _Pixels(torch.nn.Module):
    """From a batch of BGR pictures to the numbers that the model was trained on."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        normalise = settings.get("do_normalize", True)
        mean = settings["image_mean"] if normalise else [0.0] * 3
        deviation = settings["image_std"] if normalise else [1.0] * 3
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(1, 3, 1, 1))

    def forward(self, bgr: Any) -> Any:
        return (bgr.permute(0, 3, 1, 2).float().flip(1) - self.mean) / self.deviation


class _Detect(torch.nn.Module):
    def __init__(self, pixels: _Pixels, model: Any, second_output: str) -> None:
        super().__init__()
        self.pixels, self.model, self.second_output = pixels, model, second_output

    def forward(self, bgr: Any) -> tuple[Any, Any]:
        output = self.model(pixel_values=self.pixels(bgr))
        return output.logits, output[self.second_output]


class _DescribePatches(torch.nn.Module):
    def __init__(self, pixels: _Pixels, model: Any) -> None:
        super().__init__()
        self.pixels, self.model = pixels, model

    def forward(self, bgr: Any) -> Any:
        return self.model(pixel_values=self.pixels(bgr)).last_hidden_state


class _GivenRows(torch.nn.Module):
    """Stands in for the token table, which is most of a text model and is read from disk by row."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Any] = []

    def forward(self, ids: Any) -> Any:
        return self.rows.pop() * (ids >= 0)[..., None]  # an unused input would be dropped


class _EmbedText(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tower = model.text_model
        self.tower.embeddings.token_embedding = _GivenRows()
        self.projection = getattr(model, "text_projection", torch.nn.Identity())

    def forward(self, ids: Any, rows: Any) -> Any:
        self.tower.embeddings.token_embedding.rows.append(rows)
        return self.projection(self.tower(input_ids=ids).pooler_output)


def _load_detector(folder: Path) -> LoadedModel:
    model = transformers.AutoModelForObjectDetection.from_pretrained(folder).eval()
    settings = _preprocessing(folder)
    size = settings["size"]
    fixed = [size["width"], size["height"]] if isinstance(size, dict) and "width" in size else None
    width, height = fixed or (640, 480)
    is_detr = model.config.model_type == "detr"
    detect = Network(
        _Detect(_Pixels(settings), model, "last_hidden_state" if is_detr else "pred_boxes"),
        (_blank_picture(height, width),),
        any_size=fixed is None,
        to_int8=int8.convolutions if is_detr else None,
    )
    box_head = {
        f"box{number}": torch.cat([layer.weight.T, layer.bias[None]]).detach().numpy()
        for number, layer in enumerate(model.bbox_predictor.layers if is_detr else [])
    }
    labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
    facts = {"labels": labels, "fixed_size": fixed, "box_head": list(box_head)}
    return LoadedModel({"detect": detect}, facts, box_head)


def _load_encoder(folder: Path) -> LoadedModel:
    model = transformers.AutoModel.from_pretrained(folder).eval()
    if not (hasattr(model, "vision_model") and hasattr(model, "text_model")):
        raise VidkgError("it is not an image-text model such as SigLIP or CLIP")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    length = model.config.text_config.max_position_embeddings
    backend = tokenizer.backend_tokenizer
    backend.enable_truncation(length)
    backend.enable_padding(length=length, pad_id=tokenizer.pad_token_id)

    vision = model.config.vision_config
    tokens = model.text_model.embeddings.token_embedding.weight.detach()
    text = (torch.zeros((1, length), dtype=torch.int64), torch.zeros((1, length, tokens.shape[1])))
    embed_image = EmbedOnCanvas(_Pixels(_preprocessing(folder)), model)
    image = (_blank_picture(vision.image_size, vision.image_size), torch.arange(3))
    to_int8 = partial(int8.linear_layers, token_count=len(embed_image.numbers))
    return LoadedModel(
        {
            "image": Network(embed_image, image, any_count=True, to_int8=to_int8),
            "text": Network(_EmbedText(model), text),
        },
        {
            "side_px": vision.image_size,
            "patch_px": vision.patch_size,
            "first_patch": embed_image.first_patch,
            "global_tokens": embed_image.global_tokens,
            "logit_scale": model.logit_scale.exp().item(),
        },
        {"tokens": tokens.numpy()},
        backend,
    )


def _load_patches(folder: Path) -> LoadedModel:
    model = transformers.AutoModel.from_pretrained(folder).eval()
    describe = _DescribePatches(_Pixels(_preprocessing(folder)), model)
    return LoadedModel(
        {"patches": Network(describe, (_blank_picture(350, 616),), any_size=True)},
        {"patch_px": model.config.patch_size},
    )
