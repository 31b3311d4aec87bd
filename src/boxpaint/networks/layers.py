"""Norms and the residual block."""

from typing import Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.networks import winograd
from boxpaint.networks.config import NORM_GROUPS, NetworkConfig

Resampling = Literal["up", "down"]
Layer = TypeVar("Layer", bound=nn.Module)


class PositionNorm(nn.LayerNorm):
    """Normalises (batch, channels, height, width) over channels. Fastest on channels-last tensors."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cuda:
            return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        # CUDA's autocast would give float32, which doubles the memory traffic up to the next convolution.
        with torch.autocast("cuda", enabled=False):
            weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
            return F.layer_norm(x.permute(0, 2, 3, 1), weight.shape, weight, bias).permute(0, 3, 1, 2)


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
        self.conv_in = winograd.Conv(inputs, outputs)
        self.modulation = nn.Linear(4 * config.width, 2 * outputs)
        self.norm_out = image_norm(outputs, config)
        self.dropout = nn.Dropout(config.dropout)
        self.conv_out = zeroed(winograd.Conv(outputs, outputs))
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.modulation(embedding).chunk(2, dim=1)
        resampled = resample(x, self.direction)
        if not self.training and winograd.pays(resampled, self.conv_in.out_channels):
            return self._by_winograd(x, resampled, scale, shift)
        h = self.conv_in(resample(F.silu(self.norm_in(x)), self.direction))
        h = torch.addcmul(shift[..., None, None], self.norm_out(h), 1 + scale[..., None, None])
        return self.skip(resampled) + self.conv_out(self.dropout(F.silu(h)))

    def _by_winograd(self, x: Tensor, resampled: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        """`forward` by Winograd convolutions, which apply each norm and activation strip by strip."""
        if self.direction == "down":
            h = self.conv_in.by_tiles(resample(F.silu(self.norm_in(x), inplace=True), "down"))
        else:
            h = self.conv_in.by_tiles(*as_affine(self.norm_in, resampled))
        h, (gain, offset) = as_affine(self.norm_out, h)
        return self.conv_out.by_tiles(
            h, (gain * (1 + scale), offset * (1 + scale) + shift), self.skip(resampled)
        )


def as_affine(norm: nn.Module, x: Tensor) -> tuple[Tensor, winograd.Affine]:
    """Splits `norm(x)` into `h * gain + offset`, with a gain and offset for each sample and channel."""
    if not isinstance(norm, nn.GroupNorm):
        return norm(x), (x.new_ones(x.shape[:2]), x.new_zeros(x.shape[:2]))
    # Batch norm's kernel reads a channels-last tensor many times as fast as `var_mean` does.
    moments = [torch.stack(torch.batch_norm_update_stats(sample, None, None, 0)) for sample in x.split(1)]
    means, variances = torch.stack(moments, dim=1).unflatten(2, (norm.num_groups, -1))
    spread, mean = torch.var_mean(means, dim=2, correction=0, keepdim=True)
    gain = (
        norm.weight.view(norm.num_groups, -1) * (variances.mean(2, keepdim=True) + spread + norm.eps).rsqrt()
    )
    return x, (gain.flatten(1), norm.bias - (mean * gain).flatten(1))
