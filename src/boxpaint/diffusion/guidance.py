"""Classifier-free guidance."""

from dataclasses import dataclass

import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel


@dataclass(frozen=True)
class Guided:
    """`unconditional + scale * (conditional - unconditional)`. The paper's scale is `scale - 1`."""

    conditional: Denoiser
    # Denoises a doubled batch in one pass: the first half with its conditions, and the second without.
    paired: Denoiser
    scale: float
    # Guidance applies only between these log-SNRs, which saves a pass elsewhere (Kynkäänniemi et al. 2024).
    within: tuple[float, float] | None = None

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        if self.scale == 1 or (self.within and not self.within[0] <= level.log_snr <= self.within[1]):
            return self.conditional(x, level)
        x0, variance_mix = self.paired(torch.cat([x, x]), level)
        guided = x0[len(x) :].lerp(x0[: len(x)], self.scale)
        return Estimate(guided, None if variance_mix is None else variance_mix[: len(x)])
