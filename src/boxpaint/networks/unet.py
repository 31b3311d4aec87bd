"""The LayoutDiffusion network: ADM's UNet, conditioned on a layout."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from boxpaint.networks.attention import LayoutTerms, ObjectAttention
from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.fusion import LayoutFusion
from boxpaint.networks.layers import Resample, Resampling, ResidualBlock, image_norm, zeroed
from boxpaint.networks.rasterizer import LayoutRasterizer
from boxpaint.networks.scenery import Scenery
from boxpaint.networks.styles import Styles
from boxpaint.networks.tokens import Tokens


class LayoutEmbedding(NamedTuple):
    """Everything that depends on the layout alone, computed once for all steps."""

    summary: Tensor
    raster: Tensor | None
    scenery: Tensor | None
    attention: list[LayoutTerms]


class LayoutUNet(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.recompute_activations = False
        width, patch_channels = config.width, config.channels * config.patch**2
        self.fusion = LayoutFusion(config)
        self.painter = LayoutRasterizer(config) if config.painted else None
        self.scenery = Scenery(config) if config.scenery else None
        self.styles = Styles(config) if config.styles > 1 else None
        self.time_in = nn.Linear(width, 4 * width)
        self.time_out = nn.Linear(4 * width, 4 * width)
        self.stem = nn.Conv2d(patch_channels, width, 3, padding=1)

        def stage(inputs: int, outputs: int, level: int) -> nn.ModuleList:
            layers = nn.ModuleList([ResidualBlock(inputs, outputs, config)])
            if 2**level in config.attention_factors:
                layers.append(ObjectAttention(outputs, 2**level, config))
            return layers

        def resampler(channels: int, direction: Resampling) -> nn.Module:
            if config.resampling_blocks:
                return ResidualBlock(channels, channels, config, direction)
            return Resample(direction)

        last = len(config.multipliers) - 1
        skips = [width]
        down = []
        for level, multiplier in enumerate(config.multipliers):
            for _ in range(config.blocks_per_level):
                down.append(stage(skips[-1], config.width * multiplier, level))
                skips.append(config.width * multiplier)
            if level < last:
                down.append(nn.ModuleList([resampler(skips[-1], "down")]))
                skips.append(skips[-1])
        self.down = nn.ModuleList(down)

        width = skips[-1]
        self.middle = nn.ModuleList([ResidualBlock(width, width, config)])
        self.middle.extend([ObjectAttention(width, 2**last, config), ResidualBlock(width, width, config)])

        up = []
        for level, multiplier in reversed(list(enumerate(config.multipliers))):
            for _ in range(config.blocks_per_level + 1):
                up.append(stage(width + skips.pop(), config.width * multiplier, level))
                width = config.width * multiplier
            if level > 0:
                up[-1].append(resampler(width, "up"))
        self.up = nn.ModuleList(up)

        self.head_norm = image_norm(width, config)
        self.head = zeroed(nn.Conv2d(width, patch_channels * (1 + config.learned_variance), 3, padding=1))
        self.attentions = [layer for layer in self.modules() if isinstance(layer, ObjectAttention)]
        self.to(memory_format=torch.channels_last)

    def condition(self, tokens: Tokens, height: int, width: int) -> LayoutEmbedding:
        """Encodes the layouts once, for inputs of this height and width."""
        scenery = self.scenery.seen(tokens.frames, tokens.views, height, width) if self.scenery else None
        height, width = height // self.config.patch, width // self.config.patch
        layout = self.fusion(tokens)
        factors = {layer.factor for layer in self.attentions}
        patches = {factor: self.fusion.embed_patches(height // factor, width // factor) for factor in factors}
        raster = self.painter(tokens, height, width) if self.painter else None
        if self.scenery:
            raster = self.scenery(scenery) + (0 if raster is None else raster)
        return LayoutEmbedding(
            self.fusion.summary(layout.tokens[:, 0]) + (self.styles(tokens.views) if self.styles else 0),
            raster,
            scenery,
            [layer.layout_terms(layout, tokens.used, patches[layer.factor]) for layer in self.attentions],
        )

    def forward(self, x: Tensor, time: Tensor, condition: LayoutEmbedding) -> Tensor:
        """x is (batch, channels, height, width) and time is (batch,), from 0 to 1000."""
        embedding = self.time_out(F.silu(self.time_in(time_features(time, self.config.width))))
        embedding = F.silu(embedding + condition.summary)
        terms = iter(condition.attention)

        def run(stage: nn.Module, h: Tensor) -> Tensor:
            for layer in stage.children():
                context = next(terms) if isinstance(layer, ObjectAttention) else embedding
                if self.recompute_activations:
                    h = checkpoint(layer, h, context, use_reentrant=False)
                else:
                    h = layer(h, context)
            return h

        h = self.stem(F.pixel_unshuffle(x, self.config.patch).contiguous(memory_format=torch.channels_last))
        if condition.raster is not None:
            h = h + condition.raster
        skips = [h]
        for stage in self.down:
            skips.append(run(stage, skips[-1]))
        h = run(self.middle, skips[-1])
        for stage in self.up:
            h = run(stage, torch.cat([h, skips.pop()], dim=1))
        h = F.silu(self.head_norm(h))
        output = F.pixel_shuffle(self.head(h), self.config.patch).float()
        if self.scenery and condition.scenery is not None:
            return output + self.scenery.uncovered(condition.scenery, h)
        return output


def time_features(time: Tensor, width: int) -> Tensor:
    half = width // 2
    angles = time[:, None] * torch.exp(-math.log(10_000) * torch.arange(half, device=time.device) / half)
    return torch.cat([angles.cos(), angles.sin()], dim=-1)
