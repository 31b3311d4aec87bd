"""Norms and the residual block."""

from typing import Literal, TypeVar

from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.networks.config import NORM_GROUPS, NetworkConfig

Resampling = Literal["up", "down"]
Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


class PositionNorm(nn.LayerNorm):
    """Normalises (batch, channels, height, width) over channels. Fastest on channels-last tensors."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class SequenceNorm(nn.GroupNorm):
    """Normalises (batch, length, channels) over groups of channels and the whole sequence."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT).mT


def image_norm(width: int, config: NetworkConfig) -> nn.Module:
    return nn.GroupNorm(NORM_GROUPS, width) if config.norm == "group" else PositionNorm(width)


def token_norm(width: int, config: NetworkConfig) -> nn.Module:
    return nn.LayerNorm(width) if config.slots is None else SequenceNorm(NORM_GROUPS, width)


def zeroed(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def resample(x: Tensor, direction: Resampling | None) -> Tensor:
    if direction is None:
        return x
    return F.avg_pool2d(x, 2) if direction == "down" else F.interpolate(x, scale_factor=2)


class Resample(nn.Module):
    def __init__(self, direction: Resampling) -> None:
        super().__init__()
        self.direction = direction

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        return resample(x, self.direction)


class ResidualBlock(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, config: NetworkConfig, direction: Resampling | None = None
    ) -> None:
        super().__init__()
        self.direction = direction
        self.norm_in = image_norm(inputs, config)
        self.conv_in = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.modulation = nn.Linear(4 * config.width, 2 * outputs)
        self.norm_out = image_norm(outputs, config)
        self.dropout = nn.Dropout(config.dropout)
        self.conv_out = zeroed(nn.Conv2d(outputs, outputs, 3, padding=1))
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        h = self.conv_in(resample(F.silu(self.norm_in(x)), self.direction))
        scale, shift = self.modulation(embedding)[..., None, None].chunk(2, dim=1)
        h = self.dropout(F.silu(self.norm_out(h) * (1 + scale) + shift))
        return self.skip(resample(x, self.direction)) + self.conv_out(h)
