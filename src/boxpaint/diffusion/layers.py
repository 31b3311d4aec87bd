"""Layered rendering (Qi et al. 2024): a denoiser that blends the clean estimates of layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel

# What a model is told about one sample.
Condition = TypeVar("Condition")
# Makes a denoiser for a batch, given one condition for each sample.
DenoiserFor = Callable[[Sequence[Condition]], Denoiser]


@dataclass(frozen=True)
class Layer(Generic[Condition]):
    # The index in the batch of the picture that this layer belongs to.
    picture: int
    condition: Condition
    # The blending weight, (height, width). A picture's layers sum to 1 in each cell. None means 1.
    weight: Tensor | None = None
    # In each cell, the share of the layer's input that is the sample. The rest is backdrop. None means 1.
    visible: Tensor | None = None
    # Vision guidance, (channels, height, width). It is multiplied by sigma and added to the input.
    shift: Tensor | None = None
    # Called with the layer's own estimate at each step.
    watch: Callable[[Tensor], None] | None = None


class Backdrop(NamedTuple):
    """An empty scene for each picture, and the fixed noise that is added to it at every level."""

    x0: Tensor
    noise: Tensor

    def at(self, picture: int, level: NoiseLevel) -> Tensor:
        picture %= len(self.x0)  # Guidance doubles the batch.
        return level.alpha * self.x0[picture] + level.sigma * self.noise[picture]


class Layered(Generic[Condition]):
    def __init__(
        self,
        denoiser_for: DenoiserFor[Condition],
        layers: Sequence[Layer[Condition]],
        batch_size: int,
        backdrop: Backdrop | None = None,
    ) -> None:
        self.denoiser_for, self.backdrop = denoiser_for, backdrop
        self.batches = [layers[start : start + batch_size] for start in range(0, len(layers), batch_size)]

    @cached_property
    def passes(self) -> list[tuple[Sequence[Layer[Condition]], Denoiser]]:
        """Each batch of layers with its denoiser. Built on first use, since a denoiser may never run."""
        return [(batch, self.denoiser_for([layer.condition for layer in batch])) for batch in self.batches]

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        x0, variance_mix = torch.zeros_like(x), None
        for batch, denoise in self.passes:
            seen = x[[layer.picture for layer in batch]]
            for sample, layer in zip(seen, batch, strict=True):
                if self.backdrop and layer.visible is not None:
                    sample.lerp_(self.backdrop.at(layer.picture, level), 1 - layer.visible)
                if layer.shift is not None:
                    sample.add_(layer.shift, alpha=level.sigma)
            # Blend x0, not eps. An eps estimate includes the shift, so the solver would subtract it from x.
            estimate = denoise(seen, level)
            for row, layer in enumerate(batch):
                weight = 1 if layer.weight is None else layer.weight
                x0[layer.picture] += weight * estimate.x0[row]
                if estimate.variance_mix is not None:
                    variance_mix = torch.zeros_like(x) if variance_mix is None else variance_mix
                    variance_mix[layer.picture] += weight * estimate.variance_mix[row]
                if layer.watch:
                    layer.watch(estimate.x0[row])
        return Estimate(x0, variance_mix)


@dataclass(frozen=True)
class Switched:
    """One denoiser for the noisy levels, and another from the log-SNR `at` on."""

    noisy: Denoiser
    rest: Denoiser
    at: float

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        return (self.noisy if level.log_snr < self.at else self.rest)(x, level)
