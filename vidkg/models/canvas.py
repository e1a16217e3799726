# mypy: disable-error-code=misc
"""An image tower whose cost follows the size of the picture.

Shrinking the input does not work: below about 80 tokens a vision transformer no longer forms the
few very large tokens in which it gathers the whole picture, and its answers collapse. So a small
picture lies in the middle of a grey canvas of the native size. Only its own tokens and those global
ones are computed; the others keep the keys and values that they have on an empty canvas.
With every token computed, this is exactly the original model.
"""

from typing import Any

import torch

from vidkg.models.choice import CANVAS_GREY

GLOBAL_NORM = 3.0  # a global token ends up this many times as long as the median one


class EmbedOnCanvas(torch.nn.Module):
    def __init__(self, pixels: Any, model: Any) -> None:
        super().__init__()
        self.pixels, self.tower = pixels, model.vision_model
        self.projection = getattr(model, "visual_projection", torch.nn.Identity())
        config = model.config.vision_config
        self.heads = config.num_attention_heads
        empty = torch.full((1, config.image_size, config.image_size, 3), CANVAS_GREY)
        with torch.no_grad():
            tokens = self._tokens(empty)
            for number, layer in enumerate(self.tower.encoder.layers):
                normed, attention = layer.layer_norm1(tokens), layer.self_attn
                keys = self._by_head(attention.k_proj(normed)).transpose(2, 3)
                self.register_buffer(f"keys{number}", keys.contiguous())
                self.register_buffer(f"values{number}", self._by_head(attention.v_proj(normed)))
                tokens = self._layer(number, tokens, 0.0)  # seeing each twice changes nothing
        lengths = tokens[0].norm(dim=-1)
        self.register_buffer("numbers", torch.arange(len(lengths)))
        large = (lengths > GLOBAL_NORM * lengths.median()).nonzero().ravel().tolist()
        self.first_patch = len(lengths) - (config.image_size // config.patch_size) ** 2
        self.global_tokens = sorted({*range(self.first_patch), *large})

    def forward(self, canvas_bgr: Any, computed: Any) -> Any:
        """`computed` lists the tokens to compute, in rising order."""
        tokens = self._tokens(canvas_bgr).index_select(1, computed)
        replaced = (self.numbers[:, None] == computed).float().sum(dim=1)
        hidden = torch.cat([replaced * -1e4, computed * 0.0])[None, None, None]
        for number in range(len(self.tower.encoder.layers)):
            tokens = self._layer(number, tokens, hidden)
        tokens = self.tower.post_layernorm(tokens)
        # CLIP reads its class token, where SigLIP pools by attention.
        return self.projection(tokens[:, 0] if self.first_patch else self.tower.head(tokens))

    def _tokens(self, bgr: Any) -> Any:
        tokens = self.tower.embeddings(self.pixels(bgr))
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
