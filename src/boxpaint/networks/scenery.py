"""What a fixed camera always sees. With it, a network that learned from crops knows the whole view."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.layers import zeroed


class Scenery(nn.Module):
    pictures: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        assert config.scenery is not None
        views, width, height = config.scenery
        self.register_buffer("pictures", torch.zeros(views, config.channels, height, width))
        self.stem = nn.Conv2d(config.channels, config.width, config.patch, stride=config.patch)
        self.head = zeroed(nn.Conv2d(config.width * config.multipliers[0], config.patch**2, 3, padding=1))
        self.patch = config.patch

    def seen(self, frames: Tensor, views: Tensor, height: int, width: int) -> Tensor:
        """The part of its view in each window."""
        with torch.autocast(frames.device.type, enabled=False):
            grid = F.affine_grid(frames, [len(frames), 1, height, width], align_corners=False)
            return F.grid_sample(self.pictures[views], grid, padding_mode="border", align_corners=False)

    def forward(self, seen: Tensor) -> Tensor:
        """To be added to the UNet's stem."""
        return self.stem(seen)

    def uncovered(self, seen: Tensor, features: Tensor) -> Tensor:
        """To be added to the UNet's output. Without a matte, an object must cancel each edge behind it."""
        return seen * (1 - F.pixel_shuffle(self.head(features), self.patch).float())
