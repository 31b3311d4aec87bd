"""A fixed camera's empty scene. It lets a network that was trained on crops draw the whole view."""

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
        """For each sample, the part of its view's scenery that lies in its crop or tile."""
        with torch.autocast(frames.device.type, enabled=False):
            grid = F.affine_grid(frames, [len(frames), 1, height, width], align_corners=False)
            return F.grid_sample(self.pictures[views], grid, padding_mode="border", align_corners=False)

    def forward(self, seen: Tensor) -> Tensor:
        """The scenery's features, which are added to the output of the UNet's stem."""
        return self.stem(seen)

    def uncovered(self, seen: Tensor, features: Tensor) -> Tensor:
        """The scenery times a predicted matte, which is added to the UNet's output.

        Without the matte, the network would have to cancel every edge of the scenery behind an object.
        """
        return seen * (1 - F.pixel_shuffle(self.head(features), self.patch).float())
