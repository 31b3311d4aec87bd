"""The painted layout: each object draws a learned template of its class, stretched over its box."""

import torch
from torch import Tensor, nn

from boxpaint.layout.label_map import PLANES
from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.tokens import Tokens

# A template is a sum of this many cosines along each side of the box.
WAVES = 4


class LayoutRasterizer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.templates = nn.Embedding(config.class_rows, WAVES * WAVES * config.width)
        nn.init.normal_(self.templates.weight, std=0.1)
        if config.label_map:
            self.stem = nn.Conv2d(PLANES, config.width, config.patch, stride=config.patch, bias=False)
        elif config.masks:
            self.mask_colors = nn.Embedding(config.class_rows, 2 * config.width)
            nn.init.normal_(self.mask_colors.weight, std=0.3)

    def forward(self, tokens: Tokens, height: int, width: int) -> Tensor:
        """Returns (batch, channels, height, width), which is added to the output of the UNet's stem."""
        class_ids, boxes = tokens.class_ids[:, 1:], tokens.boxes[:, 1:]
        across = mean_waves(boxes[..., 0], boxes[..., 2], width)
        down = mean_waves(boxes[..., 1], boxes[..., 3], height)
        templates = self.templates(class_ids).unflatten(-1, (WAVES, WAVES, -1))
        strips = torch.einsum("bnjw,bnijc->bniwc", across, templates)
        raster = torch.einsum("bnih,bniwc->bhwc", down, strips)
        if tokens.masks is not None:
            inside = tokens.masks[:, 1:]
            box = down[:, :, 0, :, None] * across[:, :, 0, None, :]
            outside = (box - inside) * inside.flatten(2).any(-1)[..., None, None]
            colors = self.mask_colors(class_ids).unflatten(-1, (2, -1))
            raster = raster + torch.einsum("bnkhw,bnkc->bhwc", torch.stack([inside, outside], dim=2), colors)
        raster = raster.permute(0, 3, 1, 2)
        if tokens.label_maps is not None:
            bits = 2 ** torch.arange(PLANES, dtype=torch.int32, device=raster.device)
            planes = (tokens.label_maps[..., None] & bits).bool().to(raster.dtype)
            raster = raster + self.stem(planes.permute(0, 3, 1, 2))
        return raster


def mean_waves(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """Each cell's mean of cos(k pi s), where s runs from 0 to 1 across a span. A wave is 0 outside it.

    Wave 0 is the span's coverage of the cell, so a box smaller than a cell still shows. (..., WAVES, cells).
    """
    length = (end - start)[..., None, None]
    edges = torch.linspace(0, 1, cells + 1, device=start.device)
    s = ((edges - start[..., None, None]) / length.clamp(min=1e-8)).clamp(0, 1)
    k = torch.arange(WAVES, device=start.device)[:, None]
    return (s * torch.sinc(k * s)).diff(dim=-1) * length * cells
