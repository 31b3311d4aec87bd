"""Perceptual and adversarial losses on the features of frozen networks. They make pictures sharp.

The discriminator is Projected GAN's (Sauer et al. 2021): a small head on each stage of each network,
and one on the pixels.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.errors import fetching
from boxpaint.networks.rasterizer import mean_waves
from boxpaint.networks.tokens import Tokens
from boxpaint.training.settings import Losses

# The stages that are used: at most this many of a network's, with strides in this range.
STAGES, STRIDES = 3, range(4, 17)
# Pictures are shifted by up to this many pixels, or the network learns textures that fit the features' grid.
MAX_SHIFT = 4
# No position weighs more than this many others.
MAX_WEIGHT = 10
PIXEL_WIDTH, DETAIL_GAIN = 3 + 3 * 4 * 4, 6


def load_timm(name: str) -> Any:
    import timm

    remedy = f"Download it once with `hf download {name}`, or train a softer model: add --no-feature-losses."
    with fetching(f"{name}, which makes pictures sharp", remedy):
        source = "local-dir" if Path(name).is_dir() else "hf-hub"
        return timm.create_model(f"{source}:{name}", pretrained=True)


class FeatureNetwork:
    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        network = load_timm(name)
        stages = [index for index, stage in enumerate(network.feature_info) if stage["reduction"] in STRIDES]
        self.stages = [int(part[-1]) for part in np.array_split(stages, min(STAGES, len(stages)))]
        self.widths = [network.feature_info[index]["num_chs"] for index in self.stages]
        stated = network.pretrained_cfg
        self.size = stated["input_size"][1:] if stated.get("fixed_input_size") else None
        self.mean, self.std = (
            torch.tensor(stated[key], device=device)[:, None, None] for key in ("mean", "std")
        )
        self.network = (
            network.eval().requires_grad_(False).to(device, dtype, memory_format=torch.channels_last)
        )
        self.dtype = dtype

    def __call__(self, pictures: Tensor) -> list[Tensor]:
        """For pictures from -1 to 1. The features at each position have a mean square of 1."""
        with torch.autocast(pictures.device.type, enabled=False):
            x = ((pictures + 1) / 2 - self.mean) / self.std
            if self.size:
                x = F.interpolate(x, self.size, mode="bilinear")
            x = x.to(self.dtype, memory_format=torch.channels_last)
            stages = self.network.forward_intermediates(
                x, self.stages, stop_early=True, intermediates_only=True
            )
            return [
                F.rms_norm(stage.movedim(1, -1), stage.shape[1:2], eps=1e-4).movedim(-1, 1)
                for stage in stages
            ]


def pixel_stage(pictures: Tensor) -> Tensor:
    """Each 4x4 patch's mean and fine detail. Frozen networks overlook speckle that the eye does not."""
    mean = F.avg_pool2d(pictures, 4)
    detail = F.pixel_unshuffle(pictures - F.interpolate(mean, scale_factor=4), 4)
    return torch.cat([mean, DETAIL_GAIN * detail], dim=1).contiguous(memory_format=torch.channels_last)


class Head(nn.Module):
    """Scores each position: once as any part of a photo, and once as each class whose boxes cover it."""

    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, width, 1),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(width, classes, 1),
        ).to(memory_format=torch.channels_last)

    def forward(self, features: Tensor, coverage: Tensor) -> Tensor:
        return (self.layers(features) * coverage).sum(1)


class Terms(NamedTuple):
    """Each has a value for each example, summed over the stages."""

    perceptual: Tensor
    generator: Tensor
    discriminator: Tensor


class FeatureLosses:
    def __init__(self, settings: Losses, class_rows: int, device: torch.device, dtype: torch.dtype) -> None:
        self.settings, self.class_rows = settings, class_rows
        self.networks = [FeatureNetwork(name, device, dtype) for name in settings.feature_networks]
        widths = [PIXEL_WIDTH, *(width for network in self.networks for width in network.widths)]
        self.heads = nn.ModuleList(Head(width, settings.head_width, class_rows) for width in widths)

    def __call__(self, drawn: Tensor, photos: Tensor, tokens: Tokens, shift: Sequence[int]) -> Terms:
        """`drawn` and `photos` run from -1 to 1. `shift` moves both right and down by that many pixels."""
        height, width = drawn.shape[2:]
        boxes = tokens.boxes + torch.tensor(2 * [shift[0] / width, shift[1] / height]).to(drawn.device)
        coverage = class_coverage(tokens.class_ids, boxes, self.class_rows, height // 4, width // 4)
        maps = torch.cat([coverage, class_balance(coverage, self.settings.object_weight)], dim=1)
        with torch.no_grad():
            reals = self._features(photos, shift)
        terms = []
        for head, fake, real in zip(self.heads, self._features(drawn, shift), reals, strict=True):
            resized = F.adaptive_avg_pool2d(maps, (fake.shape[2], fake.shape[3]))
            terms.append(_stage_terms(head, fake, real, resized[:, :-1], resized[:, -1]))
        perceptual, generator, discriminator = torch.stack(terms, dim=1)
        # The pixels are for the discriminator alone: matching them to the photo's would blur.
        return Terms(perceptual[1:].sum(0), generator.sum(0), discriminator.sum(0))

    def _features(self, pictures: Tensor, shift: Sequence[int]) -> list[Tensor]:
        height, width = pictures.shape[2:]
        left, top = (MAX_SHIFT - pixels for pixels in shift)
        moved = F.pad(pictures, 4 * [MAX_SHIFT], "reflect")[..., top : top + height, left : left + width]
        return [pixel_stage(moved), *(stage for network in self.networks for stage in network(moved))]


def _stage_terms(head: nn.Module, fake: Tensor, real: Tensor, coverage: Tensor, weights: Tensor) -> Tensor:
    """One backward pass serves both sides, so neither side's loss may reach the other's weights."""
    hinge = F.relu(1 - head(real, coverage)) + F.relu(1 + head(fake.detach(), coverage))
    frozen = {name: weight.detach() for name, weight in head.named_parameters()}
    fooled = F.softplus(-torch.func.functional_call(head, frozen, (fake, coverage)))
    difference = fake - real
    distance = (difference * difference).mean(1, dtype=torch.float32)
    return (torch.stack([distance, fooled, hinge]) * weights).mean((2, 3))


def class_coverage(class_ids: Tensor, boxes: Tensor, class_rows: int, height: int, width: int) -> Tensor:
    """(batch, class rows, height, width): how much of each cell a class's boxes cover. Row 0 covers all."""
    across = mean_waves(boxes[..., 0], boxes[..., 2], width)[:, :, 0]
    down = mean_waves(boxes[..., 1], boxes[..., 3], height)[:, :, 0]
    members = class_ids[..., None] == torch.arange(class_rows, device=class_ids.device)
    coverage = torch.einsum("bnch,bnw->bchw", members[..., None] * down[:, :, None], across).float()
    coverage[:, 0] = 1
    return coverage.clamp(max=1)


def class_balance(coverage: Tensor, object_weight: float) -> Tensor:
    """Weights with a mean of 1. Each class, however small, adds `object_weight` times the picture's."""
    objects = coverage[:, 1:]
    extra = object_weight * objects / objects.mean((2, 3), keepdim=True).clamp(min=1e-6)
    weights = (1 + extra.sum(1, keepdim=True)).clamp(max=MAX_WEIGHT)
    return weights / weights.mean((2, 3), keepdim=True)
