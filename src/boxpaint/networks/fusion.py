"""Layout embedding and the Layout Fusion Module (Sections 3.1 and 3.2 of the paper)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.tokens import Tokens


class FusedLayout(NamedTuple):
    """Each is (batch, slots, layout width). The paper calls them C, B and L'."""

    classes: Tensor
    boxes: Tensor
    tokens: Tensor


class FusionBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = nn.Linear(width, 4 * width)
        self.mlp_out = nn.Linear(4 * width, width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        # Here q, k and v are interleaved head by head. The UNet's attention stores them as three blocks.
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(-1, (self.heads, 3, -1)).permute(3, 0, 2, 1, 4)
        x = x + self.attention_out(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2))
        return x + self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(x))))


class LayoutFusion(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.layout_width
        self.masked = config.slots is None
        self.class_table = nn.Embedding(config.class_rows, width)
        self.box_map = nn.Linear(4, width)
        self.blocks = nn.ModuleList(
            FusionBlock(width, config.layout_heads) for _ in range(config.layout_depth)
        )
        self.norm = nn.LayerNorm(width)
        self.summary = nn.Linear(width, 4 * config.width)

    def forward(self, tokens: Tokens) -> FusedLayout:
        classes, boxes = self.class_table(tokens.class_ids), self.embed_boxes(tokens.boxes)
        x = classes + boxes
        for block in self.blocks:
            x = block(x, tokens.used[:, None, None] if self.masked else None)
        return FusedLayout(classes, boxes, self.norm(x))

    def embed_boxes(self, boxes: Tensor) -> Tensor:
        # Half precision would round coordinates to about a pixel.
        with torch.autocast(boxes.device.type, enabled=False):
            return self.box_map(boxes)

    def embed_patches(self, height: int, width: int) -> Tensor:
        """Structural image patches: each cell of a grid as a box, row by row. (1, cells, layout width)."""
        device = self.box_map.weight.device
        row, column = torch.cartesian_prod(torch.arange(height), torch.arange(width)).T.to(device)
        boxes = torch.stack([column / width, row / height, (column + 1) / width, (row + 1) / height], dim=-1)
        return self.embed_boxes(boxes[None])
