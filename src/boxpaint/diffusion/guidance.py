"""Classifier-free guidance."""

from dataclasses import dataclass

from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel


@dataclass(frozen=True)
class Guided:
    """`unconditional + scale * (conditional - unconditional)`. The paper's scale is this one less 1."""

    conditional: Denoiser
    unconditional: Denoiser
    scale: float

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        estimate = self.conditional(x, level)
        return estimate._replace(clean=self.unconditional(x, level).clean.lerp(estimate.clean, self.scale))
