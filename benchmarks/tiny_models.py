"""A real detector and encoder with very few, random weights, for runs that measure all the rest."""

import os
from pathlib import Path


def tiny_models(folder: Path) -> dict[str, str]:
    """The ingest options that choose them. They are made and converted once, under `folder`."""
    os.environ["VIDKG_CACHE"] = str(folder / "cache")
    chosen = {"detector": folder / "tiny-detector", "encoder": folder / "tiny-encoder"}
    if not (chosen["encoder"] / "preprocessor_config.json").exists():
        _save_detector(chosen["detector"])
        _save_encoder(chosen["encoder"])
    options = {kind: str(path) for kind, path in chosen.items()}
    from vidkg.models import ModelChoice, prepare

    prepare(ModelChoice(**options))
    return options


def _save_detector(folder: Path) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.YolosConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        image_size=[64, 96],
        num_detection_tokens=4,
        use_mid_position_embeddings=False,
        id2label={0: "person", 1: "car"},
    )
    transformers.YolosForObjectDetection(config).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 64, "width": 96}).save_pretrained(folder)


def _save_encoder(folder: Path) -> None:
    import tokenizers
    import transformers

    small = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 16,
    }
    letters = ["<pad>", "<unk>", *"abcdefghijklmnopqrstuvwxyz"]
    text = {"vocab_size": len(letters), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.SiglipConfig(
        text_config=small | text, vision_config=small | {"image_size": 64}
    )
    transformers.SiglipModel(config).save_pretrained(folder)
    spelling = tokenizers.models.BPE(
        {each: n for n, each in enumerate(letters)}, [], unk_token="<unk>"
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(spelling), pad_token="<pad>"
    ).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 64, "width": 64}).save_pretrained(folder)
