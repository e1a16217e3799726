import pytest

TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}


@pytest.mark.parametrize("family", ["Siglip", "CLIP"])
def test_with_every_token_computed_it_is_the_original_model(family):
    import torch
    import transformers

    from vidkg.models.networks import EmbedOnCanvas

    torch.manual_seed(0)
    vision = TOWER | {"image_size": 64, "patch_size": 16}
    config = getattr(transformers, f"{family}Config")(text_config=TOWER, vision_config=vision)
    model = getattr(transformers, f"{family}Model")(config).eval()

    def pixels(bgr):
        return bgr.permute(0, 3, 1, 2) / 128 - 1

    canvas, picture = EmbedOnCanvas(pixels, model), torch.randint(256, (1, 64, 64, 3))
    with torch.no_grad():
        expected = canvas.projection(model.vision_model(pixels(picture)).pooler_output)
        ours = canvas(picture, torch.arange(16 + canvas.first_patch))
    assert torch.allclose(ours, expected, atol=1e-4)
