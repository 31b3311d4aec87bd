"""Object-aware cross attention (Section 3.4 of the paper), and its two ablations."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.fusion import FusedLayout
from boxpaint.networks.layers import image_norm, token_norm, zeroed

# Up to this many patches, plain matrix products beat the CPU's fused kernel.
FEW_PATCHES = 256


class LayoutTerms(NamedTuple):
    """The layout's inputs to one attention layer. They depend on neither the time nor the picture."""

    keys: Tensor | None = None  # (batch, heads, slots, key width)
    values: Tensor | None = None  # (batch, heads, slots, head width)
    patch_positions: Tensor | None = None  # (1, heads, patches, head width)
    mask: Tensor | None = None  # (batch, 1, 1, patches + slots)


class ObjectAttention(nn.Module):
    def __init__(self, width: int, factor: int, config: NetworkConfig) -> None:
        super().__init__()
        self.factor = factor
        self.kind = config.attention
        self.masked = config.slots is None
        self.heads = width // config.head_width
        self.norm = image_norm(width, config)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = zeroed(nn.Linear(width, width))
        if self.kind != "self":
            self.layout_kv = nn.Linear(config.layout_width, 2 * width)
        if self.kind == "object-aware":
            self.position = nn.Linear(config.layout_width, width)
            self.class_norm = token_norm(config.layout_width, config)
            self.box_norm = token_norm(width, config)
            self.patch_norm = token_norm(width, config)

    def layout_terms(self, layout: FusedLayout, used: Tensor, patches: Tensor) -> LayoutTerms:
        if self.kind == "self":
            return LayoutTerms()
        mask = F.pad(used, (patches.shape[1], 0), value=True)[:, None, None] if self.masked else None
        aware = self.kind == "object-aware"
        content = (layout.tokens + self.class_norm(layout.classes)) / 2 if aware else layout.tokens
        keys, values = map(self._split_heads, self.layout_kv(content).chunk(2, dim=-1))
        if not aware:
            return LayoutTerms(keys, values, None, mask)
        box_positions = self._split_heads(self.box_norm(self.position(layout.boxes)))
        patch_positions = self._split_heads(self.patch_norm(self.position(patches)))
        return LayoutTerms(torch.cat([keys, box_positions], dim=-1), values, patch_positions, mask)

    def forward(self, x: Tensor, terms: LayoutTerms) -> Tensor:
        q, k, v = map(self._split_heads, self.qkv(self.norm(x).flatten(2).mT).chunk(3, dim=-1))
        if terms.patch_positions is not None:
            positions = terms.patch_positions.expand_as(q)
            q, k = torch.cat([q, positions], dim=-1), torch.cat([k, positions], dim=-1)
        if terms.keys is not None and terms.values is not None:
            k, v = torch.cat([k, terms.keys], dim=2), torch.cat([v, terms.values], dim=2)
        attended = attend(q, k, v, terms.mask)
        return x + self.out(attended.transpose(1, 2).flatten(2)).mT.unflatten(2, x.shape[2:])

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    if q.is_cpu and q.shape[2] <= FEW_PATCHES:
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        return (scores if mask is None else scores.masked_fill(~mask, -torch.inf)).softmax(-1) @ v
    # The fused kernels use memory linear in the canvas, but need values as wide as the keys. So pad them.
    wide = F.pad(v, (0, k.shape[-1] - v.shape[-1]))
    return F.scaled_dot_product_attention(q, k, wide, mask)[..., : v.shape[-1]]
